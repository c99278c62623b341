"""CSV and its kin. Every cell is read as text, so ids stay as they were written."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from suchlike.data import quotes
from suchlike.data.files import MAX_ROW_BYTES, File, count_lines, text_blocks
from suchlike.data.header import Row, Top, find_top
from suchlike.data.layout import FileLayout
from suchlike.data.table import LINE, SAMPLE_ROWS, Table, check_width
from suchlike.errors import InputError

if TYPE_CHECKING:
    from suchlike.data.plain import PlainRows

_SEPARATORS = ("::", "\t", ";", "|", ",")  # on a tie the earlier wins: "u1;4,5" has two fields
_SPELT_OUT = {"tab": "\t", "\\t": "\t", "space": " "}
_STAND_IN = "\x1f"  # for separators that are not one byte, which is all that polars takes
_QUOTED = r'"(?:[^"]++|"")*+"'


def delimited_table(file: File, first_block: bytes, layout: FileLayout, notes: list[str]) -> Table:
    start = b"\n".join(first_block.split(b"\n", SAMPLE_ROWS)[:SAMPLE_ROWS]) + b"\n"
    separator = layout.separator or _guess_separator(start.decode())
    parser = _Parser(file.name, _SPELT_OUT.get(separator, separator), layout)
    rows, lines = parser.first_rows(text_blocks(file, layout, []))
    top = find_top(file.name, rows, layout)

    def runs() -> Iterator[tuple[bytes, range]]:
        blocks = _without_lines(text_blocks(file, layout, notes), lines[top.first_row] - 1)
        return parser.whole_rows(blocks, lines[top.first_row])

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        for text, lines in runs():
            yield parser.frame(text, lines.start, top, top.columns if rest else columns)

    def split(columns: Sequence[str]) -> Iterator["pl.DataFrame | PlainRows"]:
        for text, lines in runs():
            rows = parser.plain_rows(text, lines, top)
            yield rows or parser.frame(text, lines.start, top, columns)

    width = len(top.columns)
    sample = [[*row, *[""] * width][:width] for row in rows[top.first_row :] if any(row)]
    notes += top.notes
    return Table(
        name=file.name,
        sample=pl.DataFrame(sample, dict.fromkeys(top.columns, pl.String), orient="row"),
        read=read,
        split=split,
        likely_rows=file.likely_lines(first_block),
        has_header=top.header is not None,
        line_word="line",
        may_group_with_points=separator == ";",
        notes=notes,
    )


def _guess_separator(text: str) -> str:
    """The separator that gives the most lines the same number of fields."""
    unquoted = re.sub(rf"(?<![^\n\t;|,: ]){_QUOTED}(?![^\n\t;|,: ])", "_", text)
    lines = [line for line in unquoted.split("\n") if line.strip()]

    def evenness(widths: Iterable[int]) -> tuple[int, int]:
        counts = Counter(width for width in widths if width > 1)
        return max(((count, width) for width, count in counts.items()), default=(0, 0))

    fits = {mark: evenness(line.count(mark) + 1 for line in lines) for mark in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    if not fits[best][0] and evenness(len(line.split()) for line in lines)[0] > 0.9 * len(lines):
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

    def whole_rows(self, blocks: Iterable[bytes], line: int) -> Iterator[tuple[bytes, range]]:
        """Runs of complete rows, each with the numbers of its lines."""
        rest = b""
        for block in blocks:
            text, rest = quotes.whole_rows(rest + self._marked(block), self.mark)
            if text:
                lines = range(line, line + count_lines(text))
                yield text, lines
                line = lines.stop
            if len(rest) > MAX_ROW_BYTES:
                break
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

    def plain_rows(self, text: bytes, lines: range, top: Top) -> "PlainRows | None":
        from suchlike.data.plain import PlainRows, split  # catalogues do without Numba

        heading = next(((at, name) for at, name in enumerate(top.header or ()) if name), None)
        columns = split(text, len(lines), len(top.columns), self.mark, heading)
        return PlainRows(dict(zip(top.columns, columns, strict=True)), lines) if columns else None

    def frame(self, text: bytes, line: int, top: Top, wanted: Sequence[str]) -> pl.DataFrame:
        position = {name: at for at, name in enumerate(top.columns)}
        cells = [pl.col(str(position[name])) for name in wanted]
        if b" " in text:
            text = quotes.hide_quoted_spaces(text)
            cells = [cell.str.strip_chars(" ") for cell in cells]
        if quotes.HIDDEN_SPACE.encode() in text:
            cells = [cell.str.replace_all(quotes.HIDDEN_SPACE, " ", literal=True) for cell in cells]
        if self.mark == _STAND_IN and b'"' in text:
            cells = [
                cell.str.replace_all(_STAND_IN, self.separator, literal=True) for cell in cells
            ]

        frame = self._parse(text, line, len(top.columns))
        if top.header is not None:  # files joined end to end repeat it
            named = [(at, name) for at, name in enumerate(top.header) if name][:2]
            if (frame.to_series(named[0][0]) == named[0][1]).any():
                frame = frame.remove(pl.nth(at).str.strip_chars() == name for at, name in named)
        return frame.select(*map(pl.Expr.alias, cells, wanted), LINE)

    def _parse(self, text: bytes, line: int, width: int) -> pl.DataFrame:
        try:
            return self._numbered(self._read_csv(text, width), text, line)
        except pl.exceptions.ComputeError:
            pass
        # Some row is too long, which is harmless if its extra fields are empty.
        mark = re.escape(self.mark)
        rows = re.sub(_QUOTED, lambda field: "_" + "\0" * field[0].count("\n"), text.decode())
        if long := re.search(rf"(?m)^(?:[^{mark}\n]*+{mark}){{{width}}}[ {mark}]*+[^\n]", rows):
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
        rows = cells.select(pl.concat_str(pl.all().fill_null(""), separator=self.mark)).to_series()
        spans = rows.str.count_matches("\n", literal=True) + 1
        lines = spans.cum_sum() - spans + line
        if all(self._is_run_of_rows(row, cells.width) for row in rows.filter(spans > 1)):
            raise self._open_quote(lines.filter(spans > 1)[0])
        return cells.with_columns(lines.alias(LINE))

    def _is_run_of_rows(self, row: str, width: int) -> bool:
        """Two stray quotes pass for one field. Unlike prose, each line of it is a full row."""
        is_even = all(line.count(self.mark) == width - 1 > 0 for line in row.split("\n") if line)
        return is_even and f"{self.mark} " not in row

    def _marked(self, block: bytes) -> bytes:
        if self.separator == " ":
            return re.sub(rb"(?<=[^ \n]) +(?=[^ \n])", _STAND_IN.encode(), block)
        if self.mark == _STAND_IN:
            return block.replace(self.separator.encode(), _STAND_IN.encode())
        return block

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.name}, line {line} opens a quote that it does not close, which would swallow "
            'the rows below. Remove the quote, or write the field like """this".'
        )


def _without_lines(blocks: Iterable[bytes], count: int) -> Iterator[bytes]:
    for block in blocks:
        *dropped, kept = block.split(b"\n", count)
        count -= len(dropped)
        yield kept
