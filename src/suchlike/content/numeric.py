"""Compares numbers and dates by their distance, and ordinals and paths by Lin's measure."""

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
from suchlike.content.kinds import ColumnSpec
from suchlike.content.registry import Kind
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.data.parsing import values
from suchlike.data.parsing.separators import path_separator
from suchlike.measures import lin


def _cell_format(cells: pl.Series, spec: ColumnSpec) -> dict[str, Any]:
    """How this column writes its values, so that a single record is read as it was."""
    sample = values.as_text(values.sample_of(cells))
    if spec.kind == Kind.DATE:
        return {"formats": values.date_formats(sample)}
    if spec.kind == Kind.ORDINAL and (levels := spec.levels or kinds.known_scale(sample)):
        return {"levels": list(levels)}
    return {"decimal": values.decimal_mark(sample)}


def _read(cells: pl.Series, cell_format: dict[str, Any]) -> NDArray[np.float64]:
    if "formats" in cell_format:
        return values.as_days(cells, cell_format["formats"])
    if "levels" in cell_format:
        place_of = {level: place for place, level in enumerate(cell_format["levels"])}
        texts = values.as_text(cells).fill_null("")
        return np.array([place_of.get(text.casefold(), np.nan) for text in texts], np.float64)
    return values.as_numbers(cells, cell_format["decimal"])


