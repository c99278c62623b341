"""Turns a stream of text ids into integers, holding each distinct id only once."""

from os.path import commonpath

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.rows import Integers

_FREE = -1
_SLOTS_PER_ID = 3


class Numbering:
    """A hash table with linear probing, in which a whole batch takes each step together.

    With millions of ids this is several times faster than a Categorical column, because
    NumPy's gathers overlap their cache misses. Ids are told apart by 128 bits of hash.
    """

    def __init__(self) -> None:
        self._slots = np.full(1, _FREE, np.int32)
        self._hashes = np.empty((1, 2), np.uint64)  # by number
        self._count = 0
        self._ids = [pl.Series(dtype=pl.String)]
        self._numbers = [np.empty(0, np.int32)]

    def add(self, ids: pl.Series) -> None:
        if ids.has_nulls():
            numbers = np.full(len(ids), -1, np.int32)
            numbers[ids.is_not_null().to_numpy()] = self._number(ids.drop_nulls())
        else:
            numbers = self._number(ids)
        self._numbers.append(numbers)

    def finish(self) -> tuple[pl.Series, NDArray[np.int32]]:
        """The distinct ids, sorted as text, and each added id's position there; -1 for null.

        This uses the numbering up.
        """
        del self._slots, self._hashes
        ids = pl.concat(self._ids, rechunk=True)
        order = _text_order(ids)
        position = np.full(len(ids) + 1, -1, np.int32)  # the spare last entry maps -1 to itself
        position[order] = np.arange(len(ids), dtype=np.int32)
        for numbers in self._numbers:
            numbers[:] = position.take(numbers)
        return ids.gather(order), np.concatenate(self._numbers)

    def _number(self, ids: pl.Series) -> NDArray[np.int32]:
        self._make_room(self._count + len(ids))
        hashes = np.stack([ids.hash(seed).to_numpy() for seed in (1, 2)], axis=1)
        numbers, new_rows = self._find_or_insert(hashes)
        # Appending "" copies the text, which would otherwise keep the whole batch alive.
        self._ids.append((ids.gather(new_rows) + "").rename(""))
        return numbers

    def _find_or_insert(self, hashes: NDArray[np.uint64]) -> tuple[NDArray[np.int32], Integers]:
        """Each hash's number, and the rows that brought the new numbers, in their order."""
        numbers = np.empty(len(hashes), np.int32)
        rows = np.arange(len(hashes))
        new_rows = [rows[:0]]
        slots = self._home(hashes)
        while len(rows):
            found = self._slots.take(slots)
            if len(unseen := np.flatnonzero(found == _FREE)):
                winners = unseen[self._claim(slots[unseen], unseen)]
                start, self._count = self._count, self._count + len(winners)
                self._slots[slots[winners]] = np.arange(start, self._count)
                self._hashes[start : self._count] = hashes.take(winners, axis=0)
                new_rows.append(rows[winners])
                found[unseen] = self._slots.take(slots[unseen])
            numbers[rows] = found
            differs = self._hashes.take(found, axis=0) != hashes
            again = np.flatnonzero(differs[:, 0] | differs[:, 1])
            rows, hashes = rows[again], hashes.take(again, axis=0)
            slots = self._next(slots[again])
        return numbers, np.concatenate(new_rows)

    def _make_room(self, count: int) -> None:
        if count * _SLOTS_PER_ID <= len(self._slots):
            return
        hashes = self._hashes[: self._count]
        self._slots = np.full(2 << (count * _SLOTS_PER_ID).bit_length(), _FREE, np.int32)
        self._hashes = np.empty((len(self._slots) // _SLOTS_PER_ID, 2), np.uint64)
        self._hashes[: self._count] = hashes
        numbers, slots = np.arange(self._count), self._home(hashes)
        while len(numbers):
            placed = self._slots.take(slots) == _FREE
            placed[placed] = self._claim(slots[placed], numbers[placed])
            numbers, slots = numbers[~placed], self._next(slots[~placed])

    def _claim(self, slots: Integers, claims: Integers) -> NDArray[np.bool_]:
        """Writes distinct claims to free slots, and says which stayed: one for each slot."""
        self._slots[slots] = claims
        return np.asarray(self._slots.take(slots) == claims)

    def _home(self, hashes: NDArray[np.uint64]) -> Integers:
        return hashes[:, 0].view(np.int64) & (len(self._slots) - 1)

    def _next(self, slots: Integers) -> Integers:
        return (slots + 1) & (len(self._slots) - 1)


def _text_order(ids: pl.Series) -> Integers:
    """Like `arg_sort`, but most ids are ordered by eight bytes, read as one number."""
    if ids.is_empty():
        return np.empty(0, np.int64)
    shared = len(commonpath([str(ids.min()).encode(), str(ids.max()).encode()]))
    heads = (ids + "\0" * 8).cast(pl.Binary).bin.slice(shared, 8)
    keys = heads.bin.reinterpret(dtype=pl.UInt64, endianness="big").to_numpy()
    order = np.argsort(keys)
    ties = np.flatnonzero(np.diff(keys[order]) == 0)
    is_tied = np.zeros(len(ids), np.bool_)
    is_tied[ties] = is_tied[ties + 1] = True
    tied = order[is_tied]
    order[is_tied] = tied[ids.gather(tied).arg_sort().to_numpy()]
    return order
