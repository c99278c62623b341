"""Folds a journal's events into a model's, so that one which an export also has counts once.

A journal's row stands in until an export brings the same event, with its order, quantity and all.
The export's row then takes its place, and can take no other's.
"""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from suchlike import progress
from suchlike.core.storage.ids import SomeIds, as_texts
from suchlike.data import DAY, Events
from suchlike.data.dataset import Dataset, no_events, some_events
from suchlike.data.events import GUEST, Origin
from suchlike.data.journal import Journal
from suchlike.data.journal.frames import EVENTS, events_frame
from suchlike.data.matrices.feedback import Effect, effect_of_type
from suchlike.data.reading.names import SESSION, plain
from suchlike.data.reading.table import counted
from suchlike.training.live.repeats import find_repeats, is_dated
from suchlike.training.updating.digests import digest, matching, with_ids
from suchlike.training.updating.stacking import stacked

_VISIT_GAP = DAY // 48
_SAME_WORDS = {
    "purchase": (Effect.LIKE, "purchase|buy|bought|order|transaction|sale"),
    "cart": (Effect.BROWSE, "cart|basket|bag"),
    "click": (Effect.BROWSE, "click|select"),
    "view": (Effect.BROWSE, "view|pv|detail|visit"),
}


def with_journal(
    dataset: Dataset, earlier: Events, journal: Journal | None, removed_users: SomeIds
) -> Dataset:
    """A dataset of exports, with the journal's rows that `earlier` has and those that are new."""
    serials, new = dict(earlier.reading.get("journals", {})), EVENTS.to_frame()
    if journal is not None:
        new = events_frame(journal.events(serials.get(id := journal.id(), 0)))
        serials[id] = new["serial"][-1] if len(new) else serials.get(id, 0)
    if not serials:
        return dataset
    if journal is not None and (asked := set(as_texts(removed_users))):
        # One whom only the journal knows is no mistyped id.
        asked = {user for user in asked & journal.users() if user not in earlier.users}
        dataset = replace(dataset, removed=with_ids(dataset.removed, "user", asked))
    gone = matching(new["user"].unique(), "user", dataset.removed).removed
    # A click shows where the model put an item. As an event, it would confirm that choice.
    is_taken = pl.col("type").is_in(["cart", "purchase"]).fill_null(False)
    new = new.filter(~pl.col("user").is_in(gone), is_taken | pl.col("request").is_null())
    is_anonymous = len(dataset.events) > 0 and dataset.events.users.is_empty()
    visits = _by_person(_in_visits(new)) if is_anonymous else _in_visits(new)
    rows = pl.concat([_journaled(earlier), visits], how="diagonal_relaxed")
    rows = rows.filter(~pl.col("basket").is_in(dataset.removed.get("users", [])).fill_null(False))
    events, repeats = _combined(dataset.events, rows)
    notes = [f"The journal has {counted(len(new), 'new event')}, beside clicks."] * (
        journal is not None
    )
    notes += [f"Counted once {counted(repeats, 'event')} that an export has too."] * (repeats > 0)
    if notes:
        progress.note(" ".join(notes))
    return replace(dataset, events=replace(events, reading=events.reading | {"journals": serials}))


def from_exports(events: Events) -> Events:
    """The rows that exports gave, as they gave them."""
    if events.origin is None:
        return events
    if not (is_exported := events.origin != Origin.JOURNAL).any():
        return no_events()
    if events.reading.get("typed_by_journal"):
        events = replace(events, type=None, types=None)
    return some_events(events, is_exported)


def _combined(exported: Events, rows: pl.DataFrame) -> tuple[Events, int]:
    """All these rows, and how many were dropped as repeats of exported ones."""
    needs_types = _are_sales(exported) and rows["type"].is_in(["view", "click", "cart"]).any()
    if exported.type is None and (needs_types or exported.reading.get("typed_by_journal")):
        exported = replace(
            exported,
            type=np.zeros(len(exported), np.int32),
            types=pl.Series(["purchase"]),
            reading=exported.reading | {"typed_by_journal": True},
        )
    if rows.is_empty():
        return exported, 0
    live = _like(exported, rows)
    if not len(exported):
        return live, 0
    both = stacked(exported, live)
    assert both.origin is not None
    repeats, originals = find_repeats(both, len(exported))
    both.origin[originals] = Origin.BOTH
    keep = np.ones(len(both), np.bool_)
    keep[repeats] = False
    return some_events(both, keep), len(repeats)


