"""Catalogue columns as rules see them: each item's values, or its number."""

import operator
import re
from datetime import date
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content import values
from suchlike.errors import InputError, suggestion
from suchlike.rows import Integers, Rows

Mask = NDArray[np.bool_]

CONDITION = re.compile(r"(.+?)\s*(!=|<=|>=|<|>|==?)\s*(.*)", re.DOTALL)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Facet:
    """One column, with a cell for every item. Case and outer spaces do not count."""

    def __init__(self, cells: pl.Series) -> None:
        self.name, self._cells = cells.name, cells
        lists = values.as_lists(cells, "|")
        self._code_of: dict[str, int] = {}
        self._spellings: list[str] = []
        codes = [list(dict.fromkeys(map(self._code, cell))) for cell in lists]
        flat = np.array([code for cell in codes for code in cell], np.int32)
        self.values = Rows.from_sizes(
            np.array(list(map(len, codes)), int), flat, None, len(self._code_of)
        )

    def _code(self, text: str) -> int:
        code = self._code_of.setdefault(_folded(text), len(self._code_of))
        self._spellings += [text][: code + 1 - len(self._spellings)]
        return code

    def codes_of(self, item: int) -> list[int]:
        codes: list[int] = self.values.row(item)[0].tolist()
        return codes

    def codes_in(self, cell: object) -> list[int]:
        """Those of a cell's values that some item has."""
        keys = map(_folded, values.as_lists(values.column_of(self.name, [cell]), "|")[0])
        return [self._code_of[key] for key in keys if key in self._code_of]

    def shared(self, item: int, other: int) -> list[str]:
        """The values that two items have in common."""
        return [
            self._spellings[code] for code in self.codes_of(item) if code in self.codes_of(other)
        ]

    def having(self, codes: list[int] | Integers) -> Mask:
        """The items that have any of the values."""
        wanted, found = np.zeros(self.values.width, np.bool_), np.zeros(len(self.values), np.bool_)
        wanted[codes] = True
        found[self._owners[wanted[self.values.indices]]] = True
        return found

    def where(self, symbol: str, wanted: str) -> Mask:
        if symbol in _COMPARISONS:
            return np.asarray(_COMPARISONS[symbol](*self._on_one_scale(wanted)))
        if found := re.fullmatch(r"(-?\d[\d.-]*?)\s*\.\.\s*(-?\d[\d.-]*)", wanted):
            inside = self.where(">=", found[1]) & self.where("<=", found[2])
        else:
            inside = self.having(self.codes_in(wanted))
        return ~inside if symbol == "!=" else inside

    def _on_one_scale(self, bound: str) -> tuple[NDArray[np.float64], float]:
        try:
            if re.fullmatch(r"\d{4}-\d\d-\d\d", bound):
                scale, limit = (
                    self._days,
                    float((date.fromisoformat(bound) - date(1970, 1, 1)).days),
                )
            else:
                scale, limit = self._numbers, float(bound)
        except ValueError:
            raise InputError(
                f"Compare {self.name} with a number or a date like 2026-01-31, not {bound!r}."
            ) from None
        if np.isnan(scale).all():
            raise InputError(f"Column {self.name!r} holds nothing to compare with {bound!r}.")
        return scale, limit

    @cached_property
    def _owners(self) -> NDArray[np.int32]:
        return self.values.row_of_entries()

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        return values.as_numbers(self._cells, values.decimal_mark(values.as_text(self._cells)))

    @cached_property
    def _days(self) -> NDArray[np.float64]:
        return values.as_days(self._cells, values.date_formats(values.as_text(self._cells)))


class Facets:
    """A catalogue's columns, each read on first need."""

    def __init__(self, table: pl.DataFrame) -> None:
        self.table = table
        self._read: dict[str, Facet] = {}

    def __getitem__(self, name: str) -> Facet:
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
            if not (found := CONDITION.fullmatch(condition)):
                raise InputError(
                    f"{condition!r} is no condition. Write brand=Acme, 'colour=red|blue', "
                    "brand!=Acme, 'price<20' or price=10..20."
                )
            facet, symbol = self[found[1]], found[2]
            key = facet.name if symbol in ("=", "==") else (condition,)
            masks[key] = facet.where(symbol, found[3].strip()) | masks.get(key, False)
        return np.asarray(np.all(list(masks.values()), axis=0))


def _folded(text: str) -> str:
    """Also 12.0 is 12, as a typed column may spell it either way."""
    return re.sub(r"^(-?\d+)\.0*$", r"\1", text.strip().casefold())
