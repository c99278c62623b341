"""Columns as rules and conditions see them: each row's values, its number or its date.

A cell is read by the parsers that read it for a catalogue's signals.
"""

import re
import unicodedata
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from copy import copy
from datetime import date
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core import forks
from suchlike.core.errors import InputError, suggestion
from suchlike.core.nonblocking import may_block
from suchlike.data.parsing import times, values
from suchlike.data.parsing.numbers import Amounts
from suchlike.data.parsing.separators import path_separator, tag_separator
from suchlike.data.reading import names
from suchlike.data.units import DAY

Mask = NDArray[np.bool_]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


class _Index:
    """Gives each text a code, and finds the cells that hold a code."""

    def __init__(self, cells: Iterable[Iterable[str]]) -> None:
        self.code_of: dict[str, int] = {}
        self.spellings: list[str] = []
        self.codes = [tuple(dict.fromkeys(map(self._code, cell))) for cell in cells]
        self._flat_codes = np.fromiter(chain.from_iterable(self.codes), np.intp)
        self._flat_cells = np.arange(len(self.codes)).repeat(list(map(len, self.codes)))

    def _code(self, text: str) -> int:
        code = self.code_of.setdefault(_folded(text), len(self.code_of))
        if code == len(self.spellings):
            self.spellings.append(text)
        return code

    def find(self, texts: Iterable[str]) -> list[int]:
        return [self.code_of[key] for key in map(_folded, texts) if key in self.code_of]

    def having(self, codes: Iterable[int]) -> Mask:
        wanted, found = np.zeros(len(self.code_of), np.bool_), np.zeros(len(self.codes), np.bool_)
        wanted[list(codes)] = True
        found[self._flat_cells[wanted[self._flat_codes]]] = True
        return found


class Facet:
    """One column. Letter case and outer spaces do not count.

    `kind` is the column's kind, if the user named one. Otherwise the cells show whether they hold
    tags or paths.
    """

    def __init__(self, cells: pl.Series, kind: str | None = None) -> None:
        forks.require_polars()
        self.name, self._kind = cells.name, kind
        self._sample = values.as_text(values.sample_of(cells)).drop_nulls()
        # Most columns repeat a few cells, and each of those is read once.
        rows = cells.to_frame("cell").with_row_index()
        firsts = rows.select(pl.col("index").first().over("cell")).to_series().to_numpy()
        is_first = firsts == np.arange(len(cells))
        self._cells = cells.filter(is_first)
        self._cell_of: NDArray[np.intp] = (is_first.cumsum() - 1)[firsts]

    @cached_property
    def codes(self) -> list[tuple[int, ...]]:
        """The codes of each row's values."""
        codes = self._values.codes
        return [codes[cell] for cell in self._cell_of.tolist()]

    @property
    def spellings(self) -> list[str]:
        """Each value as it is first written, by its code."""
        return self._values.spellings

    def codes_in(self, cell: object) -> list[int]:
        """The codes of those of a new cell's values that some row has."""
        return self._values.find(self._split(values.column_of(self.name, [cell]))[0])

    def shared(self, row: int, other: int) -> list[str]:
        """The values that two rows have in common."""
        return [self.spellings[code] for code in self.codes[row] if code in self.codes[other]]

    def having(self, codes: Iterable[int]) -> Mask:
        """The rows that have any of these values."""
        return self._values.having(codes).take(self._cell_of)

    def matching(self, wanted: Sequence[str]) -> Mask:
        """The rows with any of these as a value, a level of a path, a number or a date."""
        index = self._searchable
        found = index.having(index.find([*wanted, *map(self._as_path, wanted)])).take(self._cell_of)
        for text in wanted:
            if _ISO_DATE.fullmatch(text):
                found |= self._days == _day(text)
            elif self._holds_amounts:
                found |= self._numbers == self._number(text)
        return found

    def containing(self, parts: Sequence[str]) -> Mask:
        """The rows whose text contains any of these."""
        forks.require_polars()
        wanted = pl.lit(_lowered(pl.Series(parts, dtype=pl.String))).implode()
        found = pl.select(pl.lit(self._lower_text).str.contains_any(wanted)).to_series()
        return found.fill_null(False).to_numpy().take(self._cell_of)

    def on_one_scale(self, bound: str) -> tuple[NDArray[np.float64], float]:
        """Each row's number or day, with NaN for none, and the bound on the same scale."""
        is_date = _ISO_DATE.fullmatch(bound)
        if np.isnan(limit := _day(bound) if is_date else self._number(bound)):
            raise InputError(
                f"Compare {self.name} with a number or a date like 2026-01-31, not {bound!r}."
            )
        scale = self._days if is_date else self._numbers
        if len(self._sample) and np.isnan(scale).all():
            raise InputError(f"Column {self.name!r} holds nothing to compare with {bound!r}.")
        return scale, limit

    @cached_property
    def _separators(self) -> tuple[str | None, str | None]:
        """The marks between a cell's values, beside |, and between the levels of a path."""
        forks.require_polars()
        text, kind = self._sample, self._kind
        if kind is None:
            is_title = any(names.plain(self.name) in tier for tier in names.CATALOG_TITLE)
            if is_title or values.are_dates(text) or values.are_numbers(text):
                return None, None
        elif kind not in ("tags", "path"):
            return None, None
        # Where most paths have one level, the signals see no tree, but Home still holds Home > Tea.
        has_arrows = text.str.contains(r"^[^<]* > ").any()
        level = path_separator(text) or path_separator(text, sure=kind == "path" or has_arrows)
        if self._cells.dtype.is_nested() or text.str.starts_with("[").any():
            return None, level
        if level is not None and kind != "tags":
            return _mark_between_paths(text, level), level
        return tag_separator(text, sure=kind == "tags"), level

    def _split(self, cells: pl.Series) -> list[list[str]]:
        forks.require_polars()
        mark, level = self._separators
        if mark not in (None, "|") and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            text = cells.cast(pl.String)
            separated = text.str.replace_all(mark, "|", literal=True)
            cells = text.zip_with(text.str.contains(r"^\s*[\[{]").fill_null(True), separated)
        lists = values.as_lists(cells, "|")
        return lists if level is None else [list(map(self._as_path, cell)) for cell in lists]

    def _levels(self, path: str) -> list[str]:
        level = self._separators[1]
        return [part.strip() for part in path.replace(level or ">", ">").split(">") if part.strip()]

    def _as_path(self, text: str) -> str:
        level = self._separators[1]
        return text if level is None else f" {level} ".join(self._levels(text))

    @cached_property
    def _values(self) -> _Index:
        return _Index(self._split(self._cells))

    @cached_property
    def _searchable(self) -> _Index:
        """Beside its values, a cell answers to its whole text and to each ancestor of a path."""
        mark, level = self._separators
        if mark is None and level is None:
            return self._values

        def keys(whole: str | None, codes: tuple[int, ...]) -> Iterator[str]:
            yield from [whole] if whole else []
            for value in (self.spellings[code] for code in codes):
                levels = self._levels(value) if level else [value]
                yield from levels
                yield from (f" {level} ".join(levels[:n]) for n in range(2, len(levels) + 1))

        return _Index(map(keys, values.as_text(self._cells), self._values.codes))

    @cached_property
    def _lower_text(self) -> pl.Series:
        return _lowered(values.as_text(self._cells))

    @cached_property
    def _amounts(self) -> Amounts:
        forks.require_polars()
        return Amounts.of(self._sample)

    @cached_property
    def _holds_amounts(self) -> bool:
        """Whether 5 is the same as $5.00 here. In a column of codes, 7 is not 007, nor 7A 7B."""
        digits, _, units = self._amounts
        is_code = digits.str.contains(r"^0\d|^\d{15}").any()
        return values.are_numbers(self._sample) and not is_code and values.are_one_quantity(units)

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        forks.require_polars()
        return values.as_numbers(self._cells, values.decimal_mark(self._sample))[self._cell_of]

    def _number(self, text: str) -> float:
        """A number that a user wrote. With no unit of its own, it has the column's."""
        forks.require_polars()
        amount, unit = Amounts.of(cell := pl.Series([text])), self._amounts.usual_unit()
        if amount.units[0] is None:
            return float(values.as_numbers(cell, ".")[0]) * values.unit_size(unit)
        is_comparable = values.are_one_quantity(pl.Series([amount.units[0], unit]))
        return float(values.as_numbers(cell, ".")[0]) if is_comparable else np.nan

    @cached_property
    def _days(self) -> NDArray[np.float64]:
        forks.require_polars()
        if self._cells.dtype in (pl.Date, pl.Datetime):
            days = self._cells.dt.date().cast(pl.Float64).to_numpy()
        elif formats := values.date_formats(self._sample):
            days = values.as_days(self._cells, formats)
        else:
            return np.floor(times.from_recent_numbers(self._numbers) / DAY)
        return days[self._cell_of]


