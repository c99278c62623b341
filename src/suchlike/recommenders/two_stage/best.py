"""The best of each query's scored candidates."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.simd import Pointer, at
from suchlike.core.csr import CSR, Integers

_Entry = tuple[float, int]  # a score and its item


def best_of(pairs: CSR, k: int, popularity: Integers) -> CSR:
    """The k best of each row by value, with ties to the more popular. NaN is dropped."""
    room, indptr = min(k * len(pairs), len(pairs.indices)), np.zeros(len(pairs.indptr), np.int64)
    items, scores = np.empty(room, np.int32), np.empty(room, np.float32)
    given = pairs.indptr, pairs.indices, pairs.values_or_ones()
    size = _best(*given, k, np.ascontiguousarray(popularity, np.int64), indptr, items, scores)
    return CSR(indptr, items[:size], scores[:size], pairs.width)


@kernel
def _best(
    indptr: NDArray[Any],
    items: NDArray[Any],
    scores: NDArray[Any],
    k: int,
    popularity: NDArray[Any],
    best_indptr: NDArray[Any],
    best_items: NDArray[Any],
    best_scores: NDArray[Any],
) -> int:
    """A heap sort, with the worst entry so far on top."""
    for row in range(len(indptr) - 1):
        heap, size = (at(best_scores, best_indptr[row]), at(best_items, best_indptr[row])), 0
        for place in range(indptr[row], indptr[row + 1] if k else 0):
            entry = scores[place], items[place]
            if size < k and entry[0] == entry[0]:
                _sift_up(heap, size, entry, popularity)
                size += 1
            elif size == k and _beats(entry, _get(heap, 0), popularity):
                _sift_down(heap, size, entry, popularity)
        for last in range(size - 1, 0, -1):
            entry = _get(heap, last)
            heap[0][last], heap[1][last] = _get(heap, 0)
            _sift_down(heap, last, entry, popularity)
        at(best_indptr, row)[1] = best_indptr[row] + size
    return int(best_indptr[-1])


@inlined
def _beats(one: _Entry, other: _Entry, popularity: NDArray[Any]) -> bool:
    if one[0] != other[0]:
        return one[0] > other[0]
    lead = popularity[one[1]] - popularity[other[1]]
    return bool(lead > 0 or (lead == 0 and one[1] < other[1]))


@inlined
def _get(heap: tuple[Pointer, Pointer], place: int) -> _Entry:
    return heap[0][place], heap[1][place]


@inlined
def _sift_up(heap: tuple[Pointer, Pointer], place: int, entry: _Entry, popularity: Any) -> None:
    while place and _beats(_get(heap, (place - 1) // 2), entry, popularity):
        heap[0][place], heap[1][place] = _get(heap, (place - 1) // 2)
        place = (place - 1) // 2
    heap[0][place], heap[1][place] = entry


@inlined
def _sift_down(heap: tuple[Pointer, Pointer], size: int, entry: _Entry, popularity: Any) -> None:
    """Puts the entry in place of the top one."""
    place = 0
    while 2 * place + 1 < size:
        child = 2 * place + 1
        child += child + 1 < size and _beats(_get(heap, child), _get(heap, child + 1), popularity)
        if not _beats(entry, _get(heap, child), popularity):
            break
        heap[0][place], heap[1][place] = _get(heap, child)
        place = child
    heap[0][place], heap[1][place] = entry
