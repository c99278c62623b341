"""Reads an event log in one pass, keeping only numbers and each distinct id."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data.batches import (
    EventReader,
    ahead,
    check_not_empty,
    kind_of_values,
    notes_on_reading,
)
from suchlike.data.buffer import Buffer
from suchlike.data.cells import mangled_id_notes
from suchlike.data.columns import event_roles
from suchlike.data.events import GUEST, Events
from suchlike.data.id_encoder import IdEncoder
from suchlike.data.layout import Layout, Source
from suchlike.data.memory_check import MemoryBudget
from suchlike.data.merging import Pairs
from suchlike.data.sources import open_tables
from suchlike.data.table import Table, counted
from suchlike.data.times import MISSING, Times

MAX_EVENTS = 2**31 - 1


def read_events(source: Source, **overrides: Any) -> Events:
    """Reads files, a folder, "-", a frame or a SciPy matrix. `overrides` are Layout's fields."""
    layout = Layout.of(**overrides)
    return read_tables(open_tables(source, layout), layout)


def read_tables(tables: list[Table], layout: Layout, oldest: int | None = None) -> Events:
    """A row with no time counts as the `oldest`, by default the oldest of these."""
    roles = event_roles(tables[0], layout)
    reader, room = EventReader(roles.chosen, layout), MemoryBudget(roles.chosen)
    room.check_ahead(tables, [roles.chosen[role] for role in reader.needed_ids])
    texts = {role: IdEncoder() for role in roles.chosen if role not in ("value", "time")}
    values, times, held = Buffer(np.float32), Times(), 0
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
            times.extend(batch.times)
            advance(batch.size)
        check_not_empty(tables[0].name, reader.counts)
        finishing = {role: pool.submit(texts.pop(role).finish) for role in list(texts)}
        time = times.whole(reader.times.order.settled()) if "time" in roles.chosen else None
        if time is not None and reader.counts["untimed"]:
            time = _with_none_missing(time, oldest)
        finished = {role: future.result() for role, future in finishing.items()}

    items, item = finished["item"]
    users, user = finished.get("user") or (items.clear(), np.full(len(item), GUEST, np.int32))
    baskets, basket = finished.get("basket", (None, None))
    types, type = finished.get("event_type", (None, None))
    titles, title = finished.get("title", (items.clear(), item))
    kind = kind_of_values(roles, layout)
    source = tables[0].name if len(tables) == 1 else counted(len(tables), "file")
    of_tables = [note for table in tables for note in table.notes]
    notes = notes_on_reading(source, of_tables, roles, kind, reader.counts)
    return Events(
        users=users.rename("user"),
        items=items.rename("item"),
        user=user,
        item=item,
        basket=basket,
        baskets=None if baskets is None else baskets.rename("basket"),
        type=type,
        types=None if types is None else types.rename("type"),
        value=values.whole() if "value" in roles.chosen else None,
        time=time,
        kind=kind,
        titles=_commonest_titles(item, len(items), title, titles) if len(titles) else None,
        notes=(*notes, *mangled_id_notes(items)),
    )


def _with_none_missing(time: NDArray[np.int64], oldest: int | None) -> NDArray[np.int64] | None:
    is_missing = time == MISSING
    if is_missing.all():
        return None
    time[is_missing] = time[~is_missing].min() if oldest is None else oldest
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
