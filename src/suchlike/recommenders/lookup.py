"""Recommenders that only look their lists up. They need nothing but NumPy."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.core.nonblocking import may_block
from suchlike.core.storage.stored_csr import StoredCSR
from suchlike.recommenders.features.names import POPULARITY
from suchlike.recommenders.protocols import Mask, Scores
from suchlike.recommenders.query import Query

_LONG_LIST = 5000


class SingleSignal(ABC):
    """Completes a `Recommender` whose lists rest on one signal, the one with this `name`."""

    name: str

    @abstractmethod
    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR: ...

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        from suchlike.engine.lists import look_up

        return look_up(self.top_k(query, pairs.width, None, threads), pairs, np.nan, threads)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        return {self.name: np.ones(len(pairs.indices), np.float32)}


@dataclass(frozen=True, eq=False)
class StoredNeighbors(SingleSignal):
    """For a query of one item, that item's row of a table."""

    name: str
    table: StoredCSR

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        return self.table.take(query.items, k)


@dataclass(frozen=True, eq=False)
class MostPopular(SingleSignal):
    """The same list for everyone, of the items whose popularity is `least` or more."""

    popularity: Integers | Scores
    least: float = 2  # people: one buyer's item would give them away
    name = POPULARITY

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        items = self._order[: k + int(query.exclude.sizes().max(initial=0))]
        if len(items) > _LONG_LIST:
            may_block()
        one_list = CSR.of_row(items, self.popularity[items], len(self.popularity))
        return one_list.take(np.zeros(len(query), int)).without(query.exclude).head(k)

    @cached_property
    def _order(self) -> Integers:
        shared = np.flatnonzero(self.popularity >= self.least)
        return shared[np.argsort(-self.popularity[shared], kind="stable")]
