"""Each user's own items, the most often taken first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from suchlike.core.csr import CSR, rows_of
from suchlike.data.matrices.sequences import Sequences
from suchlike.recommenders.features.names import REPEATS
from suchlike.recommenders.lookup import SingleSignal
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import Query


@dataclass(frozen=True, eq=False)
class MostFrequent(SingleSignal):
    lists: CSR  # scored by the number of times, with ties to the more recent
    name = REPEATS

    @classmethod
    def of(cls, sequences: Sequences) -> Self:
        sequences = sequences.bought()
        events, is_latest = sequences.events, sequences.is_latest()
        keys = events.row_of_entries() * np.int64(events.width) + events.indices
        _, pair, counts = np.unique(keys, return_inverse=True, return_counts=True)
        own = events.with_values(counts[pair].astype(np.float32)).where(is_latest)
        times = own.values_or_ones()
        order = np.lexsort((own.indices, sequences.ages[is_latest], -times, own.row_of_entries()))
        return cls(CSR(own.indptr, own.indices[order], times[order], own.width))

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return rows_of(self.lists, query.users).without(query.exclude).head(k)
