"""The two interfaces that every shelf is built from: `Recommender` and `FeatureSource`.

*Pairs* are a `CSR` with a row of candidate items for each query. Scores and features have one
value for each of its entries.
"""

from collections.abc import Iterable, Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR
from suchlike.recommenders.query import Query

Mask = NDArray[np.bool_]
Scores = NDArray[np.float32]
FeatureKey = tuple[str, str]  # the signal that it belongs to, and its name within that
Features = dict[FeatureKey, Scores]  # NaN is missing
AnyFeatures = Mapping[FeatureKey, Scores]  # which may also be a `FeatureMatrix`


class Recommender(Protocol):
    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        """Each query's best items, best first. A row is shorter than k only if no more exist.

        Only `allowed` items are wanted, but a stored table may list others too.
        """

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        """The score of each pair; NaN where it has none."""

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        """Each signal's share of each pair's score. A pair's add up to 1, or are all 0."""


class FeatureSource(Protocol):
    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        """Any number of lists of candidates, each about `depth` long and best first."""

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> AnyFeatures:
        """Its features of the pairs. `earlier` holds those of the sources before it."""
