"""A catalogue's signals: scoring, search, storage, and new records as queries."""

from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.content.encoder import ColumnEncoder, Context, Mask, Scores
from suchlike.content.images import ImageSource
from suchlike.content.registry import ENCODERS, Kind, encoder_state
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError, suggestion
from suchlike.core.storage import Array
from suchlike.data.formats.frames import whole_frame
from suchlike.data.parsing import values
from suchlike.data.reading.table import listed

_RECALL_QUERIES = 40


@dataclass(frozen=True, eq=False)
class ColumnSignal:
    """One column's `engine.Signal`. A pair scores NaN if either value is missing."""

    columns: tuple[str, ...]  # several, for the signals on all text together
    kind: Kind
    proposes: bool  # whether its top-k is a useful source of candidates
    size: int  # of the catalogue
    tag: str = field(repr=False)  # the encoder's key in `registry.ENCODERS`
    encoder: ColumnEncoder[Any] = field(repr=False)
    # For records: their features, if any has the column, and their count.
    records: tuple[Any, int] | None = field(default=None, repr=False)
    is_rough: bool = False  # whether `top_k` only proposes, so that its scores need not be true

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: Mask | None = None,
        threads: int | None = None,
    ) -> CSR:
        asked, count = self.records or (self.encoder.item_features, self.size)
        queries = np.arange(count) if queries is None else _checked(queries, count)
        k, threads = min(k, self.size), pool.thread_count(threads)
        if asked is None:
            return CSR.blank(len(queries), self.size)
        search = self.encoder.propose if self.is_rough else self.encoder.search
        if self.records:
            return search(asked, k, queries, allowed, threads)
        lists = search(asked, k + 1, queries, allowed, threads)
        return lists.where(lists.indices != queries.astype(np.int32).repeat(lists.sizes())).head(k)

    def score(self, queries: Integers, candidates: Integers, threads: int | None = None) -> Scores:
        asked, count = self.records or (self.encoder.item_features, self.size)
        queries, candidates = _checked(queries, count), _checked(candidates, self.size)
        if asked is None:
            return np.full(len(queries), np.nan, np.float32)
        return self.encoder.score(asked, queries, candidates, pool.thread_count(threads))

    def recall(self, lists: CSR, seed: int = 0, threads: int | None = None) -> float:
        """The share of a sample's true best items that `lists`, from `top_k(k)`, hold."""
        k, everyone, found, wanted = lists.sizes().max(initial=0), np.arange(self.size), 0, 0
        if not self.encoder.approximate():
            return 1.0
        for query in np.random.default_rng(seed).permutation(len(lists))[:_RECALL_QUERIES]:
            scores = self.score(np.full(self.size, query), everyone, threads)
            best = np.sort(scores[(scores > 0) & ((everyone != query) | bool(self.records))])[-k:]
            listed = lists.values_or_ones()[slice(*lists.indptr[query : query + 2])]
            found += int((listed >= best.min(initial=1) - 1e-6).sum())
            wanted += len(best)
        return float(found / wanted) if wanted else 1.0


def _checked(numbers: Integers, count: int) -> Integers:
    if len(numbers) and not 0 <= numbers.min() <= numbers.max() < count:
        raise IndexError(f"Objects are numbered from 0 to {count - 1}.")
    return numbers


