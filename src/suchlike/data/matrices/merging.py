"""Merges the events that repeat a (row, column) pair into one entry of a matrix."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data.buffer import gather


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
        from suchlike.data.matrices.sorting import sort_pairs  # `Events` loads without Numba

        sizes, columns, order, is_first = sort_pairs(row, column, shape, threads)
        return cls(sizes, _firsts(columns, is_first), shape[1], order, is_first)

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
            events[times < np.repeat(newest, np.diff(starts, append=len(events)))] = -1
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
    shape = (int(owners.max()) + 1, net.width)
    history = Pairs.of(owners[net.row_of_entries()], net.indices, shape=shape).pair_of_events()
    entries = np.flatnonzero(np.isin(history, history[quantity < 0], kind="table"))
    when = np.zeros(len(entries)) if times is None else times[entries]
    entries = entries[np.lexsort((quantity[entries] < 0, when, history[entries]))]

    left, errors = quantity[entries].tolist(), _rounding(quantity[entries]).tolist()
    bought: list[int] = []
    current, error = None, 0.0
    for at, whose in enumerate(history[entries].tolist()):
        if whose != current:
            bought, current, error = [], whose, 0.0
        error += errors[at]
        if left[at] > 0:
            bought.append(at)
        while left[at] < 0 and bought:
            balance = left[bought[-1]] + left[at]
            if balance > error:
                left[bought[-1]], left[at] = balance, 0
            else:
                left[bought.pop()], left[at] = 0, min(balance, 0)
    quantity[entries] = left
    return net.with_values(quantity)


def _firsts(entries: NDArray[Any], is_first: NDArray[np.bool_]) -> NDArray[Any]:
    return entries if is_first.all() else entries[is_first]


def _rounding(quantities: Floats) -> Floats:
    """How far each float32 may be from the decimal that was written. Whole numbers are exact."""
    return np.where(quantities == np.rint(quantities), 0, np.abs(quantities) * 2.0**-24)
