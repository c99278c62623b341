"""Order-aware neighbours: up to three steps through the pair table from a query's items."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner, kernel, read_only
from suchlike.core.compiled.pool import Spares
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, store
from suchlike.core.csr import CSR
from suchlike.recommenders.features.names import SIMILAR_ITEMS
from suchlike.recommenders.features.sequence.pair_table import KINDS, OVERALL, PairTable, Vector
from suchlike.recommenders.features.sequence.profiles import OF_ITEMS, WIDTH, Profiler, say
from suchlike.recommenders.features.sequence.totals import EVERYTHING, Totals, add, best, clear
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

MAX_ITEMS = 150  # of a query, the newest
_FIRST, _SECOND = 40, 200  # the best items after each step, from which the next step starts
_BACK = 24  # of a candidate's own neighbours, which the third step comes through
_WAYS = 5  # of weighing a query's items
_STEPS = *OF_ITEMS[:_WAYS], "second step", "third step"
_KEYS = [(SIMILAR_ITEMS, f"{kind}, {step}") for step in _STEPS for kind in KINDS]
_SUMS = len(_KEYS)


class _Asked(NamedTuple):
    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    weights: Vector
    is_private: NDArray[np.bool_]


class _Reached(NamedTuple):
    """A row for each query: its best _FIRST items after one step, then _SECOND after two."""

    sizes: NDArray[np.int64]
    items: NDArray[np.int32]
    scores: Vector


@dataclass(frozen=True, eq=False)
class PairSource:
    profiler: Profiler
    table: PairTable

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        """It leaves the query's own items to the source of repeats."""
        sizes, items, scores = self._reached(query, allowed)
        listed = np.arange(_SECOND) < sizes[:, 1:]
        found = items[:, _FIRST:][listed], scores[:, _FIRST:][listed]
        yield CSR.from_sizes(sizes[:, 1], *found, len(self.table.scales) // 8)

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        sums = np.zeros((len(pairs.indices), _SUMS), np.float32)
        given = self._table, self._asked(query), self._reached(query, None)
        with self._work.borrow() as work, self.profiler.slots.borrow() as slots:
            _sums(*given, pairs.indptr, pairs.indices, slots, work.totals, sums)
        return dict(zip(_KEYS, sums.T, strict=True))

    def _asked(self, query: Query) -> _Asked:
        own, weights, _, is_private, _ = self.profiler(query)
        return _Asked(own.indptr, own.indices, weights, is_private)

    def _reached(self, query: Query, allowed: Mask | None) -> _Reached:
        def search(mask: Mask) -> _Reached:
            shape = len(query), _FIRST + _SECOND
            sizes = np.zeros((len(query), 2), np.int64)
            reached = _Reached(sizes, np.empty(shape, np.int32), np.empty(shape, np.float32))
            with self._work.borrow() as work:
                _search(self._table, self._asked(query), mask, work, reached)
            return reached

        if allowed is not None:
            return search(allowed)
        return query.cached(self, lambda: search(EVERYTHING))

    @cached_property
    def _table(self) -> PairTable:
        return read_only(self.table)

    @cached_property
    def _work(self) -> Spares[Totals]:
        return Spares(lambda: read_only(Totals.of(len(self.table.scales) // 8)))


@kernel
def _search(
    table: PairTable, asked: _Asked, allowed: Mask, work: Totals, reached: _Reached
) -> None:
    for query in range(len(asked.indptr) - 1):
        own = asked.items[asked.indptr[query] : asked.indptr[query + 1]]
        is_private, count = asked.is_private[query], 0
        for place in range(min(len(own), MAX_ITEMS)):
            weight = say(at(asked.weights, (asked.indptr[query] + place) * WIDTH))
            count = _spread(table, own[place], is_private, weight, work, count)
        start, sizes = query * (_FIRST + _SECOND), at(reached.sizes, 2 * query)
        items, scores = at(reached.items, start), at(reached.scores, start)
        sizes[0] = best(work, count, own, allowed[:0], _FIRST, items, scores)
        for place in range(sizes[0]):
            weight = np.float32(0.5) * scores[place]
            count = _spread(table, items[place], is_private, weight, work, count)
        sizes[1] = best(work, count, own, allowed, _SECOND, at(items, _FIRST), at(scores, _FIRST))
        clear(work, count)


@inner
def _spread(
    table: PairTable, item: int, is_private: bool, weight: float, work: Totals, count: int
) -> int:
    """Adds an item's row to the totals, and returns how many are touched."""
    partners, codes = at(table.items, 0), at(table.codes, OVERALL)
    scale = np.float32(weight * table.scales[8 * item + OVERALL])
    for entry in range(table.indptr[2 * item], table.indptr[2 * item + 1 + is_private]):
        code = np.float32(codes[8 * entry])
        count = add(work, count, partners[entry], float(code * code * scale))
    return count


@kernel
def _sums(
    table: PairTable,
    asked: _Asked,
    reached: _Reached,
    pairs_indptr: NDArray[Any],
    pairs: NDArray[Any],
    dense_slots: NDArray[Any],
    dense_totals: Vector,
    sums: Vector,
) -> None:
    slots, totals = at(dense_slots, 0), at(dense_totals, 0)
    for query in range(len(asked.indptr) - 1):
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            slots[pairs[pair]] = pair + 1
        first, is_private = asked.indptr[query], asked.is_private[query]
        for entry in range(first, min(asked.indptr[query + 1], first + MAX_ITEMS)):
            weights = at(asked.weights, entry * WIDTH)
            _add_row(table, asked.items[entry], is_private, weights, _WAYS, slots, at(sums, 0))
        start = query * (_FIRST + _SECOND)
        items, scores = at(reached.items, start), at(reached.scores, start)
        for place in range(reached.sizes[query, 0]):
            second = at(sums, 8 * _WAYS)
            _add_row(table, items[place], is_private, at(scores, place), 1, slots, second)
        for place in range(_FIRST, _FIRST + reached.sizes[query, 1]):
            totals[items[place]] = scores[place]
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            slots[pairs[pair]] = 0
            third = _mean_total(table, pairs[pair], is_private, totals)
            store(at(sums, pair * _SUMS), 8 * _WAYS + 8, third)
        for place in range(_FIRST, _FIRST + reached.sizes[query, 1]):
            totals[items[place]] = 0


@inner
def _add_row(
    table: PairTable,
    item: int,
    is_private: bool,
    weights: Pointer,
    ways: int,
    slots: Pointer,
    sums: Pointer,
) -> None:
    partners, scales = at(table.items, 0), load(at(table.scales, 0), 8 * item, 8)
    for entry in range(table.indptr[2 * item], table.indptr[2 * item + 1 + is_private]):
        slot = slots[partners[entry]]
        if slot:
            values, own = _squared_codes(table, entry) * scales, at(sums, (slot - 1) * _SUMS)
            for way in range(ways):
                store(own, 8 * way, load(own, 8 * way, 8) + values * weights[way])


@inner
def _mean_total(table: PairTable, item: int, is_private: bool, totals: Pointer) -> Lanes:
    """Over an item's first neighbours, weighted by each kind of count."""
    first, partners = table.indptr[2 * item], at(table.items, 0)
    total, weight = simd.filled(0, np.float32, 8), simd.filled(1, np.float32, 8)
    for entry in range(first, min(first + _BACK, table.indptr[2 * item + 1 + is_private])):
        values = _squared_codes(table, entry)
        total, weight = total + values * totals[partners[entry]], weight + values
    return total / weight


@inner
def _squared_codes(table: PairTable, entry: int) -> Lanes:
    codes = simd.convert(load(at(table.codes, 0), 8 * entry, 8), np.float32)
    return codes * codes
