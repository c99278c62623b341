"""Small pieces that the kernels of this package share."""

import numpy as np

from suchlike.core.compiled.kernel import inlined
from suchlike.core.compiled.simd import Lanes, filled
from suchlike.factorization.weights import LANES


@inlined
def zeros() -> Lanes:
    return filled(0, np.float32, LANES)
