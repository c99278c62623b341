"""A shard with its repeats merged, which happens once for all the matrices that a fit needs."""

from copy import copy

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.data import Events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions, Matrices, SizeHistograms
from suchlike.data.matrices.whole_log import WholeLog
from suchlike.spark.shuffle import cores


class MergedShard(Matrices):
    """A shard's matrices without its events, so that it is quick to store and to read again."""

    def __init__(self, options: EventOptions, whole: WholeLog, events: Events) -> None:
        merged = Interactions(events, options, cores(), whole)
        super().__init__(options, cores(), whole, merged.has_baskets)
        self.user_ids, self.sold, self._histories = (
            events.users,
            merged.last_sold(),
            merged.histories,
        )
        self._baskets = merged.baskets() if self.has_baskets else None
        self._guests = merged.guests() if whole.has_guests and not self.has_baskets else None
        self.tally = merged.tally
        self.not_liked = merged.not_liked
        rows = {"user": self.histories} | ({"basket": self._baskets[0]} if self._baskets else {})
        self.own_histograms = {noun: np.bincount(each.sizes()) for noun, each in rows.items()}

    @property
    def histories(self) -> CSR:
        return self._histories

    def baskets(self) -> tuple[CSR, NDArray[np.int32]]:
        assert self._baskets is not None
        return self._baskets

    def guests(self) -> CSR:
        assert self._guests is not None
        return self._guests

    def with_histograms(self, histograms: SizeHistograms) -> "MergedShard":
        """A copy that judges which users and baskets are outsized by the whole log's sizes."""
        shard = copy(self)
        shard._histograms = histograms
        return shard


def pooled_histograms(parts: list[SizeHistograms]) -> SizeHistograms:
    def total(counts: list[Integers]) -> Integers:
        longest = max(map(len, counts))
        return np.asarray(sum(np.pad(each, (0, longest - len(each))) for each in counts))

    return {noun: total([part[noun] for part in parts]) for noun in parts[0]}
