"""Finds the events of a journal that an export has too."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import DAY, Events
from suchlike.data.events import Origin

_WIDEST_OFFSET = DAY * 14 // 24  # of time zones, since an export may not name its own
_YEAR_1980 = 3652 * DAY  # smaller times are counters


def is_dated(log: Events) -> bool:
    return log.time is not None and len(log.time) > 0 and int(log.time.max()) > _YEAR_1980


def find_repeats(both: Events, start: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The rows from `start` on that repeat one before it, and those earlier rows, one to one."""
    assert both.origin is not None
    is_rating, time = both.kind == "rating", both.time
    if is_rating or time is None or not is_dated(both):
        time = np.zeros(len(both), np.int64)
    near = np.isin(both.item[:start], both.item[start:], kind="table")
    near &= time[:start] >= time[start:].min() - DAY - _WIDEST_OFFSET
    if not is_rating:
        near &= both.origin[:start] == Origin.EXPORT
    if both.kind == "quantity" and both.value is not None:
        near &= both.value[:start] > 0
    keys = [name for name in ("user", "item", "type") if getattr(both, name) is not None]

    def frame(rows: NDArray[np.int64]) -> pl.DataFrame:
        columns = {name: getattr(both, name)[rows] for name in keys}
        return pl.DataFrame(columns | {"row": rows, "time": time[rows]}).sort("time", "row")

    exported, journaled = frame(np.flatnonzero(near)), frame(np.arange(start, len(both)))
    if is_rating:  # which says more than any number of visits
        return journaled.join(exported, on=keys, how="semi")["row"].to_numpy(), np.empty(0, int)
    exported = exported.join(journaled, on=keys, how="semi", maintain_order="left")
    # Where the export gives only dates, all its times are at one hour of the day, or two in summer.
    has_hours = len(np.unique(time[:start][-1000:] % DAY)) > 2
    earlier = _WIDEST_OFFSET + (0 if has_hours else DAY)
    first, second = (each.group_by(keys).agg("time", "row") for each in (journaled, exported))
    pairs = [
        pair
        for lists in first.join(second, on=keys).drop(keys).iter_rows()
        for pair in _paired(earlier, *lists)
    ]
    repeats, originals = np.array(pairs, np.int64).reshape(-1, 2).T
    return repeats, originals


def _paired(
    earlier: int, times: list[int], rows: list[int], other_times: list[int], other_rows: list[int]
) -> list[tuple[int, int]]:
    """As many pairs as can be made. Each takes the earliest free row that is near enough."""
    pairs, at = [], 0
    for time, row in zip(times, rows, strict=True):
        while at < len(other_times) and other_times[at] < time - earlier:
            at += 1
        if at < len(other_times) and other_times[at] <= time + _WIDEST_OFFSET:
            pairs.append((row, other_rows[at]))
            at += 1
    return pairs
