"""What a query has taken: its user's events, followed by the items that it brings."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import Pointer, at
from suchlike.data.matrices.sequences import Clock, Sequences

Matrix = NDArray[np.float32]

_SLOW_SHARE = 0.3
MAX_EVENTS = 2000  # of a longer history, only the newest count

# The columns of `Profile.of_items`. The first five weigh an item's say in what comes next.
OF_ITEMS = (
    *("last step", "last few steps", "all steps", "latest time", "strong"),
    *("times taken", "steps since", "steps since first", "time since", "time since first"),
    *("taken lately", "taken this season", "taken this year", "value", "last type", "rarest type"),
)
LAST, FAST, SLOW, TIMED, STRONG = range(5)
COUNT, STEPS, FIRST_STEPS, AGE, FIRST_AGE, LATELY, SEASON, YEAR, VALUE, TYPE, RAREST = range(5, 16)
FACTS = "steps", "items", "repeats", "private", "idle time", "last pause", "last size"
_STEPS, _ITEMS, _REPEATS, PRIVATE, _IDLE, _PAUSE, _LAST_SIZE = range(len(FACTS))
WIDTH, FACTS_WIDTH = len(OF_ITEMS), len(FACTS)


class Profile(NamedTuple):
    items: NDArray[np.int32]  # distinct, newest first
    of_items: Pointer  # a row for each of those
    facts: Pointer
    is_private: bool  # only then may a pair that one person has count


class Log(NamedTuple):
    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    ages: NDArray[np.uint32]
    values: Matrix  # this and the next are empty if the log has none
    types: NDArray[np.uint8]
    rarity: Matrix  # of each type
    timeless: Matrix  # empty if it has times; else each item's weight in place of the latest
    unit: float  # of time, in ticks
    has_private: bool  # whether a known user may be told of pairs that one person has

    @classmethod
    def of(
        cls, log: Sequences, unit: float, rarity: Matrix, degrees: Matrix, has_private: bool
    ) -> Self:
        events, nothing = log.events, np.empty(0, np.float32)
        return cls(
            events.indptr,
            events.indices,
            log.ages,
            nothing if events.values is None else events.values,
            np.empty(0, np.uint8) if log.types is None else log.types,
            rarity,
            (degrees + 1) ** -0.5 if log.clock is Clock.NONE else nothing,
            unit,
            has_private,
        )


@inner
def walk_back(
    log: Log,
    user: int,
    context: NDArray[np.int32],
    slots: Pointer,
    items: Pointer,
    of_items: Pointer,
    facts: Pointer,
) -> int:
    """Fills a profile's zeroed arrays and counts its items. Each one brought is a step of age 0."""
    brought, end = len(context), log.indptr[user + 1] if user >= 0 else 0
    stored = min(end - log.indptr[user], MAX_EVENTS) if user >= 0 else 0
    count, step, idle, mean = 0, -1, 0.0, 0.0
    for event in range(end - stored, end if len(log.values) else 0):
        mean += _squashed(log.values[event]) / stored
    for back in range(brought + stored):
        event, age, value, kind, rarity = end - 1 - (back - brought), 0.0, mean, -1, 1.0
        if back < brought:
            item = context[brought - 1 - back]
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
            items[count], own = item, at(of_items, count * WIDTH)
            slots[item] = count = count + 1
            own[STEPS], own[AGE], own[VALUE], own[TYPE] = step, age, value - mean, kind
        own = at(of_items, (slots[item] - 1) * WIDTH)
        _add_event(own, step, age, age - idle, rarity * np.exp(min(value - mean, 2.0)))
        own[RAREST] = max(own[RAREST], rarity)
    for place in range(count):
        slots[items[place]] = 0
        if len(log.timeless):
            of_items[place * WIDTH + TIMED] = log.timeless[items[place]]
    facts[_STEPS], facts[_ITEMS], facts[_IDLE] = step + 1, count, idle
    facts[_REPEATS] = 1 - count / max(brought + stored, 1)
    facts[PRIVATE] = log.has_private and user >= 0 and not brought
    return count


@inlined
def weights_of(profile: Profile, place: int) -> Pointer:
    return at(profile.of_items, place * WIDTH)


@inlined
def say(profile: Profile, place: int) -> float:
    """An item's weight in finding candidates."""
    own = weights_of(profile, place)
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
