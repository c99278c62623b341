"""What each query has taken: its user's events, followed by the items that it brings."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inner, kernel, read_only
from suchlike.core.compiled.pool import Spares
from suchlike.core.compiled.simd import Pointer, at
from suchlike.core.csr import CSR
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.recommenders.query import Query

Matrix = NDArray[np.float32]

_SLOW_SHARE = 0.3
MAX_EVENTS = 2000  # of a longer history, only the newest count

# The columns of `Profiles.of_items`. The first five weigh an item's say in what comes next.
OF_ITEMS = (
    *("last step", "last few steps", "all steps", "latest time", "strong"),
    *("times taken", "steps since", "steps since first", "time since", "time since first"),
    *("taken lately", "taken this season", "taken this year", "value", "last type", "rarest type"),
)
LAST, FAST, SLOW, TIMED, STRONG = range(5)
COUNT, STEPS, FIRST_STEPS, AGE, FIRST_AGE, LATELY, SEASON, YEAR, VALUE, TYPE, RAREST = range(5, 16)
OF_QUERIES = "steps", "items", "repeats", "private", "idle time", "last pause", "last size"
_STEPS, _ITEMS, _REPEATS, _PRIVATE, _IDLE, _PAUSE, _LAST_SIZE = range(len(OF_QUERIES))
WIDTH, _QUERY_WIDTH = len(OF_ITEMS), len(OF_QUERIES)


class Profiles(NamedTuple):
    items: CSR  # distinct, newest first
    of_items: Matrix  # a row for each of those, then one that stands for any other item
    of_queries: Matrix
    is_private: NDArray[np.bool_]  # only then may a pair that one person has count
    last_items: NDArray[np.int32]  # of each query; any item for one that has none

    def weighted(self) -> CSR:
        """The items, with their say in finding candidates."""
        return self.items.with_values(
            self.of_items[:-1, FAST] + _SLOW_SHARE * self.of_items[:-1, SLOW]
        )


class _Log(NamedTuple):
    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    ages: NDArray[np.uint32]
    values: Matrix  # this and the next are empty if the log has none
    types: NDArray[np.uint8]
    rarity: Matrix  # of each type
    unit: float


@dataclass(frozen=True, eq=False)
class Profiler:
    sequences: Sequences
    unit: float  # of time, in ticks
    type_rarity: Matrix  # of each type of event
    degrees: Matrix  # of the items
    has_private: bool  # whether a known user may be told of pairs that one person has

    def __call__(self, query: Query) -> Profiles:
        return query.cached(self, lambda: self._profiles(query))

    def places(self, query: Query, pairs: CSR) -> NDArray[np.int32]:
        """The row of `of_items` for each pair."""
        own, places = self(query).items, np.empty(len(pairs.indices), np.int32)
        with self.slots.borrow() as slots:
            _find(own.indptr, own.indices, pairs.indptr, pairs.indices, slots, places)
        return places

    @cached_property
    def slots(self) -> Spares[NDArray[np.int32]]:
        """A zero for each item. Kernels leave them so."""
        return Spares(lambda: np.zeros(self.sequences.events.width, np.int32))

    @cached_property
    def _log(self) -> _Log:
        events, types = self.sequences.events, self.sequences.types
        log = _Log(
            events.indptr,
            events.indices,
            self.sequences.ages,
            np.empty(0, np.float32) if events.values is None else events.values,
            np.empty(0, np.uint8) if types is None else types,
            self.type_rarity,
            self.unit,
        )
        return read_only(log)

    def _profiles(self, query: Query) -> Profiles:
        log, context, users = self._log, query.context, query.users.astype(np.int64, copy=False)
        lengths = (log.indptr[users + 1] - log.indptr[users]).clip(0, MAX_EVENTS)
        room = int(lengths.sum()) + len(context.indices)
        indptr, items = np.zeros(len(users) + 1, np.int64), np.zeros(room + 1, np.int32)
        of_items = np.zeros((room + 1, WIDTH), np.float32)
        of_queries = np.zeros((len(users), _QUERY_WIDTH), np.float32)
        with self.slots.borrow() as slots:
            brought = context.indptr, context.indices
            _profile(log, users, *brought, slots, indptr, items, of_items, of_queries)
        count = indptr[-1]
        of_items[count, STEPS:LATELY] = np.nan
        if self.sequences.clock is Clock.NONE:  # in place of the latest, rare items count more
            of_items[:count, TIMED] = (self.degrees[items[:count]] + 1) ** -0.5
        own = CSR(indptr, items[:count], None, self.sequences.events.width)
        is_private = (users >= 0) & (context.indptr[1:] == context.indptr[:-1])
        of_queries[:, _PRIVATE] = is_private = is_private & self.has_private
        return Profiles(own, of_items[: count + 1], of_queries, is_private, items[indptr[:-1]])


@kernel
def _profile(
    log: _Log,
    users: NDArray[Any],
    context_indptr: NDArray[Any],
    context: NDArray[Any],
    dense_slots: NDArray[Any],
    indptr: NDArray[Any],
    items: NDArray[Any],
    of_items: Matrix,
    of_queries: Matrix,
) -> None:
    """Walks back from the newest event. Each item that a query brings is a step of age 0."""
    slots, count = at(dense_slots, 0), 0
    for query in range(len(users)):
        user, facts = users[query], at(of_queries, query * _QUERY_WIDTH)
        brought = context_indptr[query + 1] - context_indptr[query]
        end = log.indptr[user + 1] if user >= 0 else 0
        stored = min(end - log.indptr[user], MAX_EVENTS) if user >= 0 else 0
        mean = 0.0
        for event in range(end - stored, end if len(log.values) else 0):
            mean += _squashed(log.values[event]) / stored
        first, step, idle = count, -1, 0.0
        for back in range(brought + stored):
            event, age, value, kind, rarity = end - 1 - (back - brought), 0.0, mean, -1, 1.0
            if back < brought:
                item = context[context_indptr[query + 1] - 1 - back]
            else:
                item, age = log.items[event], log.ages[event] / log.unit
                if len(log.values):
                    value = _squashed(log.values[event])
                if len(log.types):
                    kind = log.types[event]
                    rarity = log.rarity[kind]
            if back <= brought or log.ages[event] != log.ages[event + 1]:
                step += 1
                idle = age if step == 0 else idle
                facts[_PAUSE] = age - idle if step == 1 else facts[_PAUSE]
            facts[_LAST_SIZE] += step == 0
            if not slots[item]:
                at(items, 0)[count] = item
                slots[item] = count = count + 1
                own = at(of_items, (count - 1) * WIDTH)
                own[STEPS], own[AGE], own[VALUE], own[TYPE] = step, age, value - mean, kind
            own = at(of_items, (slots[item] - 1) * WIDTH)
            _add_event(own, step, age, age - idle, rarity * np.exp(min(value - mean, 2.0)))
            own[RAREST] = max(own[RAREST], rarity)
        for entry in range(first, count):
            slots[items[entry]] = 0
        at(indptr, 0)[query + 1] = count
        facts[_STEPS], facts[_ITEMS], facts[_IDLE] = step + 1, count - first, idle
        facts[_REPEATS] = 1 - (count - first) / max(brought + stored, 1)


@inner
def say(own: Pointer) -> float:
    """An item's weight in finding candidates, from its row of `of_items`."""
    return own[FAST] + np.float32(_SLOW_SHARE) * own[SLOW]  # type: ignore[no-any-return]


