"""Workbooks. Cells are read as text, since a column of ids often mixes numbers and words."""

import fastexcel
import numpy as np
import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data.formats.excel_bounds import Sheet, survey
from suchlike.data.formats.files import File
from suchlike.data.formats.header import find_start, tidy
from suchlike.data.formats.skip_rows import RowFilter
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.table import LINE, SAMPLE_ROWS, Table, check_width, listed, unreadable


def excel_table(file: File, layout: FileLayout) -> Table:
    surveyed = survey(file)
    try:
        book = fastexcel.read_excel(file.whole())
        sheet = _load_sheet(file.name, book, layout)
        check_width(file.name, sheet.width)
        # The binary formats, .xls and .xlsb, have no survey.
        extent = surveyed.get(sheet.name) or Sheet(sheet.name, sheet.height, sheet.width)
        if sheet.name not in surveyed:
            extent.check_size(file.name)
        cells = sheet.to_polars().select(pl.all().str.strip_chars(" \t").replace("", None))
    except (fastexcel.FastExcelError, pl.exceptions.PanicException) as error:
        raise unreadable(file.name, error) from error
    start = find_start(file.name, [*map(tidy, cells.head(SAMPLE_ROWS).rows())], layout)
    cells.columns, notes = start.columns, start.notes
    for name, column in zip(start.columns, sheet.selected_columns, strict=True):
        if spans := extent.merges.get(column.absolute_index):
            cells = cells.with_columns(_filled_down(cells[name], spans, start.first_row))
    numbered = cells.with_row_index(LINE, 1).select(pl.exclude(LINE), LINE)
    row_filter = RowFilter(file.name, start, notes, "row")
    frame = row_filter.apply(numbered[start.first_row :], is_quoted=lambda _: True)
    row_filter.finish()
    if len(book.sheet_names) > 1:
        notes.append(f"{file.name}: read the sheet {sheet.name!r} ({layout.flag('sheet')}).")
    return Table(
        name=file.name,
        sample=frame.drop(LINE).head(SAMPLE_ROWS),
        read=lambda columns, rest: iter([frame if rest else frame.select(*columns, LINE)]),
        has_header=start.header is not None,
        notes=notes,
    )


def _filled_down(cells: pl.Series, merged: list[range], first_row: int) -> pl.Series:
    """A cell that is merged over several rows belongs to each, though only the first holds it."""
    source = np.arange(len(cells))
    for rows in merged:
        if rows.start >= first_row:
            source[rows.start : rows.stop] = rows.start
    return cells.gather(source)


def _load_sheet(name: str, book: fastexcel.ExcelReader, layout: FileLayout) -> fastexcel.ExcelSheet:
    """The sheet that was asked for, or else the first visible one with a table on it."""
    sheets, wanted = book.sheet_names, str(layout.sheet)
    if not sheets:
        raise InputError(f"{name} is empty.")
    if layout.sheet is not None:
        by_key = {str(at): sheet for at, sheet in enumerate(sheets, 1)} | {s: s for s in sheets}
        if wanted not in by_key:
            raise InputError(
                f"{name} has no sheet {wanted!r}.{suggestion(wanted, sheets)} "
                f"Its sheets are {listed(sheets)}."
            )
        sheets = [by_key[wanted]]
    loaded = (book.load_sheet(s, header_row=None, skip_rows=0, dtypes="string") for s in sheets)
    return max(loaded, key=lambda s: (s.visible == "visible", min(s.width, 2), min(s.height, 2)))
