"""Each item's complements, worked out from the orders."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.data.dataset import Dataset
from suchlike.data.facets import Facets
from suchlike.data.matrices.orders import Orders
from suchlike.engine.lists import look_up
from suchlike.recommenders.features.names import CATALOG
from suchlike.recommenders.protocols import FeatureSource, Mask
from suchlike.recommenders.query import Query
from suchlike.recommenders.together import names
from suchlike.recommenders.together.sources import KindSource, OrderSource, Sales
from suchlike.recommenders.together.table import ComplementLists, Settings
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer

_PAIRS_AT_ONCE = 200_000
_MIN_DEPTH = 60


@dataclass(frozen=True, eq=False)
class Complements:
    """A score is the chance that an order with the query has the item, times the item's rarity."""

    orders: Orders
    stages: TwoStage

    @classmethod
    def of(cls, orders: Orders, kinds: Mapping[str, Integers], settings: Settings) -> Self:
        sales, scorer = Sales(orders), Scorer(weights=settings.weights, lead=settings.lead)
        by_kind = [KindSource(column, kinds[column], orders, sales) for column in kinds]
        sources: list[FeatureSource] = [OrderSource(orders, sales), *by_kind]
        stages = TwoStage(sources=sources, scorer=scorer, popularity=sales.counts)
        return cls(orders, stages)

    def candidates(self, query: Query, k: int, allowed: Mask | None = None) -> CSR:
        asking = query, max(k, _MIN_DEPTH), allowed, 1
        lists = [each for source in self.stages.sources for each in source.propose(*asking)]
        return self.stages.merge(query, lists)

    def lists(
        self, items: Integers, k: int, allowed: Mask | None = None, threads: int = 1
    ) -> ComplementLists:
        stages, everything = self.stages, Query.of_items(items, self.orders.lines.width)

        def rank(rows: Integers) -> tuple[CSR, np.ndarray]:
            query = everything.take(rows)
            pairs = self.candidates(query, k, allowed)
            features = stages.features(query, pairs)
            best = best_of(pairs.with_values(stages.scorer(features, 1)), k, stages.popularity)
            by_kind = sum(features[key] for key in features if key[0] == CATALOG) > 0
            sources = np.where(features[names.ALL_ORDERS] > 0, 0, np.where(by_kind, 1, 2))
            return best, look_up(pairs.with_values(sources), best, 0, 1).astype(np.uint8)

        first, *rest = everything.batches(_PAIRS_AT_ONCE // max(k, _MIN_DEPTH))
        # The first goes alone, since it builds the tables that all will share.
        lists, sources = zip(rank(first), *pool.each(rank, rest, threads), strict=True)
        return ComplementLists(CSR.stacked(lists), np.concatenate(sources))


def default_settings(columns: Sequence[str]) -> Settings:
    """For orders that are too few to learn from. They list only what the orders speak for."""
    by_kind = {(CATALOG, column + names.IF_RARE): 0.5 / len(columns) for column in columns}
    weights = {names.ALL_ORDERS: 0.5, names.SMALL_ORDERS: 0.3, names.RISING: 0.2}
    return Settings(weights=weights | by_kind, columns=columns)


def kinds_of(
    dataset: Dataset, columns: Sequence[str], named: Mapping[str, str] | None
) -> dict[str, Integers]:
    """Each item's kind by each of these columns: the first of its values, or -1."""
    if not columns or dataset.catalog is None or (rows := dataset.catalog_row) is None:
        return {}
    facets = Facets(dataset.catalog.table, named)
    firsts = {c: [codes[0] if codes else -1 for codes in facets[c].codes] for c in columns}
    return {column: np.array([*firsts[column], -1])[rows] for column in columns}
