"""Finds the items whose events differ between a model's histories and the new ones."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, reinterpret
from suchlike.core.csr import CSR
from suchlike.core.storage import Array
from suchlike.data.buffer import gather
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
    old: Callable[[int, int], CSR],
    parts: list[tuple[int, int]],
    new: CSR,
    users: NDArray[np.int32],
    items: NDArray[np.int32],
    threads: int,
) -> NDArray[np.bool_]:
    """Whether each new column differs from its old one. `old` gives the rows of each part."""
    changed: NDArray[np.bool_] = inverse(items, new.width) == GONE
    changed[new.take(np.flatnonzero(inverse(users, len(new)) == GONE)).indices] = True

    def compare(part: tuple[int, int]) -> None:
        rows = old(*part)
        before = rows.indptr, gather(items, rows.indices), _values(rows)
        _compare(*before, new.indptr, new.indices, _values(new), users[slice(*part)], changed)

    pool.run(compare, parts, threads)
    return changed


def inverse(numbers: NDArray[np.int32], count: int) -> NDArray[np.int32]:
    """The old number of each of `count` new ones, or GONE."""
    earlier = np.full(count + 1, GONE, np.int32)
    earlier[numbers] = np.arange(len(numbers), dtype=np.int32)
    return earlier[:-1]


def _values(rows: CSR) -> NDArray[np.float32]:
    return NO_VALUES if rows.values is None else rows.values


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
    users: NDArray[Any],
    changed: NDArray[Any],
) -> None:
    """Marks what differs between each old row, in the new numbers, and its user's new one."""
    is_changed, last = reinterpret(at(changed, 0), np.uint8), len(changed)
    for row, user in enumerate(users):
        old, old_end = old_indptr[row], old_indptr[row + 1]
        new, end = (0, 0) if user == GONE else (indptr[user], indptr[user + 1])
        while old < old_end or new < end:
            was = old_indices[old] if old < old_end else last
            now = indices[new] if new < end else last
            if was != now:
                if was != GONE:
                    is_changed[min(was, now)] = True
            elif (old_values[old] if len(old_values) else 1) != (values[new] if len(values) else 1):
                is_changed[now] = True
            old, new = old + (was <= now), new + (now <= was)
