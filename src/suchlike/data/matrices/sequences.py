"""Each person's events in order, with their repeats."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.validation import INTEGERS, expect_csr, require

if TYPE_CHECKING:
    from suchlike.data.events import Events
    from suchlike.data.matrices.interactions import Interactions

Ages = NDArray[np.uint32]

RECENT_SHARE = 0.1  # of the events, whose span is the log's unit of time
_YEAR_1980 = 315_532_800 * 10**6  # smaller times are counters that were read as seconds
_MAX_AGE = 2**32 - 1
_MAX_TYPES = 256


class Clock(StrEnum):
    """What a log's times tell."""

    DATES = "dates"
    COUNTER = "counter"  # the order of all events
    POSITION = "position"  # only the order of each person's own
    NONE = "none"


@dataclass(frozen=True, eq=False)
class Sequences:
    """A row for each user, then one for each guest's basket. A *step* is a row's events of one age.

    Unlike in other matrices, a row names an item as often as it was taken.
    """

    events: CSR  # oldest first, with ratings, quantities or weights as values
    ages: Ages  # in ticks before the log's end; with only positions, before the row's end
    types: NDArray[np.uint8] | None
    type_names: tuple[str, ...]
    browsing: tuple[int, ...]  # the types that are no purchase, if some others are
    clock: Clock
    tick: float  # in microseconds
    longest: int  # a row with more distinct items is outsized

    def __len__(self) -> int:
        return len(self.events)

    @classmethod
    def of(cls, interactions: "Interactions", width: int, limit: int) -> Self:
        """The events that count, or the latest `limit` of them. The file's order plays no part."""
        from suchlike.data.matrices.feedback import (
            Effect,
            effect_of_type,  # which loads Polars
        )

        events, values = interactions.events, interactions.strength
        keep = _sales(events, interactions.histories)
        if events.time is not None and np.count_nonzero(keep) > limit:
            keep &= events.time >= np.partition(events.time[keep], -limit)[-limit]
        values = events.value if values is None else values
        if not keep.all():
            events, values = events.take(keep), None if values is None else values[keep]
        people = events.people()
        time = events.time
        if time is None and events.basket is not None:  # in an order that may mean nothing
            time = events.basket.astype(np.int64)
        ages, tick = _ages(np.zeros(len(events), int) if time is None else time)
        # Items of one step are scrambled, so that a window over a long one has no bias.
        scrambled = (events.item + people * np.int32(40503)).view(np.uint32) * np.uint32(2654435761)
        order = np.lexsort((scrambled, people.astype(np.int64) << 32 | ~ages))
        rows = CSR.from_sizes(
            np.bincount(people, minlength=len(events.users)),
            events.item[order],
            None if values is None else values[order],
            width,
        )
        types, names, browsing = None, tuple[str, ...](), list[int]()
        if events.type is not None and events.types is not None and len(events.types) <= _MAX_TYPES:
            types, names = events.type[order].astype(np.uint8), tuple(events.types)
            browsing = [n for n, name in enumerate(names) if effect_of_type(name) == Effect.BROWSE]
            browsing *= not np.isin(types, browsing).all()
        noun = "user" if interactions.has_users else "basket"
        usual = interactions.histories if interactions.has_users else interactions.baskets()[0]
        clock = _clock(rows, ages[order], events.time)
        found = cls(
            rows,
            ages[order],
            types,
            names,
            (*browsing,),
            clock,
            tick,
            interactions.limit(usual, noun),
        )
        if clock in (Clock.DATES, Clock.COUNTER):
            return found
        return replace(found, ages=found.steps_back(), tick=1)

    def without_outsized(self) -> Self:
        """With the rows of crawlers and wholesalers empty."""
        if self.events.sizes().max(initial=0) <= self.longest:
            return self
        is_usual = self.events.where(self.previous < 0).sizes() <= self.longest
        if is_usual.all() or not self.events.sizes()[is_usual].any():
            return self
        return self._only(is_usual.repeat(self.events.sizes()))

    def bought(self) -> Self:
        """Without the events that are only browsing."""
        if self.types is None or not self.browsing:
            return self
        return self._only(~np.isin(self.types, self.browsing))

    def where(self, keep: NDArray[np.bool_]) -> Self:
        """The log as it would be with only these events, and so ending with the last of them."""
        kept = self._only(keep)
        if self.clock is Clock.POSITION:
            return replace(kept, ages=kept.ages - _at_row_ends(kept.events, kept.ages))
        return replace(kept, ages=kept.ages - kept.ages.min(initial=_MAX_AGE))

    def _only(self, keep: NDArray[np.bool_]) -> Self:
        types = None if self.types is None else self.types[keep]
        return replace(self, events=self.events.where(keep), ages=self.ages[keep], types=types)

    def steps_back(self) -> Ages:
        """For each event, how many later steps its row has."""
        steps = np.cumsum(np.diff(self.ages, prepend=self.ages[:1]) != 0, dtype=np.uint32)
        return _at_row_ends(self.events, steps) - steps

    @cached_property
    def previous(self) -> NDArray[np.int32]:
        """For each event, its row's one before it with the same item, or -1."""
        previous, last = np.empty(len(self.ages), np.int32), np.full(self.events.width, -1)
        _link(self.events.indptr, self.events.indices, last, previous)
        return previous

    def is_repeat(self) -> NDArray[np.bool_]:
        """Whether each event's item is in an earlier step of its row."""
        return np.asarray((self.previous >= 0) & (self.ages[self.previous] > self.ages))

    def is_latest(self) -> NDArray[np.bool_]:
        """Whether each event is its row's last with that item."""
        is_latest = np.ones(len(self.ages) + 1, np.bool_)
        is_latest[self.previous] = False
        return is_latest[:-1]

    def time_unit(self) -> float:
        """The span of the latest events, in ticks. Decays are multiples of it, to suit any pace."""
        if self.clock in (Clock.POSITION, Clock.NONE):
            return 1.0
        unit = float(np.quantile(self.ages, RECENT_SHARE))
        return unit or float(self.ages[self.ages > 0].min(initial=_MAX_AGE))

    def pack(self) -> Packed:
        events = self.events
        items = events.indices.astype(np.uint16) if events.width < 2**16 else events.indices
        arrays: dict[str, NDArray[Any]] = {"events.indptr": events.indptr, "events.indices": items}
        optional = {"values": events.values, "types": self.types}
        arrays |= {name: array for name, array in optional.items() if array is not None}
        arrays |= {} if self.clock is Clock.NONE else {"ages": self.ages}
        return {
            "rows": len(self),
            "types": [*self.type_names],
            "browsing": [*self.browsing],
            "clock": self.clock.value,
            "tick": self.tick,
            "longest": self.longest,
        }, arrays

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, width: int) -> Self:
        stored = arrays["events.indptr"], arrays["events.indices"]
        count = expect_csr(*stored, meta["rows"], width, INTEGERS)
        indptr, items = stored[0][:], stored[1][:].astype(np.int32)
        values, types, ages = (
            arrays.read(name, dtype, count) if name in arrays else None
            for name, dtype in (("values", "f4"), ("types", "u1"), ("ages", "u4"))
        )
        ages = np.zeros(count, np.uint32) if ages is None else ages
        names, clock = tuple(meta["types"]), Clock(meta["clock"])
        require(types is None or types.max(initial=0) < len(names))
        events = CSR(indptr, items, values, width)
        return cls(
            events, ages, types, names, (*meta["browsing"],), clock, meta["tick"], meta["longest"]
        )


