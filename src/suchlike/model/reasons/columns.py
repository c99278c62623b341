"""What two rows of the catalogue have in common, read from their own cells."""

import html
from collections import Counter
from collections.abc import Collection, Container, Mapping
from functools import cached_property
from math import log
from typing import Any, Protocol

import numpy as np
import polars as pl

from suchlike.content.registry import Kind
from suchlike.data.dataset import columns_holding
from suchlike.data.facets import Facet
from suchlike.data.parsing import values
from suchlike.data.parsing.separators import path_separator
from suchlike.data.reading.names import plain
from suchlike.model.format import ModelFile
from suchlike.model.reasons.statement import MAX_NAMED, Statement, most_telling_first
from suchlike.model.reasons.words import SharedWords

Row = int | Mapping[str, Any]  # an item, or a record

_USUAL = 0.7  # a value that this share of a large catalogue has says nothing
_LARGE = 30
_CLOSE = 0.35  # of the mean gap between two items
_SHOPPERS_NUMBERS = ("year", "price")
_TELLING = 0.6  # a lighter statement is made only where there is no other


class Comparer(Protocol):
    def compare(self, row: Row, other: int) -> Statement | None: ...


class CatalogComparer:
    """Compares the columns that shelves were ranked by."""

    def __init__(self, file: ModelFile) -> None:
        self._file = file
        self._comparers: dict[str, Comparer] = {}

    def compare(
        self, row: Row, other: int, hidden: Container[str], notable: Container[str]
    ) -> list[Statement]:
        """The most telling first. Long texts are compared only if they are `notable` signals."""
        found = [
            self._comparer(name).compare(row, other)
            for name, kind in self._kinds.items()
            if name not in hidden and (kind != Kind.LONG_TEXT or name in notable)
        ]
        ranked = most_telling_first(filter(None, found))
        return [each for each in ranked if each.weight >= _TELLING][:MAX_NAMED] or ranked[:1]

    @cached_property
    def _kinds(self) -> dict[str, str]:
        file, catalog = self._file, self._file.catalog
        kinds = {name: each.kind for name, each in file.signals.items() if each.columns == (name,)}
        if not kinds and catalog is not None and (file.has_blend or file.column):
            from suchlike.content.fit import kinds_of

            specs = kinds_of(catalog, file.options.kinds or {})
            kinds = {n: spec.kind for n, spec in specs.items() if file.column in (None, n)}
        silent = Kind.HISTOGRAM, Kind.VECTOR, Kind.IMAGE, Kind.IGNORE
        return {name: kind for name, kind in kinds.items() if kind not in silent}

    def _comparer(self, name: str) -> Comparer:
        if name not in self._comparers:
            kind, facets, catalog = self._kinds[name], self._file.facets, self._file.catalog
            assert catalog is not None
            cells = facets.table[name]
            comparer: Comparer
            if kind in (Kind.NUMBER, Kind.DATE):
                comparer = CloseNumbers(cells, is_date=kind == Kind.DATE)
            elif kind in (Kind.SHORT_TEXT, Kind.LONG_TEXT):
                is_title = name in columns_holding(catalog, catalog.titles)
                comparer = SharedWords(cells, is_title=is_title)
            else:
                comparer = SharedValues(facets.read_as(name, kind), kind)
            self._comparers[name] = comparer
        return self._comparers[name]


class SharedValues:
    """Categories, tags and paths. A path also has each of its ancestors as a value."""

    def __init__(self, facet: Facet, kind: str) -> None:
        self._facet, self._kind = facet, kind
        self._spellings = dict[str, str]()
        spellings = pl.Series(facet.spellings, dtype=pl.String)
        mark = path_separator(spellings, sure=True) if kind == Kind.PATH else None
        self._mark = mark and f" {mark} "
        self._keys = [self._with_ancestors(value) for value in facet.spellings]
        self._holders = Counter(key for codes in facet.codes for key in self._of(codes))
        self._size = len(facet.codes)

    def compare(self, row: Row, other: int) -> Statement | None:
        facet = self._facet
        codes = facet.codes[row] if isinstance(row, int) else facet.codes_in(row.get(facet.name))
        ours, theirs = self._of(codes), self._of(facet.codes[other])
        shared = [key for key in ours if key in theirs]
        if not shared:
            return None
        if self._mark:
            shared = [min(reversed(shared), key=self._holders.__getitem__)]
        rarity = {key: log(self._size / self._holders[key]) for key in shared}
        telling = [key for key in shared if rarity[key] > -log(_USUAL) or self._size < _LARGE]
        if not (best := sorted(telling, key=lambda key: -rarity[key])[:MAX_NAMED]):
            return None
        weight = rarity[best[0]] + sum(rarity[key] for key in best[1:]) / 4
        named = ", ".join(self._spellings[key] for key in shared if key in best)
        if self._kind != Kind.TAGS and ours.keys() == theirs.keys() and len(codes) == 1:
            factor = 0.5 if self._kind == Kind.ORDINAL else 1.25
            return Statement(weight * factor, f"same {facet.name}: {named}")
        return Statement(weight * 0.8, f"shared {facet.name}: {named}")

    def _of(self, codes: Collection[int]) -> dict[str, None]:
        return {key: None for code in codes for key in self._keys[code]}

    def _with_ancestors(self, value: str) -> list[str]:
        mark = self._mark or ""
        levels = value.split(mark) if mark else [value]
        paths = [mark.join(levels[:depth]) for depth in range(1, len(levels) + 1)]
        for path in paths:
            self._spellings.setdefault(path.casefold(), html.unescape(path))
        return [path.casefold() for path in paths]


class CloseNumbers:
    """Numbers and dates. Many catalogues write 0 for a missing one, so nothing is said of 0."""

    def __init__(self, cells: pl.Series, *, is_date: bool) -> None:
        self._name, self._is_date = cells.name, is_date
        sample = values.as_text(values.sample_of(cells)).drop_nulls()
        self._formats = values.date_formats(sample) if is_date else []
        self._decimal = values.decimal_mark(sample)
        self._texts, self._numbers = self._read(cells)
        known = np.sort(self._numbers[np.isfinite(self._numbers)])
        # The mean gap between two items, which a few extreme values must not widen.
        known = known.clip(*np.quantile(known, [0.1, 0.9])) if len(known) else np.zeros(1)
        self._close = _CLOSE * 2 * float(np.mean(known * np.linspace(-1, 1, len(known))))
        is_for_shoppers = is_date or any(word in plain(cells.name) for word in _SHOPPERS_NUMBERS)
        self._weight = 0.7 if is_for_shoppers else 0.1

    def compare(self, row: Row, other: int) -> Statement | None:
        texts, numbers = self._texts, self._numbers
        if not isinstance(row, int):
            (texts, numbers), row = self._read(values.column_of("", [row.get(self._name)])), 0
        ours, theirs = numbers[row], self._numbers[other]
        if ours == theirs:
            return Statement(self._weight * 1.2, f"same {self._name}: {self._texts[other]}")
        # On a long tail 1 and 40 are as near as 1,000 and 1,039, but they are not alike.
        limit = self._close if self._is_date else min(self._close, max(abs(ours), abs(theirs)) / 3)
        if abs(ours - theirs) <= limit:
            return Statement(self._weight, f"{self._name}: {texts[row]} and {self._texts[other]}")
        return None

    def _read(self, cells: pl.Series) -> tuple[pl.Series, np.ndarray]:
        texts = values.as_text(cells)
        if self._is_date:
            return texts, values.as_days(cells, self._formats)
        numbers = values.as_numbers(cells, self._decimal)
        return texts, np.where(numbers == 0, np.nan, numbers)
