"""How sure a mean over queries is: Student's t, paired where two rankers share the queries."""

import math
from typing import NamedTuple

from suchlike.core.csr import Floats


class Estimate(NamedTuple):
    """A mean, its 95 % confidence interval, and the two-sided p-value of its being 0."""

    mean: float
    low: float
    high: float
    p: float


def estimate(samples: Floats) -> Estimate:
    """Estimate the mean. With fewer than two samples, the interval and p-value are NaN."""
    from scipy.special import stdtr, stdtrit  # a plain fit loads this module, but not SciPy

    count = len(samples)
    mean = float(samples.mean()) if count else math.nan
    if count < 2:
        return Estimate(mean, math.nan, math.nan, math.nan)
    error = float(samples.std(ddof=1)) / math.sqrt(count)
    margin = float(stdtrit(count - 1, 0.975)) * error
    p = 2 * float(stdtr(count - 1, -abs(mean) / error)) if error else float(mean == 0)
    return Estimate(mean, mean - margin, mean + margin, p)


def paired(first: Floats, second: Floats) -> Estimate:
    """Estimate by how much the first beats the second, query by query."""
    return estimate(first - second)
