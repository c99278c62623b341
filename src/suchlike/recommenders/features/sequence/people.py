"""The items of the people who are most like a known user.

A query that brings items has no neighbours: they would show single people's histories.
"""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import at, load, store
from suchlike.core.csr import CSR
from suchlike.engine.postings import transpose
from suchlike.recommenders.features.names import SIMILAR_USERS
from suchlike.recommenders.features.sequence.pairs import MAX_ITEMS
from suchlike.recommenders.features.sequence.profiles import Matrix, Profile, say
from suchlike.recommenders.features.sequence.work import (
    Candidates,
    Pairs,
    Ranked,
    Work,
    add,
    best,
    clear,
    find,
    found_row,
    multiply,
    offer_best,
    row_of,
)

_NEIGHBORS, PROPOSED = 200, 100
_PROPOSERS = 100  # the closest neighbours
_MAX_PEOPLE = 300  # of one item, among whom neighbours are sought
_MAX_TAKEN = 150  # of a neighbour's items, the newest
_NAMES = "squared", "closest", "by rank", "count", "lately", "lately, by rank", "discounted"
KEYS = [(SIMILAR_USERS, name) for name in _NAMES]


class People(NamedTuple):
    starts: NDArray[np.int64]  # of each person's items
    items: NDArray[np.int32]
    recency: Matrix
    item_starts: NDArray[np.int64]  # of each item's people
    people: NDArray[np.int32]
    item_scales: Matrix
    person_scales: Matrix

    @classmethod
    def of(cls, taken: CSR, degrees: Matrix) -> Self:
        """`taken` has each person's distinct items, oldest first, valued by recency."""
        people = transpose(taken.with_values(None), 1)
        strides = (people.sizes() // _MAX_PEOPLE + 1).repeat(people.sizes())
        people = people.where(people.position_of_entries() % strides == 0)
        scales = (each.clip(min=1) ** -0.5 for each in (degrees, taken.sizes().astype(np.float32)))
        own = taken.indptr, taken.indices, taken.values_or_ones()
        return cls(*own, people.indptr, people.indices, *scales)


@inner
def propose(
    log: People,
    profile: Profile,
    user: NDArray[np.int32],
    work: Work,
    near: Ranked,
    into: Candidates,
) -> None:
    """Keeps the nearest people, by a cosine in which rare and recent items count more."""
    count = 0
    for item in profile.items[:MAX_ITEMS]:
        simd.prefetch(at(log.people, log.item_starts[item]))
    for place in range(min(len(profile.items), MAX_ITEMS)):
        item = profile.items[place]
        weight = say(profile, place) * log.item_scales[item]
        for entry in range(log.item_starts[item], log.item_starts[item + 1]):
            count = add(work, count, at(log.people, entry)[0], weight)
    multiply(work, count, log.person_scales)
    best(work, count, user, into.allowed[:0], _NEIGHBORS, near)
    clear(work, count)
    count = 0
    for place in range(near.size[0]):
        start = _first_taken(log, near.numbers[place])
        for entry in range(start, min(log.starts[near.numbers[place] + 1], start + 48), 16):
            simd.prefetch(at(log.items, entry))
            simd.prefetch(at(log.recency, entry))
    for place in range(min(near.size[0], _PROPOSERS)):
        person, weight = near.numbers[place], near.scores[place] * near.scores[place]
        for entry in range(_first_taken(log, person), log.starts[person + 1]):
            count = add(work, count, at(log.items, entry)[0], weight * at(log.recency, entry)[0])
    offer_best(work, count, profile.items, PROPOSED, into)


@inner
def features(log: People, work: Work, near: Ranked, pairs: Pairs) -> None:
    ways, zeros = at(work.vectors, 0), simd.filled(0, np.float32, 8)
    for place in range(near.size[0]):
        person, squared = near.numbers[place], near.scores[place] ** 2
        store(ways, 0, zeros)
        store(ways, 8, zeros)
        ways[0], ways[1], ways[2], ways[3] = squared, squared**2, 1 / (place + 3), 1
        ways[12], ways[13] = squared, 1 / (place + 3)
        count = find(work, log.items, _first_taken(log, person), log.starts[person + 1])
        plain, lately = load(ways, 0, 8), load(ways, 8, 8)
        for i in range(count):
            entry, own = found_row(work, log.items, i, pairs)
            store(own, 0, load(own, 0, 8) + plain + lately * at(log.recency, entry)[0])
    for place in range(len(pairs.items)):
        own = row_of(pairs, place)
        own[6] = own[0] * log.item_scales[pairs.items[place]]


@inner
def _first_taken(log: People, person: int) -> int:
    return int(max(log.starts[person], log.starts[person + 1] - _MAX_TAKEN))
