"""Finds where a table starts in a text file or a sheet, and whether it has a header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import mode

from suchlike.core.errors import InputError
from suchlike.data.reading.layout import FileLayout, Layout
from suchlike.data.reading.names import KNOWN, plain
from suchlike.data.reading.table import counted, distinct_names, listed

Row = Sequence[str]  # with "" for an empty cell

MAX_ROWS_ABOVE = 30
_COMMENT = re.compile(r"[#%]( |$)|//")
_RULE = re.compile(r"[-=:+ ]*(--|==)[-=:+ ]*")
_NUMBER_OR_DATE = re.compile(r"[-+]?\.?\d[-+\d.,:/ TZeE]*")
_DIGIT = re.compile(r"\d")


@dataclass(frozen=True)
class TableStart:
    columns: list[str]
    header: Row | None
    first_row: int  # of the data
    above: Sequence[Row]  # titles and comments
    sample: Sequence[Row]  # the first rows of data, each as wide as the table
    notes: list[str]


def find_start(name: str, rows: Sequence[Row], layout: FileLayout) -> TableStart:
    """Finds the header, or the first row of data, among the first rows of a file."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    given = {plain(c) for c in layout.columns().values() if isinstance(c, str) and not c.isdigit()}
    known = KNOWN | given - {"none", ""}
    hits = {at: len({plain(c) for c in rows[at]} & known) for at in filled[:MAX_ROWS_ABOVE]}

    # A title has one cell, where the rows of the table have several.
    usual_width = mode(len(rows[at]) for at in reversed(filled))
    least = min(2, mode(_cell_count(rows[at]) for at in reversed(filled)))
    full = [at for at in filled if _cell_count(rows[at]) >= least]
    is_data = (len(rows[at]) == usual_width or not _COMMENT.match(rows[at][0]) for at in full)
    start, has_header = next(compress(full, is_data), full[0]), layout.header
    best = max(hits, key=lambda at: hits[at] * _has_no_number(rows[at]))
    if has_header is not False and hits[best] >= 2 and _is_above(rows[start], rows[best]):
        start, has_header = best, True
    elif has_header is None:
        has_header = _is_header(rows[start], [rows[at] for at in filled if at > start], known)
    if has_header is None:
        raise InputError(
            f"{name} starts with {listed(rows[start])}, which could be a header or data. "
            f"Pass {layout.flag('header')} or {layout.flag('no_header')}."
            + " If each line is one basket, pass --basket line."
            * isinstance(layout, Layout)
        )

    above = [rows[at] for at in filled if at < start]
    notes = [f"{name}: skipped {counted(len(above), 'row')} above the table."] if above else []
    if has_header:
        header, width = rows[start], len(rows[start])
        start += 1 + any(map(is_rule, rows[start + 1 : start + 2]))
    else:
        header, width = None, max(len(rows[start]), usual_width)
        notes.append(f"{name}: no header, so columns go by position.")
    sample = [[*row, *[""] * width][:width] for row in rows[start:] if any(row)]
    return TableStart(distinct_names(header or [None] * width), header, start, above, sample, notes)


def _is_above(first: Row, names: Row) -> bool:
    """Whether `names` heads the table, with `first` as a title above it or the same row."""
    is_title = _cell_count(first) < _cell_count(names) or _cell_count(first) <= 2
    return _has_no_number(names) and (first is names or is_title)


def _is_header(first: Row, body: Sequence[Row], known: frozenset[str]) -> bool | None:
    """Whether a table's first row holds names, or None if its cells cannot tell."""
    hits, has_digit = {plain(cell) for cell in first} & known, any(map(_DIGIT.search, first))
    if plain(next(filter(None, first))) in known:
        # "BOOK,Some book,4" mixes words and numbers as data does, above ids that are words too.
        is_mixed = len({_has_no_number([cell]) for cell in first[1:] if cell}) == 2
        is_like_data = is_mixed and len(hits) == 1 and any(row[0].isalpha() for row in body)
        return None if is_like_data else True
    if hits and not has_digit:
        return True
    columns = [
        (top, cells)
        for at, top in enumerate(first)
        if top and (cells := [row[at] for row in body if at < len(row) and row[at]])
    ]
    if not _has_no_number(first) or any(top in cells for top, cells in columns):
        return False
    if any(all(map(_NUMBER_OR_DATE.fullmatch, cells)) for _, cells in columns):
        return True
    if has_digit:
        return False
    return any(all(map(_DIGIT.search, cells)) for _, cells in columns) or None


def tidy(cells: Iterable[str | None]) -> Row:
    return [(cell or "").strip() for cell in cells]


def is_rule(row: Row) -> bool:
    """Whether a row is the dashes that Markdown and database shells put under a header."""
    return any(row) and all(map(_RULE.fullmatch, filter(None, row)))


def _has_no_number(row: Row) -> bool:
    return not any(map(_NUMBER_OR_DATE.fullmatch, row))


def _cell_count(row: Row) -> int:
    return sum(map(bool, row))
