"""The one test for keeping a ranker: it must beat the best baseline on held-out queries."""

from collections.abc import Mapping

import numpy as np

from suchlike.core.csr import CSR
from suchlike.evaluation.metrics import PerQuery
from suchlike.evaluation.significance import paired
from suchlike.evaluation.validation import METRICS, Comparison
from suchlike.recommenders.protocols import AnyFeatures
from suchlike.recommenders.two_stage.recommender import spread
from suchlike.recommenders.two_stage.scorer import Scorer

_QUERIES_FOR_SHARES = 600


def compare(
    ranker: PerQuery, baselines: Mapping[str, PerQuery], k: int, noun: str, by: str = "ndcg"
) -> Comparison:
    best = max(baselines, key=lambda name: baselines[name][by].mean())
    gain = paired(ranker[by], baselines[best][by])
    return Comparison(
        k=k,
        queries=len(ranker[by]),
        noun=noun,
        ranker=_means(ranker, by),
        baselines={name: _means(results, by) for name, results in baselines.items()},
        best_baseline=best,
        gain=(gain.mean, gain.low, gain.high),
    )


def signal_shares(scorer: Scorer, pairs: CSR, features: AnyFeatures) -> dict[str, float]:
    """How much of the spread of a query's scores each signal causes; the largest first."""
    pairs = pairs.take(np.arange(min(len(pairs), _QUERIES_FOR_SHARES)))
    parts = scorer.parts({key: values[: len(pairs.indices)] for key, values in features.items()})
    spreads = {name: spread(part, pairs) for name, part in parts.items()}
    total = sum(spreads.values()) or 1
    return {name: spreads[name] / total for name in sorted(spreads, key=lambda n: -spreads[n])}


def _means(results: PerQuery, by: str) -> dict[str, float]:
    return {name: float(results[name].mean()) for name in (*METRICS, by) if name in results}
