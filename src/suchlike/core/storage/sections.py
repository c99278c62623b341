"""A section: one named part of an archive, which checks itself as it is read.

Checksums catch damage to a file. These checks catch a file that was written wrong, which would
lead a kernel astray, since kernels check no bounds. Each raises ValueError or KeyError.
"""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR
from suchlike.core.storage.archive import Array
from suchlike.core.storage.checked import CheckedArray
from suchlike.core.storage.stored_csr import StoredCSR
from suchlike.core.storage.validation import within

Packed = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # metadata for JSON, and flat arrays
Bounds = tuple[int, int]  # the least value, and one more than the greatest
INTEGERS = "i1 i2 i4 i8 u1 u2 u4"


class Section(Protocol):
    def pack(self) -> Packed:
        """With keys that are written out, so that renaming a field changes no file."""

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: "Arrays", *context: Any) -> Self:
        """From what `pack` gave, and whatever else of the model the section draws on."""


class Arrays(Mapping[str, Array]):
    """The arrays whose names begin with a prefix. `dtypes` are NumPy's codes, such as "f4 i8"."""

    def __init__(self, arrays: Mapping[str, Array], prefix: str = "") -> None:
        names = (name for name in arrays if name.startswith(prefix))
        self._arrays = {name.removeprefix(prefix): arrays[name] for name in names}

    def __getitem__(self, name: str) -> Array:
        return self._arrays[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._arrays)

    def __len__(self) -> int:
        return len(self._arrays)

    def read(
        self, name: str, dtypes: str, length: int | None = None, bounds: Bounds | None = None
    ) -> NDArray[Any]:
        """A whole array, checked now."""
        array = self.lazy(name, dtypes, length)[:]
        require(bounds is None or within(array, *bounds))
        return array

    def read_csr(
        self, name: str, height: int, width: int, index: str = "i4", value: str = "f4"
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[Any]]:
        """A matrix's three arrays, checked now."""
        indices = self.read(f"{name}.indices", index, bounds=(0, width))
        indptr = self.read(f"{name}.indptr", "i8", height + 1)
        require(_are_offsets(indptr, len(indices)))
        values = self.read(f"{name}.values", value, len(indices))
        return indptr, indices.astype(np.int32, copy=False), values

    def csr(self, name: str, height: int, width: int) -> CSR:
        return CSR(*self.read_csr(name, height, width), width)

    def lazy(
        self, name: str, dtypes: str, length: int | None = None, bounds: Bounds | None = None
    ) -> Array:
        """An array that nothing has read yet. Its entries are checked as they are read."""
        array = self[name]
        require(array.dtype.str[1:] in dtypes.split() and length in (None, len(array)))
        if bounds and isinstance(array, CheckedArray):
            array.block_rule = lambda entries: within(entries, *bounds)
        return array

    def lazy_csr(self, name: str, height: int, columns: int, width: int) -> StoredCSR:
        """Likewise, a matrix that uses only its first `columns` columns."""
        indices = self.lazy(f"{name}.indices", "i4", bounds=(0, columns))
        indptr, values = self.lazy(f"{name}.indptr", "i8", height + 1), None
        if isinstance(indptr, CheckedArray):
            indptr.whole_rule = lambda offsets: _are_offsets(offsets, len(indices))
        if f"{name}.values" in self:
            values = self.lazy(f"{name}.values", "f4", len(indices))
        return StoredCSR(indptr, indices, values, width)

    def lazy_texts(self, name: str, count: int | None = None) -> int:
        """Likewise, packed texts. Returns their number."""
        text = self.lazy(f"{name}.bytes", "u1")
        starts = self.lazy(f"{name}.starts", "i8", None if count is None else count + 1)
        if isinstance(starts, CheckedArray):
            starts.whole_rule = lambda at: _are_offsets(at, len(text)) and _are_texts(text[:], at)
        return len(starts) - 1


def require(holds: object) -> None:
    if not holds:
        raise ValueError


def _are_offsets(starts: NDArray[np.int64], total: int) -> bool:
    """Whether these cut `total` entries into runs."""
    return (starts[0], starts[-1]) == (0, total) and bool((starts[:-1] <= starts[1:]).all())


def _are_texts(content: NDArray[np.uint8], starts: NDArray[np.int64]) -> bool:
    if content.max(initial=0) < 0x80:
        return True
    try:
        str(content.data, "utf-8")
    except UnicodeError:
        return False
    return not (content[starts[starts < len(content)]] >> 6 == 2).any()  # no character is split
