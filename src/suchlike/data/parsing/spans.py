"""A column of text as places in one run of bytes, which compiled loops can read."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.simd import Pointer, at, prefetch, reinterpret
from suchlike.core.csr import Integers, running_total
from suchlike.core.storage.texts import cut_texts, join_texts

PADDING = 64  # spare bytes after the text, so that loops may read a word or a vector at a time


class Spans(NamedTuple):
    text: NDArray[np.uint8]  # UTF-8, then PADDING
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]  # an empty span stands for null

    @classmethod
    def of(cls, cells: pl.Series) -> "Spans":
        text, bounds = join_texts(cells)
        return cls(padded(text.data), bounds[:-1], bounds[1:])

    def to_series(self) -> pl.Series:
        texts, is_null = cut_texts(*self), self.starts == self.ends
        return texts.set(pl.Series(is_null), None) if is_null.any() else texts

    def take(self, rows: Integers) -> "Spans":
        """Those spans, in a text of their own that holds them in that order."""
        bounds = running_total((self.ends - self.starts)[rows])
        taken = Spans(np.zeros(bounds[-1] + PADDING, np.uint8), bounds[:-1], bounds[1:])
        _copy(self.text, self.starts[rows], taken)
        return taken

    def text_order(self) -> Integers:
        """Like `arg_sort`, but most are ordered by eight bytes, read as one number."""
        keys = np.empty(len(self.starts), np.uint64)
        _first_words(self, keys)
        order = keys.byteswap(inplace=True).argsort()
        keys.sort()
        is_tied = np.zeros(len(keys), np.bool_)
        is_tied[1:] = keys[1:] == keys[:-1]
        is_tied[:-1] |= is_tied[1:]
        if len(tied := order[is_tied]):
            order[is_tied] = tied[self.take(tied).to_series().arg_sort().to_numpy()]
        return order

    def longer_than(self, lengths: NDArray[np.uint8]) -> "Spans":
        """Those that are longer than the entry for their first and last byte."""
        rows = np.empty(len(self.starts), np.intp)
        rows = rows[: _find_longer(self, lengths, rows)]
        return Spans(self.text, self.starts[rows], self.ends[rows])

    def count_nulls(self) -> int:
        return int(np.count_nonzero(self.starts == self.ends))


def padded(text: bytes | memoryview) -> NDArray[np.uint8]:
    return np.concatenate([np.frombuffer(text, np.uint8), np.zeros(PADDING, np.uint8)])


@kernel
def _find_longer(spans: Spans, lengths: NDArray[Any], rows: NDArray[Any]) -> int:
    text, starts, ends, count = at(spans.text, 0), at(spans.starts, 0), at(spans.ends, 0), 0
    for row in range(len(rows)):
        start, end = starts[row], ends[row]
        if end > start and end - start > at(lengths, 256 * text[start])[text[end - 1]]:
            at(rows, 0)[count] = row
            count += 1
    return count


@kernel
def _copy(text: NDArray[Any], starts: NDArray[Any], taken: Spans) -> None:
    """A word at a time. What overshoots is written over, or lies in the padding."""
    for row in range(len(starts)):
        prefetch(at(text, starts[min(row + 16, len(starts) - 1)]))
        source = reinterpret(at(text, starts[row]), np.uint64)
        target = reinterpret(at(taken.text, taken.starts[row]), np.uint64)
        for word in range(taken.ends[row] - taken.starts[row] + 7 >> 3):
            target[word] = source[word]


@kernel
def _first_words(spans: Spans, words: NDArray[Any]) -> None:
    """The eight bytes of each that follow those with which all begin."""
    text, starts, ends = at(spans.text, 0), at(spans.starts, 0), at(spans.ends, 0)
    common = len(spans.text)
    for row in range(len(words)):
        same, common = 0, min(common, ends[row] - starts[row])
        while same < common and text[starts[row] + same] == text[starts[0] + same]:
            same += 1
        common = same
    for row in range(len(words)):
        at(words, 0)[row] = word_at(text, starts[row] + common, ends[row])


@inlined
def word_at(text: Pointer, start: int, end: int) -> Any:
    """Up to eight bytes as one integer, with zeros for those from `end` on."""
    half = 4 * min(max(end - start, 0), 8)  # in two steps, since no shift may be by 64
    return reinterpret(at(text, start), np.int64)[0] & ~(-1 << half << half)
