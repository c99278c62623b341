"""A file that is read in parts for as long as a model is in use."""

import gc
import mmap
import os
import weakref
from pathlib import Path

from suchlike.core.errors import InputError

_LARGE = 64 << 20  # bytes, which take longer to read than garbage takes to collect


class OpenFile:
    """A file that stays readable after it is renamed or removed, from any thread or fork.

    Unless it is `mapped`, what has been read is a copy. A map would follow a `cp` onto the file,
    and give wrong answers or a bus error.
    """

    def __init__(self, path: Path, *, mapped: bool) -> None:
        self.path, handle = path, _Handle(path)
        self.size, self._handle = handle.status.st_size, [handle]  # until it is let go
        self.map, self._content = None, memoryview(b"")
        self._was_written_over = False
        if mapped:
            self.map = memoryview(mmap.mmap(handle.number, 0, access=mmap.ACCESS_READ))
        elif hasattr(os, "pread"):
            _OPEN[id(self)] = self
        else:  # Windows, where no other process could replace a file that is kept open
            self.let_go()

    def read(self, offset: int, size: int) -> bytes | memoryview:
        if offset + size > self.size:
            raise self.damaged("it is cut short")
        if self.map is not None:
            return self.map[offset : offset + size]
        for handle in self._handle:
            return os.pread(handle.number, size, offset)
        return self._content[offset : offset + size]

    def damaged(self, how: str) -> InputError:
        if self._was_written_over or any(handle.is_written_over() for handle in self._handle):
            return InputError(
                f"{self.path} was written over while it was open. Load it again, and next time "
                "replace it with `mv` or `rsync`, not `cp`."
            )
        return InputError(f"{self.path} is damaged: {how}. Copy it afresh, or fit the model again.")

    def is_at(self, path: Path) -> bool:
        return any(os.path.samestat(handle.status, path.stat()) for handle in self._handle)

    def let_go(self) -> None:
        """Read the whole file into memory, and close it."""
        for handle in self._handle:
            with open(handle.number, "rb", buffering=0, closefd=False) as file:
                file.seek(0)
                self._content = memoryview(file.readall())
            self._was_written_over, self._handle = handle.is_written_over(), []


class _Handle:
    """It closes with its last reference, so never under a thread that is reading."""

    def __init__(self, path: Path) -> None:
        self.number = os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self.number).atexit = False
        self.status = os.fstat(self.number)

    def is_written_over(self) -> bool:
        now, then = os.fstat(self.number), self.status
        return (now.st_size, now.st_mtime_ns) != (then.st_size, then.st_mtime_ns)


_OPEN = weakref.WeakValueDictionary[int, OpenFile]()


def let_go_of(path: Path) -> None:
    """Close a file that is about to be replaced. This process's models of it go on answering."""
    if any(file.size > _LARGE for file in _open_at(path)):
        gc.collect()  # A model's parts refer to each other, so one that is out of use lingers.
    for file in _open_at(path):
        file.let_go()


def _open_at(path: Path) -> list[OpenFile]:
    files = (reference() for reference in _OPEN.valuerefs())
    return [file for file in files if file and file.is_at(path)] if path.exists() else []
