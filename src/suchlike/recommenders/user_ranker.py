"""The learned ranker for users and carts: a two-stage recommender on the history sources."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from suchlike.core.storage.sections import Arrays, Packed
from suchlike.recommenders.features.history import fusion, low_rank, neighbors, popularity
from suchlike.recommenders.features.history.source import HistorySource
from suchlike.recommenders.features.history.tables import Histories, HistoryTables
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer

SOURCES: dict[str, type[HistorySource]] = {  # by the names that a model stores
    "fusion": fusion.FusionFeatures,
    "first stage": neighbors.FirstStageFeatures,
    "user neighbors": neighbors.UserNeighborFeatures,
    "item neighbors": neighbors.ItemNeighborFeatures,
    "low rank": low_rank.LowRankFeatures,
    "popularity": popularity.PopularityFeatures,
    "trends": popularity.TrendFeatures,
}
_DEPTH = 150
_BATCH = 128


@dataclass(frozen=True, kw_only=True, eq=False)
class UserRanker:
    tables: HistoryTables
    sources: Sequence[str]
    uses_times: bool
    uses_values: bool
    size: int  # all items, also those with no events
    scorer: Scorer = field(default_factory=Scorer)

    @cached_property
    def recommender(self) -> TwoStage:
        tables, sales = self.tables, self.tables.taken.column_sizes()
        return TwoStage(
            sources=[SOURCES[s](tables, self.uses_times, self.uses_values) for s in self.sources],
            scorer=self.scorer,
            popularity=np.pad(sales, (0, self.size - len(sales))),
            merge=partial(fusion.fused, tables),
            depth=_DEPTH,
            batch_size=_BATCH,
        )

    def pack(self) -> Packed:
        scorer, arrays = self.scorer.pack()
        meta = {"sources": [*self.sources], "times": self.uses_times, "values": self.uses_values}
        return meta | {"scorer": scorer}, arrays | self.tables.pack()

    @classmethod
    def unpack(
        cls, meta: Mapping[str, Any], arrays: Arrays, histories: Histories, size: int
    ) -> Self:
        return cls(
            tables=HistoryTables.unpack(arrays, histories),
            sources=meta["sources"],
            uses_times=meta["times"],
            uses_values=meta["values"],
            size=size,
            scorer=Scorer.unpack(meta["scorer"], arrays),
        )
