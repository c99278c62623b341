"""What the history sources share: their tables, and the scales that a ranker sees scores on.

Most scores are set against the query's best and put on a logarithmic scale, so that long and short
histories teach the same thing, to a linear learner as well as to trees.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from suchlike.core.csr import CSR, Floats
from suchlike.recommenders.features.history.kernels.ranks import against_best, ranks
from suchlike.recommenders.features.history.kernels.sums import best_sums
from suchlike.recommenders.features.history.profiles import Profiles
from suchlike.recommenders.features.history.tables import HistoryTables
from suchlike.recommenders.protocols import Features, Mask
from suchlike.recommenders.query import Query

_LINEAR_BELOW = 0.02  # of the best score


class Feature(NamedTuple):
    signal: str
    name: str
    values: Floats
    form: Literal["plain", "relative", "rank"] = "plain"  # in which the ranker sees the values


def relative(signal: str, name: str, scores: Floats) -> Feature:
    return Feature(signal, name, scores, "relative")


def relative_and_rank(signal: str, name: str, scores: Floats) -> list[Feature]:
    return [relative(signal, name, scores), Feature(signal, f"{name}, rank", scores, "rank")]


@dataclass(frozen=True, eq=False)
class HistorySource(ABC):
    """A `FeatureSource` on the tables. A ranker's inputs stay the same when the log grows."""

    tables: HistoryTables
    uses_times: bool
    uses_values: bool

    def products(self, profiles: Profiles) -> Iterable[tuple[CSR, CSR]]:
        """Weights and tables: the best entries of each product are candidates."""
        return ()

    @abstractmethod
    def describe(self, profiles: Profiles, pairs: CSR) -> Iterator[Feature]:
        """The values of `pairs` are their fused scores."""

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterator[CSR]:
        width = self.tables.taken.width
        for weights, table in self.products(Profiles.of(self.tables, query)):
            scale = np.ones(width, np.float32) if allowed is None else allowed[:width]
            exclude = query.exclude.where(query.exclude.indices < width)
            yield best_sums(weights, table, scale.astype(np.float32, copy=False), depth, exclude)

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        features = [*self.describe(Profiles.of(self.tables, query), pairs)]
        found = {(f.signal, f.name): np.asarray(f.values, np.float32) for f in features}
        if keys := [(f.signal, f.name) for f in features if f.form == "relative"]:
            shares = against_best(pairs, [found[key] for key in keys])
            found.update(zip(keys, np.arcsinh(shares / np.float32(_LINEAR_BELOW)), strict=True))
        if keys := [(f.signal, f.name) for f in features if f.form == "rank"]:
            found.update(zip(keys, -np.log(ranks(pairs, [found[k] for k in keys])), strict=True))
        return found

    def item_weights(self, profiles: Profiles) -> dict[str, Floats]:
        """Further ways to weigh a profile's items, where the log has times or values."""
        newer, ways = profiles.newer, dict[str, Floats]()
        if self.uses_times:
            ways |= {"newest": (1 + newer / 3) ** -2, "newer": (1 + newer / 30) ** -2}
        if self.uses_values:
            ways["liked"] = profiles.values
        return ways
