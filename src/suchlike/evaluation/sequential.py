"""Tests for an experiment that stay valid however often its results are looked at.

The intervals are asymptotic confidence sequences: those of a normal mixture martingale, with the
variance estimated from the sample (Waudby-Smith et al., "Time-uniform central limit theory and
asymptotic confidence sequences").
"""

import math
from typing import NamedTuple, Self

import numpy as np

from suchlike.core.csr import Floats, Integers

ALPHA = 0.05
WORTHWHILE_LIFT = 0.1

_MIXTURE_VISITORS = 2000  # intervals are tightest, for their size, at some ten times as many
_LEAST_RESPONDERS = 30  # with fewer, neither the variance nor the normal approximation is sound
_POWER_80 = 0.8416  # the normal quantile
_UNEVEN_ODDS = 1000


class Sample(NamedTuple):
    """One arm's outcomes, one for each visitor."""

    visitors: int
    responders: int  # whose outcome is not 0
    mean: float
    variance: float  # of that mean

    @classmethod
    def of(cls, outcomes: Floats | Integers) -> Self:
        count = len(outcomes)
        mean = float(outcomes.mean()) if count else 0.0
        variance = float(outcomes.var(ddof=1)) / count if count > 1 else math.inf
        return cls(count, int(np.count_nonzero(outcomes)), mean, variance)


class Lift(NamedTuple):
    """B's mean over A's, less 1. None stands where the data say too little."""

    lift: float | None
    low: float | None
    high: float | None
    winner: str | None  # "A" or "B"
    more_visitors: int | None  # until a worthwhile lift would be found 4 times in 5


def compare_arms(a: Sample, b: Sample, alpha: float = ALPHA) -> Lift:
    """With chance 1 − alpha, the interval holds the true lift at every look."""
    lift, visitors = b.mean / a.mean - 1 if a.mean else None, a.visitors + b.visitors
    variance = a.variance + b.variance
    if a.responders + b.responders < _LEAST_RESPONDERS or min(a.visitors, b.visitors) < 15:
        return Lift(lift, None, None, None, None)
    z = boundary(visitors, alpha)
    winner = None
    if abs(b.mean - a.mean) > z * math.sqrt(variance):
        winner = "B" if b.mean > a.mean else "A"
    low, high = _fieller(a, b, z)
    more = None if winner or not a.mean else _needed(visitors, variance, a.mean, alpha) - visitors
    return Lift(lift, low, high, winner, more)


def boundary(visitors: int, alpha: float) -> float:
    """The standard errors that a difference must pass; 1.96 would allow only one look."""
    information = visitors / _MIXTURE_VISITORS
    return math.sqrt((1 + 1 / information) * (math.log1p(information) - 2 * math.log(alpha)))


def is_even(first: int, second: int) -> bool:
    """Whether a fair coin could have split visitors so. It errs once in 1,000 experiments."""
    # The likelihood under a uniform prior on the coin, over that of a fair one, is a martingale.
    mixed = math.lgamma(first + 1) + math.lgamma(second + 1) - math.lgamma(first + second + 2)
    return mixed + (first + second) * math.log(2) < math.log(_UNEVEN_ODDS)


def _fieller(a: Sample, b: Sample, z: float) -> tuple[float | None, float | None]:
    """The lifts r − 1 at which b − r·a is within z standard errors of 0."""
    of_a, of_b = a.mean**2 - z**2 * a.variance, b.mean**2 - z**2 * b.variance
    if of_a <= 0:  # A's mean may be 0, and so the ratio has no bound
        return None, None
    root = math.sqrt(max((a.mean * b.mean) ** 2 - of_a * of_b, 0))
    return max((a.mean * b.mean - root) / of_a, 0) - 1, (a.mean * b.mean + root) / of_a - 1


def _needed(visitors: int, variance: float, mean: float, alpha: float) -> int:
    needed = visitors
    for _ in range(8):  # the boundary hardly moves with the number, so this settles quickly
        errors = boundary(needed, alpha) + _POWER_80
        growth = variance * (errors / (WORTHWHILE_LIFT * mean)) ** 2
        needed = max(visitors, math.ceil(visitors * growth))
    return needed
