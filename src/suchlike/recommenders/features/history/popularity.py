"""Features from how much a candidate sells, overall and at the end of the log."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, Floats
from suchlike.evaluation.splits import share_later
from suchlike.recommenders.features.history.profiles import Profiles
from suchlike.recommenders.features.history.source import Feature, HistorySource
from suchlike.recommenders.features.names import POPULARITY, RECENCY

# As shares of all events, so that neither the log's span nor one wrong date matters.
_HALF_LIVES = 0.01, 0.04, 0.15


class PopularityFeatures(HistorySource):
    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        own, items, sizes = profiles.own, pairs.indices, pairs.sizes()
        popularity, count = self.tables.popularity, own.sizes().clip(min=1)
        usual = np.bincount(own.row_of_entries(), popularity[own.indices], len(own)) / count
        yield Feature(POPULARITY, "people", popularity[items])
        yield Feature(POPULARITY, "against theirs", popularity[items] - usual.repeat(sizes))
        yield Feature(POPULARITY, "activity", self.tables.activity[items])
        yield Feature(POPULARITY, "history", np.log(count).repeat(sizes))


class TrendFeatures(HistorySource):
    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        for name, values in self._trends.items():
            yield Feature(RECENCY, name, values[pairs.indices])

    @cached_property
    def _trends(self) -> dict[str, Floats]:
        items, width = self.tables.taken.indices, self.tables.taken.width
        times = self.tables.histories.times
        ages = np.zeros(len(items)) if times is None else share_later(times)
        overall, trends = np.bincount(items, minlength=width) + 1.0, dict[str, Floats]()
        for half_life in _HALF_LIVES:
            recent = np.bincount(items, 0.5 ** (ages / half_life), width) + half_life
            growth = recent / overall * overall.sum() / recent.sum()
            trends[f"sales, {half_life:.0%}"] = np.log(recent / recent.mean())
            trends[f"growth, {half_life:.0%}"] = np.log(growth)
        trends["age"] = np.zeros(width)
        np.maximum.at(trends["age"], items, ages)
        return trends
