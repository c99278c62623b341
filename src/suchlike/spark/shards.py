"""Deals a log's rows out by person, so that each shard can be read like a small log.

Repeats, returns, visits and a user's statistics then never cross from one shard to another.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import polars as pl
from pyspark import RDD

from suchlike.data import Events
from suchlike.data.cells import read_ids
from suchlike.data.layout import Layout
from suchlike.data.log import read_tables
from suchlike.data.sources import own_names
from suchlike.data.table import LINE, Batch, without_blanks
from suchlike.data.times import MISSING
from suchlike.spark.moving import exchange, kept, parts_for
from suchlike.spark.sources import Cells, Opened, replay

_COST_OF_A_ROW = 3  # in a block's entries: raw cells are larger


class Shard(NamedTuple):
    events: Events | None  # with its own numbers for ids, and MISSING for an empty time
    skipped: int  # rows with an empty id


class _Parcel(NamedTuple):
    cells: Cells
    skipped: int = 0


def deal(opened: Opened, layout: Layout) -> "RDD[Shard]":
    chosen = opened.roles.chosen
    shards = parts_for(_COST_OF_A_ROW * opened.rows, opened.cells.context)
    parcels = exchange(opened.cells, shards, partial(_by_group, chosen, shards))
    if {"user", "basket"} <= chosen.keys():
        parcels = exchange(parcels, shards, partial(_by_owner, chosen, shards))
    named = {role: chosen.get(role, "none") for role in layout.columns()}
    return kept(parcels.map(partial(_read, replace(layout, **named))))  # type: ignore[arg-type]


def _by_group(
    chosen: dict[str, str], shards: int, _: int, cells: Cells
) -> Iterator[tuple[int, _Parcel]]:
    """By basket if there are any, else by user."""
    item, group = (
        _ids(cells, chosen, "item"),
        _ids(cells, chosen, "basket" if "basket" in chosen else "user"),
    )
    usable = item.is_not_null() & group.is_not_null()
    if not usable.all():
        skipped = len(without_blanks(cells.frame.filter(~usable)))
        yield 0, _Parcel(cells._replace(frame=cells.frame.clear()), skipped)
    yield from _split(
        cells._replace(frame=cells.frame.filter(usable)), group.filter(usable), shards
    )


def _by_owner(
    chosen: dict[str, str], shards: int, _: int, parcels: list[_Parcel]
) -> Iterator[tuple[int, _Parcel]]:
    """A line with no user follows its basket's user, if there is just one, or else stays alone."""
    sources = _by_source(parcels)
    ids = [
        pl.DataFrame({role: _ids(cells, chosen, role) for role in ("user", "basket")})
        for cells in sources
    ]
    user, basket = pl.col("user"), pl.col("basket")
    owner = pl.when(user.min() == user.max()).then(user.min())
    owners = pl.concat(ids).group_by("basket").agg(owner=owner)
    for cells, own in zip(sources, ids, strict=True):
        own = own.join(owners, on="basket", how="left", maintain_order="left")
        person = pl.coalesce("user", "owner")
        # Under a basket of its own, or its shard might see just one of the users and join them.
        apart = pl.when(person.is_null()).then(basket + "\0").otherwise(basket)
        own = own.select(basket=apart, key=pl.coalesce(person, apart))
        name = own_names(cells.table, [chosen["basket"]])[0]
        frame = cells.frame.with_columns(own["basket"].alias(name))
        yield from _split(cells._replace(frame=frame), own["key"], shards)
    if skipped := sum(parcel.skipped for parcel in parcels):
        nothing = parcels[0].cells
        yield 0, _Parcel(nothing._replace(frame=nothing.frame.clear()), skipped)


def _ids(cells: Cells, chosen: dict[str, str], role: str) -> pl.Series:
    return read_ids(Batch(cells.table, cells.frame), own_names(cells.table, [chosen[role]])[0])


def _split(cells: Cells, keys: pl.Series, shards: int) -> Iterator[tuple[int, _Parcel]]:
    frame = cells.frame.with_columns((keys.hash() % shards).alias("\0shard"))
    for (shard,), part in frame.partition_by("\0shard", as_dict=True, include_key=False).items():
        yield shard, _Parcel(cells._replace(frame=part))


def _by_source(parcels: list[_Parcel]) -> list[Cells]:
    """Each source's rows, in their first order: of equal ratings, the later row counts."""
    by_source = attrgetter("source")
    filled = sorted((p.cells for p in parcels if len(p.cells.frame)), key=by_source)
    sources = []
    for _, group in groupby(filled, by_source):
        parts = list(group)
        frame = pl.concat([part.frame for part in parts], how="vertical_relaxed")
        frame = frame if frame[LINE].is_sorted() else frame.sort(LINE)
        sources.append(parts[0]._replace(frame=frame))
    return sources


def _read(layout: Layout, parcels: list[_Parcel]) -> Shard:
    skipped = sum(parcel.skipped for parcel in parcels)
    tables = [
        replace(cells.table, read=partial(replay, [cells.frame])) for cells in _by_source(parcels)
    ]
    return Shard(read_tables(tables, layout, int(MISSING)) if tables else None, skipped)
