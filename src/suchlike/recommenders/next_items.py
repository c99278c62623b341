"""Recommendations for users and visits: two-stage recommenders on the sequence source."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from suchlike.core.csr import CSR, rows_of, union
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.recommenders.features.names import REPEATS, SIMILAR_ITEMS
from suchlike.recommenders.features.sequence.item_stats import PEOPLE, RECENT_SALES, STATS
from suchlike.recommenders.features.sequence.tables import SequenceTables
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.recommender import TwoStage, all_proposed
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.uses import RANKER, Use

BESTSELLERS, FREQUENT = "recent bestsellers", "one's most frequent items"
CO_OCCURRENCE, IN_ORDER = "co-occurrence", "order-aware neighbours"
# The simple rules that a ranker must beat, and that serve in its place where it does not.
RULES = {
    BESTSELLERS: Scorer(weights={RECENT_SALES: 1}),
    FREQUENT: Scorer(
        weights={(REPEATS, "times taken"): 1, (REPEATS, "last few steps"): 0.1, RECENT_SALES: 1e-5}
    ),
    CO_OCCURRENCE: Scorer(weights={(SIMILAR_ITEMS, "same people, all steps"): 1}),
    IN_ORDER: Scorer(
        weights={
            (SIMILAR_ITEMS, "overall, last few steps"): 1,
            (SIMILAR_ITEMS, "overall, all steps"): 0.3,
            (REPEATS, "last few steps"): 1,
        }
    ),
}
_BATCH = 32  # queries, whose features then stay in the processor's cache


@dataclass(frozen=True, eq=False)
class NextItems:
    tables: SequenceTables
    winners: Mapping[Use, str]  # RANKER or one of RULES, for each use that it serves
    scorer: Scorer  # the ranker's
    in_order: Scorer = RULES[IN_ORDER]  # that rule, as it was tuned

    def two_stage(self, scorer: Scorer, use: Use | None = None) -> TwoStage:
        return TwoStage(
            sources=[self.tables.source],
            scorer=scorer,
            popularity=np.ceil(self.tables.stats[:, STATS.index(PEOPLE)] * 100).astype(np.int64),
            merge=self._bought if use is Use.AGAIN else _as_proposed,
            batch_size=_BATCH,
        )

    @property
    def scorers(self) -> dict[str, Scorer]:
        return RULES | {IN_ORDER: self.in_order, RANKER: self.scorer}

    @cached_property
    def recommenders(self) -> dict[Use, TwoStage]:
        return {use: self.two_stage(self.scorers[name], use) for use, name in self.winners.items()}

    @cached_property
    def knows(self) -> Mask:
        """Whether it has any event of each user."""
        return self.tables.sequences.events.sizes() > 0

    def for_visits(self) -> Self:
        """For a model that knows no users."""
        winners = {Use.VISIT: self.winners[Use.VISIT]} if Use.VISIT in self.winners else {}
        return replace(self, tables=self.tables.for_anyone(), winners=winners)

    def _bought(self, query: Query, lists: list[CSR]) -> CSR:
        """The candidates for `again`."""
        own = (
            union([rows_of(self._purchases, query.users)])
            if self.tables.sequences.browsing
            else query.seen
        )
        return own.without(query.exclude)

    @cached_property
    def _purchases(self) -> CSR:
        return self.tables.sequences.bought().events

    def pack(self) -> Packed:
        (meta, arrays), (scorer, learned) = self.tables.pack(), self.scorer.pack()
        winners = {use.value: name for use, name in self.winners.items()}
        meta |= {"winners": winners, "scorer": scorer, "in_order": self.in_order.pack()[0]}
        return meta, arrays | learned

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, size: int) -> Self:
        return cls(
            SequenceTables.unpack(meta, arrays, size),
            {Use(use): name for use, name in meta["winners"].items()},
            Scorer.unpack(meta["scorer"], arrays),
            Scorer.unpack(meta["in_order"], arrays) if "in_order" in meta else RULES[IN_ORDER],
        )


def _as_proposed(query: Query, lists: list[CSR]) -> CSR:
    """The sequence source's one list needs no merging."""
    return lists[0] if len(lists) == 1 else all_proposed(query, lists)
