"""How each item is doing at the end of the log."""

import numpy as np
from numpy.typing import NDArray

from suchlike.personal.log import Log, share_later

Trends = dict[str, NDArray[np.float32]]

# Time is told in events, so that neither the log's span nor one wrong date matters.
_HALF_LIVES = 0.01, 0.04, 0.15


def trends_of(log: Log) -> Trends:
    items, width = log.histories.indices, log.histories.width
    ages = np.zeros(len(items)) if log.times is None else share_later(log.times)
    overall, trends = np.bincount(items, minlength=width) + 1.0, {}
    for half_life in _HALF_LIVES:
        recent = np.bincount(items, 0.5 ** (ages / half_life), width) + half_life
        trends[f"sales, {half_life:.0%}"] = np.log(recent / recent.mean())
        trends[f"growth, {half_life:.0%}"] = np.log(recent / overall * overall.sum() / recent.sum())
    trends["age"] = np.zeros(width)
    np.maximum.at(trends["age"], items, ages)
    return {name: values.astype(np.float32) for name, values in trends.items()}
