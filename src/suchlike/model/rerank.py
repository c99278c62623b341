"""A page of given items, in the best order for a user or a visit."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.core.nonblocking import may_block
from suchlike.model.apply_rules import Cost, Step
from suchlike.model.match import Reason
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.recommenders.explanation import Explanation
from suchlike.recommenders.features.names import POPULARITY
from suchlike.recommenders.protocols import Mask, Recommender, Scores
from suchlike.recommenders.query import Query

if TYPE_CHECKING:
    from suchlike.model.recommenders import Recommenders

# The weight of sales beside a sum of neighbours' scores, each as a share of the page's best.
_BESIDE_NEIGHBORS = 0.5
_TIE_BREAK = 1e-6
NOTHING = RankedList(np.empty(0, np.int32), np.empty(0, np.float32))
UNKNOWN, RULED_OUT = Reason("unknown to the model", "rule"), Reason("put last by a rule", "rule")


@dataclass(frozen=True, kw_only=True, eq=False)
class Page:
    """A recommender for one query, of only the given items. Ties keep the given order."""

    items: Integers
    personal: Recommender | None
    is_learned: bool  # and so has weighed sales already
    sales: Scores | Integers  # of every item
    least: int  # below which they count as none, or they would give one buyer away

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        scores = self.score(query, CSR.of_row(self.items, None, len(self.sales)))
        order = np.argsort(-scores, kind="stable")[:k]
        return CSR.of_row(self.items[order], scores[order], len(self.sales))

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        sales = self.sales[pairs.indices].astype(np.float32)
        sales = _shares_of_best(sales * (sales >= self.least))
        if self.personal is None:
            return sales
        own = _shares_of_best(self._personal_scores(query, pairs))
        return np.asarray(own + (_TIE_BREAK if self.is_learned else _BESIDE_NEIGHBORS) * sales)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        if self.personal is None:
            return {POPULARITY: np.ones(len(pairs.indices), np.float32)}
        return self.personal.explain(query, pairs, allowed)

    def describe(self, query: Query, pairs: CSR) -> Sequence[Explanation | None]:
        scores = (
            self._personal_scores(query, pairs) if self.personal else np.zeros(len(pairs.indices))
        )
        by_sales = Explanation("placed by its sales", POPULARITY)
        return [None if score > 0 else by_sales for score in scores.tolist()]

    def _personal_scores(self, query: Query, pairs: CSR) -> Scores:
        assert self.personal is not None
        if self.is_learned:
            return np.fmax(self.personal.score(query, pairs), np.float32(0))
        found, scores = self.personal.top_k(query, pairs.width), np.zeros(pairs.width, np.float32)
        scores[found.indices] = found.values_or_ones()
        return scores[pairs.indices]


def steps_for(recommenders: "Recommenders", query: Query, items: Integers) -> list[Step]:
    """What would recommend for this query also scores its page."""
    may_block()
    first, trends = recommenders.steps("recommend", query, 1)[0], recommenders.trends
    popularity = recommenders.file.popularity
    page = Page(
        items=items,
        personal=None if query.is_cold_start else first.recommender(),
        is_learned=first.cost is not Cost.STORED,
        sales=popularity if trends is None else trends.popular,
        least=2 if trends is None else 0,
    )
    return [Step(lambda: page, Cost.RANKED, depth=len(items))]


def on_page(rules: CompiledRules, items: Container[int]) -> CompiledRules:
    """A pin cannot add an item to the page."""
    return replace(rules, pins=[pin for pin in rules.pins if pin in items]) if rules.pins else rules


def _shares_of_best(scores: Scores) -> Scores:
    return np.asarray(scores / max(scores.max(initial=0), np.float32(1e-30)), np.float32)
