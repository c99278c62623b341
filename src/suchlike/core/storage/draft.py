"""Writes an archive. The disk can take the first arrays while the rest are worked out."""

import json
import struct
import zlib
from collections.abc import Iterable, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from suchlike.core.storage.atomic import replacing, syncing
from suchlike.core.storage.checked import CheckedArray, block_length, checksums
from suchlike.core.storage.narrowed import Narrowed
from suchlike.core.storage.open_file import let_go_of

MAGIC = b"SUCHLIKE"
HEADER = struct.Struct("<8sIIQ")  # magic, format, the manifest's checksum and its length
_ALIGNMENT = 64
_RUN_BLOCKS = 64  # that are converted and written at once
_WORTH_BEGINNING = 16 << 20  # bytes
_ROOM = 256 << 10  # for a manifest that is not known yet, beside its checksums

# All kinds are read by slicing; `array[:]` is the whole of any.
Array = np.ndarray[Any, np.dtype[Any]] | CheckedArray | Narrowed


class _Placed(NamedTuple):
    array: Array
    offset: int  # from the first array
    checksums: "Future[list[int]]"  # done once it is written


class Draft(PathLike[str]):
    """A path that an archive will be saved at. Unless that happens, leaving it changes nothing."""

    def __init__(self, path: str | PathLike[str]) -> None:
        self._path = Path(path)
        self._placed: list[_Placed] = []
        self._stack = ExitStack()
        self._room = self._end = 0

    def __fspath__(self) -> str:
        return str(self._path)

    __str__ = __fspath__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._discard()

    def begin(self, arrays: Iterable[Array]) -> None:
        """Starts to write, on another thread, arrays that the archive will most likely hold."""
        arrays = [a for a in arrays if not any(a is each.array for each in self._placed)]
        if not self._room and (size := sum(map(_size, arrays))) >= _WORTH_BEGINNING:
            self._open(_ROOM + size // 2048)
        for array in arrays if self._room else ():
            self._placed.append(self._place(array))

    def finish(self, facts: Mapping[str, Any], arrays: Mapping[str, Array], version: int) -> None:
        """Writes what is left, and replaces the file."""
        begun = {id(each.array): each for each in self._placed}
        # The manifest comes first, but is written last. This one has the most digits.
        end = sum(aligned(_size(array)) for array in arrays.values())
        widest = {
            name: _entry(array, end, [2**32 - 1] * -(-len(array) // block_length(array.dtype)))
            for name, array in arrays.items()
        }
        room = len(_manifest(facts, widest))
        # An array that was begun in vain may hold what was removed, and must not stay.
        if room > self._room or begun.keys() - set(map(id, arrays.values())):
            self._discard()
            self._open(room)
            begun = {}
        with self._stack:
            placed = {
                name: begun.pop(id(array)) if id(array) in begun else self._place(array)
                for name, array in arrays.items()
            }
            entries = {n: _entry(a, at, sums.result()) for n, (a, at, sums) in placed.items()}
            manifest = _manifest(facts, entries).ljust(self._room)
            self._file.seek(0)
            self._file.write(HEADER.pack(MAGIC, version, zlib.crc32(manifest), len(manifest)))
            self._file.write(manifest)
            let_go_of(self._path)
        self._discard()

    def _open(self, room: int) -> None:
        self._file = self._stack.enter_context(replacing(self._path, private=True))
        self._write = self._stack.enter_context(syncing(self._file))
        self._writer, self._room = ThreadPoolExecutor(1), room
        self._stack.callback(self._writer.shutdown, cancel_futures=True)
        self._file.seek(HEADER.size + room)

    def _place(self, array: Array) -> _Placed:
        offset, self._end = self._end, aligned(self._end + _size(array))
        return _Placed(array, offset, self._writer.submit(self._append, array))

    def _append(self, array: Array) -> list[int]:
        self._file.write(bytes(aligned(self._file.tell()) - self._file.tell()))
        sums, step = [], _RUN_BLOCKS * block_length(array.dtype)
        for start in range(0, len(array), step):
            run = np.ascontiguousarray(array[start : start + step], array.dtype.newbyteorder("<"))
            self._write(run.view(np.uint8).data)
            sums += checksums(run)
        return sums

    def _discard(self) -> None:
        with suppress(CancelledError, OSError), self._stack:
            raise CancelledError
        self._placed, self._room, self._end = [], 0, 0


def aligned(offset: int) -> int:
    return offset + -offset % _ALIGNMENT


def _size(array: Array) -> int:
    return len(array) * array.dtype.itemsize


def _entry(array: Array, offset: int, sums: list[int]) -> dict[str, Any]:
    dtype = array.dtype.newbyteorder("<").str
    return {"dtype": dtype, "length": len(array), "offset": offset, "checksums": sums}


def _manifest(facts: Mapping[str, Any], entries: Mapping[str, Any]) -> bytes:
    return json.dumps({"facts": facts, "arrays": entries}, default=np.generic.item).encode()
