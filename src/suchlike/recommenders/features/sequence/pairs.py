"""Order-aware neighbours: up to three steps through the pair table from a query's items."""

import numpy as np

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import Lanes, Pointer, at, load, store
from suchlike.recommenders.features.names import SIMILAR_ITEMS
from suchlike.recommenders.features.sequence.pair_table import KINDS, OVERALL, PairTable
from suchlike.recommenders.features.sequence.profiles import OF_ITEMS, Profile, say, weights_of
from suchlike.recommenders.features.sequence.work import (
    Candidates,
    Pairs,
    Ranked,
    Work,
    add,
    best,
    find,
    found_row,
    offer_kept,
    row_of,
)

MAX_ITEMS = 150  # of a query, the newest
_FIRST, PROPOSED = 40, 200  # the best items after each step, from which the next step starts
_BACK = 24  # of a candidate's own neighbours, which the third step comes through
_AHEAD = 4  # rows, which are fetched while another is read
_WAYS = 5  # of weighing a query's items
_STEPS = *OF_ITEMS[:_WAYS], "second step", "third step"
KEYS = [(SIMILAR_ITEMS, f"{kind}, {step}") for step in _STEPS for kind in KINDS]


@inner
def propose(
    table: PairTable, profile: Profile, work: Work, first: Ranked, second: Ranked, into: Candidates
) -> None:
    """Keeps the best items after one step and after two. It leaves out the query's own."""
    own, is_private, everything, count = profile.items, profile.is_private, into.allowed[:0], 0
    for place in range(-_AHEAD, min(len(own), MAX_ITEMS)):
        if place + _AHEAD < len(own):
            _fetch(table, own[place + _AHEAD], is_private, MAX_ITEMS)
        if place >= 0:
            count = _spread(table, own[place], is_private, say(profile, place), work, count)
    best(work, count, own, everything, _FIRST, first)
    for place in range(-_AHEAD, first.size[0]):
        if place + _AHEAD < first.size[0]:
            _fetch(table, first.numbers[place + _AHEAD], is_private, MAX_ITEMS)
        if place >= 0:
            weight = np.float32(0.5) * first.scores[place]
            count = _spread(table, first.numbers[place], is_private, weight, work, count)
    best(work, count, own, everything, PROPOSED, second)
    offer_kept(work, count, own, second, PROPOSED, into)


@inner
def features(
    table: PairTable, profile: Profile, work: Work, first: Ranked, second: Ranked, pairs: Pairs
) -> None:
    is_private, totals = profile.is_private, at(work.totals, 0)
    for item in pairs.items:
        simd.prefetch(at(table.indptr, 2 * item))
    for place in range(min(len(profile.items), MAX_ITEMS)):
        weights = weights_of(profile, place)
        _add_row(table, profile.items[place], is_private, weights, _WAYS, work, pairs, 0)
    for place in range(first.size[0]):
        weight = at(first.scores, place)
        _add_row(table, first.numbers[place], is_private, weight, 1, work, pairs, 8 * _WAYS)
    for place in range(second.size[0]):
        totals[second.numbers[place]] = second.scores[place]
    for place in range(len(pairs.items)):
        if place + _AHEAD < len(pairs.items):
            _fetch(table, pairs.items[place + _AHEAD], is_private, _BACK)
        third = _mean_total(table, pairs.items[place], is_private, totals)
        store(row_of(pairs, place), 8 * _WAYS + 8, third)
    for place in range(second.size[0]):
        totals[second.numbers[place]] = 0


@inlined
def _entries(table: PairTable, item: int, is_private: bool) -> tuple[int, int]:
    starts = at(table.indptr, 2 * item)
    return starts[0], starts[1 + is_private]


@inlined
def _fetch(table: PairTable, item: int, is_private: bool, most: int) -> None:
    start, stop = _entries(table, item, is_private)
    for entry in range(start, min(stop, start + most), 8):
        simd.prefetch(at(table.items, entry))
        simd.prefetch(at(table.codes, 8 * entry))


@inlined
def _spread(
    table: PairTable, item: int, is_private: bool, weight: float, work: Work, count: int
) -> int:
    """Adds an item's row to the totals, and returns how many are touched."""
    partners, codes = at(table.items, 0), at(table.codes, OVERALL)
    scale = np.float32(weight * table.scales[8 * item + OVERALL])
    start, stop = _entries(table, item, is_private)
    for entry in range(start, stop):
        code = np.float32(codes[8 * entry])
        count = add(work, count, partners[entry], code * code * scale)  # type: ignore[arg-type]
    return count


@inlined
def _add_row(
    table: PairTable,
    item: int,
    is_private: bool,
    weights: Pointer,
    ways: int,
    work: Work,
    pairs: Pairs,
    column: int,
) -> None:
    start, stop = _entries(table, item, is_private)
    scales = load(at(table.scales, 0), 8 * item, 8)
    for i in range(find(work, table.items, start, stop)):
        entry, row = found_row(work, table.items, i, pairs)
        values, own = _squared_codes(table, entry) * scales, at(row, column)
        for way in range(ways):
            store(own, 8 * way, load(own, 8 * way, 8) + values * weights[way])


@inlined
def _mean_total(table: PairTable, item: int, is_private: bool, totals: Pointer) -> Lanes:
    """Over an item's first neighbours, weighted by each kind of count."""
    (start, stop), partners = _entries(table, item, is_private), at(table.items, 0)
    total, weight = simd.filled(0, np.float32, 8), simd.filled(1, np.float32, 8)
    for entry in range(start, min(start + _BACK, stop)):
        values = _squared_codes(table, entry)
        total, weight = total + values * totals[partners[entry]], weight + values
    return total / weight


@inlined
def _squared_codes(table: PairTable, entry: int) -> Lanes:
    codes = simd.convert(load(at(table.codes, 0), 8 * entry, 8), np.float32)
    return codes * codes
