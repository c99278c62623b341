"""The labels' graph as a signal. No path through it uses the query's own list."""

import numpy as np

from suchlike.blending.evidence import LABELS, VALUE, Features, Mask, Queries, among
from suchlike.core.csr import CSR, Integers, rows_of
from suchlike.engine import top_products
from suchlike.engine.lists import look_up, rerank

_WIDEST = 100  # links followed from one item, so that a hub costs no more than the rest
_REACH = 200  # items that a kind of path can score for one query
_PROPOSED = {"lists it": 100, "beside": 40, "upstream": 20, "far": 20, "borrowed": 50, "lent": 30}
_MAX_LISTED = 20


class LabelGraph:
    def __init__(self, labels: CSR, near: CSR) -> None:
        """`near` holds each item's nearest by the other signals."""
        links = labels.where(labels.values_or_ones() > 0)
        links = links.where(links.indices != links.row_of_entries())
        grades, best = links.values_or_ones(), np.zeros(len(links), np.float32)
        np.maximum.at(best, links.row_of_entries(), grades)
        self.links = links.with_values(grades / best.repeat(links.sizes()))
        weighted = links.with_values(0.5 + 0.5 * self.links.values_or_ones())
        self._ties = np.zeros(len(links), np.int8)
        self._out = rerank(weighted, _WIDEST, self._ties, 1)
        self._in = rerank(weighted.transposed(), _WIDEST, self._ties, 1)
        self._either = CSR.from_scipy(self._out.to_scipy() + self._in.to_scipy())
        self._near = near
        # The last is for records.
        self._mentions = np.append(links.column_sizes(), 0).astype(np.float32)
        self._lengths = links.sizes().astype(np.float32)

    def paths(self, queries: Queries, near: CSR, threads: int) -> dict[str, CSR]:
        """For each kind of path, the items that it leads to from each query, best first."""
        items = queries.items
        themselves = CSR.from_sizes(1 * (items >= 0), items[items >= 0], None, len(self.links))

        def step(start: CSR, table: CSR) -> CSR:
            return top_products(
                start, table, _REACH, exclude=themselves, popularity=self._ties, threads=threads
            )

        listers = rows_of(self._in, items)
        peers = _as_shares(near.where(self._lengths[near.indices] > 0))
        named = _as_shares(near.where(self._is_named(queries, near)))
        borrowed = step(peers, self._out)
        return {
            "lists it": listers,
            "beside": step(listers, self._out),  # on the same lists as the query
            "upstream": step(listers, self._in),  # lists an item that lists the query
            "far": step(_as_shares(step(listers, self._either).head(30)), self._either),
            "near a lister": step(listers, self._near),
            "borrowed": borrowed,  # from the lists of the query's nearest items
            "lent": step(named, self._in),  # lists the query's nearest items
            "near the borrowed": step(borrowed.head(20), self._near),
        }

    def propose(self, paths: dict[str, CSR], allowed: Mask | None) -> list[CSR]:
        """The most listed items, and the best of the paths; with `allowed`, all that they reach."""
        mentions = self._mentions[:-1] if allowed is None else self._mentions[:-1] * allowed
        most = np.argsort(-mentions, kind="stable")[: min(np.count_nonzero(mentions), _MAX_LISTED)]
        one_list = CSR.from_sizes(np.array([len(most)]), most, None, len(mentions))
        favourites = one_list.take(np.zeros(len(paths["beside"]), int))
        if allowed is None:
            return [favourites, *(paths[name].head(n) for name, n in _PROPOSED.items())]
        return [favourites, *(among(lists, allowed) for lists in paths.values())]

    def values(self, queries: Queries, paths: dict[str, CSR], pool: CSR, threads: int) -> Features:
        found = {name: look_up(lists, pool, 0, threads) for name, lists in paths.items()}
        own = look_up(rows_of(self.links, queries.items), pool, 0, threads)
        mentions, length = self._mentions[pool.indices] - (own > 0), self._lengths[pool.indices]
        asked = self._mentions[queries.items].repeat(pool.sizes())
        beside = found["beside"] / np.sqrt(asked * mentions).clip(min=1)
        upstream = found["upstream"] / np.sqrt(asked * length).clip(min=1)
        found |= {
            VALUE: (found["lists it"] + beside + upstream / 2 + found["far"] / 2) / 3,
            "own": own,  # only for the rule that ranks when there are too few labels to learn from
            "beside, relative": beside,
            "borrowed, relative": np.divide(found["borrowed"], np.sqrt(mentions + 1)),
            "mentions": np.log1p(mentions),
            "length": np.log1p(length),
            "query's mentions": np.log1p(asked),
        }
        return {(LABELS, name): values for name, values in found.items()}

    def _is_named(self, queries: Queries, lists: CSR) -> Mask:
        own = look_up(rows_of(self.links, queries.items), lists, 0, 1)
        return self._mentions[lists.indices] > (own > 0)

    def listers(self) -> Integers:
        """The items that have a list."""
        return np.flatnonzero(self._lengths)


def _as_shares(lists: CSR) -> CSR:
    """Weights that fall with the rank and add up to 1."""
    weights = 1 / (lists.position_of_entries() + 3)
    totals = np.bincount(lists.row_of_entries(), weights, len(lists))
    return lists.with_values(weights / totals.repeat(lists.sizes()))
