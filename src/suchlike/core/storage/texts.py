"""A column of text as two arrays: all its UTF-8 bytes, and where each entry starts."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core import forks
from suchlike.core.csr import Integers, running_total
from suchlike.core.storage.archive import Array

if TYPE_CHECKING:
    import polars as pl

_STRIDE = 32
_RUN = 1 << 16


def pack_texts(name: str, texts: "pl.Series") -> dict[str, NDArray[Any]]:
    """The arrays that `Texts` reads. A null becomes the empty text."""
    text, starts = join_texts(texts)
    return {f"{name}.starts": starts, f"{name}.bytes": text}


def join_texts(texts: "pl.Series") -> tuple[NDArray[np.uint8], NDArray[np.int64]]:
    """All the UTF-8 bytes, and where each text starts. A null has none."""
    import polars as pl

    lists = texts.fill_null("").cast(pl.Binary).cast(pl.List(pl.UInt8))
    return lists.explode(empty_as_null=False).to_numpy(), running_total(lists.list.len().to_numpy())


def cut_texts(text: NDArray[np.uint8], starts: Integers, ends: Integers) -> "pl.Series":
    """Slice texts out of UTF-8 bytes in batches. All at once, polars needs 300 bytes for each."""
    import polars as pl

    from suchlike.core.compiled import pool

    def cut(first: int) -> "pl.Series":
        low, high = starts[first : first + _RUN], ends[first : first + _RUN]
        run = pl.lit(text[low.min() : high.max()].tobytes())
        parts = run.bin.slice(pl.Series(low - low.min()), pl.Series(high - low))
        return pl.select(parts.cast(pl.String)).to_series()

    runs = pool.each(cut, range(0, len(starts), _RUN), pool.thread_count(None))
    return pl.concat([pl.Series(dtype=pl.String), *runs], rechunk=True)


class Texts:
    """Packed texts, read in place."""

    def __init__(self, arrays: Mapping[str, Array], name: str) -> None:
        # Verified whole, once: a check at each step of a search would cost more than the step.
        # Memory views, because they yield single entries several times faster than NumPy does.
        self._starts = arrays[f"{name}.starts"][:].data.cast("B").cast("q")
        self._bytes = arrays[f"{name}.bytes"][:].data

    def __len__(self) -> int:
        return len(self._starts) - 1

    def __getitem__(self, at: int) -> str:
        return self._bytes[self._starts[at] : self._starts[at + 1]].tobytes().decode()

    def take(self, positions: Iterable[int]) -> list[str]:
        data, starts = self._bytes, self._starts
        return [data[starts[at] : starts[at + 1]].tobytes().decode() for at in positions]

    def search(self, text: str, low: int, high: int) -> int:
        """Where `text` is or would go, among entries low to high, which are sorted by bytes."""
        key, data, starts = text.encode(errors="surrogatepass"), self._bytes, self._starts
        mark = bisect_left(self._marks, key, -(-low // _STRIDE), -(-high // _STRIDE))
        low, end = max(low, (mark - 1) * _STRIDE + 1), min(high, mark * _STRIDE)
        while low < end:
            middle = (low + end) // 2
            if data[starts[middle] : starts[middle + 1]].tobytes() < key:
                low = middle + 1
            else:
                end = middle
        return low

    @cached_property
    def _marks(self) -> list[bytes]:
        """A thin sample of the entries, in which `bisect` takes most of a search's steps in C."""
        data, starts = self._bytes, self._starts
        return [data[starts[at] : starts[at + 1]].tobytes() for at in range(0, len(self), _STRIDE)]

    def to_series(self, name: str = "") -> "pl.Series":
        forks.require_polars()
        starts = np.asarray(self._starts)
        return cut_texts(np.asarray(self._bytes), starts[:-1], starts[1:]).rename(name)
