"""The one trainer: it fits learners to ranking examples. Importing it loads scikit-learn."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.ranking import Ranker, SimListMKL
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer

TreeSettings = Callable[[int], dict[str, Any]]  # SimListMKL's parameters, for a number of lists

_FEW_PAIRS = 250_000


def train(
    scorer: Scorer,
    examples: Sequence[RankingExamples],
    kinds: Sequence[type[Ranker]],
    trees: TreeSettings,
    *,
    seed: int,
    threads: int,
    min_lists: int = 1,
    monotone: bool = False,
    **parameters: Any,
) -> Scorer | None:
    """The scorer, with a learner of each kind fitted to its inputs.

    None if fewer than `min_lists` queries have both right and wrong candidates. With `monotone`,
    a learner that can promise it never lets a higher input lower the score.
    """
    X, grades, sizes = as_arrays(scorer, examples)
    queries = np.arange(len(sizes)).repeat(sizes)
    useful = len(np.unique(queries[1:][(np.diff(grades) != 0) & (np.diff(queries) == 0)]))
    if useful < min_lists:
        return None
    # On little work, LightGBM's threads spend longer waiting for each other than they save.
    threads = threads if len(grades) > _FEW_PAIRS else 1
    learners = [
        kind().set_params(seed=seed, threads=threads, **parameters) for kind in dict.fromkeys(kinds)
    ]
    for learner in learners:
        if monotone and "monotone" in learner.get_params():
            learner.set_params(monotone=True)
        if isinstance(learner, SimListMKL):
            learner.set_params(**trees(useful))
        learner.fit(X, grades, sizes)
    return replace(scorer, learners=learners)


def as_arrays(scorer: Scorer, examples: Sequence[RankingExamples]) -> tuple[Any, Any, Any]:
    """Features, grades and the lists' sizes, as a learner takes them."""
    grades = np.concatenate([part.grades() for part in examples])
    # Two grades of relevance are enough, and each further one would cost as much again.
    hits = grades[grades > 0]
    grades = 1 * (grades > 0) + (grades > (hits.min() + hits.max()) / 2 if len(hits) else 0)
    X, start = np.empty((len(grades), len(scorer.inputs)), np.float32), 0
    for part in examples:
        X[start : (start := start + len(part.pairs.indices))] = scorer.matrix(part.features)
    sizes = np.concatenate([part.pairs.sizes() for part in examples])
    return X, grades, sizes[sizes > 0]
