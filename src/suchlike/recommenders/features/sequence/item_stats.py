"""How each item is doing at the end of the log, whoever asks."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import at
from suchlike.data.matrices.sequences import Sequences
from suchlike.recommenders.features.names import HISTORY, POPULARITY, RECENCY, REPEATS
from suchlike.recommenders.features.sequence.profiles import Matrix, Profile
from suchlike.recommenders.features.sequence.work import Pairs, row_of
from suchlike.recommenders.protocols import Mask

_HALF_LIVES = {"short": 0.125, "medium": 0.5, "long": 2.0}  # in units of time
_PRIOR = 5  # events of an average item, towards which an item's rates are shrunk
PEOPLE, RECENT_SALES, STAYS = (POPULARITY, "people"), (RECENCY, "sales, medium"), (REPEATS, "stays")
STATS = [
    *(PEOPLE, (POPULARITY, "activity"), (REPEATS, "repeat rate"), STAYS),
    *((RECENCY, f"{name}, {span}") for span in _HALF_LIVES for name in ("sales", "growth")),
    *((RECENCY, name) for name in ("acceleration", "age", "unsold")),
]
KEYS = [
    *STATS,
    (POPULARITY, "against theirs"),
    *((HISTORY, f"{name} of the last item") for name in ("people", "stays")),
]
_PEOPLE, _STAYS, _WIDTH = STATS.index(PEOPLE), STATS.index(STAYS), len(STATS)


def item_stats(sequences: Sequences, unit: float) -> Matrix:
    """A row for each item, and a column for each of STATS. Counts are set against the mean."""
    events, is_latest = sequences.events, sequences.is_latest()
    items, ages, width = events.indices, sequences.ages / np.float32(unit), events.width
    counts, taken = np.bincount(items, minlength=width), events.where(is_latest)
    people, sizes = taken.column_sizes(), taken.sizes().repeat(taken.sizes())
    sold = np.count_nonzero(counts)

    def rate(happens: Mask) -> Matrix:
        shrunk = np.bincount(items, happens, width) + _PRIOR * happens.mean()
        return np.asarray(shrunk / (counts + _PRIOR))

    columns = [
        people * sold / people.sum(),
        np.bincount(taken.indices, np.log(sizes) - np.log(sizes).mean(), width) / (people + 1),
        rate(sequences.is_repeat()),
        rate(sequences.previous == np.arange(len(items)) - 1),
    ]
    sales = [np.bincount(items, np.exp2(-ages / span), width) for span in _HALF_LIVES.values()]
    for recent in sales:
        expected = counts * (recent.sum() / len(items))
        columns += [recent * sold / recent.sum(), (recent + 0.3) / (expected + 0.3)]
    first, last = np.zeros(width, ages.dtype), np.full(width, np.inf, ages.dtype)
    np.maximum.at(first, items, ages)
    np.minimum.at(last, items, ages)
    columns += [(columns[4] + 0.3) / (columns[8] + 0.3), first, np.where(counts, last, np.nan)]
    return np.array(columns, np.float32).T.copy()


class ItemStats(NamedTuple):
    stats: Matrix
    log_people: Matrix
    popular: NDArray[np.int32]  # what several people took, by how well it sells now

    @classmethod
    def of(cls, stats: Matrix, degrees: Matrix) -> Self:
        shared = np.flatnonzero(degrees >= 2).astype(np.int32)
        order = np.argsort(-stats[shared, STATS.index(RECENT_SALES)], kind="stable")
        return cls(stats, np.log(stats[:, _PEOPLE] + np.float32(0.1)), shared[order])


@inner
def features(items: ItemStats, profile: Profile, pairs: Pairs) -> None:
    usual, last = 0.0, at(items.stats, profile.items[0] * _WIDTH if len(profile.items) else 0)
    for item in profile.items:
        usual += items.log_people[item] / len(profile.items)
    for place in range(len(pairs.items)):
        item, own = pairs.items[place], row_of(pairs, place)
        for i in range(_WIDTH):
            own[i] = at(items.stats, item * _WIDTH)[i]
        own[_WIDTH] = items.log_people[item] - np.float32(usual)
        own[_WIDTH + 1], own[_WIDTH + 2] = last[_PEOPLE], last[_STAYS]
