"""How a learned ranker did on validation, as a model records it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

METRICS = "precision", "recall", "ndcg"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A ranker's mean metrics at k, beside its baselines' on the same queries."""

    k: int
    queries: int
    noun: str  # what the queries are, such as "items"
    ranker: Mapping[str, float]
    baselines: Mapping[str, Mapping[str, float]]
    best_baseline: str
    gain: tuple[float, float, float]  # in NDCG over the best: the mean and its 95 % interval

    @property
    def wins(self) -> bool:
        return self.gain[0] > 0

    def sentence(self, metric: str, baselines: str = "") -> str:
        best, (mean, low, high) = self.baselines[self.best_baseline], self.gain
        name = {"precision": "P", "recall": "Recall"}[metric]
        against = f"{baselines} ({self.best_baseline})" if baselines else self.best_baseline
        return (
            f"On {self.queries:,} held-out {self.noun}, against {against}: "
            f"{name}@{self.k} {self.ranker[metric]:.3f} against {best[metric]:.3f}; "
            f"NDCG {self.ranker['ndcg']:.3f} against {best['ndcg']:.3f} "
            f"({mean:+.3f}, 95 % interval {low:+.3f} to {high:+.3f})."
        )

    def pack(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "queries": self.queries,
            "noun": self.noun,
            "ranker": self.ranker,
            "baselines": self.baselines,
            "best_baseline": self.best_baseline,
            "gain": [*self.gain],
        }

    @classmethod
    def unpack(cls, meta: Mapping[str, Any]) -> Self:
        return cls(
            k=meta["k"],
            queries=meta["queries"],
            noun=meta["noun"],
            ranker=meta["ranker"],
            baselines=meta["baselines"],
            best_baseline=meta["best_baseline"],
            gain=tuple(meta["gain"]),
        )


@dataclass(frozen=True, kw_only=True)
class ValidationResult:
    notes: Sequence[str]  # for the summary and the report
    comparison: Comparison | None = None  # None if there was too little to test on
    shares: Mapping[str, float] = field(default_factory=dict)  # of the ranking, by signal
    by_use: Mapping[str, Comparison] = field(default_factory=dict)  # if it has several uses

    def pack(self) -> dict[str, Any]:
        comparison = self.comparison and self.comparison.pack()
        by_use = {use: each.pack() for use, each in self.by_use.items()}
        packed = {"notes": [*self.notes], "comparison": comparison, "shares": self.shares}
        return packed | ({"by_use": by_use} if by_use else {})

    @classmethod
    def unpack(cls, meta: Mapping[str, Any]) -> Self:
        comparison = meta["comparison"] and Comparison.unpack(meta["comparison"])
        by_use = {use: Comparison.unpack(each) for use, each in meta.get("by_use", {}).items()}
        return cls(notes=meta["notes"], comparison=comparison, shares=meta["shares"], by_use=by_use)


def share_notes(shares: Mapping[str, float]) -> list[str]:
    shown = [f"{name} {share:.0%}" for name, share in shares.items() if share >= 0.01][:8]
    return [f"Shares of the ranking: {', '.join(shown)}."] if len(shown) > 1 else []
