"""Events as shops have them: of several types, old and new, in visits, and some from crawlers."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.errors import InputError, suggestion
from suchlike.data.events import GUEST, Events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.feedback import Effect, effect_of_type
from suchlike.data.reading.table import listed
from suchlike.data.units import DAY

_SHORTEST_LIMIT = 100


def strengths(events: Events, options: EventOptions, now: int | None) -> NDArray[np.float32] | None:
    """What each event counts for: its type's weight, halved for each half-life before `now`."""
    if not options.weighs_events:
        return None
    strength = np.ones(len(events))
    if options.weights is not None:
        strength *= type_weights(events, options.weights)
    if options.half_life is not None:
        time = _times(events, "--half-life")
        halvings = ((now or 0) - time) / (options.half_life * DAY)
        strength *= 0.5 ** halvings.clip(max=30)  # an old event fades, but is still an event
    return strength.astype(np.float32)


def counts(events: Events, strength: Floats) -> NDArray[np.bool_]:
    """Which events matter. A return cancels a purchase whatever its own weight."""
    if events.kind == "quantity" and events.value is not None:
        return np.asarray((strength > 0) | (events.value < 0))
    return strength > 0


def type_weights(events: Events, weights: Mapping[str, float]) -> NDArray[np.float64]:
    return np.asarray(weight_of_types(events, weights)[events.type])


def weight_of_types(events: Events, weights: Mapping[str, float]) -> NDArray[np.float64]:
    """Each type's weight. Refunds, dislikes and the like need none."""
    if events.types is None:
        raise InputError(
            "--weight needs the type of each event. Name its column with --event-type."
        )
    types = [name.strip().casefold() for name in events.types]
    given = {name.strip().casefold(): weight for name, weight in weights.items()}
    missing = {name for name in types if effect_of_type(name) < Effect.IGNORED} - given.keys()
    for name in given.keys() - types:
        # A later export may lack a type, so only a likely misspelling is refused there.
        if (hint := suggestion(name, set(types) - given.keys())) or missing:
            raise InputError(f"No event has the type {name!r}.{hint} The log has {listed(types)}.")
    if missing:
        raise InputError(
            f"Events of type {listed(sorted(missing))} have no weight. Give each one, such as "
            f"--weight {min(missing)}=1, or 0 to ignore them."
        )
    return np.array([given.get(name, 0) for name in types], np.float64)


def in_visits(events: Events, gap_minutes: float) -> Events:
    """With a basket for each run of a user's events that has no longer pause."""
    time = _times(events, "--visit-gap")
    if events.basket is not None:
        raise InputError("--visit-gap makes baskets out of visits, so leave --basket out.")
    person = events.people()
    order = np.lexsort((time, person))
    begins = np.diff(person[order], prepend=GUEST) != 0
    begins[1:] |= np.diff(time[order]) > gap_minutes * 60e6
    basket = np.empty(len(events), np.int32)
    basket[order] = begins.cumsum() - 1
    return replace(events, basket=basket, baskets=pl.Series(dtype=pl.String))


def usual_limit(histogram: Integers, times: int) -> int:
    """Some times the 99th percentile of the sizes. `histogram` counts the rows of each, from 0."""
    return max(_SHORTEST_LIMIT, times * _percentile(histogram, 99))


def crawler_limit(histogram: Integers, times: int, items: int) -> int:
    """A size that only a crawler or a wholesaler passes, however many of them there are.

    It is `usual_limit`, unless crawlers set that percentile themselves. Then it is the lowest
    limit that is `usual_limit` of the rows within it, going up from the size of ordinary rows.
    """
    ordinary = histogram
    for of_items, of_rows in (0.9, 0.95), (0.25, 0.5):  # unless such rows are the shop's custom
        size = max(int(of_items * items), _SHORTEST_LIMIT) + 1
        if ordinary[size:].sum() < of_rows * ordinary[1:].sum():
            ordinary = ordinary[:size]
    limit = max(_SHORTEST_LIMIT, _percentile(ordinary, 90))
    while (higher := usual_limit(histogram[: limit + 1], times)) > limit:
        limit = higher
    usual = usual_limit(histogram, times)
    return usual if usual <= times * limit else limit


def _percentile(histogram: Integers, percent: int) -> int:
    up_to = histogram[1:].cumsum()
    if not up_to.any():
        return 0
    return 1 + int(up_to.searchsorted(percent * (up_to[-1] - 1) // 100, "right"))


def emptied(rows: CSR, limit: int) -> CSR:
    """Each row that is longer loses all its entries."""
    is_usual = (sizes := rows.sizes()) <= limit
    return rows if is_usual.all() else rows.where(is_usual.repeat(sizes), sizes * is_usual)


def are_crawlers(owners: NDArray[np.int32], histories: CSR, limit: int) -> NDArray[np.bool_]:
    """Whether each basket is an outsized user's who took most of the catalogue, in any baskets.

    A wholesaler takes less than that, and their small orders are like anyone's.
    """
    return np.isin(owners, np.flatnonzero(histories.sizes() > max(limit, histories.width // 2)))


def thinned(rows: CSR, limit: int) -> CSR:
    """Each row that is longer keeps that many entries, drawn by a fixed hash."""
    if not (outsized := np.flatnonzero(rows.sizes() > limit).tolist()):
        return rows
    keep = np.ones(len(rows.indices), np.bool_)
    for row in outsized:
        start, stop = rows.indptr[row : row + 2]
        # Seeded by the row's own contents, so that other rows and their order play no part.
        rng = np.random.default_rng(int(rows.indices[start:stop].sum()))
        keep[start + rng.permutation(stop - start)[limit:]] = False
    return rows.where(keep, rows.sizes().clip(max=limit))


def _times(events: Events, flag: str) -> NDArray[np.int64]:
    if events.time is None:
        raise InputError(f"{flag} needs times, and these events have none. Name them with --time.")
    return events.time
