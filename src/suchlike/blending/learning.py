"""Trains any learner on queries with known right answers."""

from collections.abc import Sequence

import numpy as np

from suchlike.blending.evidence import Key
from suchlike.blending.scorer import Scorer, matrix_of
from suchlike.blending.verdict import Trial
from suchlike.evaluation.metrics import grades_of
from suchlike.ranking import SimListMKL, default_learner, learner_named

TREES, LEAVES, RATE = 150, 24, 0.1


def learn(trials: Sequence[Trial], inputs: list[Key], name: str | None, seed: int) -> Scorer | None:
    """None if no query has both right and wrong candidates."""
    grades = np.concatenate([grades_of(trial.pool, trial.relevant) for trial in trials])
    sizes = np.concatenate([trial.pool.sizes() for trial in trials])
    # Two grades of likeness are enough, and each further one costs as much again.
    alike = grades[grades > 0]
    grades = 1 * (grades > 0) + (grades > np.median(alike) if len(alike) and GRADED else 0)
    owners = np.arange(len(sizes)).repeat(sizes)
    useful = len(np.unique(owners[1:][(np.diff(grades) != 0) & (np.diff(owners) == 0)]))
    if not useful:
        return None
    kind = learner_named(name) if name else default_learner()
    learner = kind().set_params(seed=seed, threads=trials[0].signals.threads)
    if kind is SimListMKL:
        leaves = int(np.clip(np.sqrt(useful) / 2, 4, LEAVES))
        learner.set_params(
            trees=TREES if useful > 500 else 60, leaves=leaves, rate=RATE, min_leaf=50, l2=L2
        )
    X = np.concatenate([matrix_of(trial.features, inputs) for trial in trials])
    return Scorer(learner=learner.fit(X, grades, sizes), inputs=inputs)


GRADED, L2 = False, 1.0
