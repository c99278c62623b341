"""The parts of a training run: held-out rows, batches, the loss, and the check that it fell."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.factorization.examples import Examples
from suchlike.factorization.steps import Steps
from suchlike.factorization.weights import Singles, Weights

Batches = NDArray[np.int64]  # each is a first row and an end
Learn = Callable[[Batches], None]

_PATIENCE = 2
_MIN_HELD_OUT, _ENOUGH_HELD_OUT, _MAX_HELD_OUT = 40, 200, 200_000
_ENTRIES_PER_CALL = 1 << 21  # between which progress shows and Ctrl-C works


def split(rows: int, share: float) -> tuple[range, range, float]:
    """The rows to learn from, those held out, and how many epochs to wait for a better loss."""
    held, patience = min(int(rows * share), _MAX_HELD_OUT), float(_PATIENCE)
    if share and held < _ENOUGH_HELD_OUT:
        # Few rows overfit soonest. Their losses are noisy, but their epochs cost nothing.
        held, patience = max(held, min(rows // 5, _ENOUGH_HELD_OUT)), math.inf
    cut = rows - (held if held >= _MIN_HELD_OUT else 0)
    return range(cut), range(cut, rows), patience


def shuffled_batches(
    examples: Examples, rows: range, size: int, rng: np.random.Generator
) -> list[Batches]:
    """One epoch's batches, in a part for each call of `Learn`."""
    firsts = rng.permutation(np.arange(rows.start, rows.stop, size))
    batches = np.column_stack([firsts, np.minimum(firsts + size, rows.stop)])
    calls = len(examples.features) // _ENTRIES_PER_CALL + 1
    return np.array_split(batches, min(calls, len(batches)))


def mean_loss(scores: Singles, examples: Examples, rows: range, steps: Steps) -> float:
    """The mean logloss, or the mean squared error of ratings."""
    y = examples.targets[rows.start : rows.stop]
    with np.errstate(all="ignore"):  # `check_convergence` reports a model that diverged
        if steps.logistic:
            losses = scores.clip(min=0) - y * scores + np.log1p(np.exp(-np.abs(scores)))
        else:
            losses = (scores - y) ** 2
        if len(examples.importance) > 1:
            losses *= examples.importance[rows.start : rows.stop]
        return float(losses.mean(dtype=np.float64))


def check_convergence(scores: Singles, examples: Examples, weights: Weights, steps: Steps) -> None:
    """Raise if training diverged, judging by the weights and the scores of the first rows.

    AdaGrad's steps are bounded, so a run can be lost long before anything overflows.
    """
    rows = range(len(scores))
    loss = mean_loss(scores, examples, rows, steps)
    of_constant = mean_loss(np.zeros_like(scores), examples, rows, steps)
    with np.errstate(all="ignore"):
        is_finite = all(np.isfinite(part.sum()) for part in weights)
    # A few rows can all be surprises to a sound model.
    limit = max(of_constant, 0.5) * max(4, 400 / len(rows))
    if not (is_finite and loss <= limit):
        raise InputError(
            f"Training diverged: the loss reached {loss:.3g}, and predicting a constant gives "
            f"{of_constant:.3g}. Lower the learning rate (now {steps.rate:.3g}), "
            "or look for extreme values and sample weights."
        )
