"""The trainer's settings for a blend."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from suchlike.core.compiled import pool
from suchlike.ranking import ListNet, Ranker
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.protocols import FeatureKey
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.trainer import train

_MANY_LISTS = 1000
_FEW_TREES = {
    "trees": 80,
    "leaves": 16,
    "min_leaf": 50,
    "rate": 0.15,
    "signal_share": 0.4,
    "bins": 63,
}
_PAIRS_FOR_FEW_TREES = 160_000


def learn(
    blend: Blend,
    examples: Sequence[RankingExamples],
    inputs: list[FeatureKey],
    kind: type[Ranker],
    threads: int,
    *,
    monotone: bool = False,
    with_network: bool = False,
) -> Scorer | None:
    """`with_network`, if lists are many, a ListNet learns beside it, and their mean is the score.

    A few trees and a network err in different ways. Together they rank as well as three times
    the trees on three times the pairs.
    """
    imputed = blend.columns.imputed(blend.seed, threads) if blend.columns else {}
    fitted = partial(train, Scorer(inputs=inputs, imputed=imputed), seed=blend.seed)
    if not with_network or sum(len(part.pairs) for part in examples) < _MANY_LISTS:
        return fitted(examples, [kind], _trees, threads=threads, monotone=monotone)
    jobs = [
        partial(fitted, _thinned(examples, blend.seed), [kind], threads=max(threads - 1, 1)),
        partial(fitted, examples, [ListNet], threads=1),
    ]
    first, second = pool.each(lambda job: job(trees=lambda _: _FEW_TREES), jobs, threads)
    return first and second and replace(first, learners=[*first.learners, *second.learners])


def _thinned(examples: Sequence[RankingExamples], seed: int) -> list[RankingExamples]:
    """With every right candidate, and a sample of the others."""
    random = np.random.default_rng(seed)
    share = _PAIRS_FOR_FEW_TREES / max(sum(len(part.pairs.indices) for part in examples), 1)
    return [
        part.where(
            part.pairs.also_in(part.relevant) | (random.random(len(part.pairs.indices)) < share)
        )
        for part in examples
    ]


def _trees(lists: int) -> dict[str, Any]:
    """As large as the number of lists can support."""
    leaves = int(np.clip(np.sqrt(lists) / 2, 4, 31))
    settings = {"trees": min(50 + lists // 10, 150), "leaves": leaves, "min_leaf": 50}
    if lists < _MANY_LISTS:
        return settings
    return settings | {"trees": 250, "rate": 0.07, "signal_share": 0.4}
