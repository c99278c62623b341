"""Classes become 0 and 1, and ratings become z-scores, so that one set of defaults suits both."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.factorization.weights import Singles

RatingScale = tuple[float, float, float, float]  # mean, deviation, lowest, highest


def two_classes(y: NDArray[Any]) -> NDArray[Any]:
    ends = np.array([y.min(), y.max()], y.dtype) if y.dtype.kind in "biuf" else np.unique(y)
    if ends[0] == ends[-1]:
        raise InputError(
            f"Every target is {ends.tolist()[0]!r}, and one class gives nothing to learn. Add rows "
            "of the other class, or name both in the `classes` of partial_fit."
        )
    if len(ends) > 2 or not ((y == ends[0]) | (y == ends[1])).all():
        raise InputError(
            f"Only binary classification is supported, and y has {len(np.unique(y)):,} values. "
            "For ratings or other continuous targets, pass target='rating'."
        )
    return ends


def zeros_and_ones(y: NDArray[Any], classes: NDArray[Any]) -> Singles:
    is_second = y == classes[1]
    for row in np.flatnonzero(~is_second & (y != classes[0]))[:1]:
        raise InputError(f"y is {y[row]} in row {row + 1}, but the classes are {classes.tolist()}.")
    return np.asarray(is_second, np.float32)


def base_logit(y: Singles, importance: NDArray[np.float64] | None) -> float:
    share = (float(np.average(y, weights=importance)) * len(y) + 1) / (len(y) + 2)
    return math.log(share / (1 - share))


def rating_scale(y: NDArray[Any]) -> RatingScale:
    ratings = _ratings(y)
    return float(ratings.mean()), float(ratings.std()) or 1.0, math.inf, -math.inf


def standardised(y: NDArray[Any], scale: RatingScale) -> tuple[Singles, RatingScale]:
    """The z-scores, and the scale with its range widened to hold these ratings."""
    ratings, (mean, deviation, lowest, highest) = _ratings(y), scale
    widened = mean, deviation, min(lowest, float(ratings.min())), max(highest, float(ratings.max()))
    return ((ratings - mean) / deviation).astype(np.float32), widened


def _ratings(y: NDArray[Any]) -> NDArray[np.float64]:
    try:
        return np.asarray(y, np.float64)
    except ValueError as error:
        raise InputError(f"Ratings must be numbers: {error}.") from None
