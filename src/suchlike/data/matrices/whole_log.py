"""What only a whole log can tell: the scale of its ratings, and when it really ends."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.data.events import Events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.units import DAY

# Applies a function to each shard of a log. On one machine, the log is its only shard.
EachShard = Callable[[Callable[[Events], Any]], list[Any]]

_RUN = 1 << 16  # entries that stay in the cache
_TOP_RATING = 101  # a larger value is on no scale
_OFF_SCALE = 0.001  # the share of values that may be typing errors
_SHORTEST_GAP = 14  # days before a stray date


class WholeLog(NamedTuple):
    has_users: bool
    has_guests: bool
    lowest_liked: float | None = None  # of ratings, if some are lower
    zero_is_unrated: bool = True
    first_time: int | None = None
    last_time: int | None = None  # without stray dates, which are later


def survey(each_shard: EachShard, options: EventOptions) -> WholeLog:
    has_users, has_guests, ratings, days, ends = zip(
        *each_shard(partial(_summarize, options)), strict=True
    )
    whole = WholeLog(any(has_users), any(has_guests))
    histogram: Counter[float] = sum(ratings, Counter())
    whole = whole._replace(
        lowest_liked=lowest_liked(histogram), zero_is_unrated=histogram.keys() != {0, 1}
    )
    if not (times := [time for pair in ends for time in pair]):
        return whole
    last = max(times)
    if (stray := first_stray_day(sum(days, Counter()))) is not None:
        last = max(each_shard(partial(_last_before, stray * DAY, min(times))))
    return whole._replace(first_time=min(times), last_time=last)


def lowest_liked(histogram: Counter[float]) -> float | None:
    """The middle of the rating scale that the values show, if any value is below it."""
    values = np.array(sorted(histogram))
    counts = np.array([histogram[value] for value in values])
    if len(values) < 2:
        return None
    if values.tolist() == [0, 1]:  # thumbs
        return 1
    strays = _OFF_SCALE * counts.sum()
    top = values[::-1][(counts[::-1].cumsum() > strays).argmax()]
    if 0 < top <= -2 * values[(counts.cumsum() > strays).argmax()]:  # such as -1 to 1, or -2 to 2
        return 0
    is_whole = values % 0.5 == 0
    rated = counts[is_whole & (values > 0) & (values <= top)]
    are_counts = len(rated) > 2 and 2 * rated[0] > rated.sum() and (np.diff(rated[:4]) < 0).all()
    if counts[~is_whole].sum() > strays or are_counts or not (2 < top <= 10 or top == 100):
        return None
    middle = next(middle for end, middle in _MIDDLES.items() if top <= end)
    return middle if ((values > 0) & (values < middle)).any() else None


_MIDDLES = {3: 2, 5: 3, 7: 4, 10: 5, 100: 50}  # by the scale's top


def first_stray_day(histogram: Counter[float]) -> int | None:
    """The first of a few days that a long silence sets apart from the end of the log.

    A shop that reopens has a usual day's events, so only a thin day or a far one is stray.
    """
    days = np.array(sorted(histogram), np.int64)
    counts = np.array([histogram[day] for day in days.tolist()], np.int64)
    share_left = counts[::-1].cumsum()[::-1] / max(counts.sum(), 1)
    gaps = np.diff(days)
    for at in np.flatnonzero((gaps > _SHORTEST_GAP) & (share_left[1:] <= 0.25)) + 1:
        gap, start = gaps[at - 1], int((share_left < 0.9).argmax()) - 1
        if gap <= 4 * gaps[at // 2 : at - 1].max(initial=0):
            continue
        is_thin = 4 * counts[at:].max() < np.median(counts[:at])
        is_far = gap > max(days[at - 1] - days[start], 180)
        if ((is_thin or is_far) and share_left[at] <= 0.1) or (is_far and gap > 5 * 365):
            return int(days[at])
    return None


def time_histogram(times: NDArray[np.int64], unit: int) -> Counter[float]:
    """How many fall in each day, or other unit of microseconds, since 1970."""
    return _histogram(run // unit for run in _runs(times))


def _summarize(options: EventOptions, events: Events) -> tuple[Any, ...]:
    ratings: Counter[float] = Counter()
    days: Counter[float] = Counter()
    ends: list[int] = []
    if options.drops_low_ratings and events.kind == "rating" and events.value is not None:
        # In quarters: whole and half stars are exact, and any other value lies between them.
        halves = (2 * run.clip(-_TOP_RATING, _TOP_RATING) for run in _runs(events.value))
        quarters = _histogram((np.floor(run) + np.ceil(run)).astype(np.intp) for run in halves)
        ratings = Counter({value / 4: count for value, count in quarters.items()})
    if events.time is not None and len(events):
        ends = [int(events.time.min()), int(events.time.max())]
        if options.clean:
            days = time_histogram(events.time, DAY)
    return not events.users.is_empty(), events.has_guests_on_shelves(), ratings, days, ends


def _last_before(stop: int, default: int, events: Events) -> int:
    assert events.time is not None
    return int(events.time.max(where=events.time < stop, initial=default))


def _runs(array: NDArray[Any]) -> Iterator[NDArray[Any]]:
    return (array[start : start + _RUN] for start in range(0, len(array), _RUN))


def _histogram(runs: Iterator[NDArray[np.int64]]) -> Counter[float]:
    low, total = None, np.zeros(0, np.int64)
    for run in runs:
        least = int(run.min())
        if low is None or least < low:
            low, total = least, np.pad(total, (0 if low is None else low - least, 0))
        counts = np.bincount(run - least)
        start, stop = least - low, least - low + len(counts)
        if stop > len(total):
            total = np.pad(total, (0, stop - len(total)))
        total[start:stop] += counts
    found = np.flatnonzero(total)
    return Counter(dict(zip((found + (low or 0)).tolist(), total[found].tolist(), strict=True)))
