"""What fastexcel does not tell of an .xlsx file: how far its sheets reach, and their merges."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import reduce
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree

import polars as pl

from suchlike.data.files import BLOCK_BYTES, File
from suchlike.data.table import check_cells, unreadable

_CELL_BYTES = 48  # in fastexcel's grid, and then in polars
_INDEXES = "xl/workbook.xml", "xl/_rels/workbook.xml.rels"
_PLACE = r' r="([A-Z]{1,7})([0-9]{1,10})"'
_FILLED_CELL = rf"[<:]c(?: [^>]*)?{_PLACE}(?:[^>]*[^/>])?>"
_UNPLACED_CELL = r'<c( [st]="\w*")*/?>'
_MERGE = re.compile(r'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"')


def survey(file: File) -> dict[tuple[str, int], list[range]]:
    """The rows that are merged in each column of each sheet, counted from 0.

    A sheet is loaded as a full grid, so this refuses a stray cell far out. The size that a sheet
    declares is no guide: some programs leave it out, and others count cells that only have a style.
    """
    merges = defaultdict(list)
    if not file.start().startswith(b"PK"):
        return {}
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        for sheet, part in _sheets(file.name, archive).items():
            height = width = 0
            for text in _whole_tags(archive.open(part)):
                height, width = _reach(text, height, width)
                name = f"{file.name}, whose sheet {sheet!r} reaches {_letters(width)}{height},"
                check_cells(name, height, width, _CELL_BYTES)
                for column, first, last in _MERGE.findall(text):
                    merged = range(int(first) - 1, int(last))
                    merges[sheet, _column_number(column) - 1].append(merged)
    return merges


def _reach(text: str, height: int, width: int) -> tuple[int, int]:
    """The last row and column that hold a value, given those of the text before."""
    tags = pl.Series([text]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
    if len(tags):
        columns, rows = tags.str.extract_groups(_PLACE).struct.unnest()
        height = max(height, rows.cast(pl.Int64).top_k(1)[0])
        width = max(width, *map(_column_number, columns.unique()))
    if pl.Series([text]).str.contains(_UNPLACED_CELL).item():  # each follows the one before
        for row in text.split("<row")[1:]:
            number = re.match(r'[^>]*? r="(\d{1,10})"', row)
            height = max(height + 1, int(number[1]) if number else 0)
            width = max(width, row.count("<c"))
    return height, width


def _sheets(name: str, archive: zipfile.ZipFile) -> dict[str, str]:
    """Each sheet's file in the archive. Other kinds of workbook have none that are known."""
    parts = set(archive.namelist())
    if not parts.issuperset(_INDEXES):
        return {}
    try:
        book, links = (ElementTree.fromstring(archive.read(index)) for index in _INDEXES)
    except ElementTree.ParseError as error:
        raise unreadable(name, error) from error
    targets = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
    found = {
        sheet.get("name", ""): str(targets.get(link))[1:]
        for sheet in book.iterfind(".//{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    return {sheet: part for sheet, part in found.items() if part in parts}


def _whole_tags(part: IO[bytes]) -> Iterator[str]:
    rest = b""
    while block := part.read(BLOCK_BYTES):
        text, end, rest = (rest[-999:] + block).rpartition(b">")
        yield (text + end).decode(errors="replace")


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0)
