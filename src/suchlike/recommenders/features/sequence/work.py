"""The working memory of one query: a sum of sparse rows, its largest entries, and candidates."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import aligned_zeros, inlined, inner
from suchlike.core.compiled.simd import Pointer, at
from suchlike.engine.select import LANES, Scratch, select
from suchlike.recommenders.protocols import Mask

LONGEST = 256  # list
_LEAST = 1e-30


class Work(NamedTuple):
    """Each step leaves `totals` and `slots` at zero. It passes around how many are `touched`."""

    totals: NDArray[np.float32]
    touched: NDArray[np.int32]
    slots: NDArray[np.int32]  # for each item, its place in some list, from 1
    scores: NDArray[np.float32]
    numbers: NDArray[np.int32]
    vectors: NDArray[np.float32]
    scratch: Scratch

    @classmethod
    def of(cls, width: int, for_vectors: int) -> Self:
        totals, scores = np.zeros((2, width + LANES), np.float32)
        touched, slots = np.zeros((2, width + LANES), np.int32)
        numbers = np.arange(width + LANES, dtype=np.int32)
        vectors, scratch = aligned_zeros(for_vectors, np.float32), Scratch.for_lists_of(LONGEST)
        return cls(totals, touched, slots, scores, numbers, vectors, scratch)


class Ranked(NamedTuple):
    """Room for a list of up to LONGEST items or people, best first."""

    size: Pointer
    numbers: Pointer
    scores: Pointer


class Candidates(NamedTuple):
    """One query's so far. Their slots are set, as are those of what it excludes."""

    size: Pointer
    items: Pointer
    allowed: Mask  # empty if all are
    listed: Ranked  # scratch


class Pairs(NamedTuple):
    """One query's candidates, and the place for one source's features of them.

    The slot of `items[i]` is i + 1, and its features are in row i.
    """

    items: NDArray[np.int32]
    features: Pointer
    width: int  # of a row


@inlined
def row_of(pairs: Pairs, place: int) -> Pointer:
    return at(pairs.features, place * pairs.width)


@inlined
def find(work: Work, items: NDArray[np.int32], start: int, stop: int) -> int:
    """Lists as `touched` the entries that name a candidate. A branch for each would mispredict."""
    slots, entries, count = at(work.slots, 0), at(work.touched, 0), 0
    for entry in range(start, min(stop, start + len(work.touched))):
        entries[count] = entry
        count += slots[at(items, entry)[0]] > 0
    return count


@inlined
def found_row(work: Work, items: NDArray[np.int32], i: int, pairs: Pairs) -> tuple[int, Pointer]:
    """The i-th entry that `find` listed, and its candidate's features."""
    entry = at(work.touched, i)[0]
    return entry, row_of(pairs, at(work.slots, at(items, entry)[0])[0] - 1)


@inlined
def add(work: Work, count: int, column: int, amount: float) -> int:
    totals = at(work.totals, 0)
    at(work.touched, 0)[count] = column
    is_new: bool = totals[column] == 0
    totals[column] += np.float32(amount) + np.float32(_LEAST)
    return count + is_new


@inner
def multiply(work: Work, count: int, factors: NDArray[np.float32]) -> None:
    totals, touched = at(work.totals, 0), at(work.touched, 0)
    for i in range(count):
        totals[touched[i]] *= at(factors, touched[i])[0]


@inner
def best(work: Work, count: int, barred: NDArray[Any], allowed: Mask, k: int, into: Ranked) -> None:
    """Lists the columns of the k largest totals."""
    totals, touched, found = at(work.totals, 0), at(work.touched, 0), at(work.scores, 0)
    for column in barred:
        totals[column] = -abs(totals[column])
    for i in range(count):
        found[i] = totals[touched[i]] if not len(allowed) or allowed[touched[i]] else 0
    for i in range(count, count + LANES):
        found[i] = np.nan
    for column in barred:
        totals[column] = abs(totals[column])
    listed = touched, into.numbers, into.scores
    into.size[0] = select(found, at(work.numbers, 0), count, _LEAST, k, work.scratch, *listed)


@inner
def clear(work: Work, count: int) -> None:
    totals, touched = at(work.totals, 0), at(work.touched, 0)
    for i in range(count):
        totals[touched[i]] = 0


@inner
def offer(slots: Pointer, items: Pointer, count: int, most: int, into: Candidates) -> None:
    """Makes candidates of the first `most` allowed items."""
    size = into.size[0]
    for i in range(count):
        if not len(into.allowed) or into.allowed[items[i]]:
            into.items[size] = items[i]
            size += slots[items[i]] == 0
            slots[items[i]] = 1
            most -= 1
            if not most:
                break
    into.size[0] = size


@inner
def offer_best(work: Work, count: int, barred: NDArray[Any], k: int, into: Candidates) -> None:
    """Makes candidates of the k allowed items with the largest totals, and clears those."""
    best(work, count, barred, into.allowed, k, into.listed)
    offer(at(work.slots, 0), into.listed.numbers, into.listed.size[0], k, into)
    clear(work, count)


@inner
def offer_kept(
    work: Work, count: int, barred: NDArray[Any], kept: Ranked, k: int, into: Candidates
) -> None:
    """Likewise, given the best of all items. With no filter, that saves choosing again."""
    if len(into.allowed):
        offer_best(work, count, barred, k, into)
    else:
        offer(at(work.slots, 0), kept.numbers, kept.size[0], k, into)
        clear(work, count)
