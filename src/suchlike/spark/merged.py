"""A shard with its repeats merged, which happens once for all the matrices that a fit needs."""

from collections import Counter
from copy import copy
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.data import Events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions, Matrices, SizeHistograms
from suchlike.data.matrices.whole_log import WholeLog
from suchlike.spark.cluster import cores


class Sums(NamedTuple):
    """Of one shard, or of several."""

    tally: Counter[str]
    histograms: SizeHistograms
    last_sold: NDArray[np.int64] | None

    @classmethod
    def pooled(cls, parts: list["Sums"]) -> "Sums":
        def total(counts: list[Integers]) -> Integers:
            longest = max(map(len, counts))
            return np.asarray(sum(np.pad(each, (0, longest - len(each))) for each in counts))

        tallies, sizes, sold = zip(*parts, strict=True)
        return cls(
            sum(tallies, Counter()),
            {noun: total([each[noun] for each in sizes]) for noun in sizes[0]},
            None if sold[0] is None else np.maximum.reduce(sold),
        )


class MergedShard(Matrices):
    """A shard's matrices without its events, so that it is quick to store and to read again."""

    def __init__(self, options: EventOptions, whole: WholeLog, events: Events) -> None:
        merged = Interactions(events, options, cores(), whole)
        super().__init__(options, cores(), whole, merged.has_baskets)
        self.user_ids, self._histories = events.users, merged.histories
        self._baskets = merged.baskets() if self.has_baskets else None
        self._guests = merged.guests() if whole.has_guests and not self.has_baskets else None
        rows = {"user": self.histories} | ({"basket": self._baskets[0]} if self._baskets else {})
        sizes = {noun: np.bincount(each.sizes()) for noun, each in rows.items()}
        self.sums = Sums(merged.tally, sizes if options.guards_sizes else {}, merged.last_sold())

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
