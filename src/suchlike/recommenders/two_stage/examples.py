"""Queries with their candidates, features and right answers, to train on or to validate on."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.evaluation import metrics
from suchlike.evaluation.metrics import PerQuery
from suchlike.recommenders.protocols import AnyFeatures, Mask, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer


@dataclass(frozen=True, eq=False)
class RankingExamples:
    pairs: CSR
    features: AnyFeatures
    relevant: CSR  # with grades as values
    popularity: Integers

    @classmethod
    def of(
        cls, recommender: TwoStage, query: Query, pairs: CSR, relevant: CSR, threads: int = 1
    ) -> Self:
        features = recommender.features(query, pairs, threads)
        return cls(pairs, features, relevant, recommender.popularity)

    @classmethod
    def stacked(cls, parts: Sequence[Self]) -> Self:
        return cls(
            CSR.stacked([part.pairs for part in parts]),
            {key: np.concatenate([p.features[key] for p in parts]) for key in parts[0].features},
            CSR.stacked([part.relevant for part in parts]),
            parts[0].popularity,
        )

    def where(self, keep: Mask) -> Self:
        """With only these pairs."""
        features = {key: values[keep] for key, values in self.features.items()}
        return replace(self, pairs=self.pairs.where(keep), features=features)

    def grades(self) -> Scores:
        return metrics.grades_of(self.pairs, self.relevant)

    def judge(self, scores: Scores | Scorer, k: int, threads: int = 1) -> PerQuery:
        """The metrics of the k best candidates by these scores."""
        scores = scores(self.features, threads) if isinstance(scores, Scorer) else scores
        lists = best_of(self.pairs.with_values(scores), k, self.popularity)
        return metrics.of_lists(lists.with_values(None), self.relevant, k)
