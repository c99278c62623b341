"""The matrices of an event log, each built on first need."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core import memory
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Integers
from suchlike.data import Events
from suchlike.data.events import GUEST, Strength
from suchlike.data.matrices import feedback, weighting
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.data.matrices.merging import Pairs
from suchlike.data.matrices.whole_log import WholeLog, survey
from suchlike.data.reading.table import counted, listed
from suchlike.engine.lists import look_up

SizeHistograms = Mapping[str, Integers]  # how many users, and baskets, have each size

_LARGE = 2_000_000  # entries
_TIMES_THE_USUAL = {"user": 4, "basket": 2}  # above which a size is outsized


class Matrices(ABC):
    """The matrices that models are fitted on, guarded against crawlers and wholesalers.

    Shelves come from baskets where there are any, and recommendations from users.
    """

    def __init__(
        self, options: EventOptions, threads: int, whole: WholeLog, has_baskets: bool
    ) -> None:
        self._options, self._threads, self.whole = options, threads, whole
        self.has_users, self.has_baskets = whole.has_users, has_baskets
        self.has_own_anonymous = whole.has_users and (has_baskets or whole.has_guests)
        self._guards_users = options.clean and options.guards_sizes and whole.has_users
        self._histograms: SizeHistograms = {}
        self.outsized: dict[str, tuple[int, int]] = {}  # by noun: how many, and above what size

    @property
    @abstractmethod
    def histories(self) -> CSR:
        """The user-by-item matrix without a history cap."""

    @abstractmethod
    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        """The basket-by-item matrix without a size cap, and each basket's user."""

    @abstractmethod
    def guests(self) -> CSR:
        """The session-by-item matrix of guests, in a log without baskets."""

    @cached_property
    def users(self) -> InteractionMatrix:
        """An outsized user keeps a sample of their items, and so still has neighbours."""
        limit = self.limit(self.histories, "user")
        return InteractionMatrix(weighting.thinned(self.histories, limit), are_users=True)

    @cached_property
    def groups(self) -> tuple[CSR, NDArray[np.int32] | None]:
        """What puts items together on a shelf: baskets with their owners, or else histories.

        An outsized one is empty. Even a sample of it would be the second person of many a pair.
        """
        if not self.has_baskets:
            rows = self.usual_histories
            if self.whole.has_guests:
                limit = self.limit(self.histories, "user")
                rows = CSR.stacked([rows, weighting.emptied(self.guests(), limit)])
            return rows, None
        baskets, owners = self.baskets()
        baskets = weighting.emptied(baskets, self.limit(baskets, "basket"))
        if self._guards_users and may_have_crawlers(baskets, owners):
            limit = self.limit(self.histories, "user")
            crawled = weighting.are_crawlers(owners, self.histories, limit)
            baskets = baskets.where(~crawled.repeat(baskets.sizes()))
        return baskets, owners

    @cached_property
    def by_basket(self) -> InteractionMatrix:
        """The items, for shelves: over baskets, or over users if there are none."""
        return InteractionMatrix.from_columns(*self.groups, self._threads)

    @cached_property
    def anonymous(self) -> InteractionMatrix:
        """The items, for recommendations that anyone may ask for."""
        if self.has_own_anonymous:
            return InteractionMatrix.from_columns(self.usual_histories, threads=self._threads)
        return self.by_basket

    @cached_property
    def personalized(self) -> InteractionMatrix:
        """The items, for a known user's recommendations."""
        if self.has_users and self.users.rows.indices is not self.histories.indices:
            return InteractionMatrix.from_columns(self.users.rows, threads=self._threads)
        return self.anonymous

    @cached_property
    def usual_histories(self) -> CSR:
        """With an outsized user's empty."""
        return weighting.emptied(self.histories, self.limit(self.histories, "user"))

    def popularity(self) -> Integers:
        """The sizes of `personalized`, found from `anonymous`."""
        sizes = self.anonymous.rows.sizes()
        if not self.has_users:
            return sizes
        rows, limit = self.histories, self.limit(self.histories, "user")
        outsized = rows.take(np.flatnonzero(rows.sizes() > limit))
        return sizes + weighting.thinned(outsized, limit).column_sizes()

    def keep_only(self, objects: InteractionMatrix | None) -> None:
        """Lets go of the other matrices, each as large as the log, until they are needed again."""
        for name in "users", "groups", "by_basket", "anonymous", "personalized", "usual_histories":
            if vars(self).get(name) is not objects:
                vars(self).pop(name, None)
        if objects is None or len(objects.rows.indices) > _LARGE:  # or else it saves too little
            memory.give_back()

    def limit(self, rows: CSR, noun: str) -> int:
        """The size above which a "user" or a "basket" among these rows is outsized."""
        if not self._options.guards_sizes:
            return rows.width
        histogram = self._histograms[noun] if self._histograms else np.bincount(rows.sizes())
        count, limit = outsized(histogram, noun, rows.width, self._options)
        if count:
            self.outsized[noun] = count, limit
        return limit


