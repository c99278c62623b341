"""Reads a log where it lies, and deals its events out by person.

Repeats, returns, visits and a user's statistics then never cross from one shard to another.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial, reduce
from typing import NamedTuple

import polars as pl
from pyspark import RDD

from suchlike.data import Events, read_events
from suchlike.data.batches import EventBatch, EventReader, kind_of_values
from suchlike.data.dataset import no_events
from suchlike.data.events import Kind
from suchlike.data.layout import Layout
from suchlike.data.table import Table
from suchlike.data.times import ORDERS, DateOrder
from suchlike.spark.shuffle import exchange, kept, parts_for
from suchlike.spark.sources import Source, joined

_COST_OF_A_ROW = 3  # in a block's entries: with its ids as text, it is larger
_ROWS_AT_ONCE = 1_000_000  # so that each shard's share is still worth sending


class Findings(NamedTuple):
    """What reading some of the log has shown."""

    counts: Counter[str]
    dates: DateOrder
    notes: list[str]

    @classmethod
    def pooled(cls, parts: Iterable["Findings"]) -> "Findings":
        counts, dates, notes = zip(cls(Counter(), DateOrder(), []), *parts, strict=True)
        distinct = dict.fromkeys(note for some in notes for note in some)
        return cls(sum(counts, Counter()), reduce(DateOrder.both, dates), [*distinct])


class Shard(NamedTuple):
    events: Events  # with its own numbers for ids, and no times
    times: pl.DataFrame  # under each order of day and month, until the whole log has settled that
    findings: Findings


_Parcel = pl.DataFrame | Findings


def deal(source: Source, layout: Layout) -> "RDD[Shard]":
    columns, tables = source.roles.chosen, source.tables
    shards = parts_for(_COST_OF_A_ROW * source.rows, source.parts.context)
    read = source.parts.mapPartitionsWithIndex(
        lambda number, parts: _read(tables(number, parts), number, columns, layout)
    )
    group = "basket" if "basket" in columns else "user"
    parcels = exchange(read, shards, lambda _, parcel: _dealt(parcel, pl.col(group), shards))
    if {"user", "basket"} <= columns.keys():
        parcels = exchange(parcels, shards, partial(_by_owner, shards))
    return kept(parcels.map(partial(_shard, kind_of_values(source.roles, layout))))


def _read(
    tables: Iterator[Table], partition: int, columns: dict[str, str], layout: Layout
) -> Iterator[_Parcel]:
    reader = EventReader(columns, layout)
    notes: list[str] = []

    def frames() -> Iterator[pl.DataFrame]:
        with ThreadPoolExecutor(1) as pool:
            for table in tables:
                yield from map(_as_frame, reader.read(table, pool))
                notes.extend(table.notes)

    position = partition << 40
    for frame in joined(frames(), _ROWS_AT_ONCE):
        if "basket" in columns:  # a second dealing would lose the order
            frame = frame.with_columns(position=pl.int_range(position, position + len(frame)))
        yield frame
        position += len(frame)
    yield Findings(reader.counts, reader.times.order, notes)


def _as_frame(batch: EventBatch) -> pl.DataFrame:
    columns = {role: batch.texts[role].to_series() for role in sorted(batch.texts)}
    if batch.values is not None:
        columns["value"] = pl.Series(batch.values)
    if batch.times:
        either = next(iter(batch.times.values()))
        # The second holds only its difference from the first: mostly 0, which packs into nothing.
        first, second = (batch.times.get(order, either) for order in ORDERS)
        columns |= dict(zip(ORDERS, map(pl.Series, (first, second - first)), strict=True))
    return pl.DataFrame(columns)


def _dealt(parcel: _Parcel, key: pl.Expr, shards: int) -> Iterator[tuple[int, _Parcel]]:
    if isinstance(parcel, Findings):
        yield 0, parcel
        return
    frame = parcel.with_columns(shard=key.hash() % shards).drop("owner", strict=False)
    for (shard,), part in frame.partition_by("shard", as_dict=True, include_key=False).items():
        yield shard, part


def _by_owner(shards: int, _: int, parcels: list[_Parcel]) -> Iterator[tuple[int, _Parcel]]:
    """A line with no user follows its basket's user, if there is just one, or else stays alone."""
    frame, findings = _unwrapped(parcels)
    yield 0, findings
    if frame is not None:
        user, basket = pl.col("user"), pl.col("basket")
        sole_user = pl.when(user.min() == user.max()).then(user.min()).over("basket")
        frame = frame.with_columns(owner=user.fill_null(sole_user))
        # Under a basket of its own, or its shard might see just one of the users and join them.
        apart = pl.when(pl.col("owner").is_null()).then(basket + "\0").otherwise(basket)
        yield from _dealt(frame.with_columns(basket=apart), pl.coalesce("owner", basket), shards)


def _unwrapped(parcels: list[_Parcel]) -> tuple[pl.DataFrame | None, Findings]:
    frames = [parcel for parcel in parcels if isinstance(parcel, pl.DataFrame)]
    findings = Findings.pooled(parcel for parcel in parcels if isinstance(parcel, Findings))
    return pl.concat(frames) if frames else None, findings


def _shard(kind: Kind, parcels: list[_Parcel]) -> Shard:
    frame, findings = _unwrapped(parcels)
    if frame is None:
        return Shard(no_events(), pl.DataFrame(), findings)
    if "position" in frame.columns:
        frame = frame.sort("position")
    named = {role: role if role in frame.columns else "none" for role in Layout().columns()}
    times = pl.DataFrame()
    if ORDERS[0] in frame.columns:
        times = frame.select(ORDERS[0], pl.col(ORDERS[1]) + pl.col(ORDERS[0]))
    return Shard(replace(read_events(frame, **named), kind=kind), times, findings)
