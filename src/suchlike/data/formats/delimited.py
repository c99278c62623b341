"""CSV and its kin. Every cell is read as text, so ids stay as they were written."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.formats import quotes
from suchlike.data.formats.files import MAX_ROW_BYTES, File, count_lines, text_blocks
from suchlike.data.formats.header import Row, find_start
from suchlike.data.formats.skip_rows import RowFilter
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.names import KNOWN, plain
from suchlike.data.reading.table import LINE, SAMPLE_ROWS, Table, check_cells, check_width

if TYPE_CHECKING:
    from suchlike.data.formats.fast_csv import PlainRows

Run = tuple[bytes, range]  # complete rows, and the numbers of their lines

_SEPARATORS = ("\1", "::", "\t", ";", "|", ",")  # on a tie the earlier wins: "u1;4,5" is two fields
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_STAND_IN = "\x1f"  # for separators that are not one byte, which is all that polars takes
_QUOTED = r'"(?:[^"]++|"")*+"'


def delimited_table(file: File, first_block: bytes, layout: FileLayout, notes: list[str]) -> Table:
    first_lines = b"\n".join(first_block.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]) + b"\n"
    separator = layout.separator or _guess_separator(first_lines.decode())
    parser = _Parser(file.name, _SPELT_OUT.get(separator, separator), layout)
    rows, starts = parser.first_rows(text_blocks(file.skimmed(), layout, []))
    start = find_start(file.name, rows, layout)
    first_line, names = starts[start.first_row], start.columns

    def read(columns: Sequence[str], rest: bool, in_place: bool = False) -> Iterator[Any]:
        row_filter = RowFilter(file.name, start, notes, "line")
        blocks = _without_lines(text_blocks(file, layout, notes), first_line - 1)
        for text, lines in parser.whole_rows(blocks, first_line):
            if not text.isspace():
                row_filter.last_total = None
            rows = in_place and parser.plain_rows(text, lines, names, row_filter)
            yield rows or parser.frame(text, lines, names, row_filter, names if rest else columns)
        row_filter.finish()

    notes += start.notes
    return Table(
        name=file.name,
        sample=pl.DataFrame(start.sample, dict.fromkeys(names, pl.String), orient="row"),
        read=read,
        split=lambda columns: read(columns, False, in_place=True),
        likely_rows=file.likely_lines(first_block),
        has_header=start.header is not None,
        line_word="line",
        may_group_with_points=separator == ";",
        notes=notes,
    )


def _guess_separator(text: str) -> str:
    """The separator that gives the most lines the same number of fields."""
    unquoted = re.sub(rf"(?<![^\n\t;|,: ]){_QUOTED}(?![^\n\t;|,: ])", "_", text)
    unpadded = unquoted.replace(",\t", ",").replace(";\t", ";")
    lines = [line for line in unpadded.split("\n") if line.strip()]

    def evenness(widths: Iterable[int]) -> tuple[int, int]:
        counts = Counter(width for width in widths if width > 1)
        return max(((count, width) for width, count in counts.items()), default=(0, 0))

    fits = {mark: evenness(line.count(mark) + 1 for line in lines) for mark in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    # Spaces are in all kinds of text, so they count only if a mark is in no more than a title.
    spaced = evenness(len(line.split()) for line in lines)[0]
    if spaced > max(len(lines) / 2, 2 * fits[best][0]) and plain(lines[0]) not in KNOWN:
        return " "
    return best if fits[best][0] else ","


@dataclass(frozen=True)
class _Parser:
    name: str
    separator: str
    layout: FileLayout

    @property
    def mark(self) -> str:
        """The one byte that separates fields by the time that polars sees them."""
        is_usable = len(self.separator.encode()) == 1 and self.separator != " "
        return self.separator if is_usable else _STAND_IN

    def whole_rows(self, blocks: Iterable[bytes], line: int) -> Iterator[Run]:
        rest = b""
        for block in blocks:
            text, rest = quotes.whole_rows(rest + self._marked(block), self.mark)
            if text:
                lines = range(line, line + count_lines(text))
                yield text, lines
                line = lines.stop
            if len(rest) > MAX_ROW_BYTES:
                raise InputError(
                    f"{self.name}, line {line} opens a quote that is not closed within "
                    f"{MAX_ROW_BYTES >> 20} MB, the limit for a row. Remove the quote."
                )
        if rest:
            raise self._open_quote(line)

    def first_rows(self, blocks: Iterable[bytes]) -> tuple[list[Row], list[int]]:
        """The cells of the first rows, and the line on which each of them and the next starts."""
        text = next(self.whole_rows(blocks, 1), (b"", 1))[0].decode()
        ends = re.escape(self.mark) + r"\n"
        rows: list[Row] = []
        row, line, lines = [], 1, [1]
        for field in re.finditer(rf"({_QUOTED}|[^{ends}]*+)([{ends}])", text):
            row.append(field[1].removeprefix('"').removesuffix('"').replace('""', '"').strip())
            check_width(self.name, len(row))
            line += field[0].count("\n")
            if field[2] == "\n":
                rows.append(row)
                lines.append(line)
                row = []
                if len(rows) == SAMPLE_ROWS:
                    break
        return rows, lines

    def plain_rows(
        self, text: bytes, lines: range, names: list[str], row_filter: RowFilter
    ) -> "PlainRows | None":
        from suchlike.data.formats import fast_csv  # catalogues do without Numba

        columns = fast_csv.split(text, len(lines), len(names), self.mark)
        if columns is None or any(row_filter.may_skip(columns[at]) for at in row_filter.keys):
            return None
        return fast_csv.PlainRows(dict(zip(names, columns, strict=True)), lines)

    def frame(
        self,
        text: bytes,
        lines: range,
        names: list[str],
        row_filter: RowFilter,
        wanted: Sequence[str],
    ) -> pl.DataFrame:
        position = {name: at for at, name in enumerate(names)}
        cells = [pl.col(str(position[name])) for name in wanted]
        if any(pad != self.mark and pad.encode() in text for pad in quotes.PADDING):
            text = quotes.hide_quoted_padding(text)
            cells = [cell.str.strip_chars(quotes.PADDING) for cell in cells]
        if any(hidden.encode() in text for hidden in quotes.HIDDEN):
            cells = [cell.str.replace_many([*quotes.HIDDEN], [*quotes.PADDING]) for cell in cells]
        if self.mark == _STAND_IN and b'"' in text:
            cells = [
                cell.str.replace_all(_STAND_IN, self.separator, literal=True) for cell in cells
            ]

        check_cells(self.name, len(lines), len(names))
        frame = self._parse(text, lines.start, len(names))
        frame = row_filter.apply(frame, lambda cell: f'"{cell}"'.encode() in text)
        return frame.select(*map(pl.Expr.alias, cells, wanted), LINE)

    def _parse(self, text: bytes, line: int, width: int) -> pl.DataFrame:
        try:
            return self._numbered(self._read_csv(text, width), text, line)
        except pl.exceptions.ComputeError:
            pass
        # Some row is too long, which is harmless if its extra fields are empty.
        mark = re.escape(self.mark)
        too_long = rf"(?:[^{mark}\n]*+{mark}){{{width}}}[ {mark}]*+[^\n]"
        rows = re.sub(_QUOTED, lambda field: "_" + "\0" * field[0].count("\n"), text.decode())
        if long := re.search(f"(?m)^{too_long}", rows):
            line += sum(rows.count(end, 0, long.start()) for end in "\n\0")
            raise InputError(
                f"{self.name}, line {line} has more than the table's {width} fields. Put quotes "
                f"around text that holds {self.separator!r}, or pass "
                f"{self.layout.flag('separator')} if that is not the separator."
            )
        return self._numbered(self._read_csv(text, width, truncate=True), text, line)

    def _read_csv(self, text: bytes, width: int, *, truncate: bool = False) -> pl.DataFrame:
        # A header of our own fixes the width, whatever the first row of this block is like.
        header = self.mark.join(map(str, range(width))).encode() + b"\n"
        return pl.read_csv(
            header + text, separator=self.mark, infer_schema=False, truncate_ragged_lines=truncate
        )

    def _numbered(self, cells: pl.DataFrame, text: bytes, line: int) -> pl.DataFrame:
        if b'"' not in text or len(cells) == count_lines(text):
            return cells.with_row_index(LINE, line).select(pl.exclude(LINE), LINE)
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        spans = cells.select(breaks + 1).to_series()
        lines = spans.cum_sum() - spans + line
        for row in quotes.swallows_rows(cells, self.mark):
            raise self._open_quote(lines[row])
        return cells.with_columns(lines.alias(LINE))

    def _marked(self, block: bytes) -> bytes:
        if self.separator == " ":
            block = re.sub(rb"(?m)^(#+|%+|//+) .*", b"", block)  # a comment's words are no fields
            return re.sub(rb"(?<=[^ \n]) +(?=[^ \n])", _STAND_IN.encode(), block)
        if self.mark == _STAND_IN:
            return block.replace(self.separator.encode(), _STAND_IN.encode())
        return block

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line} opens a quote that it does not close, which would swallow "
            'the rows below. Remove the quote, or write the field like """this". If those '
            "lines are all one text, pass JSON Lines or Parquet."
        )


def _without_lines(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        *dropped, kept = block.split(b"\n", count)
        count -= len(dropped)
        yield kept