class Interactions(Matrices):
    """An event log's matrices, and what else needs its single events."""

    def __init__(
        self, events: Events, options: EventOptions, threads: int, whole: WholeLog | None = None
    ) -> None:
        whole = whole or survey(lambda summarize: [summarize(events)], options)
        super().__init__(
            options, threads, whole, events.basket is not None or options.visit_gap is not None
        )
        self.are_ratings = events.kind == "rating" and not options.weighs_events
        self.tally: Counter[str] = Counter()  # of the events that were mended or left out
        self._negative: NDArray[np.bool_] | None = None
        self._keep: NDArray[np.bool_] | None = None
        self._pairs: Pairs | None = None
        if options.clean:
            events = self._cleaned(events)
        if options.visit_gap is not None:
            events = weighting.in_visits(events, options.visit_gap)
        strength = weighting.strengths(events, options, whole.last_time)
        if strength is not None and not (counts := weighting.counts(events, strength)).all():
            self._keep = counts if self._keep is None else self._keep & counts
        self._counted = self._keep
        if events.has_guest_orders():
            named = events.user != GUEST
            self._keep = named if self._keep is None else self._keep & named
        self._events, self._strength = events, strength

    def _cleaned(self, events: Events) -> Events:
        whole = self.whole
        if (
            (time := events.time) is not None
            and len(time)
            and time.max() > (last := whole.last_time or 0)
        ):
            is_stray = time > last
            self.tally["stray"] = int(np.count_nonzero(is_stray))
            events = replace(events, time=np.where(is_stray, whole.first_time or 0, time))
        judged = feedback.judge(
            events, self._options.weights, whole.lowest_liked, whole.zero_is_unrated, self._threads
        )
        if judged is None:
            return events
        self._keep, self._negative, self._pairs = judged.keep, judged.negative, judged.pairs
        self.tally += judged.tally
        return replace(events, value=judged.value)

    @property
    def events(self) -> Events:
        """The events that count, with stray dates as the oldest. It may be a new copy each time."""
        return self._events if self._keep is None else self._events.take(self._keep)

    @property
    def strength(self) -> Strength:
        """Of each of `events`, given weights or a half-life."""
        if self._strength is None or self._keep is None:
            return self._strength
        return self._strength[self._keep]

    @property
    def with_guest_orders(self) -> Events:
        """Likewise, with the orders that name no user."""
        return self._events if self._counted is None else self._events.take(self._counted)

    @property
    def notes(self) -> list[str]:
        """For the summary of a fit."""
        return notes_on_counting(self._events, self._options, self.whole, self.tally)

    @cached_property
    def histories(self) -> CSR:
        if self._keep is None:
            return self._events.by_user(self._threads, self._strength)
        histories = self._by_user(self._events, self._keep, self._strength)
        if self._pairs is not None:  # They are large, so their last use comes now.
            _, self._pairs = self._seen, None
        return histories

    def _by_user(self, events: Events, keep: NDArray[np.bool_], strength: Strength) -> CSR:
        """Of some events, with no second sort if judging them took one."""
        if (pairs := self._pairs) is None:
            strength = None if strength is None else strength[keep]
            return events.take(keep).by_user(self._threads, strength)
        keep = keep & (events.user != GUEST) if events.has_guests() else keep
        pairs = pairs.among(keep, len(events.users), self._threads)
        return events.merged(pairs, self._threads, strength)

    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        return self.events.by_basket(self._threads, self.strength, has_owners=self._options.clean)

    def guests(self) -> CSR:
        events = self.events
        is_guest = events.user == GUEST
        sessions = replace(events, basket=events.order).take(is_guest)
        strength = None if (strength := self.strength) is None else strength[is_guest]
        return sessions.by_basket(self._threads, strength)[0]

    @cached_property
    def not_liked(self) -> CSR | None:
        """Users by the items that they disliked, rated low, returned or cancelled."""
        if (seen := self._seen) is None:
            return None
        rows = seen.where(look_up(self.histories.with_values(None), seen, 0) == 0)
        return rows if len(rows.indices) else None

    @cached_property
    def _seen(self) -> CSR | None:
        events = self._events
        is_seen = np.zeros(len(events), np.bool_) if self._negative is None else self._negative
        if self._options.clean and events.kind == "quantity" and events.value is not None:
            is_seen = is_seen | (events.value < 0)
        bare = replace(events, value=None, time=None)
        return self._by_user(bare, is_seen, None) if is_seen.any() else None

    def times(self) -> NDArray[np.int64] | None:
        """When each entry of `users` first happened."""
        if (time := (events := self.events).time) is None:
            return None
        # A merge keeps the greatest strength, in float32. Those order as their bits do, so the
        # bits can carry the rank of a time exactly.
        moments, ranks = np.unique(time, return_inverse=True)
        oldest = events.by_user(self._threads, (_ONE - ranks).astype(np.int32).view(np.float32))
        return np.asarray(moments[_ONE - look_up(oldest, self.users.rows, 0).view(np.int32)])

    def sales(self) -> tuple[Integers, NDArray[np.int64] | None]:
        """The item and time of each event of the heaviest type that was no return."""
        item, time = self._events.item, self._events.time
        if time is None or (is_sale := self._is_sale()).all():
            return item, time
        return item[is_sale], time[is_sale]

    def last_sold(self) -> NDArray[np.int64] | None:
        if (time := self._events.time) is None:
            return None
        last = np.full(len(self._events.items), NEVER)
        _latest(self._events.item, time, self._is_sale(), last)
        return last

    def _is_sale(self) -> NDArray[np.bool_]:
        events = self._events
        is_sale = np.ones(len(events), np.bool_) if self._counted is None else self._counted
        if events.kind == "quantity" and events.value is not None:
            is_sale = is_sale & (events.value > 0)
        if weights := self._options.weights:
            weight = weighting.weight_of_types(events, weights)
            is_sale = is_sale & (weight == weight.max())[events.type]
        return is_sale


