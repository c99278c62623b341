"""Every way to split data for training and testing.

A split of a log takes one element per event, and returns a mask of the held-out events. An event
whose user is -1 is a guest's. Only a split by time holds those out.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, running_total
from suchlike.core.errors import InputError, whole_number

Mask = NDArray[np.bool_]

_PARTS = 10
_MIN_RETURNING = 300  # users, to test on the latest events
_PEOPLE_HELD_OUT = 0.4


def by_time(time: Integers, share: float) -> Mask:
    """About that share of the events, the latest. Events with equal times stay together."""
    if not len(time):
        return np.zeros(0, np.bool_)
    ascending = np.sort(time)
    wanted = min(int(len(time) * (1 - share) + 1e-9), len(time) - 1)
    cut = ascending[wanted]
    return np.asarray(time > cut if cut == ascending[0] else time >= cut)


def last_event(user: Integers, time: Integers) -> Mask:
    """The events of each user's last moment, for the users who have an earlier one."""
    size = int(user.max(initial=0)) + 2  # guests take the last place
    first, last = np.full(size, time.max(initial=0)), np.full(size, time.min(initial=0))
    np.minimum.at(first, user, time)
    np.maximum.at(last, user, time)
    return np.asarray((time == last[user]) & (time > first[user]) & (user >= 0))


def per_user(user: Integers, item: Integers, share: float, seed: int) -> Mask:
    """A random share of each user's items, with every repeat of them; never all of them."""
    place, items, jitter = _shuffled(user, item, seed)
    return np.asarray(
        (place < np.minimum(np.floor(items * share + jitter), items - 1)) & (user >= 0)
    )


def folds(user: Integers, item: Integers, count: int, seed: int) -> Integers:
    """Each event's fold. A user's items are dealt out evenly; guests' events are in fold -1."""
    place, _, jitter = _shuffled(user, item, seed)
    return np.where(user >= 0, (place + (jitter * count).astype(np.int64)) % count, -1)


def share_later(times: Integers) -> NDArray[np.float64]:
    """For each event, the share of all events that came after it."""
    _, moment, counts = np.unique(times, return_inverse=True, return_counts=True)
    return np.asarray((len(times) - counts.cumsum())[moment] / len(times))


def last_steps(events: CSR, steps_back: Integers, share: float) -> Mask:
    """That share of each row's steps, the last: one at least, and never all.

    The events lie oldest first, and `steps_back` says how many steps follow each.
    """
    sizes = events.sizes()
    earlier = steps_back[events.indptr[:-1][sizes > 0]].repeat(sizes[sizes > 0])
    return np.asarray((steps_back < np.maximum(1, np.floor(share * (earlier + 1)))) & (earlier > 0))


def some_of(numbers: Integers, count: int, seed: int | list[int]) -> Integers:
    """A random `count` of the numbers, in ascending order."""
    return np.sort(np.random.default_rng(seed).permutation(numbers)[:count])


def by_person(people: Integers, sampled: float, seed: int) -> tuple[Integers, Integers]:
    """The rows of the people who are kept, and of those held out, among a `sampled` share."""
    draws = np.random.default_rng(seed).random(people.max(initial=0) + 1)[people] / min(sampled, 1)
    is_held = draws < _PEOPLE_HELD_OUT
    return np.flatnonzero(~is_held & (draws < 1)), np.flatnonzero(is_held)


def query_folds(queries: int, count: int, seed: int) -> Integers:
    """Each query's fold, at random. The folds are as equal in size as they can be."""
    if whole_number(count, name="folds", least=3) > queries:
        raise InputError(f"{count} folds need at least {count} queries, and there are {queries}.")
    rng = np.random.default_rng(whole_number(seed, name="seed", least=0))
    return rng.permutation(queries) % count


def rotation(fold_of: Integers) -> Iterator[tuple[Mask, Mask, Mask]]:
    """Train, validation and test masks, as in LETOR: the fold before the test fold validates."""
    count = int(fold_of.max()) + 1
    for fold in range(count):
        validation, test = fold_of == (fold - 1) % count, fold_of == fold
        yield ~(validation | test), validation, test


def _shuffled(
    user: Integers, item: Integers, seed: int
) -> tuple[Integers, Integers, NDArray[np.float64]]:
    """For each event: its item's rank among its user's shuffled items, their count, and a
    uniform random number that is the same for all of that user's events.

    The order of the events plays no part.
    """
    rng, width = np.random.default_rng(seed), np.int64(item.max(initial=0)) + 1
    pairs, pair_of_event = np.unique((user + 1) * width + item, return_inverse=True)
    owner = pairs // width
    counts = np.bincount(owner)
    place = np.empty(len(pairs), np.int64)
    shuffle = np.argsort(owner << 32 | rng.integers(1 << 32, size=len(pairs)), kind="stable")
    place[shuffle] = np.arange(len(pairs)) - running_total(counts)[owner]
    return place[pair_of_event], counts[user + 1], rng.random(len(counts))[user + 1]
