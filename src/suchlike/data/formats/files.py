"""Finds the files that paths stand for, unpacks them, and reads them as UTF-8 in blocks."""

import bz2
import codecs
import fnmatch
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import takewhile
from pathlib import Path, PurePath
from typing import IO, Any, Self
from urllib.parse import unquote

import numpy as np

from suchlike.core.errors import InputError, suggestion
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.table import unreadable

BLOCK_BYTES = 4 << 20
_SKIMMED_BYTES, _SKIMMED_LINES = 256 << 10, 1000
MAX_ROW_BYTES = 32 << 20
# Logs shrink about tenfold. A file that swells beyond both limits would only exhaust memory.
MAX_UNPACKED_RATIO = 250
ALWAYS_UNPACKED_BYTES = 128 << 20

_UNPACKERS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
# zipfile raises RuntimeError for a password, and for a method that it lacks.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_NOT_DATA = re.compile(
    r"(?i)\..*|_[^=]*|~\$.*|(readme|licen[cs]e)\b.*|.*\.(md|model)|thumbs\.db|desktop\.ini"
)
# Folders whose Parquet files include deleted rows, by the entry that records which are live.
_VERSIONED = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "*.metadata.json": "an Iceberg"}


@dataclass(frozen=True)
class File:
    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    stored_bytes: int
    path: Path | None = None  # where polars can read it as it is
    is_skimmed: bool = False  # to learn its layout, for which a short first block will do

    @classmethod
    def in_memory(cls, name: str, content: bytes) -> Self:
        return cls(name, partial(io.BytesIO, content), len(content))

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self.opener() as stream:
                yield stream
        except _DAMAGE as error:
            raise unreadable(self.name, error) from error

    def start(self) -> bytes:
        with self.open() as stream:
            return stream.read(512)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            block = stream.read(
                min(_SKIMMED_BYTES, BLOCK_BYTES) if self.is_skimmed else BLOCK_BYTES
            )
            # An encoding is best told from much text.
            if self.is_skimmed and not (_is_ascii(block) and count_lines(block) > _SKIMMED_LINES):
                block += stream.read(BLOCK_BYTES - len(block))
            while block:
                # Ending on a line keeps characters whole. UTF-16 has NULs, and needs even sizes.
                block += b"" if b"\0" in block[:999] else stream.readline(BLOCK_BYTES)
                self.check_unpacked(stream.tell())
                yield block
                block = stream.read(BLOCK_BYTES)

    def skimmed(self) -> Self:
        return replace(self, is_skimmed=True)

    def whole(self) -> bytes:
        return b"".join(self.blocks())

    def partition(self) -> dict[str, str | None]:
        """The cells that Hive and Spark keep in the names of folders, as in date=2024-01-31/."""
        folders = (re.fullmatch(r"([^=]+)=(.*)", f.name) for f in PurePath(self.name).parents)
        pairs = [found.groups() for found in takewhile(bool, folders) if found]
        return {
            unquote(name): None if cell == "__HIVE_DEFAULT_PARTITION__" else unquote(cell)
            for name, cell in reversed(pairs)
        }

    def likely_lines(self, first_block: bytes) -> int:
        """Far too few, if it is compressed."""
        return self.stored_bytes * count_lines(first_block) // max(len(first_block), 1)

    def check_unpacked(self, size: int) -> None:
        if size > max(ALWAYS_UNPACKED_BYTES, MAX_UNPACKED_RATIO * self.stored_bytes):
            raise InputError(
                f"{self.name} unpacks to over {MAX_UNPACKED_RATIO} times its size, which is "
                "the limit. If it is sound, unpack it yourself and pass the result."
            )


def find_files(paths: Sequence[Path]) -> Iterator[File]:
    seen: set[Path] = set()
    for given in paths:
        try:
            for path in _files_at(given):
                if path.resolve() in seen:
                    raise InputError(f"{path} is given twice. Pass each file once.")
                seen.add(path.resolve())
                yield from _unpacked(_file(path))
        except OSError as error:
            raise unreadable(str(given), error) from error


def text_blocks(file: File, layout: FileLayout, notes: list[str]) -> Iterator[bytes]:
    """Whole lines as UTF-8, each ending in a line feed alone."""
    rest = b""
    for block in utf8_blocks(file, layout, notes):
        end = max(block.rfind(b"\n"), block.rfind(b"\r", 0, -1)) + 1
        if end:
            yield _with_line_feeds(rest + block[:end])
            rest = b""
        rest += block[end:]
        if len(rest) > MAX_ROW_BYTES:
            raise InputError(f"{file.name} has a line over the limit of {MAX_ROW_BYTES >> 20} MB.")
    if rest:
        yield _with_line_feeds(rest + b"\n")


