"""Finds where a table starts and ends in a text file or a sheet, and whether it has a header."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from statistics import mode

from suchlike.core.errors import InputError
from suchlike.data.layout import FileLayout
from suchlike.data.names import CATALOG_TITLE, KNOWN, plain
from suchlike.data.table import counted, distinct_names, listed

Row = Sequence[str]

MAX_ROWS_AROUND = 30  # above the table, and below it
_DATE = r"\d+[-/.]\d+[-/.]\d"
_STAMP = rf"(exported|generated|printed):? ((by|on|at|from)\b|{_DATE}).*"
FOOTER_WORDS = (
    r"((grand |sub-?)?totals?|sum|summe|gesamt|totaal|totale|итого|合计|合計):?"
    rf"|\(\d+ rows?( affected)?\)|{_STAMP}|```|\x1a"
)
FOOTER = rf"(?i)^({FOOTER_WORDS})$"
COMMENT_MARK = r"(?:#+|%+|//+)"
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
    has_codes: bool  # no id in the first column's first rows is a plain word
    starts_with_titles: bool  # then a product may well be called Total
    notes: list[str]

    def footer_size(self, name: str, last: Sequence[Row], notes: list[str]) -> int:
        """How many of a table's last rows are totals and the like, and not data."""
        if self.starts_with_titles:
            return 0
        size, firsts = 0, [row[0] for row in last]
        for count, row in enumerate(reversed(last), 1):
            if any(row):
                if not is_total(row) or firsts.count(first := row[0]) > 1:
                    break
                notes.append(f"{name}: skipped the row {listed([first])} below the table.")
                size = count
        return size


def find_top(name: str, rows: Sequence[Row], layout: FileLayout) -> TableStart:
    """`rows` are the first rows of the file, with "" for an empty cell."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise InputError(f"{name} is empty.")
    usual_width = mode(len(rows[at]) for at in reversed(filled))
    given = {plain(c) for c in layout.columns().values() if isinstance(c, str) and not c.isdigit()}
    known = KNOWN | given - {"none", ""}
    hits = {at: len({plain(c) for c in rows[at]} & known) for at in filled[:MAX_ROWS_AROUND]}

    # A title has one cell, where the rows of the table have several.
    least = min(2, mode(_cell_count(rows[at]) for at in reversed(filled)))
    full = [at for at in filled if _cell_count(rows[at]) >= least]
    is_data = (len(rows[at]) == usual_width or not _COMMENT.match(rows[at][0]) for at in full)
    start = next(compress(full, is_data), full[0])
    has_header = layout.header
    best = max(hits, key=lambda at: hits[at] * _has_no_number(rows[at]))
    if has_header is not False and hits[best] >= 2 and _is_above(rows[start], rows[best]):
        start, has_header = best, True
    elif has_header is None:
        first, body = rows[start], [rows[at] for at in filled if at > start]
        is_named = plain(next(filter(None, first))) in known
        if is_named and hits.get(start) == 1 and _is_like_body(first, body):  # BOOK,Some book,4
            raise _header_or_data(name, first, layout)
        has_header = (
            is_named
            or (hits.get(start, 0) > 0 and not any(map(_DIGIT.search, first)))
            or _differs_from_body(name, first, body, layout)
        )

    above = [rows[at] for at in filled if at < start]
    notes = [f"{name}: skipped {counted(len(above), 'row')} above the table."] if above else []
    if has_header:
        is_ruled = any(is_rule(row) for row in rows[start + 1 : start + 2])
        names, first_row = distinct_names(rows[start]), start + 1 + is_ruled
        facts = _has_codes(rows[first_row:]), _has_titles(names, rows[first_row:])
        return TableStart(names, rows[start], first_row, above, *facts, notes)
    width = max(len(rows[start]), mode(len(rows[at]) for at in filled))
    notes.append(f"{name}: no header, so columns go by position.")
    has_codes = _has_codes(rows[start:])
    return TableStart(distinct_names([None] * width), None, start, above, has_codes, False, notes)


def _has_codes(body: Sequence[Row]) -> bool:
    """Totals and repeated headers, which are few and known by their words, do not count."""
    ids = {row[0] for row in body if any(row)}
    words = {id for id in ids if id[:1].isalpha() and not _DIGIT.search(id)}
    return words != ids and all(re.match(FOOTER, word) or plain(word) in KNOWN for word in words)


def _has_titles(header: Row, body: Sequence[Row]) -> bool:
    """Whether the first column does. One that is named "item" may hold codes instead."""
    is_named_so = any(plain(header[0]) in tier for tier in CATALOG_TITLE)
    coded = sum(re.fullmatch(r"\S*\d\S*", row[0]) is not None for row in body)
    return is_named_so and 2 * coded < sum(map(any, body))


def _is_above(first: Row, names: Row) -> bool:
    """Whether `names` heads the table, with `first` as a remark above it or the same row."""
    is_remark = _cell_count(first) < _cell_count(names) or _cell_count(first) <= 2
    return _has_no_number(names) and (first is names or is_remark)


def _differs_from_body(name: str, first: Row, body: Sequence[Row], layout: FileLayout) -> bool:
    """Whether a first row with no familiar name in it is a header all the same."""
    if not _has_no_number(first):
        return False
    columns = [
        (top, cells)
        for at, top in enumerate(first)
        if top and (cells := [row[at] for row in body if at < len(row) and row[at]])
    ]
    if any(top in cells for top, cells in columns):
        return False
    if any(all(map(_NUMBER_OR_DATE.fullmatch, cells)) for _, cells in columns):
        return True
    if any(map(_DIGIT.search, first)):
        return False
    if any(all(map(_DIGIT.search, cells)) for _, cells in columns):
        return True
    raise _header_or_data(name, first, layout)


def _is_like_body(first: Row, body: Sequence[Row]) -> bool:
    """Whether a first row has both text and numbers, as data does, above ids that are words."""
    is_mixed = len({bool(_NUMBER_OR_DATE.fullmatch(cell)) for cell in first[1:] if cell}) == 2
    return is_mixed and not _has_codes(body)


def _header_or_data(name: str, first: Row, layout: FileLayout) -> InputError:
    return InputError(
        f"{name} starts with {listed(first)}, which could be a header or data. "
        f"Pass {layout.flag('header')} or {layout.flag('no_header')}."
    )


def tidy(cells: Iterable[str | None]) -> Row:
    return [(cell or "").strip() for cell in cells]


def is_total(row: Row) -> bool:
    first, rest = row[0], [cell for cell in row[1:] if cell]
    if rest and re.fullmatch(_STAMP, first, re.IGNORECASE):  # or a product, "Printed on demand"
        return len(rest) == 1 and re.search(_DATE, f"{first} {rest[0]}") is not None
    return bool(re.match(FOOTER, first)) and not any(cell[:1].isalpha() for cell in rest)


def is_rule(row: Row) -> bool:
    """The dashes that Markdown and database shells put under a header."""
    return any(row) and all(map(_RULE.fullmatch, filter(None, row)))


def _has_no_number(row: Row) -> bool:
    return not any(map(_NUMBER_OR_DATE.fullmatch, row))


def _cell_count(row: Row) -> int:
    return sum(map(bool, row))
