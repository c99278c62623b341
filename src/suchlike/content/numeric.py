"""Numbers and dates, by their distance; ordinal values and category paths, by Lin's measure."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content import kinds
from suchlike.content.encoder import (
    MAX_SHARING,
    ColumnEncoder,
    Context,
    Mask,
    Scores,
    in_batches,
    in_pieces,
)
from suchlike.content.kinds import ColumnSpec, Kind
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data import values
from suchlike.measures import lin


def _spelling(cells: pl.Series, choice: ColumnSpec) -> dict[str, Any]:
    """How this column writes its values, so that a single record is read as it was."""
    sample = values.as_text(kinds.sample_of(cells))
    if choice.kind == Kind.DATE:
        return {"formats": values.date_formats(sample)}
    if choice.kind == Kind.ORDINAL and (levels := choice.levels or kinds.known_scale(sample)):
        return {"levels": list(levels)}
    return {"decimal": values.decimal_mark(sample)}


def _read(cells: pl.Series, spelling: dict[str, Any]) -> NDArray[np.float64]:
    if "formats" in spelling:
        return values.as_days(cells, spelling["formats"])
    if "levels" in spelling:
        place_of = {level: place for place, level in enumerate(spelling["levels"])}
        texts = values.as_text(cells).fill_null("")
        return np.array([place_of.get(text.casefold(), np.nan) for text in texts], np.float64)
    return values.as_numbers(cells, spelling["decimal"])


class Numbers(ColumnEncoder[Floats]):
    """exp(−distance / the mean distance), after taking logarithms if there is a long tail."""

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        facts = _spelling(cells, choice) | {"knee": None, "centre": 0.0, "spread": 1.0}
        numbers = _read(cells, facts)
        known: Floats = np.sort(numbers[np.isfinite(numbers)])
        if len(known):
            low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
            if choice.kind == Kind.NUMBER and low >= 0 and high - middle > 2 * (middle - low):
                facts["knee"] = float(np.quantile(known[known > 0], 0.05))
            known = cls(facts, {})._scaled(known)
            # Clipped, so that one mistyped value does not make all the others look alike.
            usual = known.clip(*np.quantile(known, [0.01, 0.99], method="nearest"))
            spread = 2 * np.mean(usual * np.linspace(-1, 1, len(usual)))
            facts |= {
                "centre": float(np.median(known)),
                "spread": float(spread * (np.ptp(usual) > 0)) or 1.0,
            }
        return cls(facts, {"places": cls(facts, {})._scaled(numbers).astype(np.float32)})

    def _scaled(self, numbers: Floats) -> Floats:
        if self.facts["knee"]:
            numbers = np.arcsinh(numbers / self.facts["knee"])  # a logarithm that allows 0
        return np.asarray((numbers - self.facts["centre"]) / self.facts["spread"]).clip(-1e30, 1e30)

    @cached_property
    def own(self) -> Floats:
        return self.arrays["places"][:]

    def encode(self, cells: pl.Series, context: Context) -> Floats:
        return self._scaled(_read(cells, self.facts)).astype(np.float32)

    def present(self) -> Mask:
        return np.isfinite(self.own)

    def score(self, asked: Floats, queries: Integers, others: Integers, threads: int) -> Scores:
        own = self.own
        return in_pieces(lambda a, b: np.exp(-abs(asked[a] - own[b])), queries, others, threads)

    def search(
        self, asked: Floats, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        order = np.flatnonzero(self.present() if allowed is None else self.present() & allowed)
        order = order[np.argsort(self.own[order], kind="stable")]
        ascending, width = self.own[order], min(2 * k, len(order))

        def search(batch: Integers) -> CSR:
            starts = (ascending.searchsorted(asked[batch]) - k).clip(0, len(order) - width)
            near = order[starts[:, np.newaxis] + np.arange(width)].ravel()
            proposed = CSR.from_sizes(np.full(len(batch), width), near, None, len(self.own))
            return self.best_of(asked, k, batch, proposed, threads)

        return in_batches(search, queries)


class Coded(NamedTuple):
    signal: lin.Lin  # whose queries are the cells' distinct values
    codes: Integers  # each cell's place among those
    distinct: int


class _ByLin(ColumnEncoder[Coded]):
    """Few values are distinct, so each is searched for once, and each pair scored once."""

    _MEASURE: ClassVar[type[lin.Lin]]

    @classmethod
    def _of(cls, cells: pl.Series, facts: dict[str, Any]) -> Self:
        distinct, codes = _distinct(cls(facts, {})._values(cells))
        return cls(facts | {"values": distinct}, {"codes": codes})

    @abstractmethod
    def _values(self, cells: pl.Series) -> list[Any]:
        """None for a cell that is missing."""

    @cached_property
    def own(self) -> Coded:
        distinct, codes = self.facts["values"], self.arrays["codes"][:]
        signal = self._MEASURE.of([distinct[code] for code in codes.tolist()])
        return Coded(signal.for_values(distinct), codes, len(distinct))

    def encode(self, cells: pl.Series, context: Context) -> Coded:
        distinct, codes = _distinct(self._values(cells))
        return Coded(self.own.signal.for_values(distinct), codes, len(distinct))

    def present(self) -> Mask:
        is_known = np.array([value is not None for value in self.facts["values"]])
        return is_known[self.arrays["codes"][:]]

    def score(self, asked: Coded, queries: Integers, others: Integers, threads: int) -> Scores:
        own, codes = self.own, asked.codes[queries]
        if len(queries) <= asked.distinct * own.distinct:
            return asked.signal.score(codes, others, threads)
        holders = np.zeros(own.distinct, np.int64)  # an item with each value
        holders[own.codes] = np.arange(len(own.codes))
        left, right = np.indices((asked.distinct, own.distinct)).reshape(2, -1)
        table = asked.signal.score(left, holders[right], threads).reshape(-1, own.distinct)
        return table[codes, own.codes[others]]

    def search(
        self, asked: Coded, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        codes, places = np.unique(asked.codes[queries], return_inverse=True)
        return asked.signal.top_k(k, codes, allowed, threads).take(places)


def _distinct(values: list[Any]) -> tuple[list[Any], Integers]:
    """The distinct values, and each value's place among them."""
    code_of: dict[Any, int] = {}
    codes = [code_of.setdefault(value, len(code_of)) for value in values]
    return list(code_of), np.array(codes, np.int32)


class Levels(_ByLin):
    _MEASURE = lin.Ordinal

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        return cls._of(cells, _spelling(cells, choice))

    def _values(self, cells: pl.Series) -> list[Any]:
        return pl.Series(_read(cells, self.facts)).fill_nan(None).to_list()


class Paths(_ByLin):
    _MEASURE = lin.Taxonomy

    @classmethod
    def fit(cls, cells: pl.Series, choice: ColumnSpec, context: Context) -> Self:
        sample = values.as_text(kinds.sample_of(cells)).drop_nulls()
        mark = kinds.path_separator(sample) or kinds.path_separator(sample, sure=True)
        return cls._of(cells, {"separator": mark or ">"})

    def _values(self, cells: pl.Series) -> list[Any]:
        mark, paths = self.facts["separator"], []
        for cell in values.as_lists(cells, "|"):
            # A list holds either the levels of one path, or several paths, of which one counts.
            levels = max((path.split(mark) for path in cell), key=len, default=[])
            paths.append(">".join(levels if len(levels) > 1 else cell) or None)
        return paths

    def selective(self) -> bool:
        codes = self.own.codes[self.present()]
        return bool(np.median(np.bincount(codes)[codes]) <= MAX_SHARING)
