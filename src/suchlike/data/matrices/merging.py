"""Merges the events that repeat a (row, column) pair into one entry of a matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, reinterpret
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data.buffer import gather
from suchlike.data.matrices.sorting import Sorted, sort_pairs


@dataclass(frozen=True, eq=False)
class Pairs:
    """The distinct pairs in CSR order, and the events that make up each."""

    sizes: Integers  # how many pairs each row has
    columns: NDArray[np.int32]
    width: int
    order: Integers  # the events, sorted by pair and then by position
    is_first: NDArray[np.bool_]  # along `order`: whether the event is the first of its pair

    @classmethod
    def of(
        cls, row: Integers, column: Integers, *, shape: tuple[int, int], threads: int = 1
    ) -> Self:
        sizes, columns, order, is_first = sort_pairs(row, column, shape, threads)
        return cls(sizes, _firsts(columns, is_first), shape[1], order, is_first)

    def among(self, is_kept: NDArray[np.bool_], height: int, threads: int) -> Self:
        """Those of some events, all in the first `height` rows. This needs no second sort."""
        count = int(np.count_nonzero(is_kept)) + 1  # with a place for what is written in vain
        columns, order = np.empty(count, np.int32), np.empty(count, np.int32)
        some = Sorted(np.empty(height, np.int64), columns, order, np.empty(count, np.bool_))
        given = Sorted(self.sizes, self.columns, self.order, self.is_first)
        columns = columns[: _select(given, gather(is_kept, self.order, threads), some)]
        return type(self)(some.sizes, columns, self.width, order[:-1], some.is_first[:-1])

    def matrix(self, values: Floats | None) -> CSR:
        return CSR.from_sizes(self.sizes, self.columns, values, self.width)

    def pair_of_events(self) -> Integers:
        pair = np.empty(len(self.order), np.int32)
        pair[self.order] = np.cumsum(self.is_first, dtype=np.int32) - 1
        return pair

    def latest(self, time: NDArray[np.int64] | None) -> Integers:
        """Each pair's event with the greatest time; of several such, the last."""
        if len(self.columns) == len(self.order):
            return self.order
        latest = self.order[self.is_first]
        pairs, events, starts = self.repeated()
        if time is not None:
            times = time[events]
            newest = np.maximum.reduceat(times, starts)
            events[times < np.repeat(newest, _lengths(starts, events))] = -1
        latest[pairs] = np.maximum.reduceat(events, starts)
        return latest

    def greatest(self, amounts: NDArray[np.float32] | None) -> NDArray[np.float32] | None:
        if amounts is None or not len(amounts):
            return amounts
        return np.maximum.reduceat(amounts[self.order], np.flatnonzero(self.is_first))

    def net(self, quantity: NDArray[np.float32], threads: int = 1) -> NDArray[np.float32]:
        """Each pair's sum, which is exactly 0 where only rounding says otherwise."""
        net = gather(quantity, _firsts(self.order, self.is_first), threads)
        pairs, events, starts = self.repeated()
        parts = quantity[events].astype(np.float64)
        sums = np.add.reduceat(parts, starts)
        sums[np.abs(sums) <= np.add.reduceat(_rounding(parts), starts)] = 0
        net[pairs] = sums.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)
        return net

    def repeated(self) -> tuple[Integers, Integers, Integers]:
        """The pairs that have several events, those events, and where each pair's begin."""
        is_repeated = ~self.is_first
        is_repeated[:-1] |= is_repeated[1:]
        places = np.flatnonzero(is_repeated)
        starts = np.flatnonzero(self.is_first[places])
        repeats_before = starts - np.arange(len(starts))
        return places[starts] - repeats_before, self.order[places], starts


def cancel_returns(net: CSR, owners: Integers, times: NDArray[np.int64] | None) -> CSR:
    """Takes each negative entry off its owner's earlier purchases of the item, latest first.

    `times` has one time for each entry. Without times, or at equal ones, returns come last.
    """
    quantity = net.values_or_ones().copy()
    if not (quantity < 0).any():
        return net
    # Most owners return nothing.
    rows = net.row_of_entries()
    has_returned = np.zeros(int(owners.max()) + 1, np.bool_)
    has_returned[owners[rows[quantity < 0]]] = True
    entries = np.flatnonzero(has_returned[owners][rows])
    shape = len(has_returned), net.width
    pairs = Pairs.of(owners[rows[entries]], net.indices[entries], shape=shape)
    _, order, starts = pairs.repeated()
    entries, history = entries[order], np.arange(len(starts)).repeat(_lengths(starts, order))
    when = np.zeros(len(entries)) if times is None else times[entries]
    entries = entries[np.lexsort((quantity[entries] < 0, when, history))]

    left, errors = quantity[entries].astype(np.float64), _rounding(quantity[entries])
    _cancel(history, errors, left, np.empty(len(entries), np.int64))
    quantity[entries] = left
    return net.with_values(quantity)


@kernel
def _select(given: Sorted, is_kept: NDArray[Any], some: Sorted) -> int:
    """Returns the number of pairs. In both, `columns` has an entry for each pair."""
    columns, order = at(some.columns, 0), at(some.order, 0)
    is_first = reinterpret(at(some.is_first, 0), np.uint8)
    place = pair = events = pairs = 0
    for row in range(len(some.sizes)):
        before = pairs
        for _ in range(given.sizes[row]):
            columns[pairs], first = given.columns[pair], events
            while True:
                order[events], is_first[events] = given.order[place], events == first
                events, place = events + is_kept[place], place + 1
                if place == len(is_kept) or given.is_first[place]:
                    break
            pair, pairs = pair + 1, pairs + (events > first)
        at(some.sizes, 0)[row] = pairs - before
    return pairs


@kernel
def _cancel(
    history: NDArray[Any], errors: NDArray[Any], quantities: NDArray[Any], stack: NDArray[Any]
) -> None:
    left, bought, count, error = at(quantities, 0), at(stack, 0), 0, 0.0
    for entry in range(len(history)):
        if entry and history[entry] != history[entry - 1]:
            count, error = 0, 0.0
        error += errors[entry]
        if left[entry] > 0:
            bought[count], count = entry, count + 1
        while left[entry] < 0 and count:
            last = bought[count - 1]
            balance = left[last] + left[entry]
            if balance > error:
                left[last], left[entry] = balance, 0
            else:
                left[last], left[entry], count = 0, min(balance, 0), count - 1


def _lengths(starts: Integers, entries: NDArray[Any]) -> Integers:
    return np.diff(starts, append=len(entries))


def _firsts(entries: NDArray[Any], is_first: NDArray[np.bool_]) -> NDArray[Any]:
    return entries if is_first.all() else entries[is_first]


def _rounding(quantities: Floats) -> Floats:
    """How far each float32 may be from the decimal that was written. Whole numbers are exact."""
    return np.where(quantities == np.rint(quantities), 0, np.abs(quantities) * 2.0**-24)