@dataclass(frozen=True, eq=False)
class CatalogSignals(Mapping[str, ColumnSignal]):
    """The signals by name, in the order of the catalogue's columns."""

    signals: dict[str, ColumnSignal]
    fields: tuple[str, ...]  # every column, ignored ones too
    notes: tuple[str, ...]
    weights: dict[str, float] = field(repr=False)

    def __getitem__(self, name: str) -> ColumnSignal:
        return self.signals[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.signals)

    def __len__(self) -> int:
        return len(self.signals)

    def prior_weights(self) -> dict[str, float]:
        """The blend for a catalogue alone: the sum of weight × score, with NaN counted as 0."""
        return dict(self.weights)

    def rough(self) -> Self:
        """For finding candidates, which are scored later."""
        return replace(self, signals={name: replace(self[name], is_rough=True) for name in self})

    def for_records(
        self,
        records: Any,
        *,
        image_folder: str | Path | None = None,
        fetch_images: bool = False,
        visible: Container[str] | None = None,
        threads: int | None = None,
    ) -> Self:
        """Signals whose queries are these records (dicts, or a frame), not the items.

        A field that is left out is missing. The notes are those about the records' images.
        Columns outside `visible` are refused as unknown, and a signal that reads one is missing,
        or a record's words could probe that column's text.
        """
        columns, count = _columns_of(records)
        fields = tuple(name for name in self.fields if visible is None or name in visible)
        for name in columns:
            check_column(name, fields)
        context = Context(pool.thread_count(threads), ImageSource.of(image_folder, fetch_images))
        blank, signals = pl.Series([None] * count, dtype=pl.String), {}
        for name, signal in self.signals.items():
            asked = None
            if columns.keys() & signal.columns and set(signal.columns).issubset(fields):
                cells = joined([columns.get(column, blank) for column in signal.columns])
                asked = signal.encoder.encode(cells, context)
            signals[name] = replace(signal, records=(asked, count))
        return replace(self, signals=signals, notes=tuple(dict.fromkeys(context.notes)))

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """Metadata for JSON, and one-dimensional arrays."""
        described = []
        arrays: dict[str, NDArray[Any]] = {}
        for number, (name, signal) in enumerate(self.signals.items()):
            encoder = signal.encoder
            arrays |= {f"{number}.{part}": array[:] for part, array in encoder.arrays.items()}
            described.append(
                {"name": name, "columns": list(signal.columns), "kind": signal.kind.value}
                | {"proposes": signal.proposes, "size": signal.size, "weight": self.weights[name]}
                | {"space": signal.tag, "facts": encoder.metadata, "parts": list(encoder.arrays)}
            )
        return {"signals": described, "fields": [*self.fields], "notes": [*self.notes]}, arrays

    @classmethod
    def unpack(cls, metadata: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        """Restore what `pack` returned. No array is read until a signal is used."""
        signals, weights = {}, {}
        for number, each in enumerate(metadata["signals"]):
            tag, *state = encoder_state(metadata, arrays, number)
            columns, encoder = tuple(each["columns"]), ENCODERS[tag].load()(*state)
            signals[each["name"]] = ColumnSignal(
                columns, Kind(each["kind"]), each["proposes"], each["size"], tag, encoder
            )
            weights[each["name"]] = each["weight"]
        return cls(signals, tuple(metadata["fields"]), tuple(metadata["notes"]), weights)


def check_column(name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        hint = suggestion(str(name), known) or f" It has {listed(known)}."
        raise InputError(f"The catalogue has no column {name!r}.{hint}")


def joined(columns: list[pl.Series]) -> pl.Series:
    """Join several columns' text, row by row. A single column is returned as it is."""
    if len(columns) == 1:
        return columns[0]
    texts = [values.as_text(cells, ". ").alias(str(at)) for at, cells in enumerate(columns)]
    return pl.DataFrame(texts).select(pl.concat_str(pl.all(), separator=". ", ignore_nulls=True))[
        "0"
    ]


def _columns_of(records: Any) -> tuple[dict[str, pl.Series], int]:
    records = [records] if isinstance(records, Mapping) else records
    if not isinstance(records, (list, tuple)):
        frame = whole_frame(records)
        return frame.to_dict(), len(frame)
    if not all(isinstance(record, Mapping) for record in records):
        raise InputError("Each record must be a dict from column names to values.")
    names = dict.fromkeys(name for record in records for name in record)
    cells = {name: [record.get(name) for record in records] for name in names}
    return {name: values.column_of(str(name), cells[name]) for name in names}, len(records)
