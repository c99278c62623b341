"""A fitted second stage: what it answers, and how it is stored."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.evidence import stacked
from suchlike.compiled import pool
from suchlike.personal.features import Feature, features
from suchlike.personal.log import Log
from suchlike.personal.people import People
from suchlike.personal.proposals import propose
from suchlike.personal.spectrum import Matrix
from suchlike.personal.tables import Tables, Vector, catalog_neighbours, first_neighbours
from suchlike.personal.trends import Trends, trends_of
from suchlike.ranking import LEARNERS, Ranker
from suchlike.rows import Integers, Rows
from suchlike.storage import Array
from suchlike.storage.estimators import pack_estimator, unpack_estimator

Mask = NDArray[np.bool_]

_SLAB = 128  # people


@dataclass(frozen=True, eq=False)
class Describer:
    """Finds people's candidates, and what there is to say about each."""

    tables: Tables
    follows_trends: bool

    def __call__(
        self, own: Rows, users: Integers, allowed: Mask | None
    ) -> tuple[Rows, list[Feature]]:
        people = People.of(self.tables, own, users)
        found = propose(self.tables, people, allowed)
        return found, features(self.tables, self._trends, people, found)

    @cached_property
    def _trends(self) -> Trends | None:
        return trends_of(self.tables.log) if self.follows_trends else None


def slabs(count: int) -> list[Integers]:
    return np.split(np.arange(count), range(_SLAB, count, _SLAB))


def matrix_of(found: list[Feature]) -> Matrix:
    return np.ascontiguousarray(np.array([values for *_, values in found], np.float32).T)


def best_first(found: Rows, margins: Vector) -> Rows:
    """With scores between 0 and 1. A logistic curve would round large margins to a tie."""
    order = np.lexsort((-found.values_or_ones(), -margins, found.row_of_entries()))
    scores = np.arctan2(np.float32(1), -margins[order]) / np.float32(np.pi)
    return Rows(found.indptr, found.indices[order], scores, found.width)


@dataclass(frozen=True, eq=False)
class Stage:
    describer: Describer
    ranker: Ranker
    seed: int

    def candidates(
        self, own: Rows, users: Integers, allowed: Mask | None = None, threads: int | None = None
    ) -> Rows:
        """For each row of `own`, its candidates, best first. A user of -1 is anonymous.

        The values of `own` play no part: ratings and times come from the user's history.
        """

        def rank(rows: Integers) -> Rows:
            found, described = self.describer(own.take(rows), users[rows], allowed)
            return best_first(found, self.ranker.predict(matrix_of(described)))

        return stacked([*pool.each(rank, slabs(len(own)), pool.thread_count(threads))])

    def shares(
        self, own: Rows, user: int, items: Integers, allowed: Mask | None = None
    ) -> dict[str, Vector]:
        """Each group of features' share of what lifts an item above the person's other candidates.

        `own` has one row. An item's shares add up to 1, or are 0 if it is not a candidate.
        """
        found, described = self.describer(own, np.array([user]), allowed)
        parts = self.ranker.contributions(matrix_of(described))
        groups = np.array([group for group, *_ in described])
        names = list(dict.fromkeys(groups.tolist()))
        lifts = np.stack([parts[:, groups == name].sum(axis=1) for name in names])
        lifts = (lifts - lifts.sum(axis=1, keepdims=True) / max(len(parts), 1)).clip(min=0)
        lifts = lifts @ (found.indices[:, None] == np.asarray(items))
        return dict(zip(names, lifts / lifts.sum(axis=0).clip(min=1e-30), strict=True))

    def refitted(self, log: Log, threads: int | None = None) -> Self:
        """With tables from a newer log, and the same ranker."""
        threads, before = pool.thread_count(threads), self.describer.tables
        catalog = catalog_neighbours(log, threads) if "catalog" in before.nearest else None
        tables = Tables.of(log, first_neighbours(log, threads), catalog, self.seed, threads)
        return replace(self, describer=replace(self.describer, tables=tables))

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        facts = {"seed": self.seed, "follows_trends": self.describer.follows_trends}
        return facts, self.describer.tables.pack() | pack_estimator("ranker", self.ranker)


def unpack(facts: Mapping[str, Any], arrays: Mapping[str, Array], log: Log) -> Stage:
    """From `Stage.pack()` and the log that it was fitted on, whose catalogue is not needed."""
    describer = Describer(Tables.unpack(arrays, log), facts["follows_trends"])
    return Stage(describer, unpack_estimator(arrays, "ranker", LEARNERS.values()), facts["seed"])
