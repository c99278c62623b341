"""A log that lies in shards: what is true of it as a whole, and each shard's matrices."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pyspark import RDD, Broadcast

from suchlike.choosing.matrices import Matrices, WholeLog, guards_sizes, outsized
from suchlike.choosing.request import Request
from suchlike.data import Events, read_events
from suchlike.data.events import GUEST, Kind
from suchlike.data.times import MISSING
from suchlike.errors import InputError
from suchlike.model.inputs import events_frame, no_events, positions
from suchlike.rows import Integers
from suchlike.spark.moving import cores, pooled
from suchlike.spark.shards import Shard

Result = TypeVar("Result")
Census = dict[str, Integers]


class Survey(NamedTuple):
    """What shards add up to."""

    events: int
    users: int
    skipped: int
    titles: pl.DataFrame  # item, title and votes; every item has a row
    kind: Kind
    types: pl.Series
    times: list[int]  # the first and the last, if there are any

    @classmethod
    def of(cls, shard: Shard) -> "Survey":
        events = shard.events or no_events()
        titles = events.items.to_frame("item").with_columns(
            title=pl.lit(None, pl.String) if events.titles is None else events.titles,
            votes=np.bincount(events.item, minlength=len(events.items)),
        )
        types = pl.Series(dtype=pl.String) if events.types is None else events.types
        times = [] if events.time is None else _ends(events.time[events.time != MISSING])
        return cls(len(events), len(events.users), shard.skipped, titles, events.kind, types, times)

    @classmethod
    def pooled(cls, parts: list["Survey"]) -> "Survey":
        events, users, skipped, titles, kinds, types, times = zip(
            cls.of(Shard(None, 0)), *parts, strict=True
        )
        return cls(
            sum(events),
            sum(users),
            sum(skipped),
            pl.concat(titles).group_by("item", "title").sum(),
            next((kind for kind in kinds if kind != "presence"), "presence"),
            pl.concat(types).unique().sort(),
            _ends(np.array([time for ends in times for time in ends])),
        )


def _ends(times: Integers) -> list[int]:
    return [int(times.min()), int(times.max())] if len(times) else []


class Log:
    def __init__(self, shards: "RDD[Shard]", request: Request, has_baskets: bool) -> None:
        survey = pooled(shards.map(Survey.of), Survey.pooled)
        titles = survey.titles.sort("item", pl.col("title").is_null(), -pl.col("votes"), "title")
        titles = titles.unique("item", keep="first", maintain_order=True)
        self.events, self.users, self.skipped = survey.events, survey.users, survey.skipped
        self.items, self.titles = titles["item"], titles["title"]
        self.has_baskets = has_baskets or request.visit_gap is not None
        self.item_ids = shards.context.broadcast(self.items)
        self._request, self._times = request, survey.times
        self._types, self._kind = survey.types, survey.kind
        self._shards = shards.flatMap(
            partial(_renumbered, self.item_ids, survey.types, survey.times)
        )

    def each(self, work: Callable[[Events, Matrices], Result]) -> "RDD[Result]":
        """One result for each shard. Items have their numbers in the whole log."""
        return self._each(work, self._census)

    def outsized(self) -> dict[str, tuple[int, int]]:
        """By noun: how many, and above what size."""
        found = {noun: outsized(sizes, noun, self._request) for noun, sizes in self._census.items()}
        return {noun: (count, limit) for noun, (count, limit) in found.items() if count}

    def without_rows(self) -> Events:
        """Its items, their titles, and what its values and types are."""
        titles = self.titles if self.titles.count() else None
        types = self._types if len(self._types) else None
        return replace(no_events(), items=self.items, titles=titles, types=types, kind=self._kind)

    def last_sold(self) -> NDArray[np.int64] | None:
        if not self._times:
            return None
        in_shards: RDD[Any] = self.each(lambda _, matrices: matrices.last_sold())
        return np.asarray(pooled(in_shards, np.maximum.reduce))

    def sample(self, most: int) -> Events:
        """All the events of some people, who have about that many."""
        parts = self._shards.map(partial(_sample, most / self.events, self._request.seed)).collect()
        frame = pl.concat(parts)
        if frame.is_empty():
            raise InputError("The log has too few people to sample. Name a --measure.")
        return read_events(frame, basket="basket" if "basket" in frame.columns else None)

    @cached_property
    def _census(self) -> Census:
        if not guards_sizes(self._request):
            return {}
        return pooled(self._each(_census, {}), _pooled_census)

    def _each(self, work: Callable[[Events, Matrices], Result], census: Census) -> "RDD[Result]":
        whole = WholeLog(self.users > 0, max(self._times, default=None), census)
        request = self._request
        return self._shards.map(
            lambda events: work(events, Matrices(events, request, cores(), whole))
        )


def _renumbered(
    item_ids: "Broadcast[pl.Series]", types: pl.Series, times: list[int], shard: Shard
) -> list[Events]:
    if (events := shard.events) is None:
        return []
    items = item_ids.value
    changed: dict[str, Any] = {"items": items, "titles": None}
    changed["item"] = positions(events.items, items)[events.item]
    if events.types is not None:
        changed |= {"types": types, "type": positions(events.types, types)[events.type]}
    if times:
        time = np.full(len(events), MISSING) if events.time is None else events.time
        changed["time"] = time.clip(min=times[0])  # an empty one counts as the oldest
    return [replace(events, **changed)]


def _census(_: Events, matrices: Matrices) -> Census:
    rows = {"user": matrices.histories}
    if matrices.has_baskets:
        rows["basket"] = matrices.baskets()[0]
    return {noun: np.bincount(each.sizes()) for noun, each in rows.items()}


def _pooled_census(parts: list[Census]) -> Census:
    def total(counts: list[Integers]) -> Integers:
        longest = max(map(len, counts))
        return np.asarray(sum(np.pad(each, (0, longest - len(each))) for each in counts))

    return {noun: total([part[noun] for part in parts]) for noun in parts[0]}


def _sample(share: float, seed: int, events: Events) -> pl.DataFrame:
    def drawn(ids: pl.Series) -> Any:
        return np.append(ids.hash(seed).to_numpy() / 2**64 < share, False)

    keep = drawn(events.users)[events.user]
    if events.baskets is not None:
        keep |= (events.user == GUEST) & drawn(events.baskets)[events.basket]
    return events_frame(events.take(keep))
