"""A shard with its repeats merged, which happens once for all the matrices that a fit needs."""

from collections.abc import Mapping
from copy import copy

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.data import Events
from suchlike.data.interactions import Interactions, WholeLog
from suchlike.model.options import FitOptions
from suchlike.spark.shuffle import cores

Census = Mapping[str, Integers]  # how many users, and baskets, have each size


class Merged(Interactions):
    """It lets go of the events, so that it is quick to store and to read again."""

    def __init__(self, request: FitOptions, whole: WholeLog, events: Events) -> None:
        super().__init__(events, request, cores(), whole)
        self.user_ids, self.sold = events.users, self.last_sold()
        self._baskets = super().baskets() if self.has_baskets else None
        rows = {"user": self.histories} | ({"basket": self._baskets[0]} if self._baskets else {})
        self.own_census: Census = {noun: np.bincount(each.sizes()) for noun, each in rows.items()}
        del self._events, self._strength

    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        assert self._baskets is not None
        return self._baskets

    def knowing(self, census: Census) -> "Merged":
        """The whole log's census settles who is outsized."""
        told = copy(self)
        told._census = census
        return told


def pooled_census(parts: list[Census]) -> Census:
    def total(counts: list[Integers]) -> Integers:
        longest = max(map(len, counts))
        return np.asarray(sum(np.pad(each, (0, longest - len(each))) for each in counts))

    return {noun: total([part[noun] for part in parts]) for noun in parts[0]}
