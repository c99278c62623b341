"""Cross-validation by query, in LETOR's rotation."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from suchlike import progress
from suchlike.core.errors import InputError, whole_number
from suchlike.ranking.letor import Letor
from suchlike.ranking.lists import Positions, Vector
from suchlike.ranking.ranker import Ranker

Mask = NDArray[np.bool_]


class Outcome(NamedTuple):
    scores: Vector  # of every row, from the fold in which it was a test row
    seconds: float  # to train one fold: the median, as the first also loads the kernels
    chosen: list[Ranker]


def random_folds(lists: int, count: int, seed: int) -> Positions:
    """A fold for each list."""
    if whole_number(count, name="folds", least=3) > lists:
        raise InputError(f"{count} folds need at least {count} queries, and there are {lists}.")
    random = np.random.default_rng(whole_number(seed, name="seed", least=0))
    return random.permutation(lists) % count


def rotation(folds: Positions) -> Iterator[tuple[Mask, Mask, Mask]]:
    """The lists to train, validate and test on. The fold before the test fold validates."""
    count = int(folds.max()) + 1
    for fold in range(count):
        validation, test = folds == (fold - 1) % count, folds == fold
        yield ~(validation | test), validation, test


def cross_validate(
    candidates: Sequence[Ranker],
    data: Letor,
    folds: Positions,
    clock: Callable[[], float] = time.perf_counter,
) -> Outcome:
    """In each fold, the validation lists stop each candidate and choose the one that is tested."""
    scores, results = np.zeros(len(data.y), np.float32), []
    with progress.task(type(candidates[0]).__name__, int(folds.max()) + 1) as advance:
        for train, validation, test in rotation(folds):
            taught, held, tried = data.labelled(train), data.labelled(validation), []
            for candidate in candidates:
                start = clock()
                learner = clone(candidate).fit(*taught, validation=held)
                seconds = clock() - start
                tried.append((learner.score(*held), seconds, learner))
            results.append(max(tried, key=lambda result: result[0]))
            rows = np.repeat(test, data.sizes)
            scores[rows] = results[-1][2].predict(data.X[rows])
            advance(1)
    _, times, chosen = zip(*results, strict=True)
    return Outcome(scores, float(np.median(times)), list(chosen))
