"""Gives roles to a table's columns, one at a time. columns.py says which, and in what order."""

from collections.abc import Callable
from itertools import pairwise

import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data.parsing.cells import looks_like_number
from suchlike.data.parsing.times import looks_like_time
from suchlike.data.reading import names
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.table import Table, listed


class Roles:
    """The columns chosen so far. It starts with those that the user named."""

    def __init__(self, table: Table, layout: FileLayout) -> None:
        self.table, self.layout = table, layout
        self.chosen: dict[str, str] = {}
        self._settled: set[str] = set()
        for role, given in layout.columns().items():
            if given is not None:
                self._settled.add(role)
                if str(given) in table.columns or str(given).casefold() != "none":
                    self._take_given(role, given)

    def is_open(self, role: str) -> bool:
        return role not in self._settled and role not in self.chosen

    def free(self) -> list[str]:
        return [column for column in self.table.columns if column not in self.chosen.values()]

    def cells(self, column: str) -> pl.Series:
        """The filled cells among a column's first rows, as text."""
        cells = self.table.sample[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration):
            return pl.Series(dtype=pl.String)
        text = cells.bin.encode("hex") if cells.dtype == pl.Binary else cells.cast(pl.String)
        return text.filter(text != "")

    def guess(self, role: str, tiers: names.Tiers, *, ask: bool = True) -> None:
        """Takes the best candidate. Of equally good ones, it asks, or takes the first."""
        if not self.is_open(role):
            return
        usable = self.free()
        if role in self.table.roles:  # a platform's title may be its id as well
            ranked = [[c] for c in self.table.roles[role] if c in usable or role == "title"]
        else:
            ranked = [[c for c in usable if names.plain(c) in tier] for tier in tiers]
        cells = {column: self.cells(column) for tier in ranked for column in tier}
        beats = _BEATS.get(role, lambda *_: False)
        beaten = {c for c in cells if any(beats(cells[o], cells[c]) for o in cells if o != c)}
        best = next(filter(None, ([c for c in tier if c not in beaten] for tier in ranked)), [])
        if len(best) > 1 and ask:
            raise InputError(
                f"{self.table.name}: any of {listed(best)} could be the {role} column. "
                f"{self._how_to_name(role)}"
            )
        if best:
            self.chosen[role] = best[0]

    def take_next(self, role: str) -> None:
        """Takes the first free column, in a table without a header."""
        if self.is_open(role) and self.free():
            self.chosen[role] = self.free()[0]

    def require(self, role: str, advice: str = "") -> None:
        if role in self.chosen:
            return
        table = self.table
        if len(table.columns) == 1 and table.line_word == "line":
            advice = f"If it has more than one, pass {self.layout.flag('separator')}."
        raise InputError(
            f"{table.name} has no {role} column that can be recognised. "
            f"Its columns are {listed(table.columns)}. {advice or self._how_to_name(role)}"
        )

    def note(self) -> str:
        taken = (f"{role} = {self._shown(column)}" for role, column in self.chosen.items())
        return f"Columns: {', '.join(each for each in taken if not each.startswith('where'))}."

    def unused_note(self) -> list[str]:
        unused = [c for c in self.free() if not c.isdigit() or len(self.cells(c))]
        return [f"Not used: {listed(unused, 6)}."] if unused else []

    def _shown(self, column: str) -> str:
        return column if self.table.has_header else f"column {column}"

    def _how_to_name(self, role: str) -> str:
        if role in self.layout.columns():
            return f"Name the right one with {self.layout.flag(role)}."
        return f"Rename the right one to {role!r}."

    def find(self, given: str | int, flag: str) -> str:
        """The column that a user's name or position means."""
        columns, text = self.table.columns, str(given)
        alike = [column for column in columns if names.plain(column) == names.plain(text) != ""]
        if isinstance(given, str) and given in columns:
            column = given
        elif text in map(str, range(1, len(columns) + 1)):
            column = columns[int(text) - 1]
        elif len(alike) == 1 and not text.lstrip("-").isdigit():
            column = alike[0]
        else:
            choices = f"Its columns are {listed(columns)}."
            if not self.table.has_header:
                choices = f"It has no header, so give a position from 1 to {len(columns)}."
            raise InputError(
                f"{self.table.name} has no column {given!r} for {flag}."
                f"{suggestion(text, columns)} {choices}"
            )
        return column

    def _take_given(self, role: str, given: str | int) -> None:
        flag = self.layout.flag(role)
        column = self.find(given, flag)
        for other, taken in self.chosen.items():
            if taken == column and "title" not in (role, other):
                raise InputError(
                    f"{self.layout.flag(other)} and {flag} both name "
                    f"{self.table.describe(column)}. Give each a column of its own."
                )
        self.chosen[role] = column


def _is_better_id(cells: pl.Series, other: pl.Series) -> bool:
    """Whether `other` is mostly empty, or only numbers the rows, where `cells` are true ids."""
    if 2 * len(other) < len(cells) and cells.n_unique() > max(other.n_unique(), 2):
        return True
    numbers = other.cast(pl.Int64, strict=False).drop_nulls()
    is_serial = len(numbers) >= 10 and all(a + 1 == b for a, b in pairwise(numbers))
    return is_serial and 2 < cells.n_unique() < len(cells) >= len(other)


def _is_better_time(cells: pl.Series, other: pl.Series) -> bool:
    """A date with the time of day beats a date, which beats anything else."""

    def detail(text: pl.Series) -> int:
        is_time = len(text) > 0 and looks_like_time(text)
        return is_time + (is_time and text.str.contains(r"\d:\d\d|^\d{9}").any())

    return 2 * len(cells) > len(other) and detail(cells) > detail(other)


def _is_better_value(cells: pl.Series, other: pl.Series) -> bool:
    return len(cells) > 0 and looks_like_number(cells) and not len(other)


# For each role, whether one column's filled cells rule out another's.
_BEATS: dict[str, Callable[[pl.Series, pl.Series], bool]] = {
    "user": _is_better_id,
    "item": _is_better_id,
    "time": _is_better_time,
    "value": _is_better_value,
}
