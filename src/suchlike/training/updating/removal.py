"""Takes users and items out of a model for good."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage import Texts, pack_texts
from suchlike.core.storage.ids import Ids, SomeIds, as_texts
from suchlike.data import Labels
from suchlike.data.buffer import gather
from suchlike.data.dataset import (
    Dataset,
    joined_devices,
    labels_frame,
    named_by,
    some_events,
    sorted_positions,
)
from suchlike.data.events import GUEST
from suchlike.data.reading.joining import other_names
from suchlike.data.reading.table import counted
from suchlike.model.options import FitOptions
from suchlike.model.rules import Rules
from suchlike.training.updating.digests import Removed, matching, with_ids
from suchlike.training.updating.merging import some_of_catalog


def remove(
    inputs: Dataset, settings: FitOptions, users: SomeIds, items: SomeIds
) -> tuple[Dataset, FitOptions]:
    """Without these, and without any that were removed before and have come back."""
    removed, newly = inputs.removed, {}
    for noun, asked in ("user", users), ("item", items):
        if new := set(as_texts(asked)) - {*matching(as_texts(asked), noun, removed).removed}:
            known = _known_ids(inputs)[noun]
            ids = Ids(noun, Texts(pack_texts(noun, known), noun), [0, len(known)])
            ids.numbers(new)  # a mistyped id must not pass for a removal
            newly[noun] = len(new)
            if noun == "item":  # With no row in the catalogue, it would return under these.
                new |= other_names(inputs.catalog, new) - {*known}
            removed = with_ids(removed, noun, new)
    inputs, rules = without_removed(inputs, removed, settings.rules, newly)
    return inputs, replace(settings, rules=rules)


def without_removed(
    inputs: Dataset, removed: Removed, rules: dict[str, Any], newly: dict[str, int] | None = None
) -> tuple[Dataset, dict[str, Any]]:
    """The data and the rules without the removed ids. `newly` counts those just asked for."""
    if not any(removed.values()):
        return inputs, rules
    gone, notes = {}, []
    for noun, ids in _known_ids(inputs).items():
        found = matching(ids, noun, removed)
        gone[noun] = pl.Series(found.removed, dtype=pl.String)
        notes += found.notes(noun, newly=(newly or {}).get(noun, 0))
    if (devices := inputs.events.devices) is not None:
        # Whatever was done on a user's device with no sign-in may have been their doing.
        theirs = devices.filter(pl.col("user").is_in(gone["user"].implode()))["device"].unique()
        removed = with_ids(removed, "user", theirs)
        gone["user"] = pl.concat([gone["user"], theirs])
        notes += [f"Also removed {counted(len(theirs), 'device')} of theirs."] * (len(theirs) > 0)
        left = devices.filter(~pl.col("device").is_in(gone["user"].implode()))
        inputs = replace(inputs, events=replace(inputs.events, devices=joined_devices([left])))
    if notes:
        progress.note("\n".join(notes))
    rules = Rules.of(rules).without(set(gone["item"])).as_table()
    return replace(_without(inputs, gone["user"], gone["item"]), removed=removed), rules


def _known_ids(inputs: Dataset) -> dict[str, pl.Series]:
    named = [inputs.items["item"]]
    if inputs.labels is not None:
        named += [inputs.labels.item, inputs.labels.similar_item]
    users, devices = inputs.events.users, inputs.events.devices
    if devices is not None:  # a user or a device may have no event of its own
        users = pl.concat([users, *devices]).unique().sort()
    return {"user": users, "item": pl.concat(named).unique().sort()}


def _naming(numbers: NDArray[np.int32], ids: pl.Series, known: pl.Series) -> NDArray[np.bool_]:
    """Whether each number is that of one of these ids. A guest's never is."""
    is_named = named_by(sorted_positions(ids, known), len(known))
    is_named[GUEST] = False
    return gather(is_named, numbers)


def _without(inputs: Dataset, users: pl.Series, items: pl.Series) -> Dataset:
    events, catalog, labels = inputs.events, inputs.catalog, inputs.labels
    if users.is_empty() and items.is_empty():
        return inputs
    gone = _naming(events.user, users, events.users) | _naming(events.item, items, events.items)
    if len(events) and gone.all():
        raise InputError("That would remove every event, so the model stays as it is.")
    if catalog is not None and (listed := catalog.items.is_in(items.implode())).any():
        catalog = some_of_catalog(catalog, ~listed)
    if labels is not None:
        names_one = pl.any_horizontal(pl.col("^.*item$").is_in(items.implode()).fill_null(False))
        columns: dict[str, Any] = labels_frame(labels).filter(~names_one).to_dict()
        labels = Labels(**columns)
    return Dataset(some_events(events, ~gone) if gone.any() else events, catalog, labels)
