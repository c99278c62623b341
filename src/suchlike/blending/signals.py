"""All the signals together: they propose candidates, and each then scores every candidate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from suchlike import progress
from suchlike.blending.columns import Columns
from suchlike.blending.events import Events
from suchlike.blending.evidence import (
    RULE,
    VALUE,
    Evidence,
    Features,
    Mask,
    Queries,
    Scores,
    no_lists,
    rows_of,
    spaced,
    stacked,
    union,
)
from suchlike.blending.graph import Graph
from suchlike.blending.scorer import Scorer
from suchlike.engine.lists import rerank
from suchlike.measures import Objects, Similarity
from suchlike.rows import Integers, Rows

DEPTH = 100  # the least that the main signals propose
NEAR = 20  # items by the general rule, whose lists an item can borrow
_PAIRS_AT_ONCE = 400_000


@dataclass(frozen=True, kw_only=True, eq=False)
class Signals:
    evidence: Evidence
    columns: Columns | None
    events: Events | None
    threads: int
    # With labels:
    rule: Scorer | None = None  # a score from the columns and the events
    near: Rows | None = None  # each item's nearest by that rule
    graph: Graph | None = None

    @classmethod
    def of(cls, evidence: Evidence, seed: int, threads: int) -> Self:
        events = None
        if evidence.rows is not None:
            items = Objects.from_columns(evidence.rows, evidence.owners, threads)
            events = Events(items, measure_of(evidence), evidence.size, threads)
        columns = Columns(evidence, seed) if evidence.columns else None
        return cls(evidence=evidence, columns=columns, events=events, threads=threads)

    def with_labels(self, rule: Scorer, near: Rows) -> Self:
        assert self.evidence.labels is not None
        return replace(self, rule=rule, near=near, graph=Graph(self.evidence.labels, near))

    def propose(self, queries: Queries, depth: int, allowed: Mask | None = None) -> Rows:
        """Candidates from the columns and the events."""
        asking = depth, allowed, self.threads
        parts = [no_lists(len(queries), self.evidence.size)]
        if self.events:
            parts.append(self.events.propose(queries, *asking))
        if self.columns:
            parts += self.columns.propose(queries, *asking, broad=False)
            short = np.max([part.sizes() for part in parts], axis=0) < depth
            few = queries.take(np.flatnonzero(short))
            broad = self.columns.propose(few, *asking, broad=True) if len(few) else ()
            parts += [spaced(lists, short, self.evidence.size) for lists in broad]
        slabs = _slabs(np.sum([part.sizes() for part in parts], axis=0))
        return _joined([union([part.take(slab) for part in parts]) for slab in slabs])

    def features(
        self,
        queries: Queries,
        pool: Rows,
        near: Rows | None = None,
        *,
        grow: Callable[[Graph, dict[str, Rows]], list[Rows]] | None = None,
        learned: bool = True,
    ) -> tuple[Rows, Features]:
        """The pool, with what `grow` adds from the labels' graph, and the features of its pairs.

        A pair's features never depend on the rest of the pool. `near` is needed for records, and
        `learned` adds the aspects that only a learner uses.
        """
        found, threads = Features(), self.threads
        if self.graph and self.near:
            near = rows_of(self.near, queries.items) if near is None else near
            paths = self.graph.paths(queries, near, threads)
            if grow:
                pool = union([pool, *grow(self.graph, paths)])
                pool = pool.where(pool.indices != queries.items.repeat(pool.sizes()))
            found |= self.graph.values(queries, paths, pool, threads)
        if self.columns:
            found |= self.columns.values(queries, pool, threads)
            found |= self.columns.aspects(queries, pool, found, threads) if learned else {}
        if self.events:
            found |= self.events.values(queries, pool, threads)
            found |= self.events.aspects(queries, pool, threads) if learned else {}
        if learned and near and self.near and self.rule and self.rule.weights:
            score = self.rule.total(found, threads)
            own = _usual_best(near).repeat(pool.sizes())
            distinct, places = np.unique(pool.indices, return_inverse=True)
            other = _usual_best(self.near.take(distinct))[places]
            found[RULE, VALUE], found[RULE, "for the query"] = score, score - own
            found[RULE, "for both"] = score - (own + other) / 2
        return pool, found

    def ranked(
        self,
        scorer: Scorer,
        queries: Queries,
        pool: Rows,
        k: int,
        near: Rows | None = None,
        grow: Callable[[Graph, dict[str, Rows]], list[Rows]] | None = None,
    ) -> Rows:
        """The k best of each query's pool."""
        lists = []
        with progress.task("Ranking candidates", len(queries)) as advance:
            for slab in _slabs(pool.sizes() + DEPTH):
                pairs, features = self.features(
                    queries.take(slab),
                    pool.take(slab),
                    near and near.take(slab),
                    grow=grow,
                    learned=scorer.learner is not None,
                )
                scores = scorer(features, self.threads) if features else np.zeros(0)
                lists.append(self.best(pairs.with_values(scores), k))
                advance(len(slab))
        return stacked(lists)

    def shelves(
        self,
        scorer: Scorer,
        queries: Queries,
        pool: Rows,
        k: int,
        allowed: Mask | None = None,
        near: Rows | None = None,
    ) -> Rows:
        """Like `ranked`, with candidates from the labels too: the graph's and the query's own."""
        if self.graph:
            own = rows_of(self.graph.links, queries.items)
            pool = union([pool, own if allowed is None else own.where(allowed[own.indices])])
        return self.ranked(
            scorer, queries, pool, k, near, lambda graph, paths: graph.propose(paths, allowed)
        )

    def best(self, lists: Rows, k: int) -> Rows:
        return rerank(lists, k, self.evidence.popularity, self.threads)


def measure_of(evidence: Evidence) -> Similarity:
    return evidence.similarity or Similarity("cosine", binary=True, min_overlap=2)


def _slabs(sizes: Integers) -> Iterator[Integers]:
    """Runs of queries, at least one, with few enough pairs to hold all their features."""
    cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _PAIRS_AT_ONCE)) + 1
    yield from np.split(np.arange(len(sizes)), cuts)


def _joined(parts: list[Rows]) -> Rows:
    sizes, indices = ([part.sizes() for part in parts], [part.indices for part in parts])
    return Rows.from_sizes(np.concatenate(sizes), np.concatenate(indices), None, parts[0].width)


def _usual_best(near: Rows) -> Scores:
    totals = np.bincount(near.row_of_entries(), near.values_or_ones(), len(near))
    return (totals / NEAR).astype(np.float32)
