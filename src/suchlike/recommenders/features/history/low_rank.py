"""Features from the singular vectors of the log."""

from collections.abc import Iterator

import numpy as np

from suchlike.core.csr import CSR, Floats
from suchlike.recommenders.features.history.kernels.products import band_products, closeness
from suchlike.recommenders.features.history.kernels.sums import Vector
from suchlike.recommenders.features.history.profiles import Profiles
from suchlike.recommenders.features.history.source import (
    Feature,
    HistorySource,
    relative,
    relative_and_rank,
)
from suchlike.recommenders.features.history.tables import HistoryTables
from suchlike.recommenders.features.names import LOW_RANK, RECENCY

_MAX_COMPARED = 64  # of a profile's items, with each candidate's vector


class LowRankFeatures(HistorySource):
    """It proposes nothing, since scoring every item would take longer than all else together."""

    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        tables, own = self.tables, profiles.own
        coarse, fine = filtered(tables, own, pairs)
        yield relative(LOW_RANK, "coarse", coarse)
        yield from relative_and_rank(LOW_RANK, "fine", fine)
        for way, weights in self.item_weights(profiles).items():
            scores = filtered(tables, own, pairs, weights)[-1]
            yield relative(LOW_RANK if way == "liked" else RECENCY, f"fine, {way}", scores)
        norms = tables.inverse_norms
        nearest, wide, narrow = closeness(own.head(_MAX_COMPARED), tables.vectors, norms, pairs)
        yield Feature(LOW_RANK, "nearest cosine", nearest)
        yield relative(LOW_RANK, "wide density", wide)
        yield relative(LOW_RANK, "narrow density", narrow)
        lengths = norms[pairs.indices] * np.sqrt(tables.item_degrees[pairs.indices])
        yield Feature(LOW_RANK, "unexplained", np.log(lengths))


def filtered(tables: HistoryTables, own: CSR, pairs: CSR, weights: Floats | None = None) -> Vector:
    """The history after a low-pass filter, at half the rank and at all of it."""
    degrees = tables.item_degrees
    weights = degrees[own.indices] ** -0.5 * (1 if weights is None else weights)
    bands = band_products(own.with_values(weights), tables.vectors, pairs)
    scores: Vector = bands.cumsum(axis=0) * np.sqrt(degrees[pairs.indices])
    return scores
