"""Workbooks. Cells are read as text, since a column of ids often mixes numbers and words."""

import re
import zipfile

import fastexcel
import polars as pl

from suchlike.data.files import File
from suchlike.data.header import find_top
from suchlike.data.layout import FileLayout
from suchlike.data.table import LINE, SAMPLE_ROWS, Table, listed, unreadable
from suchlike.errors import InputError, suggestion

MAX_CELLS = 200_000_000


def excel_table(file: File, layout: FileLayout) -> Table:
    _check_extent(file)
    try:
        book = fastexcel.read_excel(file.whole())
        sheet, cells = _load_sheet(file.name, book, layout)
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise unreadable(file.name, error) from error
    rows = [[(cell or "").strip() for cell in row] for row in cells.head(SAMPLE_ROWS).rows()]
    top = find_top(file.name, rows, layout)
    cells.columns = top.columns
    frame = cells.with_row_index(LINE, 1).slice(top.first_row)
    notes = top.notes
    if len(book.sheet_names) > 1:
        notes.append(f"{file.name}: read the sheet {sheet!r} ({layout.flag('sheet')}).")
    return Table(
        name=file.name,
        sample=frame.drop(LINE).head(SAMPLE_ROWS),
        read=lambda columns, rest: iter([frame if rest else frame.select(*columns, LINE)]),
        has_header=top.header is not None,
        notes=notes,
    )


def _check_extent(file: File) -> None:
    """A sheet is loaded as a full grid, so one stray cell far out could exhaust memory."""
    if not file.start().startswith(b"PK"):
        return
    with file.open() as stream, zipfile.ZipFile(stream) as archive:
        for name in archive.namelist():
            with archive.open(name) as part:
                extent = re.search(rb'dimension ref="\w+:([A-Z]{1,3})(\d{1,9})"', part.read(4096))
            if extent:
                letters = enumerate(reversed(extent[1]))
                width = sum((letter - ord("A") + 1) * 26**place for place, letter in letters)
                if width * int(extent[2]) > MAX_CELLS:
                    raise InputError(
                        f"{file.name} has a sheet that reaches {(extent[1] + extent[2]).decode()}, "
                        f"over the limit of {MAX_CELLS:,} cells. Delete the stray cells."
                    )


def _load_sheet(
    name: str, book: fastexcel.ExcelReader, layout: FileLayout
) -> tuple[str, pl.DataFrame]:
    """The sheet that was asked for, or else the first visible one with a table on it."""
    sheets, wanted = book.sheet_names, str(layout.sheet)
    if layout.sheet is not None:
        by_key = {str(at): sheet for at, sheet in enumerate(sheets, 1)} | {s: s for s in sheets}
        if wanted not in by_key:
            raise InputError(
                f"{name} has no sheet {wanted!r}.{suggestion(wanted, sheets)} "
                f"Its sheets are {listed(sheets)}."
            )
        sheets = [by_key[wanted]]
    loaded = (book.load_sheet(s, header_row=None, skip_rows=0, dtypes="string") for s in sheets)
    best = max(loaded, key=lambda s: (s.visible == "visible", min(s.width, 2), min(s.height, 2)))
    return best.name, best.to_polars()
