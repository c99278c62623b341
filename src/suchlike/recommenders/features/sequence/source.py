"""The feature source for users and visits. It runs the others here in two compiled calls.

A call from Python costs about as much as most of them take.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.pool import Spares
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR
from suchlike.recommenders.features.matrix import FeatureMatrix
from suchlike.recommenders.features.names import CATALOG
from suchlike.recommenders.features.sequence import (
    item_stats,
    neighbors,
    pairs,
    people,
    repeats,
    tuned,
    vectors,
)
from suchlike.recommenders.features.sequence.pair_table import PairTable
from suchlike.recommenders.features.sequence.profiles import (
    FACTS_WIDTH,
    MAX_EVENTS,
    PRIVATE,
    WIDTH,
    Log,
    Matrix,
    Profile,
    walk_back,
)
from suchlike.recommenders.features.sequence.work import (
    LONGEST,
    Candidates,
    Pairs,
    Ranked,
    Work,
    offer,
)
from suchlike.recommenders.protocols import FeatureKey, Features, Mask
from suchlike.recommenders.query import Query

_USUAL_DEPTH = 100
_EVERYTHING = np.empty(0, np.bool_)  # as a mask of what is allowed
_FIRST, _SECOND, _NEAR, _TUNED, _SCRATCH, _LISTS = range(6)  # the lists that each query keeps
# Besides twice the depth that is asked for.
_MOST_PROPOSED = pairs.PROPOSED + people.PROPOSED + tuned.PROPOSED + repeats.PROPOSED + LONGEST


class Columns(NamedTuple):
    """Where each part's features begin. A part that is left out has 0."""

    repeats: int
    stats: int
    vectors: int
    densities: int
    people: int
    catalog: int
    tuned: int
    factors: int
    width: int


class Tables(NamedTuple):
    log: Log
    pairs: PairTable
    stats: item_stats.ItemStats
    vectors: vectors.Vectors
    degrees: Matrix  # of the items
    people: people.People
    catalog: neighbors.Neighbors
    tuned: neighbors.Neighbors
    factors: vectors.Vectors


class _Asked(NamedTuple):
    users: NDArray[np.int32]
    context_indptr: NDArray[np.int64]
    context: NDArray[np.int32]
    exclude_indptr: NDArray[np.int64]
    exclude: NDArray[np.int32]
    allowed: Mask
    depth: int
    repeats: bool


class _Found(NamedTuple):
    """What the search for candidates leaves for the features: the profiles, and some lists."""

    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    of_items: Matrix
    facts: Matrix
    numbers: NDArray[np.int32]  # a row for each list, which ends with its size
    scores: Matrix


@dataclass(frozen=True, eq=False)
class SequenceSource:
    tables: Tables
    has_densities: bool

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        """One list, with no item twice and none that the query excludes."""
        found, candidates = self._search(query, depth, allowed)
        query.cached(self, lambda: found)  # which depends on neither the depth nor the mask
        yield candidates

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> FeatureMatrix:
        found = query.cached(self, lambda: self._search(query, _USUAL_DEPTH, None)[0])
        keys, columns = self._layout
        # A vector of sums may reach past its row's end, and add 0 there.
        matrix = np.zeros((len(pairs.indices) + 1, columns.width), np.float32)
        work = self._work.take()
        _features(self.tables, columns, found, pairs.indptr, pairs.indices, work, matrix)
        self._work.put_back(work)
        return FeatureMatrix(keys, matrix[:-1])

    def _search(self, query: Query, depth: int, allowed: Mask | None) -> tuple[_Found, CSR]:
        count, context, exclude = len(query.users), query.context, query.exclude
        users, width = query.users.astype(np.int32), len(self.tables.degrees)
        room = sum(self._lengths.take(users).tolist()) + len(context.indices)
        found = _Found(
            np.zeros(count + 1, np.int64),
            np.empty(room, np.int32),
            np.zeros((room, WIDTH), np.float32),
            np.zeros((count, FACTS_WIDTH), np.float32),
            np.empty((count * _LISTS, LONGEST + 1), np.int32),
            np.empty((count * _LISTS, LONGEST), np.float32),
        )
        lists = context.indptr, context.indices, exclude.indptr, exclude.indices
        mask = _EVERYTHING if allowed is None else allowed
        asked = _Asked(users, *lists, mask, depth, bool(query.repeats))
        most = count * min(_MOST_PROPOSED + 2 * depth, width) + len(exclude.indices)
        indptr, items = np.zeros(count + 1, np.int64), np.empty(most + 1, np.int32)
        work = self._work.take()
        size = _propose(self.tables, self._layout[1], asked, work, found, indptr, items)
        self._work.put_back(work)
        return found, CSR(indptr, items[:size], None, width)

    @cached_property
    def _layout(self) -> tuple[list[FeatureKey], Columns]:
        tables, has_vectors = self.tables, self.tables.vectors.shape[1] > 0
        parts = [
            repeats.KEYS,
            item_stats.KEYS,
            vectors.KEYS * has_vectors,
            vectors.DENSITY_KEYS * (has_vectors and self.has_densities),
            people.KEYS * (len(tables.people.starts) > 1),
            [(CATALOG, name) for name in neighbors.NAMES] * (len(tables.catalog.indptr) > 1),
            tuned.KEYS * (len(tables.tuned.indptr) > 1),
            vectors.FACTOR_KEYS * (tables.factors.shape[1] > 0),
        ]
        keys, starts = [*pairs.KEYS], []
        for part in parts:
            starts.append(len(keys) if part else 0)
            keys += part
        return keys, Columns._make([*starts, len(keys)])

    @cached_property
    def _lengths(self) -> NDArray[np.int64]:
        """Of each user's history; and last, for an anonymous query, 0."""
        return np.append(np.diff(self.tables.log.indptr).clip(max=MAX_EVENTS), 0)

    @cached_property
    def _work(self) -> Spares[Work]:
        width = max(len(self.tables.degrees), len(self.tables.people.starts), LONGEST)
        rank = max(self.tables.vectors.shape[1], self.tables.factors.shape[1])
        return Spares(lambda: Work.of(width, vectors.scratch_size(rank)))


