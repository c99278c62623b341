"""Small pieces that the kernels of this package share."""

import numpy as np

from suchlike.compiled.kernel import inlined
from suchlike.compiled.simd import Lanes, Pointer, filled, store, swap_lanes
from suchlike.factorization.weights import LANES


@inlined
def zeros() -> Lanes:
    return filled(0, np.float32, LANES)


@inlined
def total_in_each_lane(vector: Lanes) -> Lanes:
    vector = vector + swap_lanes(vector, 4)
    vector = vector + swap_lanes(vector, 2)
    return vector + swap_lanes(vector, 1)


@inlined
def total(vector: Lanes, spare: Pointer) -> Lanes:
    """The sum of the lanes as a number, by way of room for one vector."""
    store(spare, 0, total_in_each_lane(vector))
    return spare[0]
