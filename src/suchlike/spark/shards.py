"""Reads a log where it lies, and partitions its events by user.

Repeats, returns, visits and a user's statistics then never cross from one shard to another.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import Events
from suchlike.data.dataset import no_events
from suchlike.data.events import COLUMNS, GUEST, MARKS, NUMBERED, Kind
from suchlike.data.parsing.times import ORDERS, DateOrder, Readings
from suchlike.data.reading.batches import EventBatch, EventReader, keeps_guests
from suchlike.data.reading.columns import kind_of_values
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.placeholders import is_placeholder
from suchlike.data.reading.table import Table
from suchlike.spark.distributed import Distributed
from suchlike.spark.rows import NONE, Rows, numbered
from suchlike.spark.sources import Source, in_groups
from suchlike.training.updating.digests import Matches, Removed, matching

_VOTES = pl.Schema({"item": pl.String, "title": pl.String, "votes": pl.Int64})
_LATER_BY = "later by"  # the column of what the other order of day and month adds to a time
_COST_OF_A_ROW = 3  # in a block's entries, since it has more columns
_ROWS_AT_ONCE = 1_000_000  # so that each shard's share is still worth sending


class ReadStats(NamedTuple):
    """What reading some of the log has shown."""

    counts: Counter[str]
    dates: DateOrder = DateOrder()
    notes: Sequence[str] = ()
    placeholders: Sequence[str] = ()  # that stood for users

    @classmethod
    def pooled(cls, parts: Iterable["ReadStats"]) -> "ReadStats":
        counts, dates, notes, placeholders = zip(cls(Counter()), *parts, strict=True)
        total: Counter[str] = Counter()
        for each in counts:
            total.update(each)  # which, unlike +, keeps counts below 0
        distinct = [*dict.fromkeys(chain(*notes))]
        return cls(total, reduce(DateOrder.both, dates), distinct, sorted({*chain(*placeholders)}))


class Shard(NamedTuple):
    events: Events  # with its own numbers for ids, and no times or titles
    times: Readings  # under each order of day and month, until the whole log has settled that
    titles: pl.DataFrame  # item, title and votes; every item has a row
    stats: ReadStats
    matches: dict[str, Matches]  # of removed ids, by noun


_Message = Rows | ReadStats


def read_shards(
    source: Source, layout: Layout, zeros: list[str], removed: Removed, guest_orders: bool
) -> Distributed[Shard]:
    """`zeros` are numbers that stand for no user. The rows of `removed` ids are left out.

    `guest_orders` keeps the orders that name no user, for "bought together" alone.
    """
    columns, tables = source.roles.chosen, source.tables
    shards = source.parts.cluster.parts_for(_COST_OF_A_ROW * source.rows)
    groups = [role for role in ("basket", "order", "user") if role in columns]

    def send(number: int, part: Any) -> Iterator[tuple[int, _Message]]:
        for message in _read(tables(number, part), number, columns, layout, zeros):
            yield from (
                [(0, message)] if isinstance(message, ReadStats) else message.dealt(groups, shards)
            )

    messages = source.parts.exchange(shards, send)
    if len(groups) > 1:
        by_owner = partial(_by_owner, shards, groups[0], guest_orders or keeps_guests(columns))
        messages = messages.exchange(shards, by_owner)
    return messages.map(partial(_shard, kind_of_values(columns, layout), removed)).kept()


def _read(
    tables: Iterator[Table],
    partition: int,
    columns: dict[str, str],
    layout: Layout,
    zeros: list[str],
) -> Iterator[_Message]:
    reader = EventReader(columns, layout)
    notes: list[str] = []
    placeholders: set[str] = set()
    has_orders = bool({"basket", "order"} & columns.keys())

    def batches() -> Iterator[EventBatch]:
        with ThreadPoolExecutor(1) as pool:
            for table in tables:
                yield from reader.read(table, pool)
                notes.extend(table.notes)

    position = partition << 40
    for group in in_groups(batches(), attrgetter("size"), _ROWS_AT_ONCE):
        if not len(rows := _as_rows(group)):
            continue
        if has_orders:  # a second shuffle would lose the order
            rows.columns["position"] = np.arange(position, position := position + len(rows))
        if "order" in columns:
            _blank_placeholders(rows, "order", [])
        if "user" in columns:
            placeholders.update(_blank_placeholders(rows, "user", zeros))
        yield rows if has_orders else _without(rows, rows.columns["user"] == NONE, reader.counts)
    yield ReadStats(reader.counts, reader.times.order, notes, [*placeholders])


def _as_rows(batches: list[EventBatch]) -> Rows:
    rows = Rows({}, {})
    for role in batches[0].texts:
        name = "type" if role == "event_type" else role
        rows.ids[name], rows.columns[name] = numbered(batch.texts[role] for batch in batches)
    if values := [batch.values for batch in batches if batch.values is not None]:
        rows.columns["value"] = np.concatenate(values)
    for name in batches[0].marks:
        rows.columns[name] = np.concatenate([batch.marks[name] for batch in batches])
    if readings := [batch.times for batch in batches if batch.times]:
        first, second = (
            np.concatenate([each.get(order, next(iter(each.values()))) for each in readings])
            for order in ORDERS
        )
        rows.columns["time"] = first
        if (first != second).any():
            rows.columns[_LATER_BY] = second - first
    return rows


def _blank_placeholders(rows: Rows, name: str, zeros: list[str]) -> pl.Series:
    """Returns those that it found."""
    ids = rows.ids[name]
    is_none = pl.select(is_placeholder(pl.lit(ids), zeros)).to_series()
    if is_none.any():
        rows.columns[name][rows.by_id(name, is_none, False)] = NONE
    return ids.filter(is_none)


def _without(rows: Rows, is_nobodys: NDArray[np.bool_], counts: Counter[str]) -> Rows:
    lost = int(np.count_nonzero(is_nobodys))
    counts.update(user=lost, events=-lost)
    return rows.where(~is_nobodys)


def _by_owner(
    shards: int, role: str, keeps_guests: bool, _: int, messages: list[_Message]
) -> Iterator[tuple[int, _Message]]:
    """A line with no user gets its order's user, if there is just one, or else stays a guest's."""
    rows, stats = _joined(messages)
    if rows is not None:
        unnamed = np.count_nonzero(rows.columns["user"] == NONE)
        rows.columns["user"] = as_events(rows, no_events()).with_owners().user
        is_guests = rows.columns["user"] == NONE
        is_nobodys = is_guests & ((rows.columns[role] == NONE) | (not keeps_guests))
        stats.counts.update(
            owned=int(unnamed - is_guests.sum()), guests=int(is_guests.sum() - is_nobodys.sum())
        )
        yield from _without(rows, is_nobodys, stats.counts).dealt(["user", role], shards)
    yield 0, stats


def _joined(messages: list[_Message]) -> tuple[Rows | None, ReadStats]:
    parts = [message for message in messages if isinstance(message, Rows)]
    stats = ReadStats.pooled(message for message in messages if isinstance(message, ReadStats))
    return Rows.joined(parts) if parts else None, stats


def as_events(rows: Rows, rest: Events) -> Events:
    """`rest` has the fields that the rows lack."""
    fields: dict[str, Any] = {"user": np.full(len(rows), GUEST, np.int32)}
    fields |= {name: array for name, array in rows.columns.items() if name in COLUMNS}
    fields |= {f"{name}s": ids.rename(name) for name, ids in rows.ids.items() if name in NUMBERED}
    fields |= {name: None for name in MARKS if name in fields and not fields[name].any()}
    return replace(rest, **fields)


def _shard(kind: Kind, removed: Removed, messages: list[_Message]) -> Shard:
    rows, stats = _joined(messages)
    matches: dict[str, Matches] = {}
    for noun in "user", "item":
        if rows is not None and noun in rows.ids and removed.get(f"{noun}s"):
            matches[noun] = found = matching(rows.ids[noun], noun, removed)
            is_removed = rows.by_id(noun, rows.ids[noun].is_in(found.removed), False)
            rows = Rows.joined([rows.where(~is_removed)])
    if rows is None or not len(rows):
        return Shard(no_events(), {}, pl.DataFrame(schema=_VOTES), stats, matches)
    if "position" in rows.columns:
        order = rows.columns.pop("position").argsort(kind="stable")
        rows = Rows({name: array[order] for name, array in rows.columns.items()}, rows.ids)
    times: Readings = {}
    if (first := rows.columns.pop("time", None)) is not None:
        later_by = rows.columns.get(_LATER_BY)
        times = dict(
            zip(ORDERS, (first, first if later_by is None else first + later_by), strict=True)
        )
    return Shard(
        as_events(rows, replace(no_events(), kind=kind)), times, _votes(rows), stats, matches
    )


def _votes(rows: Rows) -> pl.DataFrame:
    """How many rows give each item each title."""
    if "title" not in rows.ids:
        return rows.ids["item"].to_frame("item").with_columns(title=None, votes=0).cast(_VOTES)
    pairs = pl.DataFrame({name: rows.columns[name] for name in ("item", "title")})
    counted = pairs.group_by("item", "title").len()
    titles = {
        name: rows.ids[name].gather(counted[name].replace(NONE, None)) for name in pairs.columns
    }
    return pl.DataFrame(titles | {"votes": counted["len"]}).cast(_VOTES)