def count_lines(text: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))  # outruns bytes.count


def _with_line_feeds(text: bytes) -> bytes:
    return text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in text else text


def utf8_blocks(file: File, layout: FileLayout, notes: list[str]) -> Iterator[bytes]:
    encoding, decoder, flag = layout.encoding, None, layout.flag("encoding")
    fix = f"Save it as UTF-8, or name its encoding with {flag}."
    try:
        for block in file.blocks():
            if encoding is None and _is_ascii(block):
                yield block  # this much reads the same in every encoding
                continue
            if not (encoding := encoding or _detect_encoding(block)):
                raise InputError(f"{file.name} is not a table in a known format. {fix}")
            is_first, decoder = not decoder, decoder or codecs.getincrementaldecoder(encoding)()
            text = decoder.decode(block).replace("\ufeff", "")
            if is_first and not encoding.lower().startswith("utf"):
                notes.append(f"{file.name}: read as {encoding}{_example_word(text)} ({flag}).")
            yield text.encode()
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{file.name} is not {encoding} text throughout. {fix}") from error


def _is_ascii(block: bytes) -> bool:
    return block.isascii() and b"\0" not in block


def _detect_encoding(block: bytes) -> str | None:
    from chardet import EncodingEra, detect

    era = EncodingEra.MODERN_WEB  # with DOS and Mac code pages too, short texts are often misread
    found = detect(block, encoding_era=era, max_bytes=len(block), prefer_superset=True)
    return found["encoding"]


def _example_word(text: str) -> str:
    """A word that is not ASCII, by which a reader can judge the encoding."""
    word = re.search(r"\w{0,20}[^\0-\x7f][\w\x80-\uffff]{0,20}", text)
    return f", as in {word[0]!r}" if word else ""


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        inside = list(path.rglob("*"))
        refuse_versioned(str(path), {entry.name for entry in inside})
        found = [p for p in inside if p.is_file() and is_data(p.relative_to(path))]
        # Spark and Hadoop write a file for each partition, even for an empty one.
        found = [p for p in found if p.stat().st_size or not p.name.startswith("part-")]
        if not found:
            raise InputError(f"The folder {path} holds no data files.")
        return sorted(found)
    if str(path) != "-" and not path.exists():
        beside = [other.name for other in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(path.name, beside)}")
    return [path]


def refuse_versioned(folder: str, entries: set[str]) -> None:
    for pattern, kind in _VERSIONED.items():
        if fnmatch.filter(entries, pattern):
            raise InputError(
                f"{folder} holds {kind} table, whose files include deleted rows. "
                "Export its current rows as Parquet, and pass those."
            )


def is_data(path: PurePath) -> bool:
    return not any(map(_NOT_DATA.fullmatch, path.parts))


def _file(path: Path) -> File:
    if str(path) == "-":
        return File.in_memory("standard input", sys.stdin.buffer.read())
    if not path.is_file():  # a pipe can be read only once
        return File.in_memory(str(path), path.read_bytes())
    return File(str(path), lambda: path.open("rb"), path.stat().st_size, path)


def _unpacked(file: File) -> Iterator[File]:
    start = file.start()
    for magic, unpack in _UNPACKERS.items():
        if re.match(magic, start):
            yield replace(file, opener=partial(_open_inside, file, unpack), path=None)
            return
    if not start.startswith(b"PK\3\4"):
        yield file
        return
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        members = sorted(archive.infolist(), key=lambda member: member.filename)
    file.check_unpacked(sum(member.file_size for member in members))
    names = [member.filename for member in members if not member.is_dir()]
    if {"[Content_Types].xml", "mimetype"} & set(names):  # a workbook is a zip file too
        yield file
        return
    refuse_versioned(file.name, {part for name in names for part in name.split("/")})
    if not (names := [name for name in names if is_data(PurePath(name))]):
        raise InputError(f"{file.name} holds no data files.")
    for name in names:
        opener = partial(_open_inside, file, partial(_open_member, name))
        yield File(f"{file.name}/{name}", opener, file.stored_bytes)


@contextmanager
def _open_inside(file: File, unpack: Callable[[IO[bytes]], Any]) -> Iterator[IO[bytes]]:
    with file.opener() as outer, unpack(outer) as inner:
        yield inner


def _open_member(name: str, stream: IO[bytes]) -> IO[bytes]:
    return zipfile.ZipFile(stream).open(name)
