"""How each item is doing at the end of the log, whoever asks."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR
from suchlike.data.matrices.sequences import Sequences
from suchlike.recommenders.features.names import HISTORY, POPULARITY, RECENCY, REPEATS
from suchlike.recommenders.features.sequence.profiles import Matrix, Profiler
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_HALF_LIVES = {"short": 0.125, "medium": 0.5, "long": 2.0}  # in units of time
_PRIOR = 5  # events of an average item, towards which an item's rates are shrunk
PEOPLE, RECENT_SALES, STAYS = (POPULARITY, "people"), (RECENCY, "sales, medium"), (REPEATS, "stays")
KEYS = [
    *(PEOPLE, (POPULARITY, "activity"), (REPEATS, "repeat rate"), STAYS),
    *((RECENCY, f"{name}, {span}") for span in _HALF_LIVES for name in ("sales", "growth")),
    *((RECENCY, name) for name in ("acceleration", "age", "unsold")),
]


def item_stats(sequences: Sequences, unit: float) -> Matrix:
    """A row for each item, and a column for each of KEYS. Counts are set against the mean."""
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


@dataclass(frozen=True, eq=False)
class ItemStatsSource:
    """It proposes what is popular now."""

    profiler: Profiler
    stats: Matrix
    is_shared: Mask  # whether several people took each item

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        best = self._order if allowed is None else self._order[allowed[self._order]]
        best = best[: depth * 3 // 4 if depth <= 100 else depth + query.exclude.sizes().max()]
        indptr = np.arange(len(query) + 1) * len(best)
        yield CSR(indptr, np.tile(best, len(query)), None, len(self.stats))

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        found = dict(zip(KEYS, self.stats[pairs.indices].T, strict=True))
        own, sizes, logs = self.profiler(query).items, pairs.sizes(), self._log_people
        usual = np.bincount(own.row_of_entries(), logs[own.indices], len(own))
        usual = (usual / own.sizes().clip(min=1)).astype(np.float32)
        last = self.stats[self.profiler(query).last_items.repeat(sizes), :4]
        return found | {
            (POPULARITY, "against theirs"): logs[pairs.indices] - usual.repeat(sizes),
            (HISTORY, "people of the last item"): last[:, KEYS.index(PEOPLE)],
            (HISTORY, "stays of the last item"): last[:, KEYS.index(STAYS)],
        }

    @cached_property
    def _order(self) -> np.ndarray:
        shared = np.flatnonzero(self.is_shared).astype(np.int32)
        return shared[np.argsort(-self.stats[shared, KEYS.index(RECENT_SALES)], kind="stable")]

    @cached_property
    def _log_people(self) -> Matrix:
        return np.asarray(np.log(self.stats[:, KEYS.index(PEOPLE)] + np.float32(0.1)))
