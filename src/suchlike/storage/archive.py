"""Named arrays under a JSON manifest, in one memory-mapped file. See docs/model-format.md."""

import json
import mmap
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.errors import InputError
from suchlike.storage.atomic import replacing

FORMAT = 1
_MAGIC = b"SUCHLIKE"
_HEADER = struct.Struct("<8sIIQ")  # magic, format, the manifest's checksum and its length
_ALIGNMENT = 64
_BLOCK_BYTES = 256 * 1024


class CheckedArray:
    """A mapped array that verifies each block's checksum when a slice first touches it."""

    def __init__(self, array: NDArray[Any], checksums: list[int], path: Path, name: str) -> None:
        self._array = array
        self._unverified = dict(enumerate(checksums))
        self._per_block = _BLOCK_BYTES // array.itemsize
        self._path = path
        self._name = name

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, part: slice) -> NDArray[Any]:
        if self._unverified:
            start, stop, _ = part.indices(len(self._array))
            for block in range(start // self._per_block, (stop - 1) // self._per_block + 1):
                if (checksum := self._unverified.get(block)) is not None:
                    self._verify(block, checksum)
        return self._array[part]

    def _verify(self, block: int, checksum: int) -> None:
        if _checksum(self._array, block * self._per_block) != checksum:
            raise _damaged(self._path, f"{self._name} fails its checksum")
        self._unverified.pop(block, None)  # Another thread may have been quicker.


# Both kinds are read by slicing; `array[:]` is the whole of either.
Array = NDArray[Any] | CheckedArray


@dataclass(frozen=True, eq=False)
class Archive:
    """One-dimensional arrays and the JSON facts that describe them, in memory or mapped."""

    facts: dict[str, Any]
    arrays: dict[str, Array]

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # The copy holds the data itself, since the file may be gone by the time it is used.
        return type(self), (self.facts, self.verified())

    def verified(self) -> dict[str, NDArray[Any]]:
        """Every array, whole."""
        return {name: array[:] for name, array in self.arrays.items()}

    def save(self, path: Path) -> None:
        arrays = {
            name: np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
            for name, array in self.verified().items()
        }
        entries, offset = {}, 0
        for name, array in arrays.items():
            blocks = range(0, len(array), _BLOCK_BYTES // array.itemsize)
            entries[name] = {
                "dtype": array.dtype.str,
                "length": len(array),
                "offset": offset,
                "checksums": [_checksum(array, start) for start in blocks],
            }
            offset = _aligned(offset + array.nbytes)
        described = {"facts": self.facts, "arrays": entries}
        manifest = json.dumps(described, default=np.generic.item).encode()
        with replacing(path, private=True) as file:
            file.write(_HEADER.pack(_MAGIC, FORMAT, zlib.crc32(manifest), len(manifest)))
            file.write(manifest)
            for array in arrays.values():
                file.write(bytes(_aligned(file.tell()) - file.tell()))
                file.write(array.view(np.uint8).data)

    @classmethod
    def open(cls, path: Path) -> Self:
        """Map a file, reading only its manifest."""
        if not path.exists():
            raise InputError(f"There is no file {path}. `suchlike fit` makes a model.")
        if not is_archive(path):
            raise InputError(f"{path} is not a suchlike model. `suchlike fit` makes one.")
        with path.open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        manifest, start = _read_manifest(mapped, path)
        arrays: dict[str, Array] = {}
        for name, entry in manifest["arrays"].items():
            dtype, length, offset = np.dtype(entry["dtype"]), entry["length"], entry["offset"]
            if start + offset + length * dtype.itemsize > len(mapped):
                raise _damaged(path, "it is cut short")
            array = np.frombuffer(mapped, dtype, length, start + offset)
            arrays[name] = CheckedArray(array, entry["checksums"], path, name)
        return cls(manifest["facts"], arrays)


def is_archive(path: Path) -> bool:
    """Whether the file starts as a model does. It may still be damaged or too new."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def _read_manifest(mapped: mmap.mmap, path: Path) -> tuple[dict[str, Any], int]:
    """The manifest, and where the arrays start."""
    if len(mapped) < _HEADER.size:
        raise _damaged(path, "it is cut short")
    _, version, checksum, length = _HEADER.unpack_from(mapped)
    if version > FORMAT:
        raise InputError(
            f"{path} has model format {version}, and this suchlike reads up to format {FORMAT}. "
            "Upgrade suchlike, or fit the model again."
        )
    end = _HEADER.size + length
    if end > len(mapped):
        raise _damaged(path, "it is cut short")
    manifest = mapped[_HEADER.size : end]
    if not version or not manifest or zlib.crc32(manifest) != checksum:
        raise _damaged(path, "its manifest fails its checksum")
    return json.loads(manifest), _aligned(end)


def _checksum(array: NDArray[Any], start: int) -> int:
    return zlib.crc32(array[start : start + _BLOCK_BYTES // array.itemsize].view(np.uint8).data)


def _aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


def _damaged(path: Path, how: str) -> InputError:
    return InputError(f"{path} is damaged: {how}. Copy it afresh, or fit the model again.")
