"""The items of the people who are most like a known user."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import kernel, read_only
from suchlike.core.compiled.pool import Spares
from suchlike.core.compiled.simd import at, load, store
from suchlike.core.csr import CSR
from suchlike.engine.postings import transpose
from suchlike.recommenders.features.names import SIMILAR_USERS
from suchlike.recommenders.features.sequence.pairs import MAX_ITEMS
from suchlike.recommenders.features.sequence.profiles import WIDTH, Matrix, Profiler, say
from suchlike.recommenders.features.sequence.totals import EVERYTHING, Totals, add, best, clear
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_NEIGHBORS, _PROPOSED = 200, 100
_PROPOSERS = 100  # the closest neighbours
_MAX_PEOPLE = 300  # of one item, among whom neighbours are sought
_MAX_TAKEN = 150  # of a neighbour's items, the newest
_NAMES = "squared", "closest", "by rank", "count", "lately", "lately, by rank", "discounted"
_KEYS = [(SIMILAR_USERS, name) for name in _NAMES]


class _Log(NamedTuple):
    starts: NDArray[np.int64]  # of each person's items
    items: NDArray[np.int32]
    recency: Matrix
    item_starts: NDArray[np.int64]  # of each item's people
    people: NDArray[np.int32]
    item_scales: Matrix
    person_scales: Matrix


class _Found(NamedTuple):
    """A row for each query: its neighbours, and then the best of their items."""

    sizes: NDArray[np.int64]
    numbers: NDArray[np.int32]
    scores: Matrix


@dataclass(frozen=True, eq=False)
class SimilarPeopleSource:
    """A query that brings items has no neighbours: they would show single people's histories."""

    profiler: Profiler
    taken: CSR  # people by distinct items, oldest first, with values that fall from 1 with age
    degrees: Matrix  # of the items

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        if self.profiler(query).is_private.any():
            sizes, numbers, _ = self._found(query, allowed)
            items = numbers[:, _NEIGHBORS:][np.arange(_PROPOSED) < sizes[:, 1:]]
            yield CSR.from_sizes(sizes[:, 1], items, None, self.taken.width)

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        sums = np.zeros((len(pairs.indices) + 1, 8), np.float32)
        if self.profiler(query).is_private.any():
            with self.profiler.slots.borrow() as slots:
                _sums(self._log, self._found(query, None), pairs.indptr, pairs.indices, slots, sums)
        return dict(zip(_KEYS, sums[1:].T, strict=False))

    def _found(self, query: Query, allowed: Mask | None) -> _Found:
        def search(mask: Mask) -> _Found:
            own, weights, _, is_private, _ = self.profiler(query)
            shape, sizes = (len(query), _NEIGHBORS + _PROPOSED), np.zeros((len(query), 2), np.int64)
            found = _Found(sizes, np.empty(shape, np.int32), np.empty(shape, np.float32))
            users = np.where(is_private, query.users, -1).astype(np.int32)
            with self._work.borrow() as work:
                _search(self._log, users, own.indptr, own.indices, weights, mask, work, found)
            return found

        return (
            query.cached(self, lambda: search(EVERYTHING)) if allowed is None else search(allowed)
        )

    @cached_property
    def _log(self) -> _Log:
        taken, people = self.taken, transpose(self.taken.with_values(None), 1)
        strides = (people.sizes() // _MAX_PEOPLE + 1).repeat(people.sizes())
        people = people.where(people.position_of_entries() % strides == 0)
        sizes = taken.sizes().astype(np.float32)
        scales = (each.clip(min=1) ** -0.5 for each in (self.degrees, sizes))
        own = taken.indptr, taken.indices, taken.values_or_ones()
        return read_only(_Log(*own, people.indptr, people.indices, *scales))

    @cached_property
    def _work(self) -> Spares[Totals]:
        return Spares(lambda: read_only(Totals.of(max(len(self.taken), self.taken.width))))


@kernel
def _search(
    log: _Log,
    users: NDArray[np.int32],
    indptr: NDArray[Any],
    items: NDArray[np.int32],
    weights: Matrix,
    allowed: Mask,
    work: Totals,
    found: _Found,
) -> None:
    """By a cosine in which rare and recent items count more. A user of -1 gets nothing."""
    for query in range(len(users)):
        if users[query] < 0:
            continue
        first, count = indptr[query], 0
        for entry in range(first, min(indptr[query + 1], first + MAX_ITEMS)):
            item = items[entry]
            weight = say(at(weights, entry * WIDTH)) * log.item_scales[item]
            for place in range(log.item_starts[item], log.item_starts[item + 1]):
                count = add(work, count, at(log.people, place)[0], weight)
        for i in range(count):
            at(work.totals, work.touched[i])[0] *= log.person_scales[work.touched[i]]
        start, sizes = query * (_NEIGHBORS + _PROPOSED), at(found.sizes, 2 * query)
        near, alike = at(found.numbers, start), at(found.scores, start)
        sizes[0] = best(work, count, users[query : query + 1], allowed[:0], _NEIGHBORS, near, alike)
        clear(work, count)
        count = 0
        for place in range(min(sizes[0], _PROPOSERS)):
            end, weight = log.starts[near[place] + 1], alike[place] * alike[place]
            for entry in range(max(log.starts[near[place]], end - _MAX_TAKEN), end):
                count = add(
                    work, count, at(log.items, entry)[0], weight * at(log.recency, entry)[0]
                )
        own, into = items[first : indptr[query + 1]], (at(near, _NEIGHBORS), at(alike, _NEIGHBORS))
        sizes[1] = best(work, count, own, allowed, _PROPOSED, *into)
        clear(work, count)


@kernel
def _sums(
    log: _Log,
    found: _Found,
    pairs_indptr: NDArray[Any],
    pairs: NDArray[Any],
    dense_slots: NDArray[Any],
    sums: Matrix,
) -> None:
    """Row 1 + p of `sums` is pair p's, and row 0 is scratch."""
    slots, ways, zeros = at(dense_slots, 0), at(sums, 0), simd.filled(0, np.float32, 8)
    for query in range(len(pairs_indptr) - 1):
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            slots[pairs[pair]] = pair + 1
        for place in range(found.sizes[query, 0]):
            person, squared = found.numbers[query, place], found.scores[query, place] ** 2
            store(ways, 0, zeros)
            ways[0], ways[1], ways[2], ways[3] = squared, squared**2, 1 / (place + 3), 1
            plain, end = load(ways, 0, 8), log.starts[person + 1]
            store(ways, 0, zeros)
            ways[4], ways[5] = squared, 1 / (place + 3)
            lately = load(ways, 0, 8)
            for entry in range(max(log.starts[person], end - _MAX_TAKEN), end):
                own = at(sums, 8 * slots[at(log.items, entry)[0]])
                store(own, 0, load(own, 0, 8) + plain + lately * at(log.recency, entry)[0])
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            own = at(sums, 8 * (pair + 1))
            slots[pairs[pair]], own[6] = 0, own[0] * log.item_scales[pairs[pair]]
