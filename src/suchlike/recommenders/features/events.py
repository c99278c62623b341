"""Features of a pair of items from the events. A pair that too few people share has none."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, rows_of
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.engine.lists import look_up
from suchlike.measures import MeasureConfig
from suchlike.measures.mutual import DEPTH, mutual_ranks
from suchlike.recommenders.features.names import EVENTS, FACTORS, POPULARITY, SCARCITY, VALUE
from suchlike.recommenders.protocols import Features, Mask, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.signal_adapter import SignalAdapter

_FEW = 3  # people, at which an item's events tell half of what they could
_COSINES_AT_ONCE = 8192


class EventFeatures:
    """Ranks under the chosen measure, mapped to (0, 1] so that every measure is on one scale."""

    def __init__(
        self, items: InteractionMatrix, measure: MeasureConfig, size: int, threads: int
    ) -> None:
        self.items, self.measure, self._threads = items, measure, threads
        signal = replace(measure, mutual=False).fit(items)
        self._neighbors = SignalAdapter.of_first(EVENTS, signal, len(items), size)
        self._counts = np.zeros(size + 1, np.float32)  # the last is for records
        self._counts[: len(items)] = items.rows.sizes()
        self.vectors: NDArray[np.float16] | None = None  # a row for each item with events

    def learn_vectors(self, seed: int) -> None:
        from suchlike.factorization.vectors import embed  # here, since queries never need it

        if self.vectors is None:
            _, vectors = embed(self.items.rows.transposed(), seed=seed, threads=self._threads)
            self.vectors = vectors.astype(np.float16)

    def without(self, new: Mask) -> "EventFeatures":
        """As if these items had no events yet."""
        rows = self.items.rows
        items = InteractionMatrix(rows.where(~new[rows.row_of_entries()]), owners=self.items.owners)
        older = EventFeatures(items, self.measure, len(self._counts) - 1, self._threads)
        older.vectors = self.vectors
        return older

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        if allowed is not None or depth > DEPTH:
            return self._neighbors.propose(query, depth, allowed, threads)
        lists = rows_of(self._table, query.items, query.context.width)
        is_mutual = lists.values_or_ones() >= 1 / depth
        return [lists.where((lists.position_of_entries() < depth) | is_mutual)]

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        lists = rows_of(self._table, query.items, pairs.width)
        mutual = _closeness(look_up(lists, pairs, np.nan, threads))
        by_rank = lists.with_values(1 / (lists.position_of_entries() + 1))
        rank = _closeness(look_up(by_rank, pairs, np.nan, threads))
        found = {
            (EVENTS, VALUE): mutual if self.measure.mutual else rank,
            (EVENTS, "rank"): rank,
            (EVENTS, "mutual rank"): mutual,
            SCARCITY: _FEW / (np.minimum(*self.counts(query, pairs)) + _FEW),
        }
        if self.vectors is not None:
            # Vectors join any two items, so they count only for a pair that the measure lists.
            asked, cosines = query.items.repeat(pairs.sizes()), np.full_like(rank, np.nan)
            listed = np.flatnonzero(np.isfinite(rank))
            for some in np.array_split(listed, len(listed) // _COSINES_AT_ONCE + 1):
                both = self._float_vectors[asked[some]], self._float_vectors[pairs.indices[some]]
                cosines[some] = np.einsum("ij,ij->i", *both)
            found[FACTORS, VALUE] = cosines
        return found

    def counts(self, query: Query, pairs: CSR) -> tuple[Scores, Scores]:
        """For each pair, how many people took the query, and how many the candidate."""
        return self._counts[query.items].repeat(pairs.sizes()), self._counts[pairs.indices]

    @cached_property
    def cosine(self) -> SignalAdapter:
        plain = MeasureConfig("cosine", binary=True, min_overlap=max(self.measure.min_overlap, 1))
        return replace(self._neighbors, signal=plain.fit(self.items))

    @cached_property
    def _table(self) -> CSR:
        """Each item's neighbours in the measure's order, with mutual ranks as values."""
        lists = self._neighbors.signal.top_k(min(DEPTH, len(self.items)), threads=self._threads)
        return mutual_ranks(lists, self._threads)

    @cached_property
    def _float_vectors(self) -> Scores:
        return np.asarray(self.vectors, np.float32)


@dataclass(frozen=True, eq=False)
class DerivedEventFeatures:
    """Plain cosine, lift and the two items' popularity."""

    events: EventFeatures

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return ()

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        own, other = self.events.counts(query, pairs)
        both = (own > 0) & (other > 0)
        cosine = np.full(len(both), np.nan, np.float32)
        cosine[both] = self.events.cosine.score(query, pairs.where(both), threads)
        return {
            (EVENTS, "cosine"): cosine,
            (EVENTS, "lift"): np.log(cosine / np.sqrt(own * other)),
            (POPULARITY, VALUE): np.log1p(other),
            (POPULARITY, "query"): np.log1p(own),
            (POPULARITY, "gap"): abs(np.log1p(other) - np.log1p(own)),
        }


def _closeness(reciprocal_ranks: Scores) -> Scores:
    return np.asarray(1 + np.log(reciprocal_ranks) / np.float32(np.log(DEPTH + 1)))
