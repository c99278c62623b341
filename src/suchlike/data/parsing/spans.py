"""A column of text as places in one run of bytes, which compiled loops can read."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Pointer, at, reinterpret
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
        return cut_texts(*self).set(pl.Series(self.starts == self.ends), None)

    def count_nulls(self) -> int:
        return int(np.count_nonzero(self.starts == self.ends))


def padded(text: bytes | memoryview) -> NDArray[np.uint8]:
    return np.concatenate([np.frombuffer(text, np.uint8), np.zeros(PADDING, np.uint8)])


@inner
def word_at(text: Pointer, start: int, end: int) -> Any:
    """Up to eight bytes as one integer, with zeros for those from `end` on. Needs end > start."""
    spare_bits = np.uint64(8 * max(8 - (end - start), 0))
    word = reinterpret(at(text, start), np.uint64)[0]
    return np.int64(word << spare_bits >> spare_bits)