class Facets:
    """A table's columns, each read on first need. `kinds` are those that the user named."""

    def __init__(self, table: pl.DataFrame, kinds: Mapping[str, str] | None = None) -> None:
        self.table = table
        self._kinds = {
            name.casefold(): kind.strip().lower() for name, kind in (kinds or {}).items()
        }
        self._read: dict[tuple[str, str | None], Facet] = {}

    def restricted_to(self, columns: Container[str]) -> Self:
        """A view in which the other columns do not exist. It shares the columns already read."""
        view = copy(self)
        view.table = self.table[[name for name in self.table.columns if name in columns]]
        return view

    def __getitem__(self, name: str) -> Facet:
        return self.read_as(name, self._kinds.get(name.strip().casefold()))

    def read_as(self, name: str, kind: str | None) -> Facet:
        may_block()
        columns = self.table.columns
        alike = [column for column in columns if column.casefold() == name.strip().casefold()]
        if name not in columns and not alike:
            raise InputError(
                f"The catalogue has no column {name!r}.{suggestion(name, columns)} "
                f"It has: {', '.join(columns)}."
            )
        name = name if name in columns else alike[0]
        if (name, kind) not in self._read:
            self._read[name, kind] = Facet(self.table[name], kind)
        return self._read[name, kind]


def _mark_between_paths(text: pl.Series, level: str) -> str | None:
    """A comma ends a path in "Men > Hats, Sale > Hats", but not in "Home > Pots, Pans"."""
    tops = text.str.split(level).list.first().str.strip_chars().implode()
    for mark in ";", ",":
        later = text.str.split(mark).list.slice(1).explode().drop_nulls()
        if values.share(later.str.split(level).list.first().str.strip_chars().is_in(tops)) > 0.5:
            return mark
    return None


def _day(text: str) -> float:
    try:
        return float((date.fromisoformat(text) - date(1970, 1, 1)).days)
    except ValueError:
        return np.nan


def _lowered(text: pl.Series) -> pl.Series:
    return text.str.normalize("NFKC").str.to_lowercase()


def _folded(text: str) -> str:
    """Also 12.0 is 12, as a typed column may spell it either way."""
    text = unicodedata.normalize("NFC", text.strip().casefold())
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text)