def _journaled(events: Events) -> pl.DataFrame:
    """The rows that only a journal has given, with their ids."""
    events = no_events() if events.origin is None else events.take(events.origin == Origin.JOURNAL)
    columns = {
        name: getattr(events, f"{name}s").gather(pl.Series(numbers).replace(GUEST, None))
        for name in ("user", "item", "type", "basket", "order")
        if (numbers := getattr(events, name)) is not None
    }
    if "order" in columns:
        columns.setdefault("basket", columns.pop("order"))
    return pl.DataFrame(columns | ({} if events.time is None else {"time": events.time}))


def _in_visits(events: pl.DataFrame) -> pl.DataFrame:
    """With a basket for the purchases of each visit, and another for the rest of it."""
    whose = pl.col("user"), pl.col("type").eq_missing("purchase")
    visit = (pl.col("time").diff().fill_null(0) > _VISIT_GAP).cum_sum().over(whose)
    rows = events.sort("time", "serial").with_columns(visit=visit)
    basket = pl.format("journal {}", pl.col("serial").min().over(*whose, "visit"))
    return rows.select("user", "item", "type", "time", basket=basket)


def _by_person(rows: pl.DataFrame) -> pl.DataFrame:
    """With one basket for each user, as a log without users takes each basket for a person."""
    return rows.with_columns(basket=pl.Series(list(map(digest, rows["user"])), dtype=pl.String))


def _are_sales(events: Events) -> bool:
    columns = events.reading.get("columns", {})
    are_visits = plain(columns.get("basket") or columns.get("order", "")) in SESSION
    return events.kind == "quantity" or (events.order_of_events() is not None and not are_visits)


def _like(log: Events, rows: pl.DataFrame) -> Events:
    """The rows with the columns that the log has, and in its words."""
    is_first, has_users = not len(log), not len(log) or not log.users.is_empty()
    ids = {
        "item": rows["item"],
        "user": rows["user"] if has_users else rows["user"].clear(len(rows)),
    }
    if log.type is not None or is_first:
        ids["type"] = rows["type"].fill_null("").replace(_type_names(log))
    if log.basket is not None or not has_users:
        # A catalogue's first log may come after the journal's rows, which then have no visits.
        alone = "journal row " + pl.int_range(len(rows), eager=True).cast(pl.String)
        ids["order" if log.basket is None else "basket"] = rows["basket"].fill_null(alone)
    columns: dict[str, Any] = {"origin": np.full(len(rows), Origin.JOURNAL, np.int8)}
    for name, cells in ids.items():
        columns[f"{name}s"] = cells.drop_nulls().unique().sort().rename(name)
        columns[name] = (cells.rank("dense").cast(pl.Int32) - 1).fill_null(GUEST).to_numpy()
    if log.value is not None:
        usual = np.median(log.value) if log.kind == "rating" else 1
        columns["value"] = np.full(len(rows), usual, np.float32)
    if is_dated(log) or is_first:
        columns["time"] = rows["time"].to_numpy()
    elif log.time is not None:
        columns["time"] = log.time.max() + 10**6 * np.arange(1, len(rows) + 1)
    return Events(kind=log.kind, **columns)


def _type_names(log: Events) -> dict[str, str]:
    """The log's commonest word for each of the journal's types, such as "buy" for "purchase"."""
    known: list[str] = []
    if log.type is not None and log.types is not None:
        known = log.types.gather(np.argsort(-np.bincount(log.type), kind="stable")).to_list()
    names = {}
    for type, (effect, words) in _SAME_WORDS.items():
        alike = (name for name in known if effect_of_type(name) == effect)
        names[type] = next((name for name in alike if re.search(words, name)), type)
    for type, other in ("click", "view"), ("view", "click"):
        if names[type] not in known and (names[other] in known or other == "view"):
            names[type] = names[other]
    has_views = names["view"] in known or not known
    return names | {"": names["view"] if has_views else known[0]}
