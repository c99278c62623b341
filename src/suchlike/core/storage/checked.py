"""Arrays in a file, each block of which is read and verified when a slice first touches it."""

import zlib
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from suchlike.core.storage.open_file import OpenFile

_BLOCK_BYTES = 256 * 1024

Rule = Callable[[NDArray[Any]], object]


class CheckedArray:
    def __init__(self, file: OpenFile, start: int, name: str, entry: dict[str, Any]) -> None:
        """`entry` is the array's in the manifest. Its offset counts from `start`."""
        self.dtype, length = np.dtype(entry["dtype"]), entry["length"]
        self._file, self._name, self._offset = file, name, start + entry["offset"]
        if self.dtype.kind not in "biufcmMS" or not self.dtype.isnative or self._offset % 64:
            raise ValueError(name)
        if not 0 <= self._offset <= self._offset + length * self.dtype.itemsize <= file.size:
            raise file.damaged("it is cut short")
        self._per_block = block_length(self.dtype)
        blocks = range(-(-length // self._per_block))
        self._unverified = dict(zip(blocks, map(int, entry["checksums"]), strict=True))
        if file.map is None:
            self._memory = np.empty(length, self.dtype)  # which costs nothing until it is filled
        else:
            self._memory = np.frombuffer(file.map, self.dtype, length, self._offset)
        self._array = self._memory.view()
        self._array.flags.writeable = False
        self._block_rule: Rule | None = None
        self._whole_rule: Rule | None = None

    def __len__(self) -> int:
        return len(self._array)

    def __getitem__(self, part: slice) -> NDArray[Any]:
        if self._unverified:
            start, stop, _ = (slice(None) if self._whole_rule else part).indices(len(self._array))
            blocks = range(start // self._per_block, (stop - 1) // self._per_block + 1)
            if wanted := [block for block in blocks if block in self._unverified]:
                self._keep(wanted)
        return self._array[part]

    def astype(self, dtype: DTypeLike) -> NDArray[Any]:
        return self.copy(0, len(self), dtype)

    def copy(self, start: int, stop: int, dtype: DTypeLike) -> NDArray[Any]:
        """Those entries in a new array. Unlike a slice, this leaves no second copy behind."""
        if self._whole_rule:
            return self[start:stop].astype(dtype)
        copied, length = np.empty(stop - start, dtype), self._per_block
        for first in range(start - start % length, stop, length):
            if (entries := self._read(first // length)) is None:
                entries = self._array[first : first + length]
            entries = entries[max(start - first, 0) : stop - first]
            copied[max(first - start, 0) :][: len(entries)] = entries
        return copied

    def expect(self, rule: Rule, *, of_whole: bool) -> None:
        """State what must be true of each block, or of the whole array, before it is used."""
        if len(self._unverified) < -(-len(self) // self._per_block):  # some is in use already
            self._enforce(rule, self[:])
        elif of_whole:
            self._whole_rule = rule
        else:
            self._block_rule = rule

    def verify(self) -> None:
        """Verify every block, keeping as little in memory as possible."""
        if self._whole_rule:
            self[:]
        for block in list(self._unverified):
            self._read(block)

    def _keep(self, blocks: list[int]) -> None:
        for block in blocks:
            if (entries := self._read(block)) is not None and self._file.map is None:
                self._memory[block * self._per_block :][: len(entries)] = entries
        self._enforce(self._whole_rule, self._array)
        for block in blocks:
            self._unverified.pop(block, None)

    def _read(self, block: int) -> NDArray[Any] | None:
        if (checksum := self._unverified.get(block)) is None:  # Another thread was quicker.
            return None
        first, size = block * self._per_block, self.dtype.itemsize
        count = min(self._per_block, len(self) - first)
        content = self._file.read(self._offset + first * size, count * size)
        if zlib.crc32(content) != checksum or len(content) != count * size:
            raise self._file.damaged(f"{self._name} fails its checksum")
        entries = np.frombuffer(content, self.dtype)
        self._enforce(self._block_rule, entries)
        return entries

    def _enforce(self, rule: Rule | None, entries: NDArray[Any]) -> None:
        if rule and not rule(entries):
            raise self._file.damaged(f"{self._name} does not agree with the rest")


def block_length(dtype: np.dtype[Any]) -> int:
    return _BLOCK_BYTES // dtype.itemsize


def checksums(array: NDArray[Any]) -> list[int]:
    step = block_length(array.dtype)
    blocks = (array[start : start + step] for start in range(0, len(array), step))
    return [zlib.crc32(block.view(np.uint8).data) for block in blocks]
