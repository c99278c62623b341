"""All the signals together: they propose candidates, and each then scores every candidate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from suchlike import progress
from suchlike.blending.columns import ColumnFeatures
from suchlike.blending.events import EventFeatures
from suchlike.blending.evidence import (
    RULE,
    VALUE,
    Evidence,
    Features,
    Mask,
    Queries,
    Scores,
    among,
)
from suchlike.blending.graph import LabelGraph
from suchlike.blending.scorer import Scorer
from suchlike.core.csr import CSR, Integers, rows_of, spaced, union
from suchlike.engine.lists import rerank
from suchlike.measures import InteractionMatrix, MeasureConfig

DEPTH = 100  # the least that the main signals propose
NEAR = 20  # items by the general rule, whose lists an item can borrow
_NARROW = 4  # times the depth: if no more items are allowed, all are candidates
_PAIRS_AT_ONCE = 400_000

Edit = Callable[[CSR, dict[str, CSR]], CSR]  # changes a pool, given the graph's paths


class Labelled(NamedTuple):
    rule: Scorer  # on the columns and the events
    near: CSR  # each item's nearest by that rule
    graph: LabelGraph


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    evidence: Evidence
    columns: ColumnFeatures | None
    events: EventFeatures | None
    threads: int
    labelled: Labelled | None = None

    @classmethod
    def of(cls, evidence: Evidence, seed: int, threads: int) -> Self:
        events = None
        if evidence.rows is not None and len(evidence.rows.indices):
            items = InteractionMatrix.from_columns(evidence.rows, evidence.owners, threads)
            events = EventFeatures(items, measure_of(evidence), evidence.size, threads)
        columns = ColumnFeatures(evidence, seed) if evidence.columns else None
        return cls(evidence=evidence, columns=columns, events=events, threads=threads)

    def with_labels(self, rule: Scorer, near: CSR) -> Self:
        assert self.evidence.labels is not None
        return replace(self, labelled=Labelled(rule, near, LabelGraph(self.evidence.labels, near)))

    def propose(self, queries: Queries, depth: int, allowed: Mask | None = None) -> CSR:
        """Candidates from the columns and the events."""
        pool = self.column_candidates(queries, depth, allowed)
        return self.with_event_candidates(queries, pool, depth, allowed)

    def column_candidates(self, queries: Queries, depth: int, allowed: Mask | None = None) -> CSR:
        asking, size = (depth, allowed, self.threads), self.evidence.size
        parts = [CSR.blank(len(queries), size)]
        if self.columns is None:
            return parts[0]
        if allowed is not None and np.count_nonzero(allowed) <= _NARROW * depth:
            items = np.flatnonzero(allowed & self.columns.listed)
            one_list = CSR.from_sizes(np.array([len(items)]), items, None, size)
            return _without_queries(one_list.take(np.zeros(len(queries), int)), queries)
        parts += self.columns.propose(queries, *asking, broad=False)
        short = np.max([part.sizes() for part in parts], axis=0) < depth
        few = queries.take(np.flatnonzero(short))
        broad = self.columns.propose(few, *asking, broad=True) if len(few) else ()
        return _merged([*parts, *(spaced(lists, short, size) for lists in broad)])

    def with_event_candidates(
        self, queries: Queries, pool: CSR, depth: int, allowed: Mask | None = None
    ) -> CSR:
        if self.events is None:
            return pool
        return _merged([pool, self.events.propose(queries, depth, allowed, self.threads)])

    def features(
        self, queries: Queries, pool: CSR, *, aspects: bool, edit: Edit | None = None
    ) -> tuple[CSR, Features]:
        """The pool, as `edit` leaves it, and the features of its pairs.

        A pair's features never depend on the rest of the pool. `aspects` adds those that only a
        learner from labels uses.
        """
        found, threads = Features(), self.threads
        if self.labelled:
            rule, every_near, graph = self.labelled
            near = rows_of(every_near, queries.items) if queries.near is None else queries.near
            paths = graph.paths(queries, near, threads)
            pool = _without_queries(edit(pool, paths), queries) if edit else pool
            found |= graph.values(queries, paths, pool, threads)
        if self.columns:
            found |= self.columns.values(queries, pool, threads)
            found |= self.columns.aspects(queries, pool, found, threads) if aspects else {}
        if self.events:
            found |= self.events.values(queries, pool, threads)
            found |= self.events.aspects(queries, pool, threads) if aspects else {}
        if aspects and self.labelled and rule.weights:
            score, own = rule.total(found, threads), _usual_best(near).repeat(pool.sizes())
            distinct, places = np.unique(pool.indices, return_inverse=True)
            other = _usual_best(every_near.take(distinct))[places]
            found[RULE, VALUE], found[RULE, "for the query"] = score, score - own
            found[RULE, "for both"] = score - (own + other) / 2
        return pool, found

    def ranked(
        self,
        scorer: Scorer,
        queries: Queries,
        pool: CSR,
        k: int | None,
        allowed: Mask | None = None,
        *,
        grow: bool = True,
    ) -> CSR:
        """The k best of each query's pool, which may `grow` by the labels' candidates.

        With no k, the whole pool and its scores, in no order.
        """
        lists, edit = [], None
        if self.labelled and grow:
            graph = self.labelled.graph
            pool = _merged([pool, among(rows_of(graph.links, queries.items), allowed)])

            def edit(pool: CSR, paths: dict[str, CSR]) -> CSR:
                return union([pool, *graph.propose(paths, allowed)])

        with progress.task("Ranking candidates", len(queries)) as advance:
            for slab in _slabs(pool.sizes() + DEPTH):
                pairs, features = self.features(
                    queries.take(slab), pool.take(slab), aspects=scorer.needs_aspects, edit=edit
                )
                scores = scorer(features, self.threads) if features else np.zeros(0)
                pairs = pairs.with_values(scores)
                lists.append(pairs if k is None else self.best(pairs, k))
                advance(len(slab))
        return CSR.stacked(lists)

    def best(self, lists: CSR, k: int) -> CSR:
        return rerank(lists, k, self.evidence.popularity, self.threads)


def measure_of(evidence: Evidence) -> MeasureConfig:
    return evidence.similarity or MeasureConfig("cosine", binary=True, min_overlap=2)


def _slabs(sizes: Integers) -> Iterator[Integers]:
    """Runs of queries, at least one, with few enough pairs to hold all their features."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_AT_ONCE)) + 1
    yield from np.split(np.arange(len(sizes)), cuts)


def _merged(parts: list[CSR]) -> CSR:
    if sum(len(part.indices) for part in parts) <= _PAIRS_AT_ONCE:
        return union(parts)
    slabs = _slabs(np.sum([part.sizes() for part in parts], axis=0))
    return CSR.stacked([union([part.take(slab) for part in parts]) for slab in slabs])


def _without_queries(pool: CSR, queries: Queries) -> CSR:
    return pool.where(pool.indices != queries.items.repeat(pool.sizes()))


def _usual_best(near: CSR) -> Scores:
    totals = np.bincount(near.row_of_entries(), near.values_or_ones(), len(near))
    return (totals / NEAR).astype(np.float32)
