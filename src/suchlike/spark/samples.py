"""The parts of a log that the driver gathers, to learn from as one machine does."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data import Events
from suchlike.data.events import COLUMNS, GUEST
from suchlike.data.matrices import orders
from suchlike.data.matrices.interactions import Interactions
from suchlike.spark.log import Log
from suchlike.spark.rows import Rows
from suchlike.spark.shards import as_events
from suchlike.training.next_items import holdouts

_OWN_NUMBERS = "user", "basket", "order"  # in each shard
_SPARE = 1.2  # times as many as are wanted, since returns undo some
_MARKS = 20  # times that a shard reports among its share of the latest events, on average


def of_people(log: Log, most: int, seed: int) -> Events:
    """All the events of some people, who have about that many."""
    return _gathered(log, most / log.events, seed, None)


def latest(log: Log, seed: int) -> Events:
    """Those that one machine learns from: the latest events, and the latest lines of orders.

    The same code then makes the same cut. Where times cannot make one, some people are drawn.
    """
    limits: tuple[int, int] = holdouts.MAX_EVENTS, orders.MAX_LINES
    if log.events <= (least := min(limits)):
        return _gathered(log, 1, seed, None)
    if log.last_sold is None:
        return of_people(log, int(least / _SPARE), seed)
    step = math.ceil(least / (_MARKS * log.shards.count))
    marks = zip(*log.shards.map(partial(_marks, log.counting, step)).collect(), strict=True)
    starts, share = [], 1.0
    for times, limit in zip(map(np.concatenate, marks), limits, strict=True):
        wanted = math.ceil(_SPARE * limit / step)
        starts.append(np.sort(times)[-wanted] if len(times) >= wanted else -np.inf)
        share = min(share, 2 * wanted / max(int((times >= starts[-1]).sum()), 1))
    return _gathered(log, share, seed, starts)


def _marks(counting: Callable[[Events], Interactions], step: int, events: Events) -> list[Any]:
    """The time of every step-th event that counts, from the latest; and of every such line."""
    interactions = counting(events)
    kinds = interactions.events, orders.purchases(interactions.with_guest_orders)
    return [np.sort(np.asarray(each.time))[-step::-step] for each in kinds]


def _gathered(log: Log, share: float, seed: int, starts: list[Any] | None) -> Events:
    """Items keep their numbers in the whole log."""
    parts = log.shards.map(partial(_part, share, seed, starts)).collect()
    if not sum(map(len, parts)):
        raise InputError("The log has too few people to sample. Name a --measure.")
    return as_events(Rows.joined(parts), log.without_rows)


def _part(share: float, seed: int, starts: list[Any] | None, events: Events) -> Rows:
    def drawn(ids: pl.Series) -> NDArray[np.bool_]:
        return np.append(ids.hash(seed).to_numpy() / 2**64 <= share, False)

    keep = drawn(events.users)[events.user]
    if (ids := events.orders if events.baskets is None else events.baskets) is not None:
        keep |= (events.user == GUEST) & drawn(ids)[events.order_of_events()]
    if starts is not None and (time := events.time) is not None:
        rows = replace(events, item=np.arange(len(events), dtype=np.int32))
        lines = orders.purchases(rows).item
        is_late = time >= starts[0]
        is_late[lines] |= time[lines] >= starts[1]
        keep &= is_late
    columns = {name: array for name in COLUMNS if (array := getattr(events, name)) is not None}
    own = {name: getattr(events, f"{name}s") for name in _OWN_NUMBERS if name in columns}
    return Rows(columns, own).take(np.flatnonzero(keep))
