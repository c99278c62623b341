"""What fastexcel does not tell of an .xlsx or .ods file: how far its sheets reach, and merges."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import reduce
from pathlib import PurePosixPath
from typing import IO
from xml.etree import ElementTree
from zipfile import ZipFile

import polars as pl

from suchlike.data.formats.files import BLOCK_BYTES, File
from suchlike.data.reading.table import check_cells, unreadable

_CELL_BYTES = 48  # in fastexcel's grid, and then in polars
_PLACE = r' r="([A-Z]{1,7})([0-9]{1,10})"'
_FILLED_CELL = rf"[<:]c(?: [^>]*)?{_PLACE}(?:[^>]*[^/>])?>"
_MERGE = re.compile(r'mergeCell ref="([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})"')
_ODS_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_ODS_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"


@dataclass
class Sheet:
    name: str
    height: int = 0  # as far as the last value
    width: int = 0
    # The rows that are merged in each column, all counted from 0.
    merges: dict[int, list[range]] = field(default_factory=lambda: defaultdict(list))

    def check_size(self, file: str) -> None:
        name = f"{file}, whose sheet {self.name!r} reaches {_letters(self.width)}{self.height},"
        check_cells(name, self.height, self.width, _CELL_BYTES)


def survey(file: File) -> dict[str, Sheet]:
    """A sheet is loaded as a full grid, so this refuses a stray cell far out.

    The size that a sheet declares is no guide: some programs leave it out, and others count cells
    that only have a style.
    """
    if not file.start().startswith(b"PK"):
        return {}
    readers = {"xl/workbook.xml": _xlsx, "content.xml": _ods}
    with file.open() as stream, ZipFile(stream) as archive:
        try:
            parts = readers.keys() & archive.namelist()
            sheets = [sheet for part in parts for sheet in readers[part](archive)]
        except (ElementTree.ParseError, LookupError, ValueError) as error:
            raise unreadable(file.name, error) from error
    for sheet in sheets:
        sheet.check_size(file.name)
    return {sheet.name: sheet for sheet in sheets}


def _xlsx(archive: ZipFile) -> Iterator[Sheet]:
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): PurePosixPath("/xl", link.get("Target", "")) for link in links}
    for entry in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
        sheet = Sheet(entry.get("name", ""))
        for part in (parts[link] for key, link in entry.items() if key.endswith("}id") and link):
            for text in _whole_tags(archive.open(str(part)[1:])):
                tags = pl.Series([text]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
                columns, rows = tags.str.extract_groups(_PLACE).struct.unnest()
                sheet.height = max([sheet.height, *rows.cast(pl.Int64).top_k(1)])
                sheet.width = max([sheet.width, *map(_column_number, columns.unique())])
                for column, first, last in _MERGE.findall(text):
                    merged = range(int(first) - 1, int(last))
                    sheet.merges[_column_number(column) - 1].append(merged)
        yield sheet


def _ods(archive: ZipFile) -> Iterator[Sheet]:
    def count(element: ElementTree.Element, what: str) -> int:
        return int(element.get(f"{_ODS_TABLE}number-{what}", 1))

    sheet, row = Sheet(""), 0
    for _, element in ElementTree.iterparse(archive.open("content.xml")):
        if element.tag == f"{_ODS_TABLE}table-row":
            first, row, column = row, row + count(element, "rows-repeated"), 0
            for cell in element:
                if (span := count(cell, "rows-spanned")) > 1:
                    sheet.merges[column].append(range(first, first + span))
                column += count(cell, "columns-repeated")
                if _ODS_TYPE in cell.attrib:
                    sheet.height, sheet.width = row, max(sheet.width, column)
            element.clear()
        elif element.tag == f"{_ODS_TABLE}table":
            sheet.name = element.get(f"{_ODS_TABLE}name", "")
            yield sheet
            sheet, row = Sheet(""), 0


def _whole_tags(part: IO[bytes]) -> Iterator[str]:
    rest = b""
    while block := part.read(BLOCK_BYTES):
        text, end, rest = (rest[-999:] + block).rpartition(b">")
        yield (text + end).decode(errors="replace")


def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(ord("A") + (column - 1) % 26) if column else ""


def _column_number(letters: str) -> int:
    return reduce(lambda number, letter: 26 * number + ord(letter) - ord("A") + 1, letters, 0)