@inner
def _add_event(own: Pointer, step: int, age: float, before_last: float, strength: float) -> None:
    slow = 1 / (1 + 0.15 * step)
    own[LAST] += step == 0
    own[FAST] += np.exp(-0.5 * step)
    # Repeats add less and less, or a few staples would drown the rest of a history.
    own[SLOW] += slow / (1 + own[COUNT])
    own[STRONG] += strength * slow / (1 + own[COUNT])
    own[TIMED] += 1 / (1 + 10 * before_last)
    own[COUNT] += 1
    own[FIRST_STEPS], own[FIRST_AGE] = step, age
    own[LATELY] += np.exp2(-age)
    own[SEASON] += np.exp2(-age / 3)
    own[YEAR] += np.exp2(-age / 10)


@inner
def _squashed(value: float) -> float:
    return float(np.sign(value) * np.log1p(abs(value)))


@kernel
def _find(
    indptr: NDArray[Any],
    items: NDArray[Any],
    pairs_indptr: NDArray[Any],
    pairs: NDArray[Any],
    dense_slots: NDArray[Any],
    places: NDArray[Any],
) -> None:
    slots = at(dense_slots, 0)
    for query in range(len(indptr) - 1):
        for entry in range(indptr[query], indptr[query + 1]):
            slots[items[entry]] = entry + 1
        for pair in range(pairs_indptr[query], pairs_indptr[query + 1]):
            at(places, 0)[pair] = slots[pairs[pair]] - 1
        for entry in range(indptr[query], indptr[query + 1]):
            slots[items[entry]] = 0
