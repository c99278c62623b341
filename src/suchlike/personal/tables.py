"""What a fit works out ahead of any question: neighbours of several kinds, and item vectors."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, spaced, union
from suchlike.core.storage import Array
from suchlike.engine.lists import rerank
from suchlike.engine.postings import transpose
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.personal.log import Log
from suchlike.personal.loops.products import BANDS
from suchlike.personal.loops.sums import Vector
from suchlike.personal.spectrum import Matrix, item_vectors

_WALK = MeasureConfig("walk", {"alpha": 0.7, "beta": 0.25, "gamma": 0.75}, binary=True, shrink=3)
_MUTUAL = MeasureConfig("cosine", binary=True, min_overlap=2, mutual=True)
_DEPTHS = {"first": 200, "walk": 150, "mutual": 100, "catalog": 50}
_MAX_ENTRIES = 20_000_000  # in a table: 160 MB
_MAX_TAKERS = 2000  # of one item, among whom a person's neighbours are sought
_PARTS = "indptr", "indices", "values"


@dataclass(frozen=True, eq=False)
class Tables:
    """The fields are stored; the rest follows quickly from the log, on first need."""

    log: Log
    nearest: dict[str, CSR]  # by the names in _DEPTHS. The first stage's may be of users
    vectors: Matrix

    @classmethod
    def of(cls, log: Log, first: CSR, catalog: CSR | None, seed: int, threads: int) -> Self:
        """`first` holds the first stage's neighbours."""
        items = InteractionMatrix.from_columns(log.histories, threads=threads)
        nearest = {"first": first.head(_depth("first", len(first)))}
        for name, similarity in ("walk", _WALK), ("mutual", _MUTUAL):
            nearest[name] = similarity.fit(items).top_k(_depth(name, len(items)), threads=threads)
        if catalog is not None:
            nearest["catalog"] = catalog
        exact = cls(log, nearest, item_vectors(log.histories, seed, threads))
        return cls.unpack(exact.pack(), log)  # so that a saved model answers just as this one does

    def pack(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {"vectors": _halved(self.vectors.ravel())}
        for name, rows in self.nearest.items():
            arrays[f"{name}.indptr"] = rows.indptr
            arrays[f"{name}.indices"] = rows.indices.astype(np.min_scalar_type(rows.width))
            arrays[f"{name}.values"] = _halved(rows.values_or_ones())
        return arrays

    @classmethod
    def unpack(cls, arrays: Mapping[str, Array], log: Log) -> Self:
        def table(name: str) -> CSR:
            indptr, indices, values = (arrays[f"{name}.{part}"][:] for part in _PARTS)
            return CSR(indptr, indices.astype(np.int32), _restored(values), len(indptr) - 1)

        nearest = {name: table(name) for name in _DEPTHS if f"{name}.indptr" in arrays}
        return cls(log, nearest, _restored(arrays["vectors"][:]).reshape(log.histories.width, -1))

    @property
    def of_items(self) -> dict[str, CSR]:
        return {name: table for name, table in self.nearest.items() if name != "first"}

    @cached_property
    def taken(self) -> CSR:
        """The histories without values."""
        return self.log.histories.with_values(None)

    @cached_property
    def weights(self) -> CSR:
        """The histories as the first stage counts them."""
        return first_weights(self.log)

    @cached_property
    def takers(self) -> CSR:
        """Each item's people; for a bestseller, a sample."""
        takers = transpose(self.taken, 1)
        chances = (_MAX_TAKERS / self.item_degrees).repeat(takers.sizes())
        return takers.where(np.random.default_rng(0).random(len(chances), np.float32) < chances)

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


def first_weights(log: Log) -> CSR:
    return log.first_stage.similarity.values_of(InteractionMatrix(log.histories, are_users=True))


def first_neighbours(log: Log, threads: int) -> CSR:
    recipe = log.first_stage
    if recipe.by == "users":
        objects = InteractionMatrix(log.histories, are_users=True)
    else:
        objects = InteractionMatrix.from_columns(log.histories, threads=threads)
    return recipe.similarity.fit(objects).top_k(recipe.k or _DEPTHS["first"], threads=threads)


def catalog_neighbours(log: Log, threads: int) -> CSR:
    """Among the items with events, the nearest by the catalogue's own blend of its columns."""
    size = log.histories.width
    if not log.columns or log.catalog_row is None or log.catalog_row[:size].max() < 0:
        return CSR.blank(size, size)
    signals, weights = log.columns, log.columns.prior_weights()
    row_of, depth = log.catalog_row[:size], _depth("catalog", size)
    items = np.flatnonzero(row_of >= 0)
    item_of = np.full(next(iter(signals.values())).size, -1, np.int32)
    item_of[row_of[items]] = items
    by_weight = sorted(signals, key=lambda name: (not signals[name].proposes, -weights[name]))
    found = union(
        [signals[name].top_k(depth, row_of[items], item_of >= 0, threads) for name in by_weight[:3]]
    )
    pairs = row_of[items].repeat(found.sizes()), found.indices
    scores = np.zeros(len(found.indices), np.float32)
    for name, signal in signals.items():
        scores += weights[name] * np.nan_to_num(signal.score(*pairs, threads))
    lists = spaced(CSR(found.indptr, item_of[found.indices], scores, size), row_of >= 0, size)
    return rerank(lists.where(scores > 0), depth, log.histories.column_sizes(), threads)


def _depth(name: str, objects: int) -> int:
    return min(_DEPTHS[name], max(_MAX_ENTRIES // max(objects, 1), 20))


def _halved(values: Vector) -> NDArray[np.uint16]:
    """As bfloat16, which unlike float16 holds a score of any size."""
    return (values.view(np.uint32) >> 16).astype(np.uint16)


def _restored(halves: NDArray[np.uint16]) -> Vector:
    return (halves.astype(np.uint32) << 16).view(np.float32)
