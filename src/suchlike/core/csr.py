"""The sparse matrix that every package passes around. It needs only NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Integers = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]

_FEW_ENTRIES = 300  # with which plain Python is quicker than NumPy


def running_total(amounts: NDArray[Any]) -> NDArray[Any]:
    """The cumulative sum in 64 bits, with a leading 0: offsets from sizes."""
    totals = np.zeros(len(amounts) + 1, np.float64 if amounts.dtype.kind == "f" else np.int64)
    amounts.cumsum(out=totals[1:])
    return totals


@dataclass(eq=False, slots=True)  # Never changed, but a frozen class is slow to make.
class CSR:
    """A matrix in CSR form, in which a stored 0 is an entry like any other.

    A row names a column at most once. Rows of events hold their columns in ascending order;
    ranked lists hold theirs best first, with scores as values.
    """

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: NDArray[np.float32] | None  # None: every entry is 1
    width: int

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @classmethod
    def from_sizes(
        cls, sizes: Integers, indices: Integers, values: Floats | None, width: int
    ) -> Self:
        """Rows from entries that already lie one row after another."""
        stored = None if values is None else np.ascontiguousarray(values, np.float32)
        return cls(running_total(sizes), np.ascontiguousarray(indices, np.int32), stored, width)

    @classmethod
    def of_row(
        cls, indices: Integers | Sequence[int], values: Floats | Integers | None, width: int
    ) -> Self:
        stored = None if values is None else np.ascontiguousarray(values, np.float32)
        return cls(_one_row(len(indices)), np.ascontiguousarray(indices, np.int32), stored, width)

    @classmethod
    def of_rows(cls, rows: Sequence[tuple[Integers, Floats]], width: int) -> Self:
        """From each row's columns and values."""
        if len(rows) <= 1:
            return cls.of_row(*rows[0], width) if rows else cls.blank(0, width)
        indices, values = zip(*rows, strict=True)
        sizes = np.fromiter(map(len, indices), np.int64)
        return cls.from_sizes(sizes, np.concatenate(indices), np.concatenate(values), width)

    @classmethod
    def from_scipy(cls, matrix: "csr_array") -> Self:
        return cls.from_sizes(np.diff(matrix.indptr), matrix.indices, matrix.data, matrix.shape[1])

    @classmethod
    def blank(cls, height: int, width: int) -> Self:
        return cls(
            np.zeros(height + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.float32), width
        )

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        """The rows of each part, one part after another."""
        columns = [(part.sizes(), part.indices, part.values_or_ones()) for part in parts]
        sizes, indices, values = map(np.concatenate, zip(*columns, strict=True))
        return cls.from_sizes(sizes, indices, values, parts[0].width)

    @classmethod
    def side_by_side(cls, parts: Sequence[Self]) -> Self:
        """The columns of each part, one part after another."""
        from scipy.sparse import hstack

        joined = cls.from_scipy(hstack([part.to_scipy() for part in parts], format="csr"))
        return joined.with_values(None) if parts[0].values is None else joined

    def to_scipy(self) -> "csr_array":
        from scipy.sparse import csr_array

        # SciPy would widen, and so copy, the indices to match a 64-bit indptr.
        indptr = self.indptr.astype(np.int32) if len(self.indices) < 2**31 else self.indptr
        return csr_array((self.values_or_ones(), self.indices, indptr), (len(self), self.width))

    def sizes(self) -> NDArray[np.int64]:
        return self.indptr[1:] - self.indptr[:-1]

    def column_sizes(self) -> NDArray[np.int64]:
        return np.bincount(self.indices, minlength=self.width)

    def row_of_entries(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes())

    def position_of_entries(self) -> NDArray[np.int32]:
        """Each entry's place in its row, from 0."""
        # Past 2**31 entries both terms wrap around alike, so their difference still holds.
        positions = np.arange(len(self.indices), dtype=np.int32)
        positions -= np.repeat(self.indptr[:-1].astype(np.int32), self.sizes())
        return positions

    def values_or_ones(self) -> NDArray[np.float32]:
        return np.ones(len(self.indices), np.float32) if self.values is None else self.values

    def with_values(self, values: Floats | None) -> Self:
        stored = None if values is None else np.ascontiguousarray(values, np.float32)
        return type(self)(self.indptr, self.indices, stored, self.width)

    def columns(self, row: int) -> NDArray[np.int32]:
        if len(self.indptr) == 2:
            return self.indices
        return self.indices[self.indptr[row] : self.indptr[row + 1]]

    def row(self, number: int) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
        """A row's columns and values."""
        entries = slice(*self.indptr[number : number + 2].tolist())
        columns = self.indices[entries]
        if self.values is None:
            return columns, np.ones(len(columns), np.float32)
        return columns, self.values[entries]

    def with_width(self, width: int) -> Self:
        return replace(self, width=width)

    def padded(self, height: int) -> Self:
        """The matrix with empty rows added, up to `height`."""
        return replace(self, indptr=np.pad(self.indptr, (0, max(height - len(self), 0)), "edge"))

    def take(self, rows: Integers) -> Self:
        """The given rows, in the given order."""
        starts = self.indptr.take(rows)
        return self.runs(starts, self.indptr[1:].take(rows) - starts)

    def head(self, n: int) -> Self:
        """The first n entries of each row."""
        if len(self.indptr) == 2:
            values = None if self.values is None else self.values[:n]
            return self.of_row(self.indices[:n], values, self.width)
        sizes = self.sizes()
        if n >= int(sizes.max(initial=0)):
            return self
        return self.runs(self.indptr[:-1], np.minimum(sizes, n))

    def where(self, keep: NDArray[np.bool_], sizes: Integers | None = None) -> Self:
        """The entries for which `keep` is true. Knowing the new `sizes` halves the memory."""
        if sizes is not None:
            values = None if self.values is None else self.values[keep]
            return self.from_sizes(sizes, self.indices[keep], values, self.width)
        entries = np.flatnonzero(keep)
        return self._entries(entries.searchsorted(self.indptr), entries)

    def also_in(self, other: "CSR") -> NDArray[np.bool_]:
        """For each entry, whether the other matrix has one in the same row and column."""
        width = np.int64(max(self.width, other.width))
        ours, theirs = (each.row_of_entries() * width + each.indices for each in (self, other))
        theirs = np.append(np.sort(theirs), -1)
        return np.asarray(theirs[theirs[:-1].searchsorted(ours)] == ours)

    def without(self, other: "CSR") -> Self:
        return self.where(~self.also_in(other)) if len(other.indices) else self

    def with_rows(self, rows: Integers, replacements: Self) -> Self:
        """With these rows replaced."""
        if not len(rows):
            return self
        order = np.arange(len(self))
        order[rows] = len(self) + np.arange(len(rows))
        return self.stacked([self, replacements]).take(order)

    def compacted(self) -> tuple[Self, NDArray[np.intp]]:
        """The matrix without its empty columns, and the numbers of the columns that are left."""
        is_used = np.zeros(self.width, np.bool_)
        is_used[self.indices] = True
        used, numbers = np.flatnonzero(is_used), np.cumsum(is_used, dtype=np.int32) - 1
        return replace(self, indices=numbers[self.indices], width=len(used)), used

    def transposed(self) -> Self:
        """Each row of the result holds its columns in ascending order."""
        from suchlike.core.transposition import transpose

        values = np.empty(0, np.float32) if self.values is None else self.values
        indptr, rows = np.zeros(self.width + 2, np.int64), np.empty(len(self.indices), np.int32)
        transpose(
            (self.indptr, self.indices, values), (indptr, rows, moved := np.empty_like(values))
        )
        return type(self)(indptr[:-1], rows, None if self.values is None else moved, len(self))

    def merged(self) -> Self:
        """With the values added up wherever a row names one column several times in a run."""
        is_first = np.append(np.diff(self.indices, prepend=-1) != 0, False)
        is_first[self.indptr] = True
        firsts = np.flatnonzero(is_first[:-1])
        sums = np.add.reduceat(self.values_or_ones(), firsts)
        return type(self)(firsts.searchsorted(self.indptr), self.indices[firsts], sums, self.width)

    def plus(self, other: Self) -> Self:
        """The sum with a matrix of the same shape, with each row's columns in ascending order."""
        both = self.stacked([self, other]).transposed()
        return (
            replace(both, indices=both.indices % len(self), width=len(self)).transposed().merged()
        )

    def runs(self, starts: Integers, sizes: Integers) -> Self:
        """A row for each run of entries, which may overlap."""
        indptr = running_total(sizes)
        entries = (starts - indptr[:-1]).repeat(sizes)
        entries += np.arange(len(entries))
        return self._entries(indptr, entries)

    def _entries(self, indptr: NDArray[np.int64], entries: Integers) -> Self:
        values = None if self.values is None else self.values.take(entries)
        return type(self)(indptr, self.indices.take(entries), values, self.width)


