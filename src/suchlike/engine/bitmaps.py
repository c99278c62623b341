"""Lists the bits that are set in a bitmap, with no branch that depends on them.

Which candidates pass a test is unpredictable, and a missed branch costs as much as testing a
hundred of them. So the tests fill a bitmap, and a table gives the positions in each of its bytes.
"""

import numpy as np

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inlined, inner
from suchlike.core.compiled.simd import Pointer, at, convert, load, store

PADDING = 32  # elements that `list_bits` may write past the end of each of its arrays

_BITS = np.arange(256)[:, np.newaxis] >> np.arange(8) & 1
_POSITIONS = np.argsort(1 - _BITS, axis=1, kind="stable").astype(np.uint8)


@inner
def list_bits(bitmap: Pointer, size: int, filled: Pointer, positions: Pointer) -> int:
    """Write the positions of the bits in `size` bytes, in order, and return how many there are.

    `filled` is working memory, with an int32 for each byte.
    """
    simd.never_inline()
    store(bitmap, size, simd.filled(0, np.uint8, 32))
    bytes_filled = count = 0
    for start in range(0, size, 32):
        is_filled = simd.mask_bits(load(bitmap, start, 32) > 0)
        for bit in range(0, 32, 8):
            bytes_filled = _append(is_filled >> bit & 255, start + bit, filled, bytes_filled)
    for i in range(bytes_filled):
        count = _append(bitmap[filled[i]], 8 * filled[i], positions, count)
    return count


@inlined
def _append(byte: int, first: int, positions: Pointer, count: int) -> int:
    store(positions, count, convert(load(at(_POSITIONS, 0), 8 * byte, 8), np.int32) + first)
    after: int = count + simd.bit_count(byte)
    return after
