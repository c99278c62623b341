"""Takes users and items out of a model for good."""

import hashlib
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.core.storage import Texts, pack_texts
from suchlike.core.storage.ids import Ids, SomeIds, as_texts
from suchlike.data import Labels
from suchlike.data.dataset import Dataset, labels_frame, positions, some_events
from suchlike.data.table import counted
from suchlike.model.assembly import Settings
from suchlike.model.rules import Rules
from suchlike.training.updating.merging import some_of_catalog


def remove(
    inputs: Dataset, settings: Settings, users: SomeIds, items: SomeIds
) -> tuple[Dataset, Settings]:
    """Without these, and without any that were removed before and have come back."""
    named = [inputs.items["item"]]
    if inputs.labels is not None:
        named += [inputs.labels.item, inputs.labels.similar_item]
    known = {"user": inputs.events.users, "item": pl.concat(named).unique().sort()}
    removed, present = {}, {}
    for noun, asked in ("user", users), ("item", items):
        digests = set(settings.removed.get(f"{noun}s", ()))
        if new := {id for id in as_texts(asked) if _digest(id) not in digests}:
            ids = Ids(noun, Texts(pack_texts(noun, known[noun]), noun), [0, len(known[noun])])
            ids.numbers(new)  # a mistyped id must not pass for a removal
            progress.note(f"Removed {counted(len(new), noun)} for good.")
        digests |= set(map(_digest, new))
        removed[f"{noun}s"] = sorted(digests)
        gone = [id for id in known[noun] if _digest(id) in digests] if digests else []
        present[noun] = pl.Series(gone, dtype=pl.String)
    rules = Rules.of(settings.rules).without(set(present["item"])).as_table()
    settings = replace(settings, removed=removed, rules=rules)
    return _without(inputs, present["user"], present["item"]), settings


def _without(inputs: Dataset, users: pl.Series, items: pl.Series) -> Dataset:
    events, catalog, labels = inputs.events, inputs.catalog, inputs.labels
    if users.is_empty() and items.is_empty():
        return inputs
    gone = np.isin(events.user, positions(users, events.users))
    gone |= np.isin(events.item, positions(items, events.items))
    if catalog is not None and (listed := catalog.items.is_in(items.implode())).any():
        catalog = some_of_catalog(catalog, ~listed)
    if labels is not None:
        names_one = pl.any_horizontal(pl.col("^.*item$").is_in(items.implode()).fill_null(False))
        columns: dict[str, Any] = labels_frame(labels).filter(~names_one).to_dict()
        labels = Labels(**columns)
    return Dataset(some_events(events, ~gone), catalog, labels)


def _digest(id: str) -> str:
    """Enough to know an id if it comes again, without keeping it."""
    return hashlib.sha256(id.encode()).hexdigest()[:32]
