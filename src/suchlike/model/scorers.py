"""The signals that made a model's tables, made again for queries that those cannot answer."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError
from suchlike.core.storage import Array
from suchlike.data.interactions import Interactions
from suchlike.engine import Signal
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.model.contents import Contents
from suchlike.model.evidence import evidence_of, log_of, signal_of_column
from suchlike.model.options import FitOptions
from suchlike.training.tuning.choice import TuningResult

if TYPE_CHECKING:
    from suchlike.blending import BlendRanker, Evidence
    from suchlike.content import CatalogSignals
    from suchlike.personal import Log, Stage


class Scorers:
    def __init__(self, contents: Contents) -> None:
        self._contents, self._facts = contents, contents.facts
        self._reading = contents.archive.reading
        with self._reading("its request"):
            self.request = FitOptions(**self._facts["request"])

    @cached_property
    def matrices(self) -> Interactions:
        return Interactions(self._contents.inputs.events, self.request.events, thread_count(None))

    def recipe(self, purpose: str) -> KNNConfig:
        record = self._facts[purpose]
        with self._reading(f"the measure for {purpose}"):
            return KNNConfig(MeasureConfig(**record["similarity"]), record["k"], record["by"])

    def choice(self) -> TuningResult:
        return TuningResult(
            shelves=self.recipe("shelves").similarity,
            recommendations=self.recipe("recommendations"),
            baskets=self.recipe("baskets"),
            similar_users=self.recipe("similar_users").similarity,
            leaderboards=self._facts["leaderboards"],
        )

    @cached_property
    def shelves(self) -> Signal:
        if self.request.column is not None:
            return signal_of_column(self._contents.inputs, self.request)
        if "blend" in self._facts:
            return self.blend
        return self.recipe("shelves").similarity.fit(self.matrices.by_basket)

    @cached_property
    def baskets(self) -> Signal:
        return self.recipe("baskets").similarity.fit(self.matrices.anonymous)

    @cached_property
    def users(self) -> Signal:
        return self.recipe("similar_users").similarity.fit(self.matrices.users)

    @cached_property
    def columns(self) -> "CatalogSignals | None":
        if "columns" not in self._facts:
            return None
        from suchlike.content import CatalogSignals

        with self._reading("a column's signal"):
            return CatalogSignals.unpack(*self._section("columns"))

    @cached_property
    def evidence(self) -> "Evidence":
        similarity = self.recipe("shelves").similarity
        return evidence_of(self._contents.inputs, self.matrices, similarity, self.columns)

    @cached_property
    def blend(self) -> "BlendRanker":
        from suchlike.blending import unpack

        if "blend" not in self._facts:
            raise InputError(
                "This model has not learned from a catalogue, so it cannot place a new record. "
                "Fit it with --catalog and without --measure."
            )
        evidence, shelves = self.evidence, self._contents.shelves.whole()
        with self._reading("its blend"):
            return unpack(*self._section("blend"), evidence, shelves)

    @cached_property
    def log(self) -> "Log":
        recipe = self.recipe("recommendations")
        return log_of(self._contents.inputs, self.matrices, recipe, self.columns)

    @cached_property
    def stage(self) -> "Stage":
        from suchlike.personal import unpack

        log = self.log
        with self._reading("its second stage"):
            return unpack(*self._section("stage"), log)

    def _section(self, name: str) -> tuple[dict[str, Any], dict[str, Array]]:
        arrays, prefix = self._contents.arrays, f"{name}."
        own = {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}
        return self._facts[name], own
