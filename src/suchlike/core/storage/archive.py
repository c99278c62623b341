"""Named arrays under a JSON manifest, in one file. See docs/model-format.md."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.core.storage.checked import CheckedArray
from suchlike.core.storage.draft import HEADER, MAGIC, Draft, aligned
from suchlike.core.storage.draft import Array as Array
from suchlike.core.storage.open_file import OpenFile

FORMAT = 2  # the newest that this release reads
_MAX_MANIFEST = 1 << 30  # or one wrong bit in its length could have a whole file read
_PARSE_ERRORS = ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError


@dataclass(frozen=True, eq=False)
class Archive:
    """One-dimensional arrays and the JSON facts that describe them, in memory or in a file."""

    facts: dict[str, Any]
    arrays: dict[str, Array]
    file: OpenFile | None = None
    version: int = 1  # the format of what it holds. Estimators have not changed since the first

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # The copy holds the data itself, since the file may be gone by the time it is used.
        return type(self), (self.facts, self.verified(), None, self.version)

    def verified(self) -> dict[str, NDArray[Any]]:
        """Read and verify every array, and return them all."""
        return {name: array[:] for name, array in self.arrays.items()}

    def verify(self) -> None:
        for array in self.arrays.values():
            if isinstance(array, CheckedArray):
                array.verify()

    @contextmanager
    def reading(self, part: str, *faults: type[BaseException]) -> Iterator[None]:
        """A context that reports any failure to parse a part of the file as damage to it."""
        faults += _PARSE_ERRORS
        try:
            yield
        except faults as error:
            if self.file is None or isinstance(error, InputError):
                raise
            raise self.file.damaged(f"{part} does not agree with the rest") from error

    def save(self, path: str | PathLike[str]) -> None:
        with path if isinstance(path, Draft) else Draft(path) as draft:
            draft.finish(self.facts, self.arrays, self.version)

    @classmethod
    def open(cls, path: Path, *, mapped: bool = False) -> Self:
        """Read only the manifest. Processes share a `mapped` file, which must never change."""
        if not path.exists():
            raise InputError(f"There is no file {path}. `suchlike fit` makes a model.")
        if not is_archive(path):
            raise InputError(f"{path} is not a suchlike model. `suchlike fit` makes one.")
        file = OpenFile(path, mapped=mapped)
        version, text = _manifest(file)
        archive = cls({}, {}, file, version)
        with archive.reading("its manifest"):
            manifest, start = json.loads(text), aligned(HEADER.size + len(text))
            archive.facts.update(manifest["facts"].items())
            for name, entry in manifest["arrays"].items():
                archive.arrays[name] = CheckedArray(file, start, name, entry)
        return archive


def is_archive(path: Path) -> bool:
    """Whether the file starts as a model does. It may still be damaged or too new."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def _manifest(file: OpenFile) -> tuple[int, bytes]:
    """The format number and the manifest."""
    header = bytes(file.read(0, HEADER.size)).ljust(HEADER.size, b"\0")  # it may shrink meanwhile
    _, version, checksum, length = HEADER.unpack(header)
    if version > FORMAT:
        raise InputError(
            f"{file.path} has model format {version}, and this suchlike reads up to format "
            f"{FORMAT}. Upgrade suchlike, or fit the model again."
        )
    if length > _MAX_MANIFEST:
        raise file.damaged("its manifest is over 1 GB")
    manifest = bytes(file.read(HEADER.size, length))
    if not version or not manifest or zlib.crc32(manifest) != checksum:
        raise file.damaged("its manifest fails its checksum")
    return version, manifest
