"""Merges new data into a model's own, and fits again with the choices that it records."""

from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from suchlike import progress
from suchlike.core import forks
from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError, NoEvents
from suchlike.core.options import declared
from suchlike.core.storage.atomic import exclusively
from suchlike.core.storage.draft import Draft
from suchlike.core.storage.ids import SomeIds
from suchlike.data import Source, read_catalog, read_labels
from suchlike.data.dataset import Dataset
from suchlike.data.journal import open_journal
from suchlike.data.reading.event_log import with_settled_users
from suchlike.data.reading.joining import with_catalog_ids
from suchlike.model import Model, load
from suchlike.model.format import ModelFile
from suchlike.model.options import FitKeywords, FitOptions, UpdateKeywords, check_names
from suchlike.training.fit import fit_dataset
from suchlike.training.keywords import queried, read_options
from suchlike.training.live.events import from_exports, with_journal
from suchlike.training.reading import labels_join, split_layout
from suchlike.training.updating import merging
from suchlike.training.updating.digests import matching
from suchlike.training.updating.exports import merge_events, read_export
from suchlike.training.updating.removal import remove


def update(
    model: Model | str | PathLike[str],
    *events: Source,
    catalog: Source | None = None,
    labels: Source | None = None,
    journal: str | PathLike[str] | None = None,
    remove_users: SomeIds | None = None,
    remove_items: SomeIds | None = None,
    threads: int | None = None,
    **options: Unpack[UpdateKeywords],
) -> Model:
    """The model with new data. Given a model's path, it also replaces that file.

    Args:
        *events: Exports. A row that an earlier export had counts once.
        catalog: Its rows replace those with the same id.
        labels: They add to the rest.
        journal: The path or URL of a server's. Its new events count once, and its clicks teach.
        remove_users: These stay out even if their rows come again. The journal forgets them too.
        remove_items: Likewise.
        threads: By default, all cores.
        **options: `weights` add types of event. The rules of `config` replace the recorded ones.
            The overrides of guesses about files are as for `fit`.
    """
    check_names(options, UpdateKeywords)
    events, catalog, labels = queried(options, events, catalog=catalog, labels=labels)
    given: dict[str, Any] = {"catalog": catalog, "labels": labels, "threads": threads, **options}
    given |= {"remove_users": remove_users, "remove_items": remove_items}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(model, Model):
        updated = _updated(model, events, journal, **given)
    else:
        load(model)  # says so if it is no model
        with exclusively(Path(model)), Draft(model) as draft:
            updated = _updated(load(model), events, journal, draft, **given)
            updated.save(draft)
    if journal is not None:
        with open_journal(journal) as opened:
            opened.expire()
            if (removed := updated.file.metadata.removed).get("users"):
                opened.forget(lambda users: matching(users, "user", removed).removed)
    return updated


def _updated(
    model: Model,
    events: Iterable[Source],
    journal: str | PathLike[str] | None,
    draft: Draft | None = None,
    catalog: Source | None = None,
    labels: Source | None = None,
    remove_users: SomeIds = (),
    remove_items: SomeIds = (),
    weights: Mapping[str, float] | None = None,
    config: str | PathLike[str] | None = None,
    threads: int | None = None,
    **layout: Any,
) -> Model:
    forks.require_polars()
    # Not the model's own, which would keep the old events in memory all through the fit.
    inputs, settings = ModelFile(model.file.archive).dataset, model.file.options
    inputs = replace(inputs, events=with_settled_users(inputs.events))
    if config is not None:
        settings = _reconfigured(settings, config)
    if weights is not None:
        all_weights = {**(settings.weights or {}), **weights}
        settings = replace(settings, weights=all_weights)
    if not len(inputs.events):  # the first log sets the layout, and gives something to choose from
        settings = replace(settings, layout=settings.layout | layout)
    merged = replace(inputs, events=from_exports(inputs.events))
    merged = _with_new(merged, events, catalog, labels, settings.layout | layout)
    with nullcontext() if journal is None else open_journal(journal) as opened:
        merged = with_journal(merged, inputs.events, opened, remove_users)
    merged, settings = remove(merged, settings, remove_users, remove_items)
    if not len(merged.events) and (len(inputs.events) or merged.catalog is None):
        raise InputError("That would remove every event, so the model stays as it is.")
    earlier = model if len(inputs.events) or not len(merged.events) else None
    del inputs
    updated = fit_dataset(merged, settings, thread_count(threads), earlier, draft)
    if config is not None:
        updated.check_rules()
    if journal is None and not model.clicks.shelves:
        return updated
    from suchlike.training.live.clicks import with_clicks  # which loads scikit-learn

    return with_clicks(updated, model, journal)


def _reconfigured(settings: FitOptions, config: str | PathLike[str]) -> FitOptions:
    """With the file's rules and weights. Its other settings must be the recorded ones."""
    new, *_ = read_options({"config": config}, None, None)
    may_change = {*declared(UpdateKeywords), "rules", "image_folder", "shelves_only"}
    for name, value in new.given(FitKeywords).items():
        if name not in may_change and value != getattr(settings, name):
            raise InputError(f"{config} changes {name}, which takes a new `suchlike fit`.")
    weights = new.weights or settings.weights
    return replace(settings, weights=weights, rules=new.rules, layout=settings.layout | new.layout)


def _with_new(
    inputs: Dataset,
    exports: Iterable[Source],
    catalog: Source | None,
    labels: Source | None,
    layout: dict[str, Any],
) -> Dataset:
    of_events, of_catalog, of_labels = split_layout(layout)
    if catalog is not None:
        listing = read_catalog(catalog, **of_catalog)
        both = merging.merge_catalogs(inputs.catalog, listing, catalog)
        progress.note(
            "\n".join(
                [*listing.notes, f"{len(both) - len(inputs.catalog or ()):,} of them are new."]
            )
        )
        inputs = replace(inputs, events=with_catalog_ids(inputs.events, both), catalog=both)
    for export in exports:
        try:
            new = read_export(export, inputs.events, **of_events)
        except NoEvents as quiet_day:
            progress.note(str(quiet_day))
            continue
        merged = merge_events(inputs.events, with_catalog_ids(new, inputs.catalog))
        progress.note("\n".join(merged.notes))
        inputs = replace(inputs, events=merged)
    if labels is not None:
        judged = read_labels(labels, **of_labels)
        unknown = labels_join(judged.item, judged.similar_item, inputs.items["item"])
        progress.note("\n".join([*judged.notes, *unknown]))
        inputs = replace(inputs, labels=merging.merge_labels(inputs.labels, judged))
    return inputs
