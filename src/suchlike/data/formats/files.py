"""Finds the files that paths stand for, unpacks them, and reads them as UTF-8 in blocks."""

import bz2
import codecs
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
from pathlib import Path, PurePath
from typing import IO, Any, Self

import numpy as np

from suchlike.core.errors import InputError, suggestion
from suchlike.data.layout import FileLayout
from suchlike.data.table import unreadable

BLOCK_BYTES = 4 << 20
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
    r"(?i)[._].*|~\$.*|(readme|licen[cs]e)\b.*|.*\.(md|model)|thumbs\.db|desktop\.ini"
)
_ENCODINGS = ["utf_8", "cp1252", "utf_16", "utf_32", "utf_16_le"]  # the first that fits is taken


@dataclass(frozen=True)
class File:
    name: str
    opener: Callable[[], AbstractContextManager[IO[bytes]]]
    stored_bytes: int
    path: Path | None = None  # where polars can read it as it is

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
            while block := stream.read(BLOCK_BYTES):
                # Ending on a line keeps characters whole. UTF-16 has NULs, and needs even sizes.
                block += b"" if b"\0" in block[:999] else stream.readline(BLOCK_BYTES)
                self.check_unpacked(stream.tell())
                yield block

    def whole(self) -> bytes:
        return b"".join(self.blocks())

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
    encoding, decoder = layout.encoding, None
    fix = f"Save it as UTF-8, or name its encoding with {layout.flag('encoding')}."
    try:
        for block in file.blocks():
            if encoding is None and block.isascii() and b"\0" not in block:
                yield block  # this much reads the same in every encoding
                continue
            if decoder is None:
                encoding = encoding or _detect_encoding(block)
                if encoding is None:
                    raise InputError(f"{file.name} is not a table in a known format. {fix}")
                if layout.encoding is None and encoding == "cp1252" and _would_garble(block):
                    raise InputError(
                        f"{file.name} is neither UTF-8 nor Western text. {fix} Russian is often "
                        "cp1251, Chinese gb18030 and Japanese cp932."
                    )
                if not encoding.startswith(("utf", "UTF")):
                    notes.append(f"{file.name}: read as {encoding} ({layout.flag('encoding')}).")
                decoder = codecs.getincrementaldecoder(encoding)()
            yield decoder.decode(block).replace("\ufeff", "").encode()
        if decoder is not None:
            decoder.decode(b"", final=True)
    except UnicodeError as error:
        raise InputError(f"{file.name} is not {encoding} text throughout. {fix}") from error


def _detect_encoding(block: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # The whole block must decode, but only two bytes are judged, and only a control character
    # fails. Given more, the library prefers what looks most like prose, even over valid UTF-8.
    matches = from_bytes(
        block,
        steps=1,
        chunk_size=2,
        threshold=3.9,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    fitting = (name for match in matches for name in match.could_be_from_charset)
    return min(fitting, key=_ENCODINGS.index, default=None)


def _would_garble(block: bytes) -> bool:
    """Any bytes pass for cp1252, but Western accents stand apart, not in whole words of them."""
    words = b"".join(re.findall(rb"[\xa1-\xff]{4,}|[\xc0-\xff]{3,}", block))
    in_words, in_all = (len(re.findall(rb"[\xc4-\xff]", text)) for text in (words, block))
    return 2 * in_words > in_all


def _files_at(path: Path) -> list[Path]:
    if path.is_dir():
        found = [p for p in path.rglob("*") if p.is_file() and _is_data(p.relative_to(path))]
        # Spark and Hadoop write a file for each partition, even for an empty one.
        found = [p for p in found if p.stat().st_size or not p.name.startswith("part-")]
        if not found:
            raise InputError(f"The folder {path} holds no data files.")
        return sorted(found)
    if str(path) != "-" and not path.exists():
        beside = [other.name for other in path.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(path.name, beside)}")
    return [path]


def _is_data(path: PurePath) -> bool:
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
    if not (names := [name for name in names if _is_data(PurePath(name))]):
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
