"""A search's result as plain values, for the summary, the model file and the report."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any, TypedDict

from suchlike.evaluation import metrics
from suchlike.evaluation.significance import Estimate, estimate, paired
from suchlike.measures import KNNConfig
from suchlike.training.tuning.search import HyperparameterSearch

BESTSELLERS = "bestsellers"


class TrialResult(TypedDict):
    name: str
    similarity: dict[str, Any]  # its settings; none for bestsellers
    role: str  # "chosen", "baseline" or ""
    ndcg: dict[str, float | None]
    precision: float
    recall: float
    coverage: float
    popularity: float | None
    over_cosine: dict[str, float | None]  # paired differences in NDCG
    over_best: dict[str, float | None]


class Leaderboard(TypedDict):
    method: str  # what the right answers were
    queries: int
    noun: str
    cut: int
    trials: int
    standings: list[TrialResult]  # best first


def leaderboard(
    search: HyperparameterSearch, configs: Sequence[KNNConfig], chosen: KNNConfig | None
) -> Leaderboard:
    """The configs beside plain cosine and bestsellers, all on every query."""
    task, cosine = search.task, search.space.default()
    configs = search.ranked([*configs, cosine], len(task))
    lists: dict[Any, Any] = dict(zip(configs, task.lists(configs, len(task)), strict=True))
    lists[BESTSELLERS] = task.bestsellers()
    judged = {candidate: task.judge(answers) for candidate, answers in lists.items()}
    order = sorted(judged, key=lambda candidate: -judged[candidate]["ndcg"].mean())
    popularity = task.items.rows.sizes()

    def standing(candidate: KNNConfig | str) -> TrialResult:
        scores, is_baseline = judged[candidate], candidate in (cosine, BESTSELLERS)
        return {
            "name": str(candidate),
            "similarity": asdict(candidate.similarity) if isinstance(candidate, KNNConfig) else {},
            "role": "chosen" if candidate == chosen else "baseline" * is_baseline,
            "ndcg": plain(estimate(scores["ndcg"])),
            "precision": float(scores["precision"].mean()),
            "recall": float(scores["recall"].mean()),
            "coverage": metrics.coverage(lists[candidate], len(popularity)),
            "popularity": plain(estimate(metrics.popularity_bias(lists[candidate], popularity)))[
                "mean"
            ],
            "over_cosine": plain(paired(scores["ndcg"], judged[cosine]["ndcg"])),
            "over_best": plain(paired(scores["ndcg"], judged[order[0]]["ndcg"])),
        }

    return {
        "method": task.method,
        "queries": len(task),
        "noun": task.noun,
        "cut": task.cut,
        "trials": len(search.tried),
        "standings": list(map(standing, order)),
    }


def plain(found: Estimate) -> dict[str, float | None]:
    """For JSON, which has no NaN."""
    return {name: None if math.isnan(value) else value for name, value in found._asdict().items()}


def with_interval(estimate: Mapping[str, Any], digits: int) -> str:
    if estimate["mean"] is None:
        return "-"
    margin = (
        "" if estimate["high"] is None else f" ±{estimate['high'] - estimate['mean']:.{digits}f}"
    )
    return f"{estimate['mean']:.{digits}f}{margin}"
