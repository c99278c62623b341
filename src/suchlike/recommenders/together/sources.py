"""Feature sources for complements. None draws on a pair that only one person has."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers, rows_of, union
from suchlike.data.matrices.orders import Orders
from suchlike.engine import Op, PerCandidate, Score, Search, apply
from suchlike.engine.lists import look_up, rerank
from suchlike.engine.products import top_products
from suchlike.evaluation.splits import share_later
from suchlike.recommenders.features.history.kernels.sums import sums_at
from suchlike.recommenders.features.names import CATALOG
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query
from suchlike.recommenders.together import names

_HALF_LIFE = 0.05  # as a share of all orders
_PRIOR_ORDERS = 5  # without the candidate, which every query is taken to have had as well
_DISCOUNT = 1.5  # orders of each pair that are put down to chance
_FEW_ORDERS = 20
_BESTSELLERS = 12
_KINDS, _OF_KINDS = 10, 20  # that go with one kind; and the items that it proposes from them


class Sales:
    """What the sources need to know of single items."""

    def __init__(self, orders: Orders) -> None:
        lines, count = orders.lines, len(orders)
        ages = np.zeros(count) if orders.times is None else share_later(orders.times)
        self.recency = np.exp2(-ages / _HALF_LIFE)  # of each order
        self.counts = lines.column_sizes()
        recent = np.bincount(lines.indices, self.recency.repeat(lines.sizes()), lines.width)
        usual, now = self.counts / max(count, 1), recent / max(self.recency.sum(), 1e-30)
        floor = 0.3 * usual.mean() + 1e-30
        self.growth = np.sqrt((now + floor) / (usual + floor))
        self.share = (0.8 * now + 0.2 * usual) * orders.is_shared  # of the orders to come
        self.bits = -np.log2(self.share.clip(1 / (count + 2), 0.99))
        self.scarcity = _FEW_ORDERS / (self.counts + _FEW_ORDERS)


@dataclass(frozen=True, eq=False)
class OrderSource:
    """The share of the query's orders that hold the candidate, and the candidate's own sales."""

    orders: Orders
    sales: Sales

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        yield from query.cached(self, lambda: self.shared(query, depth, allowed, threads))
        best = (
            self._bestsellers if allowed is None else self._bestsellers[allowed[self._bestsellers]]
        )
        yield CSR.of_row(best[:_BESTSELLERS], None, query.seen.width).take(
            np.zeros(len(query), int)
        )

    def shared(self, query: Query, depth: int, allowed: Mask | None, threads: int) -> list[CSR]:
        """Items that two people or more took with the query: the most promising, then by cosine."""
        search = self._search if allowed is None else self._new_search(allowed)
        promising, by_cosine = search.top_k(depth, query.items, exclude=query.seen, threads=threads)
        return [promising, by_cosine.head(depth // 5)]

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        sales, candidates, sizes = self.sales, pairs.indices, pairs.sizes()
        own = self.orders.by_item.rows.take(query.items)
        weights = [way[own.indices] for way in self._weights_of_orders]
        lists = query.cached(self, lambda: self.shared(query, pairs.width, None, threads))
        is_shared = np.any([look_up(each, pairs, 0, threads) > 0 for each in lists], axis=0)
        count, small, recent = sums_at(own, weights, self.orders.lines, pairs).sums * is_shared
        bits, rows = sales.bits[candidates], own.row_of_entries()

        def chance(way: int, amounts: Floats) -> Floats:
            prior = _PRIOR_ORDERS * self._usual_weights[way]
            totals = np.bincount(rows, weights[way], len(own)) + prior
            return np.asarray(amounts * bits / totals.repeat(sizes))

        overall, popular = (
            chance(0, (count - _DISCOUNT).clip(min=0)),
            sales.share[candidates] * bits,
        )
        products = sales.counts[query.items].repeat(sizes) * sales.counts[candidates]
        found = {
            names.ALL_ORDERS: overall,
            names.SMALL_ORDERS: chance(1, small),
            names.RECENT_ORDERS: chance(2, recent),
            names.RISING: overall * sales.growth[candidates],
            names.POPULAR: popular,
            names.POPULAR_IF_RARE: popular * sales.scarcity[query.items].repeat(sizes),
            names.BASELINES["co-occurrence"]: count,
            names.BASELINES["cosine"]: count / np.sqrt(products.clip(min=1)),
        }
        return {key: values.astype(np.float32) for key, values in found.items()}

    @cached_property
    def _weights_of_orders(self) -> list[Floats]:
        sizes = self.orders.lines.sizes().clip(min=1)
        return [np.ones(len(sizes)), sizes**-0.5, self.sales.recency]

    @cached_property
    def _usual_weights(self) -> list[float]:
        return [float(way @ way / way.sum()) for way in self._weights_of_orders]

    @cached_property
    def _bestsellers(self) -> Integers:
        best = np.argsort(-self.sales.share, kind="stable")
        return best[self.sales.share[best] > 0]

    @cached_property
    def _search(self) -> Search:
        return self._new_search(None)

    def _new_search(self, allowed: Mask | None) -> Search:
        sales, matrix = self.sales, self.orders.by_item
        factors = sales.bits * sales.growth, sales.counts.clip(min=1) ** -0.5
        terms = [apply(Op.MULTIPLY, matrix.count, PerCandidate(each)) for each in factors]
        scores = [Score(term=term, overlap=matrix.people, least=2.0) for term in terms]
        return Search(matrix.rows, matrix.rows, scores, allowed=allowed)


@dataclass(frozen=True, eq=False)
class KindSource:
    """The leading items of the kinds that are bought with the query's kind, by one column.

    The query's own kind never counts, so likeness alone lists nothing.
    """

    column: str
    kind_of: Integers  # of each item, or -1
    orders: Orders
    sales: Sales

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        yield rows_of(self._lists, self.kind_of[query.items])

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        chance = look_up(rows_of(self._lists, self.kind_of[query.items]), pairs, 0, threads)
        value = np.asarray(chance * self.sales.bits[pairs.indices], np.float32)
        scarcity = self.sales.scarcity[query.items].astype(np.float32).repeat(pairs.sizes())
        return {
            (CATALOG, self.column): value,
            (CATALOG, self.column + names.IF_RARE): value * scarcity,
        }

    @cached_property
    def _lists(self) -> CSR:
        """Kinds by items: the chance of the item's kind, times the item's share of that kind."""
        kind_of, goes_with = self.kind_of, self._goes_with()
        items = np.argsort(kind_of, kind="stable")[np.count_nonzero(kind_of < 0) :]
        sold = (self.sales.share * len(self.orders) + 0.5)[items]  # new items have a chance too
        shares = sold / np.bincount(kind_of[items], sold)[kind_of[items]]
        members = CSR.from_sizes(np.bincount(kind_of[items]), items, shares, len(kind_of))
        popularity, nothing = self.sales.counts, CSR.blank(len(goes_with), len(kind_of))
        leaders = rerank(members, _OF_KINDS, popularity, 1)
        return top_products(
            goes_with, leaders, _OF_KINDS, exclude=nothing, popularity=popularity, threads=1
        )

    def _goes_with(self) -> CSR:
        """Kinds by kinds: by how much an order is more likely to hold one if it holds the other."""
        lines, count = self.orders.lines, int(self.kind_of.max()) + 1
        kinds = replace(lines, indices=self.kind_of[lines.indices].astype(np.int32), width=count)
        matrix = replace(self.orders, lines=union([kinds.where(kinds.indices >= 0)])).by_item
        score = Score(term=matrix.count, overlap=matrix.people, least=2.0)
        selves = Query.of_items(np.arange(count), count).seen
        (pairs,) = Search(matrix.rows, matrix.rows, [score]).top_k(
            10 * _KINDS, exclude=selves, threads=1
        )
        sizes, together = matrix.rows.sizes(), pairs.values_or_ones()
        own = sizes.repeat(pairs.sizes())
        expected = own * sizes[pairs.indices] / len(lines)
        excess = (together - expected - np.sqrt(expected)) / (own + _PRIOR_ORDERS)
        return rerank(pairs.with_values(excess).where(excess > 0), _KINDS, sizes, 1)
