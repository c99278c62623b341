"""A log that lies in shards: what is true of it as a whole, and each shard's matrices."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pyspark import RDD, Broadcast

from suchlike.core.errors import InputError
from suchlike.data import Catalog, Events, read_events
from suchlike.data.dataset import events_frame, no_events, positions, titled
from suchlike.data.events import GUEST
from suchlike.data.matrices.interactions import SizeHistograms, notes_on_counting, outsized
from suchlike.data.matrices.whole_log import survey
from suchlike.data.parsing.cells import mangled_id_notes
from suchlike.data.parsing.times import MISSING
from suchlike.data.reading.batches import check_not_empty, kind_of_values, notes_on_reading
from suchlike.data.reading.joining import with_catalog_ids
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.placeholders import placeholder_zeros, telling_users
from suchlike.model.options import FitOptions
from suchlike.spark.merged import MergedShard, pooled_histograms
from suchlike.spark.shards import ReadStats, Shard, read_shards
from suchlike.spark.shuffle import kept, tree_reduce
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
        votes = np.bincount(events.item, minlength=len(events.items))
        titles = titled(events).with_columns(votes=votes)
        types = pl.Series(dtype=pl.String) if events.types is None else events.types
        return cls(
            shard.stats,
            len(events),
            len(events.users),
            telling_users(events),
            [shard.matches],
            titles,
            types,
            _ends(shard.times),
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
        shards = read_shards(source, layout, [], removed)
        totals = tree_reduce(shards.map(ShardStats.of), ShardStats.pooled)
        if zeros := placeholder_zeros(totals.telling_users, totals.events, totals.users):
            shards.unpersist()  # only a whole reading can tell, so such a log is read twice
            shards = read_shards(source, layout, zeros, removed)
            totals = tree_reduce(shards.map(ShardStats.of), ShardStats.pooled)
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
            kind=kind_of_values(source.roles, layout),
        )
        one_of_each = replace(self.without_rows, item=np.arange(len(titles), dtype=np.int32))
        joined = with_catalog_ids(one_of_each, catalog)
        self.without_rows = replace(joined, item=joined.item[:0])
        self.events, self.users, self.items = totals.events, totals.users, joined.items
        self.has_baskets = "basket" in source.roles.chosen or request.visit_gap is not None
        self.item_ids = shards.context.broadcast(self.items)
        numbers = shards.context.broadcast((titles["item"], joined.item))
        self.notes = notes_on_reading(
            source.name, [*notes], source.roles, self.without_rows.kind, counts, [*placeholders]
        )
        self.notes += [*mangled_id_notes(self.items), *joined.notes]
        for noun in "user", "item":
            parts = [each[noun] for each in totals.matches if noun in each]
            self.notes += Matches.pooled(parts).notes(noun)

        order = dates.settled()
        self._request = request
        self._times = totals.times[order].drop_nulls().to_list() if totals.times.width else []
        self._shards = shards.flatMap(
            partial(_renumbered, self.item_ids, numbers, totals.types, order, self._times)
        )
        self.whole = whole = survey(lambda work: self._shards.map(work).collect(), request.events)
        self._merged = kept(self._shards.map(partial(MergedShard, request.events, whole)))

    def each(self, work: Callable[[MergedShard], Result]) -> "RDD[Result]":
        """One result for each shard. Items have their numbers in the whole log."""
        histograms = self._histograms
        return self._merged.map(lambda merged: work(merged.with_histograms(histograms)))

    def outsized(self) -> dict[str, tuple[int, int]]:
        """By noun: how many, and above what size."""
        found = {
            noun: outsized(sizes, noun, len(self.items), self._request.events)
            for noun, sizes in self._histograms.items()
        }
        return {noun: (count, limit) for noun, (count, limit) in found.items() if count}

    def notes_on_counting(self) -> list[str]:
        tally = sum(self._merged.map(lambda merged: merged.tally).collect(), Counter())
        return notes_on_counting(self.without_rows, self._request.events, self.whole, tally)

    def last_sold(self) -> NDArray[np.int64] | None:
        if not self._times:
            return None
        in_shards: RDD[Any] = self._merged.map(lambda merged: merged.sold)
        return np.asarray(tree_reduce(in_shards, np.maximum.reduce))

    def sample(self, most: int) -> Events:
        """All the events of some people, who have about that many."""
        parts = self._shards.map(partial(_sample, most / self.events, self._request.seed)).collect()
        frame = pl.concat(parts, how="diagonal")
        if frame.is_empty():
            raise InputError("The log has too few people to sample. Name a --measure.")
        return read_events(frame, basket="basket" if "basket" in frame.columns else None)

    @cached_property
    def _histograms(self) -> SizeHistograms:
        if not self._request.events.guards_sizes:
            return {}
        return tree_reduce(
            self._merged.map(lambda merged: merged.own_histograms), pooled_histograms
        )


def _renumbered(
    item_ids: "Broadcast[pl.Series]",
    numbers: "Broadcast[tuple[pl.Series, NDArray[np.int32]]]",
    types: pl.Series,
    order: str,
    times: list[int],
    shard: Shard,
) -> list[Events]:
    """The shard's events, if it has any, with the whole log's numbers and its reading of dates."""
    if not len(events := shard.events):
        return []
    as_logged, number = numbers.value  # several of the log's ids may be one item of the catalogue
    changed: dict[str, Any] = {"items": item_ids.value, "titles": None}
    changed["item"] = number[positions(events.items, as_logged)][events.item]
    if events.types is not None:
        changed |= {"types": types, "type": positions(events.types, types)[events.type]}
    if times:
        # An empty one counts as the oldest.
        changed["time"] = shard.times[order].to_numpy().clip(min=times[0])
    return [replace(events, **changed)]


def _sample(share: float, seed: int, events: Events) -> pl.DataFrame:
    def drawn(ids: pl.Series) -> Any:
        return np.append(ids.hash(seed).to_numpy() / 2**64 < share, False)

    keep = drawn(events.users)[events.user]
    if (orders := events.orders if events.baskets is None else events.baskets) is not None:
        keep |= (events.user == GUEST) & drawn(orders)[events.order_of_events()]
    return events_frame(events.take(keep)).rename({"order_id": "session_id"}, strict=False)
