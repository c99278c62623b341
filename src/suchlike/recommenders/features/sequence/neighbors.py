"""The neighbours of a query's items in a plain table, such as the catalogue's."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR
from suchlike.recommenders.features.sequence.profiles import (
    OF_ITEMS,
    Matrix,
    Profile,
    say,
    weights_of,
)
from suchlike.recommenders.features.sequence.work import (
    Candidates,
    Pairs,
    Work,
    add,
    find,
    found_row,
    multiply,
    offer_best,
)

_MAX_ITEMS = 60  # of a query, the newest
_WAYS = 4  # of weighing them
NAMES = *OF_ITEMS[:_WAYS], "largest", "count"


class Neighbors(NamedTuple):
    indptr: NDArray[np.int64]
    items: NDArray[np.int32]
    values: Matrix
    scales: Matrix  # of each item's total, in finding candidates

    @classmethod
    def of(cls, table: CSR, scales: Matrix) -> Self:
        return cls(table.indptr, table.indices, table.values_or_ones(), scales)


@inlined
def spread(table: Neighbors, item: int, weight: float, work: Work, count: int) -> int:
    """Adds an item's row to the totals, and returns how many are touched."""
    partners, values = at(table.items, 0), at(table.values, 0)
    for entry in range(table.indptr[item], table.indptr[item + 1]):
        count = add(work, count, partners[entry], max(weight * values[entry], 0))
    return count


@inner
def propose(table: Neighbors, profile: Profile, k: int, work: Work, into: Candidates) -> None:
    count = 0
    for place in range(min(len(profile.items), _MAX_ITEMS)):
        count = spread(table, profile.items[place], say(profile, place), work, count)
    multiply(work, count, table.scales)
    offer_best(work, count, profile.items, k, into)


@inner
def features(table: Neighbors, profile: Profile, work: Work, pairs: Pairs) -> None:
    for place in range(min(len(profile.items), _MAX_ITEMS)):
        item, weights = profile.items[place], weights_of(profile, place)
        for i in range(find(work, table.items, table.indptr[item], table.indptr[item + 1])):
            entry, own = found_row(work, table.items, i, pairs)
            value = table.values[entry]
            for way in range(_WAYS):
                own[way] += weights[way] * value
            own[_WAYS] = max(own[_WAYS], value)
            own[_WAYS + 1] += 1
