"""What the history features read: neighbours of several kinds, and item vectors."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, union
from suchlike.core.storage.sections import INTEGERS, Arrays, require
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.data.matrices.interactions import Interactions
from suchlike.engine.lists import rerank
from suchlike.engine.postings import transpose
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.recommenders.features.columns import ColumnFeatures
from suchlike.recommenders.features.history.kernels.products import BANDS, LANES
from suchlike.recommenders.features.history.kernels.sums import Vector
from suchlike.recommenders.features.history.svd import (
    Matrix,
    halved,
    item_vectors,
    rank_for,
    restored,
)
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import Query

_WALK = MeasureConfig("walk", {"alpha": 0.7, "beta": 0.25, "gamma": 0.75}, binary=True, shrink=3)
_MUTUAL = MeasureConfig("cosine", binary=True, min_overlap=2, mutual=True)
_DEPTHS = {"first": 200, "walk": 150, "mutual": 100, "catalog": 50}
_MAX_ENTRIES = 20_000_000  # in a table: 160 MB
_MAX_ITEM_USERS = 2000  # of one item, among whom a person's neighbours are sought


@dataclass(frozen=True, eq=False)
class Histories:
    """Users by items, and the nearest-neighbour recommender that was chosen for them."""

    rows: CSR  # columns ascending
    # When the user FIRST took each entry's item. With the latest time instead, a repeat purchase
    # would pass for a new one in the held-out events.
    times: NDArray[np.int64] | None
    knn: KNNConfig

    @classmethod
    def of(cls, interactions: Interactions, knn: KNNConfig) -> Self:
        return cls(interactions.users.rows, interactions.times(), knn)

    def where(self, keep: Mask) -> Self:
        times = None if self.times is None else self.times[keep]
        return replace(self, rows=self.rows.where(keep), times=times)

    def weights(self) -> CSR:
        """The rows, with the values that the measure counts."""
        return self.knn.similarity.values_of(InteractionMatrix(self.rows, are_users=True))

    def neighbors(self, threads: int) -> CSR:
        """Of each item, or of each user."""
        if self.knn.by == "users":
            matrix = InteractionMatrix(self.rows, are_users=True)
        else:
            matrix = InteractionMatrix.from_columns(self.rows, threads=threads)
        k = self.knn.k or _DEPTHS["first"]
        return self.knn.similarity.fit(matrix).top_k(k, threads=threads)


@dataclass(frozen=True, eq=False)
class HistoryTables:
    """`nearest` and `vectors` are stored; the rest follows from the histories, on first need."""

    histories: Histories
    nearest: dict[str, CSR]  # by the names in _DEPTHS. The first stage's may be of users
    vectors: Matrix

    @classmethod
    def fit(
        cls, histories: Histories, first: CSR, catalog: CSR | None, seed: int, threads: int
    ) -> Self:
        """`first` holds the first stage's neighbours."""
        items = InteractionMatrix.from_columns(histories.rows, threads=threads)
        nearest = {"first": first.head(_depth("first", len(first)))}
        for name, measure in ("walk", _WALK), ("mutual", _MUTUAL):
            nearest[name] = measure.fit(items).top_k(_depth(name, len(items)), threads=threads)
        if catalog is not None:
            nearest["catalog"] = catalog
        rows = histories.rows
        vectors = item_vectors(rows, rank_for(len(rows), rows.width), seed, threads)
        exact = cls(histories, nearest, vectors)
        return cls.unpack(Arrays(exact.pack()), histories)  # so that saving changes no answer

    def pack(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {"vectors": halved(self.vectors.ravel())}
        for name, rows in self.nearest.items():
            arrays[f"{name}.indptr"] = rows.indptr
            arrays[f"{name}.indices"] = rows.indices.astype(np.min_scalar_type(rows.width))
            arrays[f"{name}.values"] = halved(rows.values_or_ones())
        return arrays

    @classmethod
    def unpack(cls, arrays: Arrays, histories: Histories) -> Self:
        users, items = len(histories.rows), histories.rows.width

        def table(name: str) -> CSR:
            count = users if (name, histories.knn.by) == ("first", "users") else items
            indptr, indices, values = arrays.read_csr(name, count, count, INTEGERS, "u2")
            return CSR(indptr, indices, restored(values), count)

        names = [name for name in _DEPTHS if name != "catalog" or "catalog.indptr" in arrays]
        vectors = restored(arrays.read("vectors", "u2")).reshape(items, -1)
        require(vectors.size and vectors.shape[1] % (BANDS * LANES) == 0)
        return cls(histories, {name: table(name) for name in names}, vectors)

    @property
    def of_items(self) -> dict[str, CSR]:
        return {name: table for name, table in self.nearest.items() if name != "first"}

    @cached_property
    def taken(self) -> CSR:
        """The histories without values."""
        return self.histories.rows.with_values(None)

    @cached_property
    def weights(self) -> CSR:
        """The histories as the first stage counts them."""
        return self.histories.weights()

    @cached_property
    def item_users(self) -> CSR:
        """Each item's users; for a bestseller, a sample."""
        users = transpose(self.taken, 1)
        chances = (_MAX_ITEM_USERS / self.item_degrees).repeat(users.sizes())
        return users.where(np.random.default_rng(0).random(len(chances), np.float32) < chances)

    @cached_property
    def item_degrees(self) -> Vector:
        return self.taken.column_sizes().clip(min=1).astype(np.float32)

    @cached_property
    def user_degrees(self) -> Vector:
        return self.taken.sizes().clip(min=1).astype(np.float32)

    @cached_property
    def user_scale(self) -> Vector:
        return self.user_degrees**-0.5

    @cached_property
    def popularity(self) -> Vector:
        """In logarithms, against the mean, so that it is the same for a part of the log."""
        return np.asarray(np.log(self.item_degrees / self.item_degrees.mean()))

    @cached_property
    def activity(self) -> Vector:
        """For each item, how much its people take, in the same way."""
        each = np.log(self.user_degrees / self.user_degrees.mean()).repeat(self.taken.sizes())
        totals = np.bincount(self.taken.indices, each, self.taken.width)
        return (totals / self.item_degrees).astype(np.float32)

    @cached_property
    def inverse_norms(self) -> Vector:
        """Of the vectors' first band."""
        band = self.vectors[:, : self.vectors.shape[1] // BANDS]
        return np.asarray((np.einsum("ij,ij->i", band, band) + 1e-8) ** -0.5)


def catalog_neighbors(
    columns: ColumnFeatures, popularity: Integers, depth: int, threads: int
) -> CSR:
    """Among the items that have a popularity, the nearest under the columns' default weights."""
    count, size = len(popularity), len(columns.row_of)
    query, depth = Query.of_items(np.arange(count), size), min(depth, _affordable(count))
    signals, weights = columns.signals, columns.signals.prior_weights()
    best = sorted(signals, key=lambda name: (not signals[name].proposes, -weights[name]))[:3]
    with_events = np.arange(size) < count
    pairs = union([columns.adapters[n].top_k(query, depth, with_events, threads) for n in best])
    scores = np.zeros(len(pairs.indices), np.float32)
    for name, adapter in columns.adapters.items():
        scores += weights[name] * np.nan_to_num(adapter.score(query, pairs, threads))
    pairs = pairs.with_values(scores).with_width(count).where(scores > 0)
    return rerank(pairs, depth, popularity, threads)


def _depth(name: str, objects: int) -> int:
    return min(_DEPTHS[name], _affordable(objects))


def _affordable(objects: int) -> int:
    return max(_MAX_ENTRIES // max(objects, 1), 20)