@lru_cache(1024)  # single queries make many such matrices
def _one_row(size: int) -> NDArray[np.int64]:
    (indptr := np.array([0, size], np.int64)).setflags(write=False)
    return indptr


def spaced(lists: CSR, present: NDArray[np.bool_], width: int) -> CSR:
    """The lists, with an empty one wherever `present` is false."""
    sizes = np.zeros(len(present), np.int64)
    sizes[present] = lists.sizes()
    return CSR.from_sizes(sizes, lists.indices, lists.values, width)


def rows_of(table: CSR, items: Integers, width: int | None = None) -> CSR:
    """The items' rows; an empty one for an item that the table lacks."""
    present = (items >= 0) & (items < len(table))
    return spaced(table.take(items[present]), present, width or table.width)


def union(parts: Sequence[CSR]) -> CSR:
    """Row by row, the columns that any part names, in ascending order."""
    count, width = len(parts[0]), max(part.width for part in parts)
    if count == 1 and sum(len(part.indices) for part in parts) < _FEW_ENTRIES:
        return CSR.of_row(sorted({c for part in parts for c in part.indices.tolist()}), None, width)
    keys = np.concatenate(
        [part.row_of_entries() * np.int64(width) + part.indices for part in parts]
    )
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) > 0]
    sizes = np.diff(keys.searchsorted(np.arange(count + 1) * width))
    return CSR.from_sizes(sizes, keys % width, None, width)
