"""Catalogue columns as rules see them: each item's values, or its number."""

import operator
import re
from collections.abc import Container, Iterable, Iterator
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
from suchlike.data import values
from suchlike.model.rules.compiled import Mask

CONDITION = re.compile(r"(.+?)(!=|<=|>=|<|>|==?)(.*)", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Facet:
    """One column, with a cell for every item. Case and outer spaces do not count."""

    def __init__(self, cells: pl.Series) -> None:
        forks.require_polars()
        self.name = cells.name
        self._code_of: dict[str, int] = {}
        self._spellings: list[str] = []
        # Most columns repeat a few cells, and each of those is read once.
        rows = cells.to_frame("cell").with_row_index()
        firsts = rows.select(pl.col("index").first().over("cell")).to_series().to_numpy()
        firsts, self._cell_of = np.unique(firsts, return_inverse=True)
        self._cells = cells.gather(firsts)
        lists = values.as_lists(self._cells, "|")
        distinct = [tuple(dict.fromkeys(map(self._code, cell))) for cell in lists]
        self.codes = [distinct[cell] for cell in self._cell_of.tolist()]  # of each item's values
        self._flat_codes = np.fromiter(chain.from_iterable(distinct), np.intp)
        self._flat_cells = np.arange(len(distinct)).repeat(list(map(len, distinct)))

    def _code(self, text: str) -> int:
        code = self._code_of.setdefault(_folded(text), len(self._code_of))
        self._spellings += [text][: code + 1 - len(self._spellings)]
        return code

    def codes_in(self, cell: object) -> list[int]:
        """Those of a cell's values that some item has."""
        keys = map(_folded, values.as_lists(values.column_of(self.name, [cell]), "|")[0])
        return [self._code_of[key] for key in keys if key in self._code_of]

    def shared(self, item: int, other: int) -> list[str]:
        """The values that two items have in common."""
        return [self._spellings[code] for code in self.codes[item] if code in self.codes[other]]

    def having(self, codes: Iterable[int]) -> Mask:
        """The items that have any of the values."""
        wanted, found = np.zeros(len(self._code_of), np.bool_), np.zeros(len(self._cells), np.bool_)
        wanted[list(codes)] = True
        found[self._flat_cells[wanted[self._flat_codes]]] = True
        return found.take(self._cell_of)

    def where(self, symbol: str, wanted: str) -> Mask:
        if symbol in _COMPARISONS:
            return np.asarray(_COMPARISONS[symbol](*self._on_one_scale(wanted)))
        if found := re.fullmatch(r"(-?\d[\d.-]*?)\s*\.\.\s*(-?\d[\d.-]*)", wanted):
            inside = self.where(">=", found[1]) & self.where("<=", found[2])
        else:
            inside = self.having(self.codes_in(wanted))
        return ~inside if symbol == "!=" else inside

    def unknown_values(self, wanted: str) -> Iterator[str]:
        for value in map(str.strip, wanted.split("|")):
            if not self.where("=", value).any():
                yield f"No item has the {self.name} {value!r}.{suggestion(value, self._spellings)}"

    def _on_one_scale(self, bound: str) -> tuple[NDArray[np.float64], float]:
        is_date = re.fullmatch(r"\d{4}-\d\d-\d\d", bound)
        try:
            limit = float((date.fromisoformat(bound) - date(1970, 1, 1)).days if is_date else bound)
        except ValueError:
            raise InputError(
                f"Compare {self.name} with a number or a date like 2026-01-31, not {bound!r}."
            ) from None
        scale = self._days if is_date else self._numbers
        if np.isnan(scale).all():
            raise InputError(f"Column {self.name!r} holds nothing to compare with {bound!r}.")
        return scale, limit

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        forks.require_polars()
        mark = values.decimal_mark(values.as_text(self._cells))
        return values.as_numbers(self._cells, mark)[self._cell_of]

    @cached_property
    def _days(self) -> NDArray[np.float64]:
        forks.require_polars()
        formats = values.date_formats(values.as_text(self._cells))
        return values.as_days(self._cells, formats)[self._cell_of]


class Facets:
    """A catalogue's columns, each read on first need."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self._read: dict[str, Facet] = {}

    def restricted_to(self, columns: Container[str]) -> Self:
        """A view in which the other columns do not exist. It shares the columns already read."""
        view = copy(self)
        view.table = self.table[[name for name in self.table.columns if name in columns]]
        return view

    def __getitem__(self, name: str) -> Facet:
        may_block()
        columns = self.table.columns
        alike = [column for column in columns if column.casefold() == name.strip().casefold()]
        if name not in columns and not alike:
            raise InputError(
                f"The catalogue has no column {name!r}.{suggestion(name, columns)} "
                f"It has: {', '.join(columns)}."
            )
        name = name if name in columns else alike[0]
        if name not in self._read:
            self._read[name] = Facet(self.table[name])
        return self._read[name]

    def where(self, conditions: tuple[str, ...]) -> Mask:
        """The items that meet them all. Several with = on one column mean any of those."""
        masks: dict[object, Mask] = {}
        for condition in conditions:
            facet, symbol, wanted = self._parsed(condition)
            key = facet.name if symbol in ("=", "==") else (condition,)
            masks[key] = facet.where(symbol, wanted) | masks.get(key, False)
        return np.asarray(np.all(list(masks.values()), axis=0))

    def unknown_values(self, conditions: Iterable[str]) -> Iterator[str]:
        """A line on each value that a condition asks for and no item has."""
        for facet, symbol, wanted in map(self._parsed, conditions):
            if symbol in ("=", "=="):
                yield from facet.unknown_values(wanted)

    def _parsed(self, condition: str) -> tuple[Facet, str, str]:
        if not (found := CONDITION.fullmatch(condition)):
            raise InputError(
                f"{condition!r} is no condition. Write brand=Acme, 'colour=red|blue', "
                "brand!=Acme, 'price<20' or price=10..20."
            )
        return self[found[1].rstrip()], found[2], found[3].strip()


def _folded(text: str) -> str:
    """Also 12.0 is 12, as a typed column may spell it either way."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text.strip().casefold())