@kernel
def _latest(
    item: NDArray[Any], time: NDArray[Any], is_sale: NDArray[Any], last: NDArray[Any]
) -> None:
    last_of = at(last, 0)
    for event in range(len(item)):
        last_of[item[event]] = max(last_of[item[event]], time[event] if is_sale[event] else NEVER)


def notes_on_counting(
    events: Events, options: EventOptions, whole: WholeLog, tally: Counter[str]
) -> list[str]:
    """What was left out, and why. Of `events`, only the names of types are read."""
    notes = []
    if tally["stray"]:
        last = np.datetime64(whole.last_time or 0, "us").astype("datetime64[D]")
        notes.append(
            f"Took {counted(tally['stray'], 'row')} dated long after the log's end, {last}, as "
            "the oldest."
        )
    effects = feedback.effects_of_types(events, options.weights)
    reasons = []
    for effect in feedback.Effect:
        types = listed([name for name in effects if effects[name] == effect])
        why = (
            f"of type {types}"
            if types
            else "with a negative quantity"
            + " or price" * ("price" in events.reading.get("columns", ()))
        )
        if effect == feedback.Effect.CANCELLED:
            why = "cancelled, refunded or failed (--status)"
        elif effect == feedback.Effect.LOW_RATING:
            why = f"rated below {whole.lowest_liked}"
        reasons += [f"{counted(tally[effect.name], 'row')} {why}"] * (tally[effect.name] > 0)
    if reasons:
        reasons += [f"{counted(tally['undone'], 'row')} that these undo"] * (tally["undone"] > 0)
        notes.append(f"Not counted as liking or buying: {'; '.join(reasons)}.")
    alike = [name for name in effects if effects[name] < feedback.Effect.IGNORED]
    if len(alike) > 1 and options.weights is None:
        every = "Every" if len(alike) == len(effects) else "Every other"
        notes.append(f"{every} type of event counts alike: {listed(alike)} (--weight).")
    return notes


def may_have_crawlers(baskets: CSR, owners: NDArray[np.int32]) -> bool:
    """Whether someone has lines enough to be one. Most logs then need no matrix of users."""
    return bool(np.bincount(owners, baskets.sizes()).max(initial=0) > baskets.width // 2)


def outsized(histogram: Integers, noun: str, items: int, options: EventOptions) -> tuple[int, int]:
    """How many users or baskets are too large, and above what size."""
    times = _TIMES_THE_USUAL[noun]
    limit = options.max_history or (
        weighting.crawler_limit(histogram, times, items)
        if options.clean
        else weighting.usual_limit(histogram, times)
    )
    return int(histogram[limit + 1 :].sum()), limit


_ONE = 0x3F800000  # the bits of 1.0
NEVER = np.int64(-(2**62))
