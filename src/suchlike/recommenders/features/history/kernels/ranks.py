"""Where a score stands within its row. Each function takes several scores for every pair."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, bit_count, load, mask_bits
from suchlike.core.csr import CSR, Floats

_LANES = 32


def ranks(pairs: CSR, scores: Sequence[Floats]) -> NDArray[np.float32]:
    """For each score, how many in its row are at least as high. For short rows only."""
    found = np.array(scores, np.float32)
    _rank(pairs.indptr, found, np.empty(pairs.sizes().max(initial=0) + _LANES, np.float32))
    return found


def against_best(pairs: CSR, scores: Sequence[Floats]) -> NDArray[np.float32]:
    """Each score over the largest magnitude in its row."""
    shares = np.array(scores, np.float32)
    _divide_by_best(pairs.indptr, shares)
    return shares


@kernel
def _rank(indptr: NDArray[Any], scores: NDArray[Any], padded_row: NDArray[Any]) -> None:
    copy = at(padded_row, 0)
    for kind in range(len(scores)):
        for row in range(len(indptr) - 1):
            own, count = at(scores, kind * indptr[-1] + indptr[row]), indptr[row + 1] - indptr[row]
            for i in range(count + _LANES):
                copy[i] = own[i] if i < count else np.nan
            for i in range(count):
                rank = 0
                for start in range(0, count, _LANES):
                    rank += bit_count(mask_bits(load(copy, start, _LANES) >= copy[i]))
                own[i] = rank


@kernel
def _divide_by_best(indptr: NDArray[Any], scores: NDArray[Any]) -> None:
    for kind in range(len(scores)):
        for row in range(len(indptr) - 1):
            own, count = at(scores, kind * indptr[-1] + indptr[row]), indptr[row + 1] - indptr[row]
            best = np.float32(1e-30)
            for i in range(count):
                best = max(best, abs(own[i]))
            for i in range(count):
                own[i] /= best
