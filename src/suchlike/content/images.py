"""Finds and reads the files of a catalogue's images."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.parsing import values
from suchlike.data.reading.table import counted, listed

MAX_BYTES = 50_000_000
MAX_PER_ITEM = 10

_BETWEEN = r"(?i)(\.(?:jpe?g|png|webp|gif|bmp|tiff?|avif))\s*[,;\s]\s*|[,;\s]\s*(https?://)"
_URL = re.compile(r"(?i)https?://")
_NOT_FETCHED = "not fetched without --fetch-images"


class UnusableImageError(Exception):
    """The message is the reason, in words that follow "3 images"."""


@dataclass(frozen=True)
class ImageSource:
    folder: Path | None = None  # resolved
    fetch: bool = False

    @classmethod
    def of(cls, folder: str | Path | None, fetch: bool) -> "ImageSource":
        if folder is not None and not Path(folder).is_dir():
            raise InputError(f"The image folder {folder} is not a folder.")
        return cls(None if folder is None else Path(folder).resolve(), fetch)

    def reader(self, links: int, threads: int) -> Callable[[str], bytes]:
        """A function that reads files and downloads `links` URLs, from that many threads."""
        if not links:
            return self.read
        from suchlike.content import download  # here, since it is slow to load and seldom needed

        downloader = download.Downloader(links, threads, MAX_BYTES)

        def read(name: str) -> bytes:
            try:
                return downloader.get(name) if is_url(name) else self.read(name)
            except download.DownloadError as error:
                raise UnusableImageError(f"that could not be fetched ({error})") from error

        return read

    def read(self, name: str) -> bytes:
        """A file below the folder, or its start if that is already over `MAX_BYTES`."""
        if is_url(name):
            raise UnusableImageError(_NOT_FETCHED)
        if self.folder is None:
            raise UnusableImageError("not read without --image-folder")
        try:
            path = (self.folder / name.replace("\\", "/")).resolve()
            if not path.is_relative_to(self.folder):
                raise UnusableImageError("outside the image folder (--image-folder)")
            if not path.is_file():
                raise UnusableImageError("missing")
            with path.open("rb") as file:
                return file.read(min(path.stat().st_size, MAX_BYTES) + 1)
        except (OSError, ValueError, RuntimeError) as error:
            raise UnusableImageError("unreadable") from error


def is_url(name: str) -> bool:
    return bool(_URL.match(name))


def fault_note(column: str, fault: str, names: list[str]) -> str:
    if fault == _NOT_FETCHED:  # No link is at fault, and the same words are said only once.
        return f"Linked images are {fault}."
    return f"Column {column!r}: {counted(len(names), 'image')} {fault}: {listed(names, 3)}."


def names_in(cells: pl.Series) -> list[list[str]]:
    """The files or links that each cell names."""
    joined = pl.Series(["|".join(names) for names in values.as_lists(cells)], dtype=pl.String)
    lists = values.as_lists(joined.str.replace_all(_BETWEEN, "${1}|${2}"), "|")
    return [names[:MAX_PER_ITEM] for names in lists]
