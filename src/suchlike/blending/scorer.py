"""Turns a pair's features into its score."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.events import SCARCITY
from suchlike.blending.evidence import NOT_COLUMNS, POPULARITY, VALUE, Features, Key, Scores
from suchlike.core.storage import Array
from suchlike.core.storage.estimators import pack_estimator
from suchlike.ranking.inference import Predictor, unpack_predictor

_TIE_BREAK = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """A weighted sum of features, plus what a learner makes of others."""

    weights: dict[Key, float] = field(default_factory=dict)
    learner: Predictor | None = None
    inputs: list[Key] = field(default_factory=list)  # the learner's
    blanks: dict[Key, float] = field(default_factory=dict)  # its inputs' values, where missing
    scale: float = 1.0  # of the learner's score
    # Where events are scarce, the catalogue's score above `usual` stands in for them at this rate.
    stand_in: float = 0.0
    usual: float = 0.0
    lead: Key | None = None  # ranks alone, and the rest only orders the pairs that it leaves

    @property
    def needs_aspects(self) -> bool:
        return any(key[1] != VALUE for key in self.inputs) or self.lead == (POPULARITY, VALUE)

    def uses(self, signal: str) -> bool:
        return any(key and key[0] == signal for key in (*self.weights, *self.inputs, self.lead))

    def __call__(self, features: Features, threads: int) -> Scores:
        """From 0 to 1, or above 1 for a pair that the lead scores. NaN if nothing links a pair."""
        scores = self.total(features, threads)
        scores = _logistic(scores) if self.learner else np.where(scores > 0, scores, np.nan)
        if self.lead:
            lead, rest = features[self.lead], scores.clip(max=1)
            scores = np.where(lead > 0, 1 + lead + _TIE_BREAK * np.nan_to_num(rest), rest)
        return scores.astype(np.float32)

    def matrix(self, features: Features) -> NDArray[np.float32]:
        """The learner's inputs."""
        X = np.stack([features[key] for key in self.inputs], axis=1, dtype=np.float32)
        blanks = np.array([self.blanks.get(key, np.nan) for key in self.inputs], np.float32)
        np.copyto(X, blanks, where=np.isnan(X))
        return X

    def total(self, features: Features, threads: int) -> Scores:
        total = np.zeros(len(next(iter(features.values()))), np.float32)
        if self.learner:
            self.learner.threads = threads
            total += self.scale * self.learner.predict(self.matrix(features))
        behaviour = np.zeros_like(total)
        for key, weight in self.weights.items():
            part = behaviour if key[0] in NOT_COLUMNS else total
            part += weight * np.nan_to_num(features[key])
        if self.stand_in:
            total += self.stand_in * features[SCARCITY] * (total - self.usual).clip(min=0)
        return total + behaviour

    def parts(self, features: Features) -> dict[str, Scores]:
        """What each signal adds to each pair's total. A learner's parts can be negative."""
        parts = defaultdict[str, Any](float)
        for key, weight in self.weights.items():
            parts[key[0]] += weight * np.nan_to_num(features[key])
        if self.learner:
            credits = self.learner.contributions(self.matrix(features))
            for key, credit in zip(self.inputs, credits.T, strict=True):
                parts[key[0]] += self.scale * credit
        if self.lead:
            lead = np.nan_to_num(features[self.lead])
            rest = {name: np.where(lead > 0, np.float32(0), part) for name, part in parts.items()}
            return rest | {self.lead[0]: np.where(lead > 0, lead, rest.get(self.lead[0], lead * 0))}
        return dict(parts)

    def pack(self, name: str) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = vars(self) | {
            "weights": [[*key, weight] for key, weight in self.weights.items()],
            "learner": self.learner and name,
            "inputs": [list(key) for key in self.inputs],
            "blanks": [[*key, value] for key, value in self.blanks.items()],
            "lead": self.lead and list(self.lead),
        }
        if self.learner is None:
            return facts, {}
        self.learner.threads = None  # so that the file does not depend on it
        return facts, pack_estimator(name, self.learner)

    @classmethod
    def unpack(cls, facts: Mapping[str, Any], arrays: Mapping[str, Array]) -> Self:
        parts: dict[str, Any] = dict(facts) | {
            "weights": {(signal, aspect): weight for signal, aspect, weight in facts["weights"]},
            "inputs": [tuple(key) for key in facts["inputs"]],
            "blanks": {(name, aspect): value for name, aspect, value in facts.get("blanks", ())},
            "lead": facts["lead"] and tuple(facts["lead"]),
        }
        if facts["learner"]:
            parts["learner"] = unpack_predictor(arrays, facts["learner"])
        return cls(**parts)


def _logistic(totals: Scores) -> Scores:
    with np.errstate(over="ignore"):
        return np.asarray(1 / (1 + np.exp(-totals, dtype=np.float64)), np.float32)
