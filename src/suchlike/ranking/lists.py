"""Labelled lists of candidates, checked and laid out so that no triplet need be stored."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import running_total
from suchlike.core.errors import InputError

Matrix = NDArray[np.float32]
Vector = NDArray[np.float32]
Positions = NDArray[np.int64]

MAX_LIST = 10_000  # The work on a list grows with the square of its length.
_MAX_CUTS = 8
_ROWS_PER_CHUNK = 50_000


class Lists(NamedTuple):
    """The lists that hold at least two grades, each sorted by falling grade.

    Row i is the better item of one triplet with each row from `worse[i]` to its list's end.
    """

    rows: Positions  # where each row lies in the caller's matrix
    starts: Positions
    grades: Vector
    worse: Positions
    shuffled: Positions  # each list's rows in a seeded order, which breaks ties in score
    cuts: Vector  # each splits the grades into relevant (above it) and not, for average precision

    def sizes(self) -> Positions:
        return np.diff(self.starts)

    def triplets(self) -> int:
        return int((np.repeat(self.starts[1:], self.sizes()) - self.worse).sum())

    def chunks(self) -> list[tuple[int, int]]:
        """Ranges of lists. They ignore the thread count, and so do sums taken over them."""
        return pool.split(self.starts, len(self.rows) // _ROWS_PER_CHUNK)

    def scratch(self, arrays: int) -> Matrix:
        """Arrays that hold any one list, with room for a vector to overhang its end."""
        return np.zeros((arrays, self.sizes().max(initial=0) + 16), np.float32)


def checked_labels(rows: int, y: ArrayLike, group: ArrayLike | None) -> tuple[Vector, Positions]:
    """The grade of each row, and the size of each list."""
    grades, sizes = _numbers(y, "y"), _numbers(group, "group")
    if grades.shape != (rows,) or not np.isfinite(grades).all():
        raise InputError(f"y must hold one finite grade for each of the {rows:,} rows of X.")
    if sizes.ndim != 1 or (sizes < 0).any() or sizes.sum() != rows or (sizes % 1).any():
        raise InputError(
            "group must hold the number of rows in each list, in order, and so add up to the "
            f"{rows:,} rows of X. It is not a query id for each row."
        )
    return grades.astype(np.float32), sizes.astype(np.int64)


def arranged(grades: Vector, sizes: Positions, seed: int) -> Lists:
    """Sort each list by falling grade, and drop the lists that have only one grade."""
    if sizes.max(initial=0) > MAX_LIST:
        raise InputError(
            f"A list has {sizes.max():,} candidates, and the limit is {MAX_LIST:,}. "
            "Give each query a list of its own, or sample its dissimilar candidates."
        )
    sizes = sizes[sizes > 0]
    firsts = running_total(sizes)[:-1]
    mixed = np.maximum.reduceat(grades, firsts) > np.minimum.reduceat(grades, firsts)
    rows, sizes = np.flatnonzero(np.repeat(mixed, sizes)), sizes[mixed]
    owners = np.repeat(np.arange(len(sizes)), sizes)
    # Files tend to list the similar items first, and that order must teach nothing.
    rows = rows[np.argsort(owners << 32 | np.random.default_rng(seed).permutation(len(rows)))]
    levels = np.unique(grades[rows])
    keys = owners * len(levels) - levels.searchsorted(grades[rows])
    order = np.argsort(keys, kind="stable")
    shuffled = np.empty_like(order)
    shuffled[order] = np.arange(len(order))
    rows, keys = rows[order], keys[order]
    worse = keys.searchsorted(keys, "right")
    return Lists(rows, running_total(sizes), grades[rows], worse, shuffled, _cuts(levels))


def _cuts(levels: Vector) -> Vector:
    count = min(len(levels) - 1, _MAX_CUTS)
    return levels[np.arange(count) * (len(levels) - 1) // max(count, 1)]


def _numbers(values: ArrayLike | None, name: str) -> NDArray[Any]:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
