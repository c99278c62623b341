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
from suchlike.core.storage.stored_csr import StoredCSR
from suchlike.core.storage.validation import INTEGERS as INTEGERS
from suchlike.core.storage.validation import expect, expect_csr, expect_texts
from suchlike.core.storage.validation import require as require

Packed = tuple[dict[str, Any], dict[str, NDArray[Any]]]  # metadata for JSON, and flat arrays
Bounds = tuple[int, int]  # the least value, and one more than the greatest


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

    def lazy(
        self, name: str, dtypes: str, length: int | None = None, bounds: Bounds | None = None
    ) -> Array:
        """An array whose entries are checked as they are read."""
        expect(self[name], dtypes, length, bounds)
        return self[name]

    def read(
        self, name: str, dtypes: str, length: int | None = None, bounds: Bounds | None = None
    ) -> NDArray[Any]:
        return self.lazy(name, dtypes, length, bounds)[:]

    def lazy_csr(self, name: str, height: int, columns: int, width: int) -> StoredCSR:
        """A matrix that uses only its first `columns` columns."""
        indptr, indices, values = self[f"{name}.indptr"], self[f"{name}.indices"], None
        entries = expect_csr(indptr, indices, height, columns)
        if f"{name}.values" in self:
            values = self.lazy(f"{name}.values", "f4", entries)
        return StoredCSR(indptr, indices, values, width)

    def csr(self, name: str, height: int, width: int) -> CSR:
        return self.lazy_csr(name, height, width, width).whole

    def read_csr(
        self, name: str, height: int, width: int, index: str = "i4", value: str = "f4"
    ) -> tuple[NDArray[np.int64], NDArray[np.int32], NDArray[Any]]:
        """The three arrays of a matrix that is stored in other types."""
        indptr, indices = self[f"{name}.indptr"], self[f"{name}.indices"]
        values = self.read(
            f"{name}.values", value, expect_csr(indptr, indices, height, width, index)
        )
        return indptr[:], indices[:].astype(np.int32, copy=False), values

    def lazy_texts(self, name: str, count: int | None = None) -> int:
        """Returns their number."""
        return expect_texts(self[f"{name}.starts"], self[f"{name}.bytes"], count)
