"""A fitted second stage: what it answers, and how it is stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers
from suchlike.core.storage import Array
from suchlike.core.storage.estimators import pack_estimator
from suchlike.personal.features import Candidates, Pairs, Uses
from suchlike.personal.log import Log
from suchlike.personal.loops.sums import Vector
from suchlike.personal.people import People
from suchlike.personal.proposals import propose
from suchlike.personal.spectrum import Matrix
from suchlike.personal.tables import Tables, catalog_neighbours, first_neighbours
from suchlike.personal.trends import Trends, trends_of
from suchlike.ranking.inference import Predictor, unpack_predictor

Mask = NDArray[np.bool_]

_SLAB = 128  # people


@dataclass(frozen=True, eq=False)
class Featurizer:
    """Finds people's candidates, and the features of each."""

    tables: Tables
    uses: Uses

    def __call__(self, own: CSR, users: Integers, allowed: Mask | None) -> Candidates:
        people = People.of(self.tables, own, users)
        found = propose(self.tables, people, allowed)
        return Pairs(self.tables, people, found, self.uses).featurized(self._trends)

    @cached_property
    def _trends(self) -> Trends:
        return trends_of(self.tables.log) if self.uses.trends else {}


def slabs(count: int) -> list[Integers]:
    return np.split(np.arange(count), range(_SLAB, count, _SLAB))


def margins_of(rankers: Sequence[Predictor], X: Matrix) -> Vector:
    return np.asarray(sum(ranker.predict(X) for ranker in rankers) / len(rankers))


def best_first(found: CSR, margins: Vector) -> CSR:
    """With scores between 0 and 1. A logistic curve would round large margins to a tie."""
    order = np.lexsort((-found.values_or_ones(), -margins, found.row_of_entries()))
    scores = np.arctan2(np.float32(1), -margins[order]) / np.float32(np.pi)
    return CSR.from_sizes(found.sizes(), found.indices[order], scores, found.width)


@dataclass(frozen=True, eq=False)
class Stage:
    featurizer: Featurizer
    rankers: Sequence[Predictor]  # their mean decides
    seed: int

    def candidates(
        self, own: CSR, users: Integers, allowed: Mask | None = None, threads: int | None = None
    ) -> CSR:
        """For each row of `own`, its candidates, best first. A user of -1 is anonymous.

        The values of `own` play no part: ratings and times come from the user's history.
        """

        def rank(rows: Integers) -> CSR:
            found, X, _ = self.featurizer(own.take(rows), users[rows], allowed)
            return best_first(found, margins_of(self.rankers, X))

        return CSR.stacked([*pool.each(rank, slabs(len(own)), pool.thread_count(threads))])

    def shares(
        self, own: CSR, user: int, items: Integers, allowed: Mask | None = None
    ) -> dict[str, Vector]:
        """Each group of features' share of what lifts an item above the person's other candidates.

        `own` has one row. An item's shares add up to 1, or are 0 if it is not a candidate.
        """
        found, X, groups = self.featurizer(own, np.array([user]), allowed)
        parts = np.sum([ranker.contributions(X) for ranker in self.rankers], axis=0)
        names = list(dict.fromkeys(groups))
        lifts = np.stack([parts[:, np.array(groups) == name].sum(axis=1) for name in names])
        lifts = (lifts - lifts.sum(axis=1, keepdims=True) / max(len(parts), 1)).clip(min=0)
        lifts = lifts @ (found.indices[:, None] == np.asarray(items))
        return dict(zip(names, lifts / lifts.sum(axis=0).clip(min=1e-30), strict=True))

    def refitted(self, log: Log, threads: int | None = None) -> Self:
        """With tables from a newer log, and the same rankers."""
        threads, before = pool.thread_count(threads), self.featurizer.tables
        catalog = catalog_neighbours(log, threads) if "catalog" in before.nearest else None
        tables = Tables.of(log, first_neighbours(log, threads), catalog, self.seed, threads)
        return replace(self, featurizer=replace(self.featurizer, tables=tables))

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {"seed": self.seed, "uses": self.featurizer.uses._asdict()}
        arrays = self.featurizer.tables.pack()
        for number, ranker in enumerate(self.rankers):
            arrays |= pack_estimator(f"ranker{number}", ranker)
        return facts | {"rankers": len(self.rankers)}, arrays


def unpack(facts: Mapping[str, Any], arrays: Mapping[str, Array], log: Log) -> Stage:
    """From `Stage.pack()` and the log that it was fitted on, whose catalogue is not needed."""
    featurizer = Featurizer(Tables.unpack(arrays, log), Uses(**facts["uses"]))
    names = [f"ranker{number}" for number in range(facts["rankers"])]
    rankers = [unpack_predictor(arrays, name) for name in names]
    return Stage(featurizer, rankers, facts["seed"])
