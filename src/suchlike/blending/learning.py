"""Trains any learner on queries with known right answers."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.blending.evidence import Key
from suchlike.blending.scorer import Scorer
from suchlike.blending.verdict import Trial
from suchlike.evaluation.metrics import grades_of
from suchlike.ranking import SimListMKL, default_learner, learner_named

_MAX_TREES, _MAX_LEAVES = 150, 24
_FEW_PAIRS = 250_000


def learn(
    trials: Sequence[Trial], inputs: list[Key], name: str | None, seed: int, *, rising: bool = False
) -> Scorer | None:
    """None if no query has both right and wrong candidates.

    If `rising`, a learner that can promise it never lets a higher input lower the score.
    """
    # Left to itself, a learner would take a missing value for that of a typical candidate, which
    # is high, or even for a merit. An item of which little is known would then suit every shelf.
    signals = trials[0].signals
    blanks = signals.columns.blanks(signals.threads) if signals.columns else {}
    scorer = Scorer(inputs=inputs, blanks=blanks)
    X, grades, sizes = examples(trials, scorer)
    owners = np.arange(len(sizes)).repeat(sizes)
    useful = len(np.unique(owners[1:][(np.diff(grades) != 0) & (np.diff(owners) == 0)]))
    if not useful:
        return None
    learner = (learner_named(name) if name else default_learner())()
    # On little work, LightGBM's threads spend longer waiting for each other than they save.
    threads = signals.threads if len(grades) > _FEW_PAIRS else 1
    learner.set_params(seed=seed, threads=threads)
    if rising and "monotone" in learner.get_params():
        learner.set_params(monotone=True)
    if isinstance(learner, SimListMKL):  # as large as the number of lists can support
        leaves = int(np.clip(np.sqrt(useful) / 2, 4, _MAX_LEAVES))
        learner.set_params(trees=min(50 + useful // 10, _MAX_TREES), leaves=leaves, min_leaf=50)
    return replace(scorer, learner=learner.fit(X, grades, sizes))


def examples(trials: Sequence[Trial], scorer: Scorer) -> tuple[Any, Any, Any]:
    """Features, grades and the lists' sizes, as a learner takes them."""
    grades = np.concatenate([grades_of(trial.pool, trial.relevant) for trial in trials])
    sizes = np.concatenate([trial.pool.sizes() for trial in trials])
    # Two grades of likeness are enough, and each further one would cost as much again.
    alike = grades[grades > 0]
    grades = 1 * (grades > 0) + (grades > (alike.min() + alike.max()) / 2 if len(alike) else 0)
    X = np.concatenate([scorer.matrix(trial.features) for trial in trials])
    return X, grades, sizes
