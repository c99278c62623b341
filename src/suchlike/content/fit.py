"""Turns each column of a catalogue into a signal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from suchlike import progress
from suchlike.content import prior
from suchlike.content.encoder import ColumnEncoder, Context
from suchlike.content.images import ImageSource
from suchlike.content.kinds import ColumnSpec, Kind, infer, parse_choice
from suchlike.content.numeric import Levels, Numbers, Paths
from suchlike.content.signals import CatalogSignals, ColumnSignal, check_column, joined
from suchlike.content.tfidf import Terms
from suchlike.content.vectors import Meanings, Pictures, Vectors
from suchlike.core.compiled import pool
from suchlike.core.errors import InputError, whole_number
from suchlike.data import values
from suchlike.data.catalog import Catalog
from suchlike.data.table import counted, listed

ALL_TEXT, MEANING = "all text", "text model"
MAX_COLUMNS = 500
_MAX_ANCHORS = 5

_SPACE_OF: dict[Kind, type[ColumnEncoder[Any]]] = {
    **dict.fromkeys([Kind.SHORT_TEXT, Kind.LONG_TEXT, Kind.TAGS, Kind.CATEGORY], Terms),
    **dict.fromkeys([Kind.NUMBER, Kind.DATE], Numbers),
    **dict.fromkeys([Kind.HISTOGRAM, Kind.VECTOR], Vectors),
    Kind.ORDINAL: Levels,
    Kind.PATH: Paths,
    Kind.IMAGE: Pictures,
}
_WORDED = (Kind.SHORT_TEXT, Kind.PATH, Kind.CATEGORY, Kind.TAGS, Kind.LONG_TEXT)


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
    choices = kinds_of(catalog, kinds or {})
    context = Context(pool.thread_count(threads), ImageSource.of(image_folder, fetch_images), seed)
    signals: dict[str, ColumnSignal] = {}

    def add(
        name: str,
        columns: list[str],
        space: type[ColumnEncoder[Any]],
        kind: ColumnSpec,
        model: Any = None,
    ) -> bool:
        cells = joined([table[column] for column in columns])
        model = model and str(Path(model).resolve() if Path(model).exists() else model)
        fitted = space.fit(cells, kind, replace(context, model=model))
        present = fitted.present()
        if space in (Numbers, Levels, Vectors) and not present.all():
            context.notes.extend(_misfits(cells.filter(~present), kind.kind))
        if present.any():
            while name in signals or (name in table.columns and [name] != columns):
                name += "+"
            proposes = fitted.selective()
            signals[name] = ColumnSignal(tuple(columns), kind.kind, proposes, len(table), fitted)
        return bool(present.any())

    used = {name: choice for name, choice in choices.items() if choice.kind != Kind.IGNORE}
    with progress.task("Describing the catalogue", len(used) + 1) as advance:
        for name, choice in used.items():
            if not add(name, [name], _SPACE_OF[choice.kind], choice):
                choices[name] = ColumnSpec(Kind.IGNORE, f"no usable {choice.kind}")
            elif choice.kind == Kind.IMAGE and image_model:
                add(f"{name} model", [name], Pictures, choice, image_model)
            advance(1)
        worded = _worded(table, choices)
        if len(worded) > 1 or (worded and choices[worded[0]].kind == Kind.SHORT_TEXT):
            add(ALL_TEXT, worded, Terms, ColumnSpec(Kind.LONG_TEXT))
        if worded and text_model:
            add(MEANING, worded, Meanings, ColumnSpec(Kind.VECTOR), text_model)
        if not any(signal.proposes for signal in signals.values()):
            signals = {name: replace(signal, proposes=True) for name, signal in signals.items()}
        # The others are weighed by how far they agree with these: the text, if there is any.
        anchors = [name for name in signals if signals[name].columns == tuple(worded)][-1:]
        anchors = anchors or [name for name in signals if signals[name].proposes][:_MAX_ANCHORS]
        weights = prior.weights(signals, anchors, seed, context.threads)

    if text_model and not worded:
        context.notes.append("The text model was not used: no column holds text.")
    if image_model and not any(choice.kind == Kind.IMAGE for choice in choices.values()):
        context.notes.append("The image model was not used: no column holds usable images.")
    notes = (*_summary(choices), *dict.fromkeys(context.notes))
    return CatalogSignals(signals, tuple(table.columns), notes, weights)


def kinds_of(catalog: Catalog, kinds: Mapping[str, str]) -> dict[str, ColumnSpec]:
    names, asked = tuple(catalog.table.columns), {}
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    for column, kind in kinds.items():
        name = column if column in names else by_position.get(str(column), column)
        check_column(name, names)
        asked[name] = parse_choice(name, kind)
    if len(names) - sum(choice.kind == Kind.IGNORE for choice in asked.values()) > MAX_COLUMNS:
        raise InputError(
            f"The catalogue has {len(names):,} columns, and the limit is {MAX_COLUMNS}. "
            "Leave some out, or put the parts of a vector in one column."
        )
    return {
        cells.name: asked.get(cells.name)
        or infer(cells, is_id=_same(cells, catalog.items), is_title=_same(cells, catalog.titles))
        for cells in catalog.table
    }


def _same(cells: pl.Series, other: pl.Series | None) -> bool:
    return other is not None and cells.dtype == other.dtype and cells.equals(other)


def _worded(table: pl.DataFrame, choices: Mapping[str, ColumnSpec]) -> list[str]:
    """The columns of words, long text last, since a pretrained model reads only the beginning."""

    def has_words(name: str) -> bool:
        text = values.as_text(table[name].drop_nulls().head(100))
        is_flag = choices[name].kind == Kind.CATEGORY and text.n_unique() <= 2
        return text.str.contains(r"\pL").any() and not is_flag

    columns = [name for kind in _WORDED for name in choices if choices[name].kind == kind]
    return list(filter(has_words, columns))


def _misfits(cells: pl.Series, kind: Kind) -> Iterator[str]:
    if len(texts := values.as_text(cells).drop_nulls()):
        examples = listed(texts.unique(maintain_order=True).head(3).to_list())
        count = counted(len(texts), "value")
        yield f"Column {cells.name!r}: {count} not read as {kind}, and so missing: {examples}."


def _summary(choices: Mapping[str, ColumnSpec]) -> Iterator[str]:
    used, ignored = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
    for name, choice in choices.items():
        (ignored[choice.reason] if choice.kind == Kind.IGNORE else used[choice.kind]).append(name)
    for title, groups in (("Kinds of column (--kind COL=KIND)", used), ("Ignored", ignored)):
        if groups:
            parts = (f"{listed(names, 50)} ({group})" for group, names in groups.items())
            yield f"{title}: {'; '.join(parts)}."
