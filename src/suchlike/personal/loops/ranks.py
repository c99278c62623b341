"""Where a score stands within its row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.compiled.kernel import kernel
from suchlike.compiled.simd import at, bit_count, load, mask_bits
from suchlike.rows import Floats, Rows

_LANES = 32


def ranks(pairs: Rows, scores: Floats) -> NDArray[np.float32]:
    """For each score, how many in its row are at least as high. For short rows only."""
    found = np.empty(len(scores), np.float32)
    row = np.empty(pairs.sizes().max(initial=0) + _LANES, np.float32)
    _ranks(pairs.indptr, np.ascontiguousarray(scores, np.float32), row, found)
    return found


@kernel
def _ranks(
    indptr: NDArray[Any], scores: NDArray[Any], padded_row: NDArray[Any], found: NDArray[Any]
) -> None:
    own = at(padded_row, 0)
    for row in range(len(indptr) - 1):
        first, count = indptr[row], indptr[row + 1] - indptr[row]
        for i in range(count + _LANES):
            own[i] = at(scores, first)[i] if i < count else np.nan
        for i in range(count):
            rank = 0
            for start in range(0, count, _LANES):
                rank += bit_count(mask_bits(load(own, start, _LANES) >= own[i]))
            at(found, first)[i] = rank
