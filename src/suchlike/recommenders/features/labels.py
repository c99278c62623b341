"""Features of a pair of items from paths through the graph of labels."""

from collections.abc import Iterable

import numpy as np

from suchlike.core.csr import CSR, Integers, rows_of
from suchlike.engine import top_products
from suchlike.engine.lists import look_up, rerank
from suchlike.recommenders.features.combined import CombinedFeatures
from suchlike.recommenders.features.names import LABELS, OWN_LIST, VALUE
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_MAX_LINKS = 100  # followed from one item, so that a hub costs no more than the rest
_REACH = 200  # items that a kind of path can score for one query
_PROPOSED = {"lists it": 100, "beside": 40, "upstream": 20, "far": 20, "borrowed": 50, "lent": 30}
_MOST_LISTED = 20


class LabelFeatures:
    """No path uses the query's own list."""

    def __init__(self, labels: CSR, combined: CombinedFeatures) -> None:
        links = labels.where(labels.values_or_ones() > 0)
        links = links.where(links.indices != links.row_of_entries())
        grades, best = links.values_or_ones(), np.zeros(len(links), np.float32)
        np.maximum.at(best, links.row_of_entries(), grades)
        self.links, self.combined = links.with_values(grades / best.repeat(links.sizes())), combined
        weighted = links.with_values(0.5 + 0.5 * self.links.values_or_ones())
        self._ties = np.zeros(len(links), np.int8)
        self._out = rerank(weighted, _MAX_LINKS, self._ties, 1)
        self._in = rerank(weighted.transposed(), _MAX_LINKS, self._ties, 1)
        self._either = self._out.plus(self._in)
        self._mentions = np.append(links.column_sizes(), 0).astype(np.float32)  # 0 for a record
        self._lengths = links.sizes().astype(np.float32)

    def items_with_lists(self) -> Integers:
        return np.flatnonzero(self._lengths)

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        """The query's own list, the most listed items, and the ends of the best paths."""
        mentions = self._mentions[:-1] if allowed is None else self._mentions[:-1] * allowed
        most = np.argsort(-mentions, kind="stable")[: min(np.count_nonzero(mentions), _MOST_LISTED)]
        favourites = CSR.of_row(most, None, len(mentions)).take(np.zeros(len(query), int))
        own, paths = rows_of(self.links, query.items), self._paths(query, threads)
        if allowed is None:
            return [own, favourites, *(paths[name].head(n) for name, n in _PROPOSED.items())]
        return [each.where(allowed[each.indices]) for each in (own, favourites, *paths.values())]

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        paths = self._paths(query, threads)
        found = {name: look_up(lists, pairs, 0, threads) for name, lists in paths.items()}
        own = look_up(rows_of(self.links, query.items), pairs, 0, threads)
        mentions, length = self._mentions[pairs.indices] - (own > 0), self._lengths[pairs.indices]
        asked = self._mentions[query.items].repeat(pairs.sizes())
        beside = found["beside"] / np.sqrt(asked * mentions).clip(min=1)
        upstream = found["upstream"] / np.sqrt(asked * length).clip(min=1)
        found |= {
            VALUE: (found["lists it"] + beside + upstream / 2 + found["far"] / 2) / 3,
            OWN_LIST[1]: own,
            "beside, relative": beside,
            "borrowed, relative": np.divide(found["borrowed"], np.sqrt(mentions + 1)),
            "mentions": np.log1p(mentions),
            "length": np.log1p(length),
            "query's mentions": np.log1p(asked),
        }
        return {(LABELS, name): values for name, values in found.items()}

    def _paths(self, query: Query, threads: int) -> dict[str, CSR]:
        return query.cached(self, lambda: self._follow(query, threads))

    def _follow(self, query: Query, threads: int) -> dict[str, CSR]:
        """For each kind of path, the items that it leads to from each query, best first."""

        def step(start: CSR, table: CSR) -> CSR:
            return top_products(
                start, table, _REACH, exclude=query.context, popularity=self._ties, threads=threads
            )

        near, listers = self.combined.nearest(query), rows_of(self._in, query.items)
        is_own = look_up(rows_of(self.links, query.items), near, 0, 1) > 0
        mentioned = _as_shares(near.where(self._mentions[near.indices] > is_own))
        borrowed = step(_as_shares(near.where(self._lengths[near.indices] > 0)), self._out)
        return {
            "lists it": listers,
            "beside": step(listers, self._out),  # on the same lists as the query
            "upstream": step(listers, self._in),  # lists an item that lists the query
            "far": step(_as_shares(step(listers, self._either).head(30)), self._either),
            "near a lister": step(listers, self.combined.table),
            "borrowed": borrowed,  # from the lists of the query's nearest items
            "lent": step(mentioned, self._in),  # lists the query's nearest items
            "near the borrowed": step(borrowed.head(20), self.combined.table),
        }


def _as_shares(lists: CSR) -> CSR:
    """Weights that fall with the rank and add up to 1."""
    weights = 1 / (lists.position_of_entries() + 3)
    totals = np.bincount(lists.row_of_entries(), weights, len(lists))
    return lists.with_values(weights / totals.repeat(lists.sizes()))
