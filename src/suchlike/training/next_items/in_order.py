"""Tunes the order-aware neighbours: which pairs count, and how they decay by position and time."""

from collections.abc import Sequence

import numpy as np

from suchlike.recommenders.features.names import REPEATS, SIMILAR_ITEMS
from suchlike.recommenders.features.sequence.pair_table import KINDS
from suchlike.recommenders.features.sequence.profiles import OF_ITEMS
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.training.next_items.validation import K

_DECAYS = OF_ITEMS[:4]  # of a query's items
_KEYS = [(SIMILAR_ITEMS, f"{kind}, {decay}") for decay in _DECAYS for kind in KINDS]
_KEYS += [(REPEATS, "last few steps")]
_MAX_PAIRS = 30_000
_STEPS = 3
_SIZES = 0.5, 4  # of a step: what it adds to the scores, in multiples of their mean


def tuned_in_order(start: Scorer, examples: Sequence[RankingExamples]) -> Scorer:
    """Greedy ascent on NDCG: each step adds the sum that helps most."""
    if not examples:
        return start
    count = np.cumsum([len(each.pairs.indices) for each in examples]).searchsorted(_MAX_PAIRS)
    sample, weights = RankingExamples.stacked(examples[: int(count) + 1]), {**start.weights}
    features, scores = sample.features, start.total(sample.features, 1)
    sums = {key: each for key in _KEYS if (each := float(features[key].sum())) > 0}

    def ndcg(scores: np.ndarray) -> float:
        return float(np.sum(sample.judge(scores, K)["ndcg"]))

    best = ndcg(scores)
    for _ in range(_STEPS):
        total = float(scores.sum())
        steps = [(key, size * total / sums[key]) for key in sums for size in _SIZES]
        results = [ndcg(scores + weight * features[key]) for key, weight in steps]
        if max(results, default=0) <= best:
            break
        best, (key, weight) = max(results), steps[int(np.argmax(results))]
        weights[key], scores = weights.get(key, 0) + weight, scores + weight * features[key]
    return Scorer(weights=weights)
