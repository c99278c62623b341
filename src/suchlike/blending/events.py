"""What the events say of a pair. They say nothing of one that too few people share."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.evidence import (
    EVENTS,
    FACTORS,
    POPULARITY,
    VALUE,
    Features,
    Mask,
    Queries,
    Scores,
)
from suchlike.content.encoder import in_pieces
from suchlike.core.csr import CSR, Integers, rows_of, spaced
from suchlike.engine.lists import look_up
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.measures.mutual import DEPTH, mutual_ranks

SCARCITY = EVENTS, "scarcity"
_FEW = 3  # people, at which an item's events tell half of what they could


class EventFeatures:
    """Scores are ranks, mapped to (0, 1], so that every measure is on one scale."""

    def __init__(
        self, items: InteractionMatrix, similarity: MeasureConfig, size: int, threads: int
    ) -> None:
        self._items, self._similarity, self._size, self._threads = items, similarity, size, threads
        self._signal = replace(similarity, mutual=False).fit(items)
        self._counts = np.zeros(size + 1, np.float32)  # the last is for records
        self._counts[: len(items)] = items.rows.sizes()
        self.vectors: NDArray[np.float16] | None = None  # a row for each item with events

    def learn_vectors(self, seed: int) -> None:
        from suchlike.factorization.vectors import embed  # here, since queries never need it

        _, vectors = embed(self._items.rows.transposed(), seed=seed, threads=self._threads)
        self.vectors = vectors.astype(np.float16)

    def without(self, new: Mask) -> "EventFeatures":
        """As if these items had no events yet."""
        rows = self._items.rows
        items = InteractionMatrix(
            rows.where(~new[rows.row_of_entries()]), owners=self._items.owners
        )
        older = EventFeatures(items, self._similarity, self._size, self._threads)
        older.vectors = self.vectors
        return older

    @cached_property
    def _table(self) -> CSR:
        """In the measure's order, with mutual ranks as values."""
        lists = self._signal.top_k(min(DEPTH, len(self._items)), threads=self._threads)
        return mutual_ranks(lists, self._threads)

    def propose(self, queries: Queries, depth: int, allowed: Mask | None, threads: int) -> CSR:
        if allowed is None and depth <= DEPTH:
            lists = rows_of(self._table, queries.items, self._size)
            is_mutual = lists.values_or_ones() >= 1 / depth
            return lists.where((lists.position_of_entries() < depth) | is_mutual).with_values(None)
        known = (queries.items >= 0) & (queries.items < len(self._items))
        among = None if allowed is None else allowed[: len(self._items)]
        depth = min(depth, len(self._items))
        lists = self._signal.top_k(depth, queries.items[known], among, threads)
        return spaced(lists, known, self._size).with_values(None)

    def values(self, queries: Queries, pool: CSR, threads: int) -> Features:
        lists = rows_of(self._table, queries.items, self._size)
        mutual = _closeness(look_up(lists, pool, np.nan, threads))
        by_rank = lists.with_values(1 / (lists.position_of_entries() + 1))
        rank = _closeness(look_up(by_rank, pool, np.nan, threads))
        fewest = np.minimum(*self._counts_of(queries, pool))
        found = {
            (EVENTS, VALUE): mutual if self._similarity.mutual else rank,
            (EVENTS, "rank"): rank,
            (EVENTS, "mutual rank"): mutual,
            SCARCITY: _FEW / (fewest + _FEW),
        }
        if self.vectors is not None:
            # Vectors join any two items, so they count only for a pair that the measure lists.
            listed, cosine = np.isfinite(rank), np.full_like(rank, np.nan)
            pairs = queries.items.repeat(pool.sizes())[listed], pool.indices[listed]
            cosine[listed] = in_pieces(self._cosines, *pairs, threads)
            found[FACTORS, VALUE] = cosine
        return found

    def _cosines(self, queries: Integers, others: Integers) -> Scores:
        return np.asarray(np.einsum("ij,ij->i", self._singles[queries], self._singles[others]))

    @cached_property
    def _singles(self) -> Scores:
        return np.asarray(self.vectors, np.float32)

    def aspects(self, queries: Queries, pool: CSR, threads: int) -> Features:
        own, other = self._counts_of(queries, pool)
        both = (own > 0) & (other > 0)
        cosine = np.full(len(both), np.nan, np.float32)
        least = max(self._similarity.min_overlap, 1)
        signal = MeasureConfig("cosine", binary=True, min_overlap=least).fit(self._items)
        asked = queries.items.repeat(pool.sizes())
        cosine[both] = signal.score(asked[both], pool.indices[both], threads)
        return {
            (EVENTS, "cosine"): cosine,
            (EVENTS, "lift"): np.log(cosine / np.sqrt(own * other)),
            (POPULARITY, VALUE): np.log1p(other),
            (POPULARITY, "query"): np.log1p(own),
            (POPULARITY, "gap"): abs(np.log1p(other) - np.log1p(own)),
        }

    def _counts_of(self, queries: Queries, pool: CSR) -> tuple[Scores, Scores]:
        return self._counts[queries.items].repeat(pool.sizes()), self._counts[pool.indices]


def _closeness(reciprocal_ranks: Scores) -> Scores:
    return np.asarray(1 + np.log(reciprocal_ranks) / np.float32(np.log(DEPTH + 1)))