@kernel
def _link(indptr: NDArray[Any], items: NDArray[Any], last: NDArray[Any], previous: Any) -> None:
    for row in range(len(indptr) - 1):
        for event in range(indptr[row], indptr[row + 1]):
            before = last[items[event]]
            at(previous, 0)[event] = before if before >= indptr[row] else -1
            at(last, 0)[items[event]] = event


def _sales(events: "Events", histories: CSR) -> NDArray[np.bool_]:
    """Which events are neither a return nor wholly undone by one."""
    if events.kind != "quantity" or events.value is None or (events.value > 0).all():
        return np.ones(len(events), np.bool_)
    width = np.int64(histories.width)
    kept = np.append(histories.row_of_entries() * width + histories.indices, -1)
    pairs = events.user * width + events.item
    is_kept = kept[kept[:-1].searchsorted(pairs)] == pairs
    if len(guests := np.flatnonzero(events.user < 0)):  # whose returns count within their basket
        own = events.people()[guests] * width + events.item[guests]
        _, line = np.unique(own, return_inverse=True)
        is_kept[guests] = np.bincount(line, events.value[guests])[line] > 0
    return np.asarray((events.value > 0) & is_kept)


def _ages(time: NDArray[np.int64]) -> tuple[Ages, float]:
    """And the length of a tick."""
    if not len(time):
        return np.zeros(0, np.uint32), 1.0
    tick = max(-((int(time.min()) - int(time.max())) // _MAX_AGE), 1)
    return ((time.max() - time) // tick).astype(np.uint32), float(tick)


def _at_row_ends(rows: CSR, values: Ages) -> Ages:
    sizes = rows.sizes()
    return values[rows.indptr[1:][sizes > 0] - 1].repeat(sizes[sizes > 0])


def _clock(rows: CSR, ages: Ages, time: NDArray[np.int64] | None) -> Clock:
    if time is None:
        has_steps = (ages != _at_row_ends(rows, ages)).any()
        return Clock.POSITION if has_steps else Clock.NONE
    if not ages.any():
        return Clock.NONE
    if time.max() >= _YEAR_1980 or time.min() < 0:
        return Clock.DATES
    starts = ages[rows.indptr[:-1][rows.sizes() > 0]]
    all_start_alike = np.count_nonzero(starts == ages.max()) > len(starts) / 2
    return Clock.POSITION if all_start_alike else Clock.COUNTER
