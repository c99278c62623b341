"""Turns each column of a catalogue into a signal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from suchlike import progress
from suchlike.content import prior
from suchlike.content.encoder import Context
from suchlike.content.images import ImageSource
from suchlike.content.kinds import ColumnSpec, infer, parse_choice
from suchlike.content.registry import ENCODERS, TAG_OF_KIND, TEXT_MODEL_TAG, Kind
from suchlike.content.signals import CatalogSignals, ColumnSignal, check_column, joined
from suchlike.core.compiled import pool
from suchlike.core.errors import InputError, whole_number
from suchlike.data.catalog import Catalog
from suchlike.data.parsing import values
from suchlike.data.reading.table import counted, listed

ALL_TEXT, TEXT_MODEL = "all text", "text model"
MAX_COLUMNS = 500
_MAX_ANCHORS = 5

_TEXT_KINDS = (Kind.SHORT_TEXT, Kind.PATH, Kind.CATEGORY, Kind.TAGS, Kind.LONG_TEXT)


def fit_signals(
    catalog: Catalog,
    *,
    kinds: Mapping[str, str] | None = None,
    image_folder: str | Path | None = None,
    fetch_images: bool = False,
    text_model: str | Path | None = None,
    image_model: str | Path | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> CatalogSignals:
    """One signal for each usable column, and one for all text; objects are `catalog.items`.

    `kinds` overrides what is inferred, by a column's name or position. Image paths are read only
    below `image_folder`, and URLs only with `fetch_images`.
    """
    table, seed = catalog.table, whole_number(seed, name="seed", least=0)
    specs = kinds_of(catalog, kinds or {})
    context = Context(pool.thread_count(threads), ImageSource.of(image_folder, fetch_images), seed)
    signals: dict[str, ColumnSignal] = {}

    def add(name: str, columns: list[str], spec: ColumnSpec, model: Any = None) -> bool:
        """Add a signal, unless no item has a value."""
        tag = TEXT_MODEL_TAG if model and spec.kind != Kind.IMAGE else TAG_OF_KIND[spec.kind]
        cells = joined([table[column] for column in columns])
        model = model and str(Path(model).resolve() if Path(model).exists() else model)
        encoder = ENCODERS[tag].load().fit(cells, spec, replace(context, model=model))
        present = encoder.present()
        if encoder.parses_cells and not present.all():
            context.notes.extend(_unparsed_note(cells.filter(~present), spec.kind))
        if present.any():
            while name in signals or (name in table.columns and [name] != columns):
                name += "+"
            proposes = encoder.selective()
            signals[name] = ColumnSignal(
                tuple(columns), spec.kind, proposes, len(table), tag, encoder
            )
        return bool(present.any())

    used = {name: spec for name, spec in specs.items() if spec.kind != Kind.IGNORE}
    with progress.task("Describing the catalogue", len(used) + 1) as advance:
        for name, spec in used.items():
            if not add(name, [name], spec):
                specs[name] = ColumnSpec(Kind.IGNORE, f"no usable {spec.kind}")
            elif spec.kind == Kind.IMAGE and image_model:
                add(f"{name} model", [name], spec, image_model)
            advance(1)
        texts = _text_columns(table, specs)
        if len(texts) > 1 or (texts and specs[texts[0]].kind == Kind.SHORT_TEXT):
            add(ALL_TEXT, texts, ColumnSpec(Kind.LONG_TEXT))
        if texts and text_model:
            add(TEXT_MODEL, texts, ColumnSpec(Kind.VECTOR), text_model)
        if not any(signal.proposes for signal in signals.values()):
            signals = {name: replace(signal, proposes=True) for name, signal in signals.items()}
        # The others are weighed by how far they agree with these: the text, if there is any.
        anchors = [name for name in signals if signals[name].columns == tuple(texts)][-1:]
        anchors = anchors or [name for name in signals if signals[name].proposes][:_MAX_ANCHORS]
        weights = prior.weights(signals, anchors, seed, context.threads)

    if text_model and not texts:
        context.notes.append("The text model was not used: no column holds text.")
    if image_model and not any(spec.kind == Kind.IMAGE for spec in specs.values()):
        context.notes.append("The image model was not used: no column holds usable images.")
    notes = (*_summary(specs), *dict.fromkeys(context.notes))
    return CatalogSignals(signals, tuple(table.columns), notes, weights)


def kinds_of(catalog: Catalog, kinds: Mapping[str, str]) -> dict[str, ColumnSpec]:
    """Each column's kind: as `kinds` gives it, or else inferred from its cells."""
    names, asked = tuple(catalog.table.columns), {}
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    for column, kind in kinds.items():
        name = column if column in names else by_position.get(str(column), column)
        check_column(name, names)
        asked[name] = parse_choice(name, kind)
    if len(names) - sum(spec.kind == Kind.IGNORE for spec in asked.values()) > MAX_COLUMNS:
        raise InputError(
            f"The catalogue has {len(names):,} columns, and the limit is {MAX_COLUMNS}. "
            "Leave some out, or put the parts of a vector in one column."
        )
    return {
        cells.name: asked.get(cells.name)
        or _detect(values.sample_of(cells))
        or infer(cells, is_id=_same(cells, catalog.items), is_title=_same(cells, catalog.titles))
        for cells in catalog.table
    }


def _detect(sample: pl.Series) -> ColumnSpec | None:
    return next(filter(None, (each.load().detect(sample) for each in ENCODERS.values())), None)


def _same(cells: pl.Series, other: pl.Series | None) -> bool:
    return other is not None and cells.dtype == other.dtype and cells.equals(other)


def _text_columns(table: pl.DataFrame, specs: Mapping[str, ColumnSpec]) -> list[str]:
    """The columns that hold words. Long text is last: a pretrained model reads only the start."""

    def has_words(name: str) -> bool:
        text = values.as_text(table[name].drop_nulls().head(100))
        is_flag = specs[name].kind == Kind.CATEGORY and text.n_unique() <= 2
        return text.str.contains(r"\pL").any() and not is_flag

    columns = [name for kind in _TEXT_KINDS for name in specs if specs[name].kind == kind]
    return list(filter(has_words, columns))


def _unparsed_note(cells: pl.Series, kind: Kind) -> Iterator[str]:
    if len(texts := values.as_text(cells).drop_nulls()):
        examples = listed(texts.unique(maintain_order=True).head(3).to_list())
        count = counted(len(texts), "value")
        yield f"Column {cells.name!r}: {count} not read as {kind}, and so missing: {examples}."


def _summary(specs: Mapping[str, ColumnSpec]) -> Iterator[str]:
    used, ignored = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name, spec in specs.items():
        (ignored[spec.reason] if spec.kind == Kind.IGNORE else used[spec.kind]).append(name)
    for title, groups in (("Kinds of column (--kind COL=KIND)", used), ("Ignored", ignored)):
        if groups:
            parts = (f"{listed(names, 50)} ({group})" for group, names in groups.items())
            yield f"{title}: {'; '.join(parts)}."
