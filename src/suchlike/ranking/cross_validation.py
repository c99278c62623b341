"""Cross-validation by query, in LETOR's rotation."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from suchlike import progress
from suchlike.core.csr import Integers
from suchlike.evaluation.splits import rotation
from suchlike.ranking.letor import Letor
from suchlike.ranking.lists import Vector
from suchlike.ranking.ranker import Ranker


class CrossValidation(NamedTuple):
    scores: Vector  # of every row, from the fold in which it was a test row
    seconds: float  # to train one fold: the median, as the first also loads the kernels
    chosen: list[Ranker]


def cross_validate(
    candidates: Sequence[Ranker],
    data: Letor,
    folds: Integers,
    clock: Callable[[], float] = time.perf_counter,
) -> CrossValidation:
    """Fit each candidate in each fold, and test the one that scores best on validation lists."""
    scores, results = np.zeros(len(data.y), np.float32), []
    with progress.task(type(candidates[0]).__name__, int(folds.max()) + 1) as advance:
        for train, validation, test in rotation(folds):
            training, held_out, tried = data.labelled(train), data.labelled(validation), []
            for candidate in candidates:
                start = clock()
                learner = clone(candidate).fit(*training, validation=held_out)
                seconds = clock() - start
                tried.append((learner.score(*held_out), seconds, learner))
            results.append(max(tried, key=lambda result: result[0]))
            rows = np.repeat(test, data.sizes)
            scores[rows] = results[-1][2].predict(data.X[rows])
            advance(1)
    _, times, chosen = zip(*results, strict=True)
    return CrossValidation(scores, float(np.median(times)), list(chosen))
