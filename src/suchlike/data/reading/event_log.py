"""Reads an event log in one pass, keeping only numbers and each distinct id."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data.buffer import Buffer
from suchlike.data.dataset import joined_devices, some_events
from suchlike.data.events import GUEST, MARKS, Events
from suchlike.data.matrices.merging import Pairs
from suchlike.data.parsing.cells import mangled_id_notes
from suchlike.data.parsing.times import MISSING, Times
from suchlike.data.reading.batches import (
    EventReader,
    ahead,
    check_not_empty,
    keeps_guests,
    notes_on_reading,
)
from suchlike.data.reading.columns import event_roles, kind_of_values
from suchlike.data.reading.id_encoder import IdEncoder
from suchlike.data.reading.layout import Layout, Source
from suchlike.data.reading.memory_check import MemoryBudget
from suchlike.data.reading.names import MAYBE_EVENT_TYPE, plain
from suchlike.data.reading.placeholders import guess_zeros, without_placeholders
from suchlike.data.reading.sources import open_tables
from suchlike.data.reading.table import Table, counted, listed

MAX_EVENTS = 2**31 - 1
_TEXTS = "user", "item", "basket", "order", "event_type", "title"
_REMEMBERED = "user", "item", "value", "time", "order", "event_type"


def read_events(source: Source, **overrides: Any) -> Events:
    """Reads files, a folder, "-", a frame or a SciPy matrix. `overrides` are Layout's fields."""
    return read_log(source, Layout.of(**overrides), guest_orders=False)


def read_log(source: Source, layout: Layout, *, guest_orders: bool) -> Events:
    """`guest_orders` keeps the orders that name no user, for "bought together" alone."""
    guesses_zeros = not hasattr(source, "tocoo")  # a matrix's row 0 is as good a user as any
    return read_tables(open_tables(source, layout), layout, None, guesses_zeros, guest_orders)


def read_tables(
    tables: list[Table],
    layout: Layout,
    earlier: Events | None = None,
    guesses_zeros: bool = True,
    guest_orders: bool = False,
) -> Events:
    """Where the tables leave a doubt, they are read as the `earlier` events were."""
    known = {} if earlier is None else earlier.reading
    roles = event_roles(tables[0], _with_columns(layout, known.get("columns", {}), tables[0]))
    is_a_guess = (
        plain(roles.chosen.get("event_type", "")) in MAYBE_EVENT_TYPE and not layout.event_type
    )
    if is_a_guess and earlier is not None and earlier.type is None:
        del roles.chosen["event_type"]
    reader = EventReader(roles.chosen, layout, known)
    events = read_rows(tables, roles.chosen, reader, earlier)

    zeros = [*known.get("zeros", ())]
    if guesses_zeros:
        zeros += [id for id in guess_zeros(events) if earlier is None or id not in earlier.users]
    events, placeholders = without_placeholders(events, zeros)
    if earlier is not None:
        guest_orders = earlier.guest_orders
    elif keeps_guests(roles.chosen) or events.users.is_empty():
        guest_orders = False
    guest_orders &= events.order is not None
    events = _with_people(events, guest_orders or keeps_guests(roles.chosen), reader.counts)
    check_not_empty(tables[0].name, reader.counts)

    kind = kind_of_values(roles.chosen, layout)
    source = tables[0].name if len(tables) == 1 else counted(len(tables), "file")
    of_tables = [note for table in tables for note in table.notes]
    notes = notes_on_reading(source, of_tables, roles, kind, reader.counts, placeholders)
    shown = reader.times.order.possible
    reading = {
        "columns": roles.chosen,
        "zeros": sorted(set(zeros)),
        "dates": shown[0] if len(shown) == 1 else None,
        "decimal": reader.decimal,
    }
    reading = known | {name: guess for name, guess in reading.items() if guess}
    notes += mangled_id_notes(events.items)
    devices = joined_devices([found for table in tables for found in table.devices])
    return replace(
        events,
        kind=kind,
        guest_orders=guest_orders or (earlier is not None and earlier.guest_orders),
        devices=devices,
        reading=reading,
        notes=(*notes,),
    )


def with_settled_users(events: Events) -> Events:
    """Events that an older release stored, with placeholders and orders' owners settled."""
    if events.reading or not len(events):
        return events
    zeros = guess_zeros(events)
    events, placeholders = without_placeholders(events, zeros)
    if placeholders:
        progress.note(f"In the model's events, took {listed(placeholders)} for no user.")
    events = _with_people(events, events.basket is not None, Counter())
    return replace(events, reading={"zeros": zeros})


