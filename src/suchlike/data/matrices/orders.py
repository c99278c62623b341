"""A log's orders, or its visits where it names no orders: what was taken together, and when."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.data import Events
from suchlike.data.matrices import weighting
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.feedback import Effect, effect_of_type
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.data.matrices.interactions import may_have_crawlers, outsized

MAX_LINES = 5_000_000  # the latest
_MOMENTS = 100_000  # that are told apart in a log
_VISIT_GAP = 30  # minutes


@dataclass(frozen=True, eq=False)
class Orders:
    lines: CSR  # orders by items, with each person's orders next to one another
    owners: NDArray[np.int32]
    times: Integers | None  # only their order has a meaning
    noun: Literal["order", "visit"]

    def __len__(self) -> int:
        return len(self.lines)

    @classmethod
    def of(cls, events: Events, options: EventOptions, width: int, threads: int) -> Self | None:
        """Without those of crawlers and wholesalers. None if the log has no orders and no times."""
        events = _latest(purchases(events))
        noun: Literal["order", "visit"] = "order"
        if events.basket is None and events.order is not None and events.order.max(initial=-1) >= 0:
            events = replace(events, basket=events.order).take(events.order >= 0)
        elif events.basket is None and events.time is not None and len(events):
            events = weighting.in_visits(events, _VISIT_GAP)
        if events.basket is None or not len(events):
            return None
        if events.baskets is not None and events.baskets.is_empty():
            noun = "visit"
        # A merge keeps the greatest strength, which so carries each line's time.
        lines, owners = events.by_basket(threads, _scaled(events.time))
        _, limit = outsized(np.bincount(lines.sizes()), "basket", lines.width, options)
        is_usual = lines.sizes() <= limit
        if len(events.users) and may_have_crawlers(lines, owners):
            histories = replace(events, value=None, time=None).by_user(threads)
            _, limit = outsized(np.bincount(histories.sizes()), "user", lines.width, options)
            is_usual &= ~weighting.are_crawlers(owners, histories, limit)
        kept = np.flatnonzero(is_usual)
        if not len(kept):
            return None
        kept = kept[np.argsort(owners[kept], kind="stable")]
        lines, owners = lines.take(kept), owners[kept]
        times = _comparable(np.maximum.reduceat(lines.values_or_ones(), lines.indptr[:-1]), owners)
        has_times = events.time is not None and times.min() < times.max()
        lines = lines.with_values(None).with_width(width)
        return cls(lines, owners, times if has_times else None, noun)

    def take(self, rows: Integers) -> Self:
        """The orders at these ascending positions."""
        times = None if self.times is None else self.times[rows]
        return replace(self, lines=self.lines.take(rows), owners=self.owners[rows], times=times)

    @cached_property
    def by_item(self) -> InteractionMatrix:
        return InteractionMatrix.from_columns(self.lines, self.owners, 1)

    @cached_property
    def is_shared(self) -> NDArray[np.bool_]:
        """Whether two people or more took each item."""
        rows = self.by_item.rows
        owners, ends = np.append(self.owners[rows.indices], 0), rows.indptr
        return np.asarray((rows.sizes() > 1) & (owners[ends[:-1]] != owners[ends[1:] - 1]))


def purchases(events: Events) -> Events:
    """Items that are viewed together are alternatives, so views count only if nothing is bought."""
    if events.types is None or events.type is None:
        return events
    bought = np.array([effect_of_type(name) != Effect.BROWSE for name in events.types], np.bool_)
    return events.take(bought[events.type]) if bought.any() and not bought.all() else events


def _latest(events: Events) -> Events:
    if events.time is None or len(events) <= MAX_LINES:
        return events
    return events.take(events.time >= np.partition(events.time, -MAX_LINES)[-MAX_LINES])


def _scaled(times: Integers | None) -> NDArray[np.float32] | None:
    """From 1 for the first to 2 for the last."""
    if times is None:
        return None
    return np.asarray(1 + (times - times.min()) / max(np.ptp(times), 1), np.float32)


def _comparable(times: NDArray[np.float32], owners: Integers) -> Integers:
    """Where times only number each person's orders, it is their last ones that coincide."""
    starts = np.flatnonzero(np.diff(owners, prepend=-1))
    if np.mean(np.minimum.reduceat(times, starts) == times.min()) > 0.9:
        sizes = np.diff(starts, append=len(times))
        times = times - np.maximum.reduceat(times, starts).repeat(sizes)
    return np.asarray(np.rint(times * _MOMENTS), np.int32)