class NumberEncoder(ColumnEncoder[Floats]):
    """exp(−distance / the mean distance), after taking logarithms if there is a long tail."""

    parses_cells = True

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        metadata = _cell_format(cells, spec) | {"knee": None, "centre": 0.0, "spread": 1.0}
        numbers = _read(cells, metadata)
        known: Floats = np.sort(numbers[np.isfinite(numbers)])
        if len(known):
            low, middle, high = np.quantile(known, [0.05, 0.5, 0.95])
            if spec.kind == Kind.NUMBER and low >= 0 and high - middle > 2 * (middle - low):
                metadata["knee"] = float(np.quantile(known[known > 0], 0.05))
            known = cls(metadata, {})._scaled(known)
            # Clipped, so that one mistyped value does not make all the others look alike.
            usual = known.clip(*np.quantile(known, [0.01, 0.99], method="nearest"))
            spread = 2 * np.mean(usual * np.linspace(-1, 1, len(usual)))
            metadata |= {
                "centre": float(np.median(known)),
                "spread": float(spread * (np.ptp(usual) > 0)) or 1.0,
            }
        return cls(metadata, {"places": cls(metadata, {})._scaled(numbers).astype(np.float32)})

    def _scaled(self, numbers: Floats) -> Floats:
        if self.metadata["knee"]:
            numbers = np.arcsinh(numbers / self.metadata["knee"])  # a logarithm that allows 0
        return np.asarray((numbers - self.metadata["centre"]) / self.metadata["spread"]).clip(
            -1e30, 1e30
        )

    @cached_property
    def item_features(self) -> Floats:
        return self.arrays["places"][:]

    def encode(self, cells: pl.Series, context: Context) -> Floats:
        return self._scaled(_read(cells, self.metadata)).astype(np.float32)

    def present(self) -> Mask:
        return np.isfinite(self.item_features)

    def score(self, asked: Floats, queries: Integers, others: Integers, threads: int) -> Scores:
        items = self.item_features
        return in_pieces(lambda a, b: np.exp(-abs(asked[a] - items[b])), queries, others, threads)

    def search(
        self, asked: Floats, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        order = np.flatnonzero(self.present() if allowed is None else self.present() & allowed)
        order = order[np.argsort(self.item_features[order], kind="stable")]
        ascending, width = self.item_features[order], min(2 * k, len(order))

        def search(batch: Integers, threads: int) -> CSR:
            starts = (ascending.searchsorted(asked[batch]) - k).clip(0, len(order) - width)
            near = order[starts[:, np.newaxis] + np.arange(width)].ravel()
            proposed = CSR.from_sizes(
                np.full(len(batch), width), near, None, len(self.item_features)
            )
            return self.best_of(asked, k, batch, proposed, threads)

        return in_batches(search, queries, threads)


class CodedValues(NamedTuple):
    signal: lin.Lin  # whose queries are the cells' distinct values
    codes: Integers  # each cell's place among those
    distinct: int


class _LinEncoder(ColumnEncoder[CodedValues]):
    """Few values are distinct, so each is searched for once, and each pair scored once."""

    _MEASURE: ClassVar[type[lin.Lin]]

    @classmethod
    def _of(cls, cells: pl.Series, metadata: dict[str, Any]) -> Self:
        distinct, codes = _distinct(cls(metadata, {})._values(cells))
        return cls(metadata | {"values": distinct}, {"codes": codes})

    @abstractmethod
    def _values(self, cells: pl.Series) -> list[Any]:
        """Each cell's value, or None if it is missing."""

    @cached_property
    def item_features(self) -> CodedValues:
        distinct, codes = self.metadata["values"], self.arrays["codes"][:]
        signal = self._MEASURE.of([distinct[code] for code in codes.tolist()])
        return CodedValues(signal.for_values(distinct), codes, len(distinct))

    def encode(self, cells: pl.Series, context: Context) -> CodedValues:
        distinct, codes = _distinct(self._values(cells))
        return CodedValues(self.item_features.signal.for_values(distinct), codes, len(distinct))

    def present(self) -> Mask:
        is_known = np.array([value is not None for value in self.metadata["values"]])
        return is_known[self.arrays["codes"][:]]

    def score(
        self, asked: CodedValues, queries: Integers, others: Integers, threads: int
    ) -> Scores:
        items, codes = self.item_features, asked.codes[queries]
        if len(queries) <= asked.distinct * items.distinct:
            return asked.signal.score(codes, others, threads)
        examples = np.zeros(items.distinct, np.int64)  # an item with each value
        examples[items.codes] = np.arange(len(items.codes))
        left, right = np.indices((asked.distinct, items.distinct)).reshape(2, -1)
        table = asked.signal.score(left, examples[right], threads).reshape(-1, items.distinct)
        return table[codes, items.codes[others]]

    def search(
        self, asked: CodedValues, k: int, queries: Integers, allowed: Mask | None, threads: int
    ) -> CSR:
        codes, places = np.unique(asked.codes[queries], return_inverse=True)
        return asked.signal.top_k(k, codes, allowed, threads).take(places)


def _distinct(values: list[Any]) -> tuple[list[Any], Integers]:
    """The distinct values, and each value's place among them."""
    code_of: dict[Any, int] = {}
    codes = [code_of.setdefault(value, len(code_of)) for value in values]
    return list(code_of), np.array(codes, np.int32)


class OrdinalEncoder(_LinEncoder):
    """Lin's ordinal similarity."""

    _MEASURE = lin.Ordinal
    parses_cells = True

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        return cls._of(cells, _cell_format(cells, spec))

    def _values(self, cells: pl.Series) -> list[Any]:
        return pl.Series(_read(cells, self.metadata)).fill_nan(None).to_list()


class PathEncoder(_LinEncoder):
    """Lin's similarity in the taxonomy that the paths form."""

    _MEASURE = lin.Taxonomy

    @classmethod
    def fit(cls, cells: pl.Series, spec: ColumnSpec, context: Context) -> Self:
        sample = values.as_text(values.sample_of(cells)).drop_nulls()
        mark = path_separator(sample) or path_separator(sample, sure=True)
        return cls._of(cells, {"separator": mark or ">"})

    def _values(self, cells: pl.Series) -> list[Any]:
        mark, paths = self.metadata["separator"], []
        for cell in values.as_lists(cells, "|"):
            # A list holds either the levels of one path, or several paths, of which one counts.
            levels = max((path.split(mark) for path in cell), key=len, default=[])
            paths.append(">".join(levels if len(levels) > 1 else cell) or None)
        return paths

    def selective(self) -> bool:
        codes = self.item_features.codes[self.present()]
        return bool(np.median(np.bincount(codes)[codes]) <= MAX_SHARING)
