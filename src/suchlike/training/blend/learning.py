"""The trainer's settings for a blend."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from suchlike.ranking import Ranker
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.protocols import FeatureKey
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.two_stage.trainer import train

_MANY_LISTS = 1000


def learn(
    blend: Blend,
    examples: Sequence[RankingExamples],
    inputs: list[FeatureKey],
    kind: type[Ranker],
    threads: int,
    *,
    monotone: bool = False,
) -> Scorer | None:
    imputed = blend.columns.imputed(blend.seed, threads) if blend.columns else {}
    blank = Scorer(inputs=inputs, imputed=imputed)
    return train(
        blank, examples, [kind], _trees, seed=blend.seed, threads=threads, monotone=monotone
    )


def _trees(lists: int) -> dict[str, Any]:
    """As large as the number of lists can support."""
    leaves = int(np.clip(np.sqrt(lists) / 2, 4, 31))
    settings = {"trees": min(50 + lists // 10, 150), "leaves": leaves, "min_leaf": 50}
    if lists < _MANY_LISTS:
        return settings
    return settings | {"trees": 250, "rate": 0.07, "signal_share": 0.4}
