"""Text with one basket on each line, as "tea,jam,bread", or a user and then their items."""

import csv
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.formats.files import File, text_blocks
from suchlike.data.reading.layout import FileLayout, Layout
from suchlike.data.reading.names import KNOWN, plain
from suchlike.data.reading.table import BATCH_ROWS, LINE, SAMPLE_ROWS, Table

BY_LINE = "line"  # the column of basket ids. As --basket, it asks for this reading.
_NUMBERED = re.compile(r"(?i)(item|product)[ _]?(\d+|\(s\))")  # as in a header

Row = list[str]


def baskets_table(
    file: File, first_block: bytes, layout: FileLayout, notes: list[str]
) -> Table | None:
    """None unless a log's first lines look like baskets, or the user says that they are."""
    if not isinstance(layout, Layout) or layout.item is not None or layout.user is not None:
        return None
    lines = b"\n".join(first_block.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]).decode().split("\n")
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(
        layout.separator or "", layout.separator
    )
    separator = separator or max(
        " ,;\t|", key=lambda mark: mark != " " and sum(mark in line for line in lines)
    )
    try:
        rows = [row for _, row in _rows(lines, separator)] if len(separator) == 1 else []
    except csv.Error:
        return None
    has_header = bool(rows) and all(map(_NUMBERED.fullmatch, rows[0]))
    has_counts = has_header and "(s)" in rows[0][0]  # a first column with each basket's size
    rows = [row[has_counts:] for row in rows[has_header:]]
    is_asked = layout.basket == BY_LINE and bool(rows) and BY_LINE not in map(plain, rows[0])
    is_open = layout.basket is None and layout.header is not True
    if not (is_asked or (is_open and (has_header or _look_like_baskets(rows, separator)))):
        return None
    owner = "user" if not is_asked and _start_with_users(rows) else BY_LINE

    def events() -> Iterator[tuple[str, str, int]]:
        blocks = (io.StringIO(block.decode()) for block in text_blocks(file, layout, notes))
        digest = 0
        for line, row in islice(_rows(chain.from_iterable(blocks), separator), has_header, None):
            # A file that has grown keeps its ids, and another day's file has others.
            digest = zlib.crc32("\0".join(row).encode(), digest)
            id = row.pop(0) if owner == "user" else f"{line}-{digest:08x}"
            yield from ((id, item, line) for item in row[has_counts:] if item)

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        found = events()
        try:
            while batch := list(islice(found, BATCH_ROWS)):
                yield pl.DataFrame(batch, [owner, "item", LINE], orient="row")
        except csv.Error as error:
            raise InputError(f"{file.name} cannot be read: {error}. Check its quotes.") from error

    role = "user" if owner == "user" else "basket"
    notes.append(f"{file.name}: read as one {role} on each line.")
    return Table(
        name=file.name,
        sample=pl.DataFrame(schema=dict.fromkeys([owner, "item"], pl.String)),
        read=read,
        roles={role: [owner], "item": ["item"]},
        line_word="line",
        notes=notes,
    )


def _rows(lines: Iterable[str], separator: str) -> Iterator[tuple[int, Row]]:
    """Each line's number and cells, but for comments and the empty cells that pad it."""
    for number, line in enumerate(lines, 1):
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row and not re.match(r"[#%] |sep=|```", line):
            yield number, row


def _look_like_baskets(rows: Sequence[Row], separator: str) -> bool:
    """Unlike a table's rows, baskets vary in length, and an item may stand in any place."""
    uses = Counter(chain.from_iterable(rows))
    lengths = {len(row) for row in rows}
    names = [sum(uses[cell] == 1 and plain(cell) in KNOWN for cell in row) for row in rows[:30]]
    if max(lengths, default=0) < 3 or "" in uses or names[0] or max(names) > 1:
        return False
    if 2 * sum(":" in "".join(row) for row in rows) > len(rows):  # times, libsvm, or "::"
        return False
    if separator == " " and not all(re.search(r"\d", cell) for cell in uses):  # mere prose
        return False
    if len(lengths) > 3 and max(lengths) > 4:
        return True
    later = {cell for row in rows for cell in row[1 if len(lengths) > 1 else 2 :]}
    has_numbers = any(re.fullmatch(r"[-+]?[\d.,:/ TZ-]+", cell) for cell in uses)
    return not has_numbers and any(row[0] in later and row[0] not in row[1:] for row in rows)


def _start_with_users(rows: Sequence[Row]) -> bool:
    """Whether each line starts with a code of its own: a serial number, or one that no item has."""
    firsts, later = [row[0] for row in rows], {cell for row in rows for cell in row[1:]}
    if len(set(firsts)) < len(firsts) or not all(re.search(r"\d", first) for first in firsts):
        return False
    is_serial = any(firsts == [str(n + start) for n in range(len(rows))] for start in (0, 1))
    return is_serial or not {re.sub(r"\d+", "0", c) for c in firsts} & {
        re.sub(r"\d+", "0", c) for c in later
    }
