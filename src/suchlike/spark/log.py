"""A log that lies in shards: what is true of it as a whole, and each shard's matrices."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data import Catalog, Events
from suchlike.data.dataset import no_events, positions
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import (
    Interactions,
    SizeHistograms,
    notes_on_counting,
    outsized,
)
from suchlike.data.matrices.whole_log import WholeLog, survey
from suchlike.data.parsing.cells import mangled_id_notes
from suchlike.data.parsing.times import MISSING
from suchlike.data.reading.batches import (
    check_not_empty,
    keeps_guests,
    notes_on_reading,
)
from suchlike.data.reading.columns import kind_of_values
from suchlike.data.reading.joining import with_catalog_ids
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.placeholders import placeholder_zeros, telling_users
from suchlike.model.options import FitOptions
from suchlike.spark.cluster import cores
from suchlike.spark.distributed import Distributed
from suchlike.spark.merged import MergedShard, Sums
from suchlike.spark.shards import ReadStats, Shard, read_shards
from suchlike.spark.sources import Source
from suchlike.training.updating.digests import Matches, Removed

Result = TypeVar("Result")


class ShardStats(NamedTuple):
    """Statistics of one shard, or of several combined."""

    stats: ReadStats
    events: int
    users: int
    telling_users: pl.DataFrame
    matches: list[dict[str, Matches]]
    titles: pl.DataFrame  # item, title and votes; every item has a row
    types: pl.Series
    times: pl.DataFrame  # the first and the last, under each order of day and month

    @classmethod
    def of(cls, shard: Shard) -> "ShardStats":
        events = shard.events
        types = pl.Series(dtype=pl.String) if events.types is None else events.types
        return cls(
            shard.stats,
            len(events),
            len(events.users),
            telling_users(events),
            [shard.matches],
            shard.titles,
            types,
            _ends(pl.DataFrame(shard.times)),
        )

    @classmethod
    def pooled(cls, parts: list["ShardStats"]) -> "ShardStats":
        stats, events, users, telling, matches, titles, types, times = zip(*parts, strict=True)
        return cls(
            ReadStats.pooled(stats),
            sum(events),
            sum(users),
            pl.concat(telling),
            [*chain(*matches)],
            pl.concat(titles).group_by("item", "title").sum(),
            pl.concat(types).unique().sort(),
            _ends(pl.concat(times, how="diagonal")),
        )


def _ends(times: pl.DataFrame) -> pl.DataFrame:
    times = times.select(pl.all().replace(MISSING, None))
    return pl.concat([times.min(), times.max()])


class Log:
    """An event log on Spark. The constructor reads the source."""

    def __init__(
        self,
        source: Source,
        layout: Layout,
        request: FitOptions,
        removed: Removed,
        catalog: Catalog | None,
    ) -> None:
        columns = source.roles.chosen
        guest_orders = request.measure is None and request.visit_gap is None
        guest_orders &= {"user", "order"} <= columns.keys() and not keeps_guests(columns)
        shards = read_shards(source, layout, [], removed, guest_orders)
        totals = shards.map(ShardStats.of).reduce(ShardStats.pooled)
        zeros = placeholder_zeros(totals.telling_users, totals.events, totals.users)
        if zeros or (guest_orders and not totals.users):  # which only a whole reading can tell
            shards.cluster.release()
            guest_orders &= totals.users > len(zeros)
            shards = read_shards(source, layout, zeros, removed, guest_orders)
            totals = shards.map(ShardStats.of).reduce(ShardStats.pooled)
        counts, dates, notes, placeholders = totals.stats
        check_not_empty(source.name, counts)
        if not totals.events:
            raise InputError("Every event is of a user or an item that was removed.")
        titles = totals.titles.sort("item", pl.col("title").is_null(), -pl.col("votes"), "title")
        titles = titles.unique("item", keep="first", maintain_order=True)
        self.without_rows = replace(
            no_events(),
            items=titles["item"],
            titles=titles["title"] if titles["title"].count() else None,
            types=totals.types if len(totals.types) else None,
            kind=kind_of_values(columns, layout),
            guest_orders=guest_orders,
        )
        one_of_each = replace(self.without_rows, item=np.arange(len(titles), dtype=np.int32))
        joined = with_catalog_ids(one_of_each, catalog)
        self.without_rows = replace(joined, item=joined.item[:0])
        self.events, self.users, self.items = totals.events, totals.users, joined.items
        self.has_orders = bool({"basket", "order", "time"} & columns.keys())  # or visits
        self.has_baskets = "basket" in columns or request.visit_gap is not None
        self.notes = notes_on_reading(
            source.name, [*notes], source.roles, self.without_rows.kind, counts, [*placeholders]
        )
        self.notes += [*mangled_id_notes(self.items), *joined.notes]
        for noun in "user", "item":
            parts = [each[noun] for each in totals.matches if noun in each]
            self.notes += Matches.pooled(parts).notes(noun)

        order = dates.settled()
        self.cluster, self.options = shards.cluster, request.events
        times = totals.times[order].drop_nulls().to_list() if totals.times.width else []
        numbers = None if joined is one_of_each else (titles["item"], joined.item)
        template = replace(self.without_rows, titles=None, notes=())
        self.shards = shards.map(partial(_renumbered, template, numbers, order, times))
        self.whole = whole = survey(lambda work: self.shards.map(work).collect(), self.options)
        self._merged = self.shards.map(partial(MergedShard, self.options, whole)).kept()
        self._tally, self.histograms, self.last_sold = self._merged.map(attrgetter("sums")).reduce(
            Sums.pooled
        )

    def each(self, work: Callable[[MergedShard], Result]) -> Distributed[Result]:
        """One result for each shard. Items have their numbers in the whole log."""
        histograms = self.histograms
        return self._merged.map(lambda merged: work(merged.with_histograms(histograms)))

    @property
    def counting(self) -> Callable[[Events], Interactions]:
        """Tells which of some of the events count, as it would in the whole log."""
        return partial(_counting, self.options, self.whole, self.histograms)

    def over_sales(
        self, work: Callable[..., Result], pool: Callable[[list[Result]], Result]
    ) -> Result:
        """Pools the results of `work` on the items and times of each shard's sales."""
        counting = self.counting
        return self.shards.map(lambda events: work(*counting(events).sales())).reduce(pool)

    def outsized(self) -> dict[str, tuple[int, int]]:
        """By noun: how many, and above what size."""
        found = {
            noun: outsized(sizes, noun, len(self.items), self.options)
            for noun, sizes in self.histograms.items()
        }
        return {noun: (count, limit) for noun, (count, limit) in found.items() if count}

    def notes_on_counting(self) -> list[str]:
        return notes_on_counting(self.without_rows, self.options, self.whole, self._tally)


def _counting(
    options: EventOptions, whole: WholeLog, histograms: SizeHistograms, events: Events
) -> Interactions:
    interactions = Interactions(events, options, cores(), whole)
    interactions._histograms = histograms
    return interactions


def _renumbered(
    template: Events,
    numbers: tuple[pl.Series, NDArray[np.int32]] | None,
    order: str,
    times: list[int],
    shard: Shard,
) -> Events | None:
    """The shard's events, if it has any, with the whole log's numbers and its reading of dates.

    Where a catalogue gives the log's items other ids, `numbers` has the item for each of the log's.
    """
    if not len(events := shard.events):
        return None
    changed: dict[str, Any] = {"items": template.items, "titles": None}
    changed["guest_orders"] = template.guest_orders
    at = positions(events.items, template.items if numbers is None else numbers[0])
    changed["item"] = (at if numbers is None else numbers[1][at])[events.item]
    if events.types is not None and (types := template.types) is not None:
        changed |= {"types": types, "type": positions(events.types, types)[events.type]}
    if times:
        # An empty one counts as the oldest.
        changed["time"] = shard.times[order].clip(min=times[0])
    return replace(events, **changed)