def _with_columns(layout: Layout, remembered: dict[str, str], table: Table) -> Layout:
    """The layout with the columns of an earlier export, where the user names no others."""
    given = layout.columns()
    taken = {str(column) for column in given.values()}
    usable = {
        role: column
        for role, column in remembered.items()
        if role in _REMEMBERED and given[role] is None and column in table.columns
    }
    usable = {role: column for role, column in usable.items() if column not in taken}
    return replace(layout, **usable)  # type: ignore[arg-type]


def _with_people(events: Events, keeps_guests: bool, counts: Counter[str]) -> Events:
    """The events with their orders' owners, and without those that are nobody's."""
    if not events.has_guests():
        return events
    unnamed = np.count_nonzero(events.user == GUEST)
    events = events.with_owners()
    is_lost = events.user == GUEST
    guests = int(np.count_nonzero(is_lost))
    if keeps_guests:
        is_lost &= events.order_of_events() == GUEST
    lost = int(np.count_nonzero(is_lost))
    counts.update(owned=int(unnamed) - guests, guests=guests - lost, user=lost, events=-lost)
    return some_events(events, ~is_lost) if lost else events


def read_rows(
    tables: list[Table], columns: dict[str, str], reader: EventReader, earlier: Events | None = None
) -> Events:
    """The rows as they stand. One with no time counts as the oldest, of `earlier` if given."""
    room = MemoryBudget(columns.keys() & {*_TEXTS, "value", "time"})
    if "where 1" not in columns:  # else the length of the tables says little
        room.check_ahead(tables, [columns[role] for role in reader.needed_ids])
    texts = {role: IdEncoder() for role in columns if role in _TEXTS}
    values, times, held = Buffer(np.float32), Times(), 0
    marks = {name: Buffer(np.bool_) for name in MARKS}
    # Parsing, checking and numbering each have a thread, and work on successive batches.
    with progress.task("Reading events") as advance, ThreadPoolExecutor(2) as pool:
        for batch in ahead((b for table in tables for b in reader.read(table, pool)), pool):
            if (held := held + batch.size) > MAX_EVENTS:
                raise InputError(f"The log has over {MAX_EVENTS:,} events. Fit it with --spark.")
            room.check(held)
            for role, cells in batch.texts.items():
                texts[role].add(cells)
            if batch.values is not None:
                values.extend(batch.values)
            for name, is_marked in batch.marks.items():
                marks[name].extend(is_marked)
            times.extend(batch.times)
            advance(batch.size)
        check_not_empty(tables[0].name, reader.counts)
        finishing = {role: pool.submit(texts.pop(role).finish) for role in list(texts)}
        time = _times(times, reader, earlier) if "time" in columns else None
        finished = {role: future.result() for role, future in finishing.items()}

    items, item = finished["item"]
    users, user = finished.get("user") or (items.clear(), np.full(len(item), GUEST, np.int32))
    baskets, basket = finished.get("basket", (None, None))
    orders, order = finished.get("order", (None, None))
    types, type = finished.get("event_type", (None, None))
    titles, title = finished.get("title", (items.clear(), item))
    return Events(
        users=users.rename("user"),
        items=items.rename("item"),
        user=user,
        item=item,
        basket=basket,
        baskets=None if baskets is None else baskets.rename("basket"),
        order=order,
        orders=None if orders is None else orders.rename("order"),
        cancelled=_if_any(marks["cancelled"].whole()),
        refund=_if_any(marks["refund"].whole()),
        type=type,
        types=None if types is None else types.rename("type"),
        value=values.whole() if "value" in columns else None,
        time=time,
        titles=_commonest_titles(item, len(items), title, titles) if len(titles) else None,
    )


def _if_any(marks: NDArray[np.bool_]) -> NDArray[np.bool_] | None:
    return marks if marks.any() else None


def _times(times: Times, reader: EventReader, earlier: Events | None) -> NDArray[np.int64] | None:
    time = times.whole(reader.date_order())
    if not reader.counts["untimed"]:
        return time
    oldest = None if earlier is None else earlier.time
    is_missing = time == MISSING
    if is_missing.all():
        return None
    time[is_missing] = time[~is_missing].min() if oldest is None else oldest.min()
    return time


def _commonest_titles(
    item: NDArray[np.int32], item_count: int, title: NDArray[np.int32], titles: pl.Series
) -> pl.Series:
    pairs = Pairs.of(item, title + 1, shape=(item_count, len(titles) + 1))
    uses = np.diff(np.flatnonzero(pairs.is_first), append=len(item))
    uses[pairs.columns == 0] = 0  # no title
    best_first = np.lexsort((-uses, pairs.matrix(None).row_of_entries()))
    best = pairs.columns[best_first[np.cumsum(pairs.sizes) - pairs.sizes]]
    return pl.concat([titles.clear(1), titles]).gather(best).rename("title")
