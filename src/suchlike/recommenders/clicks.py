"""The click model: a factorisation machine that reorders the top of a shelf. It needs only NumPy.

Its four fields are the listed item, the query's newest item, the user and the item's rank.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.validation import require
from suchlike.recommenders.protocols import Scores
from suchlike.recommenders.query import Query

CLICKED_SHELVES = "similar", "recommend", "together"
DEPTH = 30  # of a list, within which items may move
ABSENT = -1

_FIELDS = 4
_FIRST, _SECOND = np.array([*combinations(range(_FIELDS), 2)]).T
_PAIRS_AT_ONCE = 50_000


def features(
    size: int, item: Integers, about: Integers, user: Integers, rank: Integers
) -> tuple[NDArray[np.int64], Scores]:
    """Each example's column in each field, and its value there, among `size` items."""
    columns = np.stack([item, about, user, np.zeros_like(rank)], axis=1).astype(np.int64)
    values = (columns != ABSENT).astype(np.float32)
    values[:, -1] = 1 - 2 * np.log1p(rank) / np.log(DEPTH)
    return columns.clip(min=0) + first_columns(size), values


def first_columns(size: int) -> NDArray[np.int64]:
    """Where each field begins. Users lie last, so that their number need not be known."""
    return np.array([1, 1 + size, 1 + 2 * size, 0])


@dataclass(frozen=True, kw_only=True, eq=False)
class ClickModel:
    name: str  # of the machine
    columns: NDArray[np.int64]  # that have weights, ascending
    linear: Scores
    vectors: Scores  # columns × 1 × factors, or with a vector for each field
    layers: Sequence[tuple[Scores, Scores]] = ()  # of a DeepFM: each one's matrix and bias
    fixed: NDArray[np.int64]  # the items whose shelves editors have had a say in

    def scores(self, columns: NDArray[np.int64], values: Scores) -> Scores:
        """The log odds of a click by someone who looks at the item, up to a constant."""
        rows = self.columns.searchsorted(columns).clip(max=len(self.columns) - 1)
        values = values * (self.columns[rows] == columns)
        vectors, facets = self.vectors[rows] * values[..., None, None], self.vectors.shape[1]
        pairs = vectors[:, _FIRST, _SECOND % facets] * vectors[:, _SECOND, _FIRST % facets]
        scores = (self.linear[rows] * values).sum(axis=1) + pairs.sum(axis=(1, 2))
        if not self.layers:
            return np.asarray(scores)
        signal = vectors.reshape(len(rows), _FIELDS * vectors.shape[-1])
        for matrix, bias in self.layers[:-1]:
            signal = np.maximum(signal @ matrix + bias, 0)
        return np.asarray(scores + signal @ self.layers[-1][0][:, 0])

    def order(self, query: Query, lists: CSR, pinned: Integers) -> Integers:
        """The lists' entries in their new order. Each row's `pinned` first ones stay in place."""
        row, context = lists.row_of_entries(), query.context
        rank = np.arange(len(row)) - lists.indptr[row]
        about = np.append(ABSENT, context.indices)[context.indptr[1:] * (context.sizes() > 0)]
        moves = pinned[row] <= rank
        if len(self.fixed):
            moves &= ~np.isin(about, self.fixed)[row]
        keys, moving = np.full(len(row), -np.inf), np.flatnonzero(moves)
        for at in np.split(moving, range(_PAIRS_AT_ONCE, len(moving), _PAIRS_AT_ONCE)):
            fields = lists.indices[at], about[row[at]], query.users[row[at]], rank[at]
            keys[at] = -self.scores(*features(lists.width, *fields))
        return np.lexsort((keys, row))

    def renumbered(
        self, items: Integers, users: Integers, size: int, fixed: NDArray[np.int64]
    ) -> Self:
        """For a model of `size` items, given each old item's and user's new number, or ABSENT."""
        new = [items, items, users]
        moved = [
            np.where(n == ABSENT, ABSENT, n + first)
            for n, first in zip(new, first_columns(size), strict=False)
        ]
        columns = np.concatenate([[0], *moved])[self.columns]
        kept = np.argsort(columns)[np.count_nonzero(columns == ABSENT) :]
        return replace(
            self,
            columns=columns[kept],
            linear=self.linear[kept],
            vectors=self.vectors[kept],
            fixed=fixed,
        )

    def pack(self) -> Packed:
        meta = {
            "name": self.name,
            "facets": self.vectors.shape[1],
            "factors": self.vectors.shape[2],
            "widths": [len(bias) for _, bias in self.layers],
        }
        arrays: dict[str, Any] = {"columns": self.columns, "linear": self.linear}
        for at, (matrix, bias) in enumerate(self.layers):
            arrays |= {f"matrix{at}": matrix.ravel(), f"bias{at}": bias}
        return meta, arrays | {"vectors": self.vectors.ravel(), "fixed": self.fixed}

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays) -> Self:
        columns = arrays.read("columns", "i8")
        require(len(columns) and meta["facets"] in (1, _FIELDS))
        shape = len(columns), meta["facets"], meta["factors"]
        layers = [
            (
                arrays.read(f"matrix{at}", "f4").reshape(sides),
                arrays.read(f"bias{at}", "f4", sides[1]),
            )
            for at, sides in enumerate(pairwise([_FIELDS * meta["factors"], *meta["widths"]]))
        ]
        return cls(
            name=meta["name"],
            columns=columns,
            linear=arrays.read("linear", "f4", len(columns)),
            vectors=arrays.read("vectors", "f4").reshape(shape),
            layers=layers,
            fixed=arrays.read("fixed", "i8"),
        )
