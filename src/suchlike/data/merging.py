"""Merges the events that repeat a (row, column) pair into one entry of a matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suchlike.rows import Floats, Integers, Rows

_KEY_BITS = 64
_RUN = 1 << 16


@dataclass(frozen=True, eq=False)
class Pairs:
    """The distinct pairs in CSR order, and the events that make up each."""

    sizes: Integers  # how many pairs each row has
    columns: NDArray[np.int32]
    width: int
    order: Integers  # the events, sorted by pair and then by position
    is_first: NDArray[np.bool_]  # along `order`: whether the event is the first of its pair

    @classmethod
    def of(cls, row: Integers, column: Integers, *, shape: tuple[int, int]) -> Self:
        height, width = shape
        shift = width.bit_length()
        keys = np.left_shift(row, shift, dtype=np.uint64, casting="unsafe")
        np.bitwise_or(keys, column, out=keys, dtype=np.uint64, casting="unsafe")
        order = _sort_in_place(keys, bound=height << shift)

        is_first = np.ones(len(keys), np.bool_)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:])
        sizes = np.diff(np.searchsorted(keys, np.arange(height + 1, dtype=np.uint64) << shift))
        sizes -= np.bincount((keys[~is_first] >> shift).view(np.int64), minlength=height)
        keys &= (1 << shift) - 1
        return cls(sizes, keys.astype(np.int32)[is_first], width, order, is_first)

    def matrix(self, values: Floats | None) -> Rows:
        return Rows.from_sizes(self.sizes, self.columns, values, self.width)

    def pair_of_events(self) -> Integers:
        pair = np.empty(len(self.order), np.int32)
        pair[self.order] = np.cumsum(self.is_first, dtype=np.int32) - 1
        return pair

    def latest(self, time: NDArray[np.int64] | None) -> Integers:
        """Each pair's event with the greatest time; of several such, the last."""
        latest = self.order[self.is_first]
        pairs, events, starts = self._repeated()
        if time is not None:
            times = time[events]
            newest = np.maximum.reduceat(times, starts)
            events[times < np.repeat(newest, np.diff(starts, append=len(events)))] = -1
        latest[pairs] = np.maximum.reduceat(events, starts)
        return latest

    def net(self, quantity: NDArray[np.float32]) -> NDArray[np.float32]:
        """Each pair's sum, which is exactly 0 where only rounding says otherwise."""
        net = gather(quantity, self.order[self.is_first])
        pairs, events, starts = self._repeated()
        parts = quantity[events].astype(np.float64)
        sums = np.add.reduceat(parts, starts)
        sums[np.abs(sums) <= np.add.reduceat(_rounding(parts), starts)] = 0
        net[pairs] = sums.clip(np.finfo(np.float32).min, np.finfo(np.float32).max)
        return net

    def _repeated(self) -> tuple[Integers, Integers, Integers]:
        """The pairs that have several events, those events, and where each pair's begin."""
        is_repeated = ~self.is_first
        is_repeated[:-1] |= is_repeated[1:]
        places = np.flatnonzero(is_repeated)
        starts = np.flatnonzero(self.is_first[places])
        repeats_before = starts - np.arange(len(starts))
        return places[starts] - repeats_before, self.order[places], starts


def cancel_returns(net: Rows, owners: Integers, times: NDArray[np.int64] | None) -> Rows:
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


def gather(values: NDArray[np.float32], positions: Integers) -> NDArray[np.float32]:
    """`values[positions]`, in runs whose positions stay in cache as NumPy widens them."""
    gathered = np.empty(len(positions), np.float32)
    for start in range(0, len(positions), _RUN):
        run = slice(start, start + _RUN)
        gathered[run] = values.take(positions[run])
    return gathered


def _rounding(quantities: Floats) -> Floats:
    """How far each float32 may be from the decimal that was written. Whole numbers are exact."""
    return np.where(quantities == np.rint(quantities), 0, np.abs(quantities) * 2.0**-24)


def _sort_in_place(keys: NDArray[np.uint64], *, bound: int) -> Integers:
    """Sorts keys that lie below `bound`, stably, and returns where each came from.

    NumPy sorts values with SIMD, several times faster than it finds a stable order, so each
    key carries its position in its low bits.
    """
    position_bits = max(len(keys) - 1, 1).bit_length()
    spare_bits = _KEY_BITS - position_bits
    if bound > 1 << spare_bits:  # too wide to share a word: low digit first, then high
        order = _sort_in_place(keys & np.uint64((1 << spare_bits) - 1), bound=1 << spare_bits)
        high_digits = keys[order] >> np.uint64(spare_bits)
        order = order[_sort_in_place(high_digits, bound=(bound >> spare_bits) + 1)]
        keys[:] = keys[order]
        return order
    positions = np.arange(len(keys), dtype=np.uint32)
    keys <<= position_bits
    keys |= positions
    keys.sort()
    np.bitwise_and(keys, ((1 << position_bits) - 1), out=positions, casting="unsafe")
    keys >>= position_bits
    return positions.view(np.int32)
