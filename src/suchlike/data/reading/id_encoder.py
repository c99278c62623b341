"""Turns a stream of text ids into integers, holding each distinct id only once."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, prefetch
from suchlike.data.buffer import Buffer, gather
from suchlike.data.parsing.spans import PADDING, Spans, word_at

_PLACE = (1 << 40) - 1  # the bits of a slot that say where its record is; the rest are hash
_MIXER = 0x2545F4914F6CDD1D
_AHEAD = 12
_PART = 1 << 14  # ids


class _Table(NamedTuple):
    """A hash table with linear probing."""

    slots: NDArray[np.int64]  # 0 if free
    records: NDArray[np.int64]  # for each id, a word of number and length, then its text
    places: NDArray[np.int64]  # where the text of each number begins, and that of the next

    @classmethod
    def with_room(cls, ids: int, words: int) -> "_Table":
        slots = np.zeros(4 << ids.bit_length(), np.int64)
        places = np.empty(len(slots) // 2, np.int64)
        places[0] = 1
        return cls(slots, np.empty(4 * words, np.int64), places)


class IdEncoder:
    def __init__(self) -> None:
        self._table = _Table.with_room(0, PADDING)
        self._count = 0
        self._numbers = Buffer(np.int32)

    def add(self, ids: Spans) -> None:
        """A part at a time, since room for all to be new would spread few ids over many pages."""
        for start in range(0, len(ids.starts), size := max(_PART, self._count // 4)):
            part = slice(start, start + size)
            self._add(Spans(ids.text, ids.starts[part], ids.ends[part]))

    def _add(self, ids: Spans) -> None:
        most_ids = self._count + len(ids.starts)
        most_words = self._used_words() + 2 * len(ids.starts) + len(ids.text) // 8
        if most_ids >= len(self._table.places) or most_words > len(self._table.records):
            known = self._known()
            self._table, self._count = _Table.with_room(most_ids, most_words), 0
            self._number(known)
        self._numbers.extend(self._number(ids))

    def finish(self) -> tuple[pl.Series, NDArray[np.int32]]:
        """The distinct ids, sorted as text, and each added id's position there; -1 for null.

        This uses the numbering up.
        """
        known, numbers = self._known(), self._numbers.whole()
        del self._table
        order = known.text_order()
        position = np.full(len(order) + 1, -1, np.int32)  # the spare last entry maps -1 to itself
        position[order] = np.arange(len(order), dtype=np.int32)
        ids = known.take(order)  # in order in memory too, which makes every later scan quick
        del known
        return ids.to_series(), gather(position, numbers, pool.thread_count(None), out=numbers)

    def _number(self, ids: Spans) -> NDArray[np.int32]:
        hashes = np.zeros(len(ids.starts) + 2 * _AHEAD, np.int64)
        numbers = np.empty(len(ids.starts), np.int32)
        self._count = _find_or_insert(self._table, self._count, ids, hashes, numbers)
        return numbers

    def _used_words(self) -> int:
        return int(self._table.places[self._count]) + PADDING // 8

    def _known(self) -> Spans:
        records, places = self._table.records, self._table.places[: self._count]
        text = records[: self._used_words()].view(np.uint8)
        return Spans(text, 8 * places, 8 * places + (records[places - 1] & 0xFFFFFFFF))


@kernel
def _find_or_insert(
    table: _Table, count: int, ids: Spans, hashes: NDArray[Any], numbers: NDArray[Any]
) -> int:
    text, starts, ends = at(ids.text, 0), at(ids.starts, 0), at(ids.ends, 0)
    slots, records, places = at(table.slots, 0), at(table.records, 0), at(table.places, 0)
    hash_of, number_of, last_slot = at(hashes, 0), at(numbers, 0), len(table.slots) - 1
    for row in range(len(numbers)):
        mixed = 0
        for start in range(starts[row], ends[row], 8):
            mixed = (mixed ^ word_at(text, start, ends[row])) * _MIXER
            mixed ^= (mixed >> 32) & 0xFFFFFFFF
        mixed *= _MIXER
        hash_of[row] = mixed ^ ((mixed >> 32) & 0xFFFFFFFF)

    for row in range(len(numbers)):
        prefetch(at(slots, hash_of[row + 2 * _AHEAD] & last_slot))
        soon = slots[hash_of[row + _AHEAD] & last_slot] & _PLACE
        prefetch(at(records, soon - 1))
        prefetch(at(records, soon + 1))
        start, end = starts[row], ends[row]
        if start == end:
            number_of[row] = -1
            continue
        slot, tag, words = hash_of[row] & last_slot, hash_of[row] & ~_PLACE, (end - start + 7) >> 3
        while slots[slot]:
            if slots[slot] & ~_PLACE == tag:
                place = slots[slot] & _PLACE
                difference = (records[place - 1] & 0xFFFFFFFF) ^ (end - start)
                word = 0
                while word < words and not difference:
                    difference = records[place + word] ^ word_at(text, start + 8 * word, end)
                    word += 1
                if not difference:
                    break
            slot = (slot + 1) & last_slot
        else:
            place = places[count]
            slots[slot], records[place - 1] = tag | place, count << 32 | end - start
            for word in range(words):
                records[place + word] = word_at(text, start + 8 * word, end)
            count += 1
            places[count] = place + words + 1
        number_of[row] = records[place - 1] >> 32
    return count
