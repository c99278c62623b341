"""Reads a log where it lies, and partitions its events by user.

Repeats, returns, visits and a user's statistics then never cross from one shard to another.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import polars as pl

from suchlike.data import Events
from suchlike.data.dataset import no_events
from suchlike.data.events import Kind
from suchlike.data.formats.frames import frame_table
from suchlike.data.parsing.times import ORDERS, DateOrder
from suchlike.data.reading.batches import EventBatch, EventReader, keeps_guests
from suchlike.data.reading.columns import kind_of_values
from suchlike.data.reading.event_log import read_rows
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.placeholders import is_placeholder
from suchlike.data.reading.table import Table
from suchlike.spark.distributed import Distributed
from suchlike.spark.sources import Source, joined
from suchlike.training.updating.digests import Matches, Removed, matching

APART = "\0"  # after the id of an order, in the lines of it that stay a guest's
_COST_OF_A_ROW = 3  # in a block's entries: with its ids as text, it is larger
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
    events: Events  # with its own numbers for ids, and no times
    times: pl.DataFrame  # under each order of day and month, until the whole log has settled that
    stats: ReadStats
    matches: dict[str, Matches]  # of removed ids, by noun


_Message = pl.DataFrame | ReadStats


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
            yield from _partitioned(message, pl.coalesce(groups), shards)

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

    def frames() -> Iterator[pl.DataFrame]:
        with ThreadPoolExecutor(1) as pool:
            for table in tables:
                yield from map(_as_frame, reader.read(table, pool))
                notes.extend(table.notes)

    position = partition << 40
    for frame in joined(frames(), _ROWS_AT_ONCE):
        if has_orders:  # a second shuffle would lose the order
            frame = frame.with_columns(position=pl.int_range(position, position + len(frame)))
        position += len(frame)
        if "order" in columns:
            frame = frame.with_columns(pl.when(~is_placeholder(pl.col("order"))).then("order"))
        if "user" in columns:
            is_none = frame.select(is_placeholder(pl.col("user"), zeros)).to_series()
            placeholders.update(frame["user"].filter(is_none).unique())
            frame = frame.with_columns(pl.when(~is_none).then("user"))
        if not has_orders:
            frame = _without_rows(frame, pl.col("user").is_null(), reader.counts)
        yield frame
    yield ReadStats(reader.counts, reader.times.order, notes, [*placeholders])


def _without_rows(frame: pl.DataFrame, is_nobodys: pl.Expr, counts: Counter[str]) -> pl.DataFrame:
    kept = frame.filter(~is_nobodys)
    counts.update(user=len(frame) - len(kept), events=len(kept) - len(frame))
    return kept


def _as_frame(batch: EventBatch) -> pl.DataFrame:
    columns = {role: batch.texts[role].to_series() for role in sorted(batch.texts)}
    if batch.values is not None:
        columns["value"] = pl.Series(batch.values)
    if "cancelled" in batch.marks:
        columns["cancelled"] = pl.Series(batch.marks["cancelled"])
    if "refund" in batch.marks:
        columns["price"] = -pl.Series(batch.marks["refund"]).cast(pl.Int8)
    if batch.times:
        either = next(iter(batch.times.values()))
        # The second holds only its difference from the first: mostly 0, which packs into nothing.
        first, second = (batch.times.get(order, either) for order in ORDERS)
        columns |= dict(zip(ORDERS, map(pl.Series, (first, second - first)), strict=True))
    return pl.DataFrame(columns)


def _partitioned(message: _Message, key: pl.Expr, shards: int) -> Iterator[tuple[int, _Message]]:
    if isinstance(message, ReadStats):
        yield 0, message
        return
    frame = message.with_columns(shard=key.hash() % shards)
    for (shard,), part in frame.partition_by("shard", as_dict=True, include_key=False).items():
        yield shard, part


def _by_owner(
    shards: int, role: str, keeps_guests: bool, _: int, messages: list[_Message]
) -> Iterator[tuple[int, _Message]]:
    """A line with no user gets its order's user, if there is just one, or else stays a guest's."""
    frame, stats = _concatenated(messages)
    if frame is not None:
        user, order, unnamed = pl.col("user"), pl.col(role), frame["user"].null_count()
        sole_user = pl.when(user.min() == user.max()).then(user.min()).over(role)
        frame = frame.with_columns(user.fill_null(pl.when(order.is_not_null()).then(sole_user)))
        stats.counts.update(owned=unnamed - frame["user"].null_count())
        is_nobodys = user.is_null() & (order.is_null() | (not keeps_guests))
        frame = _without_rows(frame, is_nobodys, stats.counts)
        stats.counts.update(guests=frame["user"].null_count())
        # Under an order of its own, or its shard might see just one of the users and join them.
        apart = pl.when(user.is_null()).then(order + APART).otherwise(order).alias(role)
        yield from _partitioned(frame.with_columns(apart), pl.coalesce(user, order), shards)
    yield 0, stats


def _concatenated(messages: list[_Message]) -> tuple[pl.DataFrame | None, ReadStats]:
    frames = [message for message in messages if isinstance(message, pl.DataFrame)]
    stats = ReadStats.pooled(message for message in messages if isinstance(message, ReadStats))
    return pl.concat(frames) if frames else None, stats


def _shard(kind: Kind, removed: Removed, messages: list[_Message]) -> Shard:
    frame, stats = _concatenated(messages)
    matches: dict[str, Matches] = {}
    for noun in "user", "item":
        if frame is not None and noun in frame.columns and removed.get(f"{noun}s"):
            matches[noun] = found = matching(frame[noun].unique().drop_nulls(), noun, removed)
            frame = frame.filter(~pl.col(noun).is_in(found.removed).fill_null(False))
    if frame is None or frame.is_empty():
        return Shard(no_events(), pl.DataFrame(), stats, matches)
    if "position" in frame.columns:
        frame = frame.sort("position")
    roles = {role: role for role in Layout().columns() if role in frame.columns}
    roles |= {"status": "cancelled"} if "cancelled" in frame.columns else {}
    roles |= {"price": "price"} if "price" in frame.columns else {}
    times = pl.DataFrame()
    if ORDERS[0] in frame.columns:
        times = frame.select(ORDERS[0], pl.col(ORDERS[1]) + pl.col(ORDERS[0]))
    events = read_rows([frame_table(frame)], roles, EventReader(roles, Layout()))
    return Shard(replace(events, kind=kind), times, stats, matches)
