"""Sets a blend beside each single signal on held-out queries, and says what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from suchlike.blending.evidence import LABELS, NOT_COLUMNS, RULE, VALUE, Features, Key, Mask, Scores
from suchlike.blending.rule import spread
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals
from suchlike.core.csr import CSR
from suchlike.evaluation import metrics
from suchlike.evaluation.metrics import PerQuery
from suchlike.evaluation.significance import paired

CUT = 10
MIN_QUERIES = 40  # with fewer, a learner learns noise and its test is luck
_REPEATS = 0.9  # NDCG at which a column is the labels in another form


class Verdict(NamedTuple):
    scorer: Scorer
    facts: dict[str, Any]  # for JSON: how it was made, how it tested, and `notes` for the summary


@dataclass(frozen=True, eq=False)
class Trial:
    """Queries with their candidates and their right answers."""

    signals: Signals
    pool: CSR
    features: Features
    relevant: CSR

    @classmethod
    def joined(cls, trials: Sequence["Trial"]) -> Self:
        first = trials[0]
        features = {
            key: np.concatenate([t.features[key] for t in trials]) for key in first.features
        }
        pool = CSR.stacked([t.pool for t in trials])
        return cls(first.signals, pool, features, CSR.stacked([t.relevant for t in trials]))

    def where(self, keep: Mask) -> Self:
        features = {key: values[keep] for key, values in self.features.items()}
        return replace(self, pool=self.pool.where(keep), features=features)

    def judge(self, scores: Scores) -> PerQuery:
        lists = self.signals.best(self.pool.with_values(scores), CUT)
        return metrics.of_lists(lists.with_values(None), self.relevant, CUT)

    def of(self, scorer: Scorer) -> PerQuery:
        return self.judge(scorer(self.features, self.signals.threads))

    def singles(self) -> dict[Key, PerQuery]:
        keys = [key for key in self.features if key[1] == VALUE and key[0] != RULE]
        keys += [key for key in [(LABELS, "mentions")] if key in self.features]
        values = {key: self.features[key] for key in keys}
        return {key: self.judge(np.where(v > 0, v, np.nan)) for key, v in values.items()}


def verdict(blend: Scorer, trial: Trial, mixed: PerQuery, source: str) -> Verdict:
    """The blend, if its results (`mixed`) beat every single signal's. If not, the best leads it."""
    singles = trial.singles()
    best = max(singles, key=lambda key: singles[key]["ndcg"].mean())
    gains = {name: paired(mixed[name], singles[best][name]) for name in ("precision", "ndcg")}
    kept = gains["ndcg"].mean > 0
    scorer = blend if kept else replace(blend, lead=best)
    facts = {
        "learned_from": source,
        "learner": blend.learner and type(blend.learner).__name__,
        "kept": kept,
        "queries": len(trial.pool),
        "blend": _means(mixed),
        "singles": {_name(key): _means(each) for key, each in singles.items()},
        "best_single": _name(best),
        "gain": {name: gain._asdict() for name, gain in gains.items()},
        "shares": shares(scorer, trial.pool, trial.features),
        "repeats_labels": [
            name
            for (name, _), each in singles.items()
            if source == LABELS and name not in NOT_COLUMNS
            if each["ndcg"].mean() >= _REPEATS
        ],
    }
    return Verdict(scorer, facts | {"notes": _notes(facts)})


def unjudged(scorer: Scorer, pool: CSR, features: Features, why: str) -> Verdict:
    """For a rule that nothing could test."""
    parts = shares(scorer, pool, features)
    facts: dict[str, Any] = {"learned_from": None, "learner": None, "kept": True, "shares": parts}
    facts |= {"queries": 0, "blend": None, "singles": {}, "best_single": None, "gain": None}
    notes = [f"Shelves follow the general rule: {why}.", *_share_notes(parts)]
    return Verdict(scorer, facts | {"repeats_labels": [], "notes": notes})


def shares(scorer: Scorer, pool: CSR, features: Features) -> dict[str, float]:
    """How much of the spread of a query's scores each signal causes; the largest first."""
    spreads = {name: spread(part, pool) for name, part in scorer.parts(features).items()}
    total = sum(spreads.values()) or 1
    return {name: spreads[name] / total for name in sorted(spreads, key=lambda n: -spreads[n])}


def _name(key: Key) -> str:
    return key[0] if key[1] == VALUE else "most listed"


def _means(results: PerQuery) -> dict[str, float]:
    return {name: float(results[name].mean()) for name in ("precision", "ndcg")}


def _notes(facts: dict[str, Any]) -> list[str]:
    best, gain = facts["best_single"], facts["gain"]["ndcg"]
    blend, single = facts["blend"], facts["singles"][best]
    source = "the labels" if facts["learned_from"] == LABELS else facts["learned_from"]
    how = f"{facts['learner']} learned a blend from" if facts["learner"] else "A rule did best on"
    notes = [
        f"{how} {source}.",
        f"On {facts['queries']:,} held-out items, against the best single signal ({best}): "
        f"P@{CUT} {blend['precision']:.3f} against {single['precision']:.3f}; "
        f"NDCG {blend['ndcg']:.3f} against {single['ndcg']:.3f} "
        f"({gain['mean']:+.3f}, 95 % interval {gain['low']:+.3f} to {gain['high']:+.3f}).",
    ]
    if facts["kept"]:
        notes += _share_notes(facts["shares"])
    else:
        notes.append(f"The blend is no better, so {best} ranks and the blend only fills the gaps.")
    return notes + [
        f"Column {name!r} alone reproduces the labels. If it was made from them, leave it out: "
        f"--kind {name}=ignore."
        for name in facts["repeats_labels"]
    ]


def _share_notes(parts: dict[str, float]) -> list[str]:
    shown = [f"{name} {share:.0%}" for name, share in parts.items() if share >= 0.01][:8]
    return [f"Shares of the ranking: {', '.join(shown)}."] if len(shown) > 1 else []
