"""What every format becomes: named columns that are read in batches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from operator import or_
from typing import TYPE_CHECKING, NoReturn, TypeVar

import polars as pl

from suchlike.core import memory
from suchlike.core.errors import InputError

if TYPE_CHECKING:
    from suchlike.data.formats.fast_csv import PlainRows

Piece = TypeVar("Piece")

LINE = "\0line"  # the extra column in each batch that says where its rows came from
MAX_COLUMNS = 20_000
MAX_CELLS = 200_000_000  # in a grid that is built at once, where empty cells take room too
MAX_NESTING = 32  # in JSON and XML
SAMPLE_ROWS = 200
BATCH_ROWS = 250_000


@dataclass(frozen=True, eq=False, kw_only=True)
class Table:
    name: str
    sample: pl.DataFrame  # the first rows
    # Called with the columns that must be read exactly, and whether the rest are wanted too.
    read: Callable[[Sequence[str], bool], Iterator[pl.DataFrame]]
    # Like `read` for just those columns, but it leaves plain text in place.
    split: Callable[[Sequence[str]], Iterator["pl.DataFrame | PlainRows"]] | None = None
    likely_rows: int = 0  # where that is quick to tell
    has_header: bool = True  # without one, the columns are named "1", "2" and so on
    line_word: str = "row"
    may_group_with_points: bool = False  # 1.500 could be 1500, as in files with semicolons
    has_optional_keys: bool = False  # a column that the sample lacks may be read, as in JSON
    roles: Mapping[str, Sequence[str]] = field(default_factory=dict)  # as its platform declares
    notes: list[str] = field(default_factory=list)  # which reading may add to
    devices: list[pl.DataFrame] = field(default_factory=list)  # likewise; see `Events.devices`

    @cached_property
    def columns(self) -> list[str]:
        return self.sample.columns

    def batches(self, columns: Sequence[str], *, rest: bool = False) -> Iterator["Batch"]:
        return (Batch(self, frame) for frame in self._checked(self.read(columns, rest)))

    def pieces(self, columns: Sequence[str]) -> Iterator["pl.DataFrame | PlainRows"]:
        return self._checked(self.split(columns) if self.split else self.read(columns, False))

    def with_constants(self, cells: Mapping[str, str | None]) -> "Table":
        """Adds columns that have one value throughout, unless the table has them already."""
        added = {n: pl.lit(cell, pl.String) for n, cell in cells.items() if n not in self.columns}

        def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
            own = [column for column in columns if column not in added]
            wanted = {name: cell for name, cell in added.items() if rest or name in columns}
            return (
                frame.with_columns(**wanted) for frame in self.read(own or self.columns[:1], rest)
            )

        def split(columns: Sequence[str]) -> Iterator["pl.DataFrame | PlainRows"]:
            return read(columns, False) if added.keys() & columns else self.pieces(columns)

        return replace(self, sample=self.sample.with_columns(**added), read=read, split=split)

    def _checked(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        try:
            yield from pieces
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise unreadable(self.name, error) from error

    def describe(self, column: str) -> str:
        return f"column {column!r}" if self.has_header else f"column {column}"


@dataclass(frozen=True, eq=False)
class Batch:
    table: Table
    frame: pl.DataFrame

    def refuse(self, column: str, is_bad: pl.Series, fault: str) -> None:
        """Raises an error about the first bad cell, if there is one."""
        if is_bad.any():
            self.fail(column, is_bad.arg_true()[0], fault)

    def fail(self, column: str, row: int, fault: str) -> NoReturn:
        raise InputError(f"{self.quote(column, row)} {fault}")

    def quote(self, column: str, row: int) -> str:
        """Where a cell is and what it holds."""
        cell, table = self.frame[column].slice(row, 1).to_list()[0], self.table
        shown = "an empty cell" if cell in (None, "") else repr(shortened(str(cell)))
        line = f"{table.line_word} {self.frame[LINE][row]}"
        return f"{table.name}, {line}, {table.describe(column)}: {shown}"


def without_blanks(frame: pl.DataFrame) -> pl.DataFrame:
    """A batch's own columns, with null for empty text and without rows that are all null."""
    columns = [
        cells.set(cells == "", None) if cells.dtype == pl.String else cells
        for cells in frame.drop(LINE)
    ]
    return pl.DataFrame(columns).filter(reduce(or_, (c.is_not_null() for c in columns)))


def unreadable(name: str, error: BaseException) -> InputError:
    reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
    return InputError(f"{name} cannot be read: {shortened(reason, 200).rstrip('.')}.")


def check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise InputError(f"{name} has too many columns: the limit is {MAX_COLUMNS:,}.")


def check_cells(name: str, rows: int, width: int, cell_bytes: int = 16) -> None:
    advice = "Delete any stray cells and rare columns."
    if rows * width > MAX_CELLS:
        raise InputError(
            f"{name} spreads over {rows:,} rows of {width:,} columns, mostly empty, and the limit "
            f"is {MAX_CELLS:,} cells. {advice}"
        )
    if rows * width > MAX_CELLS // 100:
        memory.require(rows * width * cell_bytes, name, advice)


def distinct_names(names: Iterable[str | None]) -> list[str]:
    """Tidy names. A column without one is named by its position; a repeat gets "(2)"."""
    seen: Counter[str] = Counter()
    distinct: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        tidy = stem = " ".join((name or "").split()) or str(position)
        while tidy in distinct:
            seen[stem] += 1
            tidy = f"{stem} ({seen[stem] + 1})"
        distinct[tidy] = None
    return list(distinct)


def shortened(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 3] + "..."


def listed(names: Sequence[str], most: int = 15) -> str:
    shown = ", ".join(repr(shortened(name)) for name in names[:most])
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