@kernel
def _propose(
    tables: Tables,
    columns: Columns,
    asked: _Asked,
    work: Work,
    found: _Found,
    indptr: NDArray[np.int64],
    items: NDArray[np.int32],
) -> int:
    slots, depth, popular = at(work.slots, 0), asked.depth, tables.stats.popular
    for query in range(len(asked.users)):
        first, user = found.indptr[query], asked.users[query : query + 1]
        context = asked.context[asked.context_indptr[query] : asked.context_indptr[query + 1]]
        own, facts = at(found.items, first), at(found.facts, query * FACTS_WIDTH)
        of_items = at(found.of_items, first * WIDTH)
        count = walk_back(tables.log, user[0], context, slots, own, of_items, facts)
        at(found.indptr, query)[1] = first + count
        profile, end = _profile(found, query), at(indptr, query + 1)
        exclude = asked.exclude[asked.exclude_indptr[query] : asked.exclude_indptr[query + 1]]
        for item in exclude:
            slots[item] = 1
        end[0] = indptr[query]
        into = Candidates(end, at(items, 0), asked.allowed, _list(found, query, _SCRATCH))
        steps = _list(found, query, _FIRST), _list(found, query, _SECOND)
        pairs.propose(tables.pairs, profile, work, *steps, into)
        if columns.people and profile.is_private:
            people.propose(tables.people, profile, user, work, _list(found, query, _NEAR), into)
        if columns.catalog:
            neighbors.propose(tables.catalog, profile, min(depth, LONGEST), work, into)
        if columns.tuned and profile.is_private:
            tuned.propose(tables.tuned, profile, work, _list(found, query, _TUNED), into)
        if asked.repeats:
            offer(slots, own, count, max(depth, repeats.PROPOSED), into)
        most = depth * 3 // 4 if depth <= _USUAL_DEPTH else depth + len(exclude)
        offer(slots, at(popular, 0), len(popular), most, into)
        for item in exclude:
            slots[item] = 0
        for item in items[indptr[query] : end[0]]:
            slots[item] = 0
    return int(indptr[-1])


@kernel
def _features(
    tables: Tables,
    columns: Columns,
    found: _Found,
    indptr: NDArray[np.int64],
    items: NDArray[np.int32],
    work: Work,
    matrix: Matrix,
) -> None:
    slots, scratch, width = at(work.slots, 0), at(work.vectors, 0), columns.width
    for query in range(len(indptr) - 1):
        profile, own = _profile(found, query), items[indptr[query] : indptr[query + 1]]
        for place in range(len(own)):
            slots[own[place]] = place + 1
        rows = at(matrix, indptr[query] * width)
        steps = _list(found, query, _FIRST), _list(found, query, _SECOND)
        pairs.features(tables.pairs, profile, work, *steps, Pairs(own, rows, width))
        repeats.features(profile, slots, Pairs(own, at(rows, columns.repeats), width))
        item_stats.features(tables.stats, profile, Pairs(own, at(rows, columns.stats), width))
        # Where nobody's query is private, the vectors rest only on pairs that several people have.
        if columns.vectors and (profile.is_private or not tables.log.has_private):
            into = Pairs(own, at(rows, columns.vectors), width)
            vectors.features(tables.vectors, tables.degrees, profile, scratch, into)
        if columns.densities and profile.is_private:
            into = Pairs(own, at(rows, columns.densities), width)
            vectors.densities(tables.vectors, profile, scratch, into)
        if columns.people and profile.is_private:
            into = Pairs(own, at(rows, columns.people), width)
            people.features(tables.people, work, _list(found, query, _NEAR), into)
        if columns.catalog:
            into = Pairs(own, at(rows, columns.catalog), width)
            neighbors.features(tables.catalog, profile, work, into)
        if columns.tuned and profile.is_private:
            into = Pairs(own, at(rows, columns.tuned), width)
            tuned.features(work, _list(found, query, _TUNED), into)
        if columns.factors and profile.is_private:
            into = Pairs(own, at(rows, columns.factors), width)
            vectors.features(tables.factors, tables.degrees, profile, scratch, into)
        for item in own:
            slots[item] = 0


@inlined
def _profile(found: _Found, query: int) -> Profile:
    start, facts = found.indptr[query], at(found.facts, query * FACTS_WIDTH)
    items = found.items[start : found.indptr[query + 1]]
    return Profile(items, at(found.of_items, start * WIDTH), facts, facts[PRIVATE] > 0)


@inlined
def _list(found: _Found, query: int, which: int) -> Ranked:
    row = query * _LISTS + which
    numbers = at(found.numbers, row * (LONGEST + 1))
    return Ranked(at(numbers, LONGEST), numbers, at(found.scores, row * LONGEST))
