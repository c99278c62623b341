"""Finds the items whose events differ between a model's histories and the new ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, reinterpret
from suchlike.core.csr import CSR
from suchlike.core.storage import Array
from suchlike.engine.statistics import NO_VALUES

GONE = -1


def renumbering(
    old: Mapping[str, Array], new: Mapping[str, Array], name: str, count: int
) -> NDArray[np.int32]:
    """The new number of each of the first `count` old ids, or GONE. Both are packed and sorted."""
    numbers = np.empty(count, np.int32)
    starts, text = f"{name}.starts", f"{name}.bytes"
    _match(old[starts][:], old[text][:], new[starts][:], new[text][:], numbers)
    return numbers


def changed_items(
    old: CSR, new: CSR, users: NDArray[np.int32], items: NDArray[np.int32], threads: int
) -> NDArray[np.bool_]:
    """Whether each new column differs from its old one, under these renumberings."""
    changed = np.ones(new.width + 1, np.bool_)  # the last entry stands for GONE
    changed[items] = False
    changed[items[old.take(np.flatnonzero(users == GONE)).indices]] = True
    earlier = inverse(users, len(new))
    rows = [(m.indptr, m.indices, NO_VALUES if m.values is None else m.values) for m in (old, new)]

    def compare(part: tuple[int, int]) -> None:
        _compare(*rows[0], *rows[1], earlier, items, *part, changed)

    pool.run(compare, pool.split(new.indptr, min(threads, len(new.indices) >> 18)), threads)
    return changed[:-1]


def inverse(numbers: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """The old number of each of `count` new ones, or GONE."""
    earlier = np.full(count + 1, GONE, np.int32)
    earlier[numbers] = np.arange(len(numbers), dtype=np.int32)
    return earlier[:-1]


@kernel
def _match(
    old_starts: NDArray[Any],
    old_text: NDArray[Any],
    starts: NDArray[Any],
    text: NDArray[Any],
    numbers: NDArray[Any],
) -> None:
    new = 0
    for old in range(len(numbers)):
        theirs, length = at(old_text, old_starts[old]), old_starts[old + 1] - old_starts[old]
        order = -1  # of the new id against the old one
        while order < 0 and new < len(starts) - 1:
            ours, size, same = at(text, starts[new]), starts[new + 1] - starts[new], 0
            while same < min(size, length) and ours[same] == theirs[same]:
                same += 1
            order = size - length
            if same < min(size, length):
                order = -1 if ours[same] < theirs[same] else 1
            new += order <= 0
        at(numbers, 0)[old] = new - 1 if order == 0 else GONE


@kernel
def _compare(
    old_indptr: NDArray[Any],
    old_indices: NDArray[Any],
    old_values: NDArray[Any],
    indptr: NDArray[Any],
    indices: NDArray[Any],
    values: NDArray[Any],
    earlier: NDArray[Any],
    items: NDArray[Any],
    start: int,
    stop: int,
    changed: NDArray[Any],
) -> None:
    is_changed, last = reinterpret(at(changed, 0), np.uint8), len(changed) - 1
    for user in range(start, stop):
        new, end, old, old_end = indptr[user], indptr[user + 1], 0, 0
        if earlier[user] != GONE:
            old, old_end = old_indptr[earlier[user]], old_indptr[earlier[user] + 1]
        while old < old_end or new < end:
            was = items[old_indices[old]] if old < old_end else last
            now = indices[new] if new < end else last
            if was != now:
                if was != GONE:
                    is_changed[min(was, now)] = True
            elif (old_values[old] if len(old_values) else 1) != (values[new] if len(values) else 1):
                is_changed[now] = True
            old, new = old + (was <= now), new + (now <= was)
