"""The logarithm and cosine of float64 vectors. The C library's take one lane at a time."""

import math

import numpy as np

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inner
from suchlike.core.compiled.simd import Lanes, reinterpret, where

_FRACTION = (1 << 52) - 1
_ONE, _ROOT_HALF, _TWO_TO_52 = np.array([1, math.sqrt(0.5), 2.0**52]).view(np.int64).tolist()
_ATANH_SERIES = tuple(2 / power for power in range(17, 0, -2))
_SINE_SERIES = tuple((-1) ** (power // 2) / math.factorial(power) for power in range(19, 0, -2))


@inner
def log(x: Lanes) -> Lanes:
    """The natural logarithm, to a relative 1e-15 or so for all but subnormal numbers."""
    # x = 2**exponent * m with m between √½ and √2, and ln m = 2 atanh((m-1)/(m+1)).
    bits = reinterpret(x, np.int64) + (_ONE - _ROOT_HALF)
    exponent = reinterpret(bits >> 52 | _TWO_TO_52, np.float64) - (2.0**52 + 1023)
    m = reinterpret((bits & _FRACTION) + _ROOT_HALF, np.float64)
    result = exponent * math.log(2) + _odd_series((m - 1) / (m + 1), _ATANH_SERIES)
    result = where(x > 0, where(x < np.inf, result, np.inf), np.nan)
    return where(simd.absolute(x) == 0, simd.filled(-np.inf, np.float64, 8), result)


@inner
def cos(x: Lanes) -> Lanes:
    """The cosine, to within about 1e-15 times the larger of 1 and |x|."""
    turns = x * (0.5 / math.pi)
    angle = (0.25 - simd.absolute(turns - simd.rounded(turns))) * (2 * math.pi)
    return _odd_series(angle, _SINE_SERIES)


@inner
def _odd_series(x: Lanes, coefficients: tuple[float, ...]) -> Lanes:
    square = x * x
    total = square * coefficients[0] + coefficients[1]
    for i in range(2, len(coefficients)):
        total = total * square + coefficients[i]
    return total * x
