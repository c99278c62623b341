"""Merges new data into a model's own, and fits again with the choices that it records."""

import hashlib
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import polars as pl

from suchlike import progress
from suchlike.compiled.pool import thread_count
from suchlike.data import Source, read_catalog, read_events, read_labels
from suchlike.data.table import counted
from suchlike.errors import InputError, suggestion
from suchlike.fitting.options import LAYOUT
from suchlike.fitting.pipeline import fit_inputs
from suchlike.fitting.reading import labels_join, split_layout
from suchlike.model import Model, load
from suchlike.model.assembly import Settings
from suchlike.model.inputs import Inputs
from suchlike.rules.config import read_config
from suchlike.storage.atomic import exclusively
from suchlike.storage.ids import SomeIds
from suchlike.updating import merging


def update(
    model: Model | str | PathLike[str],
    *events: Source,
    catalog: Source | None = None,
    labels: Source | None = None,
    remove_users: SomeIds = (),
    remove_items: SomeIds = (),
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    **layout: Any,
) -> Model:
    """The model with the new data. Given a model's path, it also replaces that file.

    Each of `events` is one export; a row that an earlier export had counts once. Catalogue rows
    replace those with the same id. Removed users and items stay out even if their rows come
    again. The rules of `config` replace the recorded ones.
    """
    if not isinstance(model, Model):
        load(model)  # says so if it is no model
        with exclusively(Path(model)):
            given: dict[str, Any] = {
                "catalog": catalog,
                "labels": labels,
                "config": config,
                "threads": threads,
            }
            updated = update(
                load(model),
                *events,
                remove_users=remove_users,
                remove_items=remove_items,
                **given | layout,
            )
            updated.save(model)
        return updated

    for name in layout.keys() - LAYOUT:
        raise InputError(f"An update has no setting named {name!r}.{suggestion(name, LAYOUT)}")
    contents, threads = model.contents, thread_count(threads)
    inputs, settings = contents.inputs, Settings.recorded(contents.facts)
    if config is not None:
        settings = replace(settings, rules=read_config(Path(config))[1].as_table())
    users = contents.users.texts.take(contents.users.numbers(remove_users)) if remove_users else []
    items = contents.items.texts.take(contents.items.numbers(remove_items))
    removed = {
        noun: sorted({*settings.removed.get(noun, ()), *map(_digest, ids)})
        for noun, ids in (("users", users), ("items", items))
    }
    overrides = settings.layout | {
        name: value for name, value in layout.items() if value is not None
    }
    merged = _without(_with_new(inputs, events, catalog, labels, overrides), removed)
    if not len(merged.events) and (len(inputs.events) or merged.catalog is None):
        raise InputError("That would remove every event, so the model stays as it is.")
    if users or items:
        progress.note(
            f"Removed {counted(len(users), 'user')} and {counted(len(items), 'item')} for good."
        )
    # A first log gives something to choose from.
    earlier = model if len(inputs.events) or not len(merged.events) else None
    return fit_inputs(merged, replace(settings, removed=removed), threads, earlier)


def _with_new(
    inputs: Inputs,
    exports: Iterable[Source],
    catalog: Source,
    labels: Source,
    layout: dict[str, Any],
) -> Inputs:
    of_events, of_catalog, of_labels = split_layout(layout)
    for export in exports:
        new = read_events(export, **of_events)
        merged = merging.merge_events(inputs.events, new)
        fresh = len(merged) - len(inputs.events)
        progress.note(
            "\n".join([*new.notes, f"{fresh:,} of its {counted(len(new), 'row')} are new."])
        )
        inputs = replace(inputs, events=merged)
    if catalog is not None:
        listing = read_catalog(catalog, **of_catalog)
        both = merging.merge_catalogs(inputs.catalog, listing)
        progress.note(
            "\n".join(
                [*listing.notes, f"{len(both) - len(inputs.catalog or ()):,} of them are new."]
            )
        )
        inputs = replace(inputs, catalog=both)
    if labels is not None:
        judged = read_labels(labels, **of_labels)
        unknown = labels_join(judged.item, judged.similar_item, inputs.items["item"])
        progress.note("\n".join([*judged.notes, *unknown]))
        inputs = replace(inputs, labels=merging.merge_labels(inputs.labels, judged))
    return inputs


def _without(inputs: Inputs, removed: dict[str, list[str]]) -> Inputs:
    def among(ids: pl.Series, noun: str) -> pl.Series:
        gone = set(removed[noun])
        return (
            ids.filter(pl.Series([_digest(id) in gone for id in ids], dtype=pl.Boolean))
            if gone
            else ids.clear()
        )

    items = [inputs.items["item"]]
    if inputs.labels is not None:
        items += [inputs.labels.item, inputs.labels.similar_item]
    return merging.without(
        inputs, among(inputs.events.users, "users"), among(pl.concat(items).unique(), "items")
    )


def _digest(id: str) -> str:
    """Enough to know an id if it comes again, without keeping it."""
    return hashlib.sha256(id.encode()).hexdigest()[:32]
