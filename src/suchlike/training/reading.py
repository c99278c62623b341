"""Reads a fit's files, and says how well they joined."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.storage.ids import twins_among
from suchlike.data import Source, read_catalog, read_labels
from suchlike.data.dataset import Dataset, no_events
from suchlike.data.reading.event_log import read_log
from suchlike.data.reading.joining import with_catalog_ids
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.table import counted, listed
from suchlike.model.options import FitOptions

_FIRST_ROWS = 100_000
_WORKED_EXAMPLE = 20  # a log of fewer events may be meant to give empty lists


def read_dataset(
    events: Source | None, catalog: Source | None, labels: Source | None, options: FitOptions
) -> Dataset:
    of_events, of_catalog, of_labels = split_layout(options.layout)
    for name, source, overrides in ("catalog", catalog, of_catalog), ("labels", labels, of_labels):
        if source is None and overrides:
            flag = f"--{name}-{next(iter(overrides))}"
            raise InputError(f"{flag} describes a file that is not given. Name it with --{name}.")
    if events is None and catalog is None:
        raise InputError("There is nothing to fit. Name some events, or a --catalog.")
    if events is None and of_events:
        raise InputError(f"--{next(iter(of_events))} describes events, and none are given.")
    # The events are the largest, so a fault in another file shows before the long read.
    listing = None if catalog is None else read_catalog(catalog, **of_catalog)
    judged = None if labels is None else read_labels(labels, **of_labels)
    log = no_events()
    if events is not None:
        is_default = options.measure is None and options.visit_gap is None
        log = read_log(events, Layout.of(**of_events), guest_orders=is_default)
    inputs = Dataset(with_catalog_ids(log, listing), listing, judged and judged.in_force())

    lines = [*inputs.events.notes]
    if listing is not None:
        lines += listing.notes
        lines += [_catalog_join(inputs.events.items, listing.items)] * (events is not None)
    if judged is not None:
        lines += [
            *judged.notes,
            *labels_join(judged.item, judged.similar_item, inputs.items["item"]),
        ]
    progress.note("\n".join(lines))
    return inputs


def check_pairs(dataset: Dataset, names_measure: bool) -> None:
    """Refuses a log that, with no catalogue or labels, could give no list at all."""
    events = dataset.events
    is_example = len(events) < _WORKED_EXAMPLE
    if dataset.catalog is not None or dataset.labels is not None or (is_example and names_measure):
        return
    # Most logs show a pair in their first rows.
    parts = [events.take(np.arange(min(len(events), _FIRST_ROWS))), events]
    if not any(_has_two(part.people(), part.item) for part in parts):
        fault = "No user or basket has two different items"
    elif not (is_example or names_measure) and not any(
        _has_two(part.item, part.people()) for part in parts
    ):
        fault = "No item has two different users or baskets"
    else:
        return
    raise InputError(
        f"{fault}, so there is nothing to recommend. Check --user, --item and --basket against "
        "the columns above, or add a --catalog."
    )


def _has_two(group: NDArray[np.int32], member: NDArray[np.int32]) -> bool:
    """Whether some group has two different members."""
    some = np.empty(group.max(initial=0) + 1, member.dtype)
    some[group] = member
    return bool((some[group] != member).any())


def split_layout(
    layout: Mapping[str, Any],
) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The overrides that are set: for the events, the catalogue and the labels."""
    parts: dict[str, dict[str, Any]] = {"": {}, "catalog_": {}, "labels_": {}}
    for name, value in layout.items():
        if value is not None:
            prefix = max((prefix for prefix in parts if name.startswith(prefix)), key=len)
            parts[prefix][name.removeprefix(prefix)] = value
    return parts[""], parts["catalog_"], parts["labels_"]


def labels_join(item: pl.Series, similar_item: pl.Series, known: pl.Series) -> list[str]:
    """What to say of labels that name unknown items. If no label is usable, that is an error."""
    unusable = ~(item.is_in(known.implode()) & similar_item.is_in(known.implode()))
    if not unusable.any():
        return []
    unknown = _without(pl.concat([item, similar_item]).unique(maintain_order=True), known)
    near_misses = _near_misses(twins_among(unknown, known), "in the labels", "among the items")
    if unusable.all():
        raise InputError(
            f"No label joins two known items. The labels have ids such as {_examples(unknown)}, "
            f"and the items such as {_examples(known)}.{near_misses or ' Spell them alike.'}"
        )
    return [
        f"Left out {counted(int(unusable.sum()), 'label')} naming "
        f"{counted(len(unknown), 'unknown item')}, such as {_examples(unknown)}.{near_misses}"
    ]


def _catalog_join(with_events: pl.Series, in_catalog: pl.Series) -> str:
    unlisted = _without(with_events, in_catalog)
    joined = len(with_events) - len(unlisted)
    line = f"The catalogue lists {joined:,} of the {counted(len(with_events), 'item')} with events."
    if unlisted.is_empty():
        return line
    unused = _without(in_catalog, with_events)
    twins = twins_among(unlisted, unused)
    line += _near_misses(twins, "in the events", "in the catalogue")
    if joined >= len(unlisted) or len(twins) > joined:  # then the columns are the right ones
        return line
    line += f" Only the events name {_examples(unlisted)}"
    if len(unused):
        line += f", and only the catalogue {_examples(unused)}"
    return f"{line}: check --item and --catalog-item."


def _near_misses(twins: dict[str, str], here: str, there: str) -> str:
    if not twins:
        return ""
    id, twin = next(iter(twins.items()))
    return (
        f" {counted(len(twins), 'more item')} would join but for leading zeros, '.0', case or "
        f"spaces, such as {listed([id])} {here} and {listed([twin])} {there}. Spell them alike."
    )


def _without(ids: pl.Series, others: pl.Series) -> pl.Series:
    return ids.filter(~ids.is_in(others.implode()))


def _examples(ids: pl.Series) -> str:
    return listed(ids.head(3).to_list())
