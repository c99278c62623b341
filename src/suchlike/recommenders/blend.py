"""The blend: the two-stage recommender for an item's shelf. See docs/blend.md."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from suchlike.content import CatalogSignals
from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.stored_csr import pack_csr
from suchlike.data.dataset import Dataset
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import MeasureConfig
from suchlike.recommenders.features.columns import ColumnFeatures, DerivedColumnFeatures
from suchlike.recommenders.features.combined import CombinedFeatures
from suchlike.recommenders.features.events import DerivedEventFeatures, EventFeatures
from suchlike.recommenders.features.labels import LabelFeatures
from suchlike.recommenders.features.names import FACTORS, POPULARITY, VALUE
from suchlike.recommenders.protocols import FeatureSource
from suchlike.recommenders.shared_neighbors import SharedNeighbors, WithSharedNeighbors
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.recommenders.two_stage.scorer import Scorer


@dataclass(frozen=True, kw_only=True, eq=False)
class Blend:
    """The feature sources that the data allows, and the scorer that was learned on them."""

    columns: ColumnFeatures | None
    events: EventFeatures | None
    labels: LabelFeatures | None = None
    scorer: Scorer = field(default_factory=Scorer)
    shared: SharedNeighbors | None = None  # re-ranks what its own scorer finds
    popularity: Integers
    seed: int
    is_outdated: bool = False  # so an update learns it anew

    @classmethod
    def untrained(
        cls,
        dataset: Dataset,
        interactions: Interactions,
        measure: MeasureConfig,
        signals: CatalogSignals | None,
        seed: int,
        threads: int,
        **images: Any,
    ) -> Self:
        events, popularity = None, np.zeros(len(dataset.items), np.int64)
        if len(dataset.events) and len((items := interactions.by_basket).rows.indices):
            events = EventFeatures(items, measure, len(popularity), threads)
            popularity[: len(items)] = items.rows.sizes()
        columns = ColumnFeatures.of(signals, dataset, **images)
        return cls(columns=columns, events=events, popularity=popularity, seed=seed)

    def with_labels(self, labels: CSR, default: Scorer, nearest: CSR) -> Self:
        """`nearest` holds each item's nearest under the `default` weights."""
        combined = CombinedFeatures(self.recommender(default), nearest)
        return replace(self, labels=LabelFeatures(labels, combined))

    def recommender(self, scorer: Scorer | None = None, *, derived: bool = False) -> TwoStage:
        """With its own scorer or another. Derived features are left out unless they are needed."""
        shared, scorer = None if scorer else self.shared, scorer or self.scorer
        derived |= any(key[1] != VALUE for key in scorer.inputs) or scorer.uses(POPULARITY)
        sources: list[FeatureSource] = [self.labels] if self.labels else []
        if self.columns:
            sources += [self.columns, *[DerivedColumnFeatures(self.columns, self.seed)] * derived]
        if self.events:
            sources += [self.events, *[DerivedEventFeatures(self.events)] * derived]
        if self.labels and derived:
            sources.append(self.labels.combined)
        stages: dict[str, Any] = {
            "sources": sources,
            "scorer": scorer,
            "popularity": self.popularity,
        }
        return WithSharedNeighbors(**stages, shared=shared) if shared else TwoStage(**stages)

    def pack(self) -> Packed:
        scorer, arrays = self.scorer.pack()
        meta: dict[str, Any] = {"scorer": scorer, "factors": None, "default": None}
        if self.events and self.events.vectors is not None and self.scorer.uses(FACTORS):
            vectors = self.events.vectors
            meta["factors"], arrays["vectors"] = vectors.shape[1], vectors.ravel()
        if self.labels:
            meta["default"], _ = self.labels.combined.recommender.scorer.pack()
            arrays |= pack_csr("near", self.labels.combined.table)
        if self.shared:
            meta["shared"] = self.shared.weight
            arrays |= pack_csr("neighbors", self.shared.table.with_values(None))
            if self.shared.discounts is not None:
                meta["discounted"], arrays["discounts"] = True, self.shared.discounts
        return meta, arrays

    @classmethod
    def unpack(
        cls, meta: Mapping[str, Any], arrays: Arrays, untrained: Self, labels: CSR | None
    ) -> Self:
        blend, size = untrained, len(untrained.popularity)
        if blend.events and (factors := meta["factors"]):
            vectors = arrays.read("vectors", "f2", len(blend.events.items) * factors)
            blend.events.vectors = vectors.reshape(-1, factors)
        if meta["default"] and labels is not None:
            default = Scorer.unpack(meta["default"], arrays)
            blend = blend.with_labels(labels, default, arrays.csr("near", size, size))
        if weight := meta.get("shared"):
            discounts = arrays.read("discounts", "f4", size) if meta.get("discounted") else None
            shared = SharedNeighbors(arrays.csr("neighbors", size, size), weight, discounts)
            blend = replace(blend, shared=shared)
        scorer = Scorer.unpack(meta["scorer"], arrays)
        return replace(blend, scorer=scorer, is_outdated=meta.get("outdated", False))
