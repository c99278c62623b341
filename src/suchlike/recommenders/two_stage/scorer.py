"""The second stage: it turns a pair's features, which it knows by name, into a score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.storage.estimators import pack_estimator
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.ranking.inference import Predictor, unpack_predictor
from suchlike.recommenders.features.matrix import FeatureMatrix
from suchlike.recommenders.features.names import NOT_COLUMNS, SCARCITY
from suchlike.recommenders.protocols import AnyFeatures, FeatureKey, Scores

_TIE_BREAK = 1e-4


@dataclass(frozen=True, kw_only=True, eq=False)
class Scorer:
    """A weighted sum of some features, plus the mean of what the learners make of others."""

    weights: Mapping[FeatureKey, float] = field(default_factory=dict)
    learners: Sequence[Predictor] = ()
    inputs: Sequence[FeatureKey] = ()  # the learners'
    imputed: Mapping[FeatureKey, float] = field(default_factory=dict)  # inputs, where missing
    scale: float = 1.0  # of the learners' score
    # Maps a learned total to (0, 1). The arctangent keeps large totals apart.
    link: Literal["logistic", "arctan"] = "logistic"
    # Where events are scarce, the catalogue's score above `usual` stands in for them at this rate.
    stand_in: float = 0.0
    usual: float = 0.0
    lead: FeatureKey | None = None  # ranks alone; the rest only orders the pairs that it leaves

    @property
    def keys(self) -> set[FeatureKey]:
        """The features that it reads."""
        return {key for key in (*self.weights, *self.inputs, self.lead) if key}

    def uses(self, signal: str) -> bool:
        return any(key[0] == signal for key in self.keys)

    def __call__(self, features: AnyFeatures, threads: int) -> Scores:
        """From 0 to 1, or above 1 for a pair that the lead scores. NaN if nothing links a pair."""
        scores = self.total(features, threads)
        if not self.learners:
            scores = np.where(scores > 0, scores, np.nan)
        elif self.link == "arctan":
            scores = np.arctan2(np.float32(1), -scores, dtype=np.float32)
            scores /= np.pi
        else:
            with np.errstate(over="ignore"):
                scores = (1 / (1 + np.exp(-scores, dtype=np.float64))).astype(np.float32)
        if self.lead:
            lead, rest = features[self.lead], scores.clip(max=1)
            scores = np.where(lead > 0, 1 + lead + _TIE_BREAK * np.nan_to_num(rest), rest)
        return scores.astype(np.float32, copy=False)

    def matrix(self, features: AnyFeatures) -> NDArray[np.float32]:
        """The learners' inputs, with a row for each pair."""
        if isinstance(features, FeatureMatrix) and features.columns == self.inputs:
            X = features.matrix
        else:
            X = np.array([features[key] for key in self.inputs], np.float32).T.copy()
        return np.where(np.isnan(X), self._imputed_row, X) if self.imputed else X

    def total(self, features: AnyFeatures, threads: int) -> Scores:
        X = self.matrix(features) if self.learners else None
        for learner in self.learners:
            learner.threads = threads
        if len(self.learners) == self.scale == 1 and not self.weights and not self.stand_in:
            return self.learners[0].predict(X)
        total = np.zeros(len(next(iter(features.values()))), np.float32)
        for learner in self.learners:
            total += self.scale / len(self.learners) * learner.predict(X)
        beside_catalog = np.zeros_like(total)
        for key, weight in self.weights.items():
            part = beside_catalog if key[0] in NOT_COLUMNS else total
            part += weight * np.nan_to_num(features[key])
        if self.stand_in:
            total += self.stand_in * features[SCARCITY] * (total - self.usual).clip(min=0)
        return total + beside_catalog

    def parts(self, features: AnyFeatures) -> dict[str, Scores]:
        """What each signal adds to each pair's total. A learner's parts can be negative."""
        parts = defaultdict[str, Any](float)
        for key, weight in self.weights.items():
            parts[key[0]] += weight * np.nan_to_num(features[key])
        for learner in self.learners:
            credits = learner.contributions(self.matrix(features))
            for key, credit in zip(self.inputs, credits.T, strict=True):
                parts[key[0]] += self.scale / len(self.learners) * credit
        if self.lead:
            lead = np.nan_to_num(features[self.lead])
            rest = {name: np.where(lead > 0, np.float32(0), part) for name, part in parts.items()}
            return rest | {self.lead[0]: np.where(lead > 0, lead, rest.get(self.lead[0], lead * 0))}
        return dict(parts)

    def pack(self) -> Packed:
        names = [f"learner{number}" for number in range(len(self.learners))]
        arrays: dict[str, NDArray[Any]] = {}
        for name, learner in zip(names, self.learners, strict=True):
            learner.threads = None  # so that the file does not depend on it
            arrays |= pack_estimator(name, learner)
        return {
            "weights": [[*key, weight] for key, weight in self.weights.items()],
            "learners": names,
            "inputs": [[*key] for key in self.inputs],
            "imputed": [[*key, value] for key, value in self.imputed.items()],
            "scale": self.scale,
            "link": self.link,
            "stand_in": self.stand_in,
            "usual": self.usual,
            "lead": self.lead and [*self.lead],
        }, arrays

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        return cls(
            weights={(signal, name): weight for signal, name, weight in meta["weights"]},
            learners=[unpack_predictor(arrays, name) for name in meta["learners"]],
            inputs=[(signal, name) for signal, name in meta["inputs"]],
            imputed={(signal, name): value for signal, name, value in meta["imputed"]},
            scale=meta["scale"],
            link=meta["link"],
            stand_in=meta["stand_in"],
            usual=meta["usual"],
            lead=meta["lead"] and (meta["lead"][0], meta["lead"][1]),
        )

    @cached_property
    def _imputed_row(self) -> Scores:
        return np.array([self.imputed.get(key, np.nan) for key in self.inputs], np.float32)
