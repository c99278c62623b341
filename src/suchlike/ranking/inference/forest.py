"""A sum of trees as plain arrays."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros, inner, kernel
from suchlike.core.compiled.simd import Pointer, at, load, store
from suchlike.core.csr import running_total
from suchlike.core.storage.validation import have_type, within
from suchlike.ranking.inference.predictor import Matrix, Positions, Predictor, Vector

_BLOCK = 240  # rows scored together; with a power of two, columns would evict each other


class Node(NamedTuple):
    """A leaf, or a split that sends a row right if its signal is above the threshold."""

    value: float  # for a split, the mean over the training rows that reach it
    signal: int = -1
    threshold: float = 0.0
    missing_right: bool = False
    left_size: int = 0  # the nodes of the left branch, which lie between it and the right one


class Forest(NamedTuple):
    """The trees' nodes, each tree in pre-order. Files hold the arrays in this order.

    A row goes to `passed` if sign × signal > threshold, and else to `failed`. NaN fails every
    test, so the sign chooses which way a missing signal goes.
    """

    starts: Positions
    values: Vector
    signals: NDArray[np.int32]
    signs: Vector
    thresholds: Vector
    passed: Positions
    failed: Positions

    @classmethod
    def of(cls, trees: Sequence[Sequence[Node]]) -> Self:
        nodes = np.array([node for tree in trees for node in tree], float).reshape(-1, 5)
        values, signals, exact, missing_right, left_sizes = nodes.T
        left = np.arange(len(nodes)) + 1
        right, flip = left + left_sizes.astype(np.int64), missing_right > 0
        with np.errstate(over="ignore"):
            # Round down, which changes no comparison with a float32.
            near = exact.astype(np.float32)
            thresholds = np.where(near > exact, np.nextafter(near, -np.inf), near)
            thresholds = np.where(flip, np.nextafter(-thresholds, -np.inf), thresholds)
        return cls(
            running_total(np.array([len(tree) for tree in trees], np.int64)),
            values.astype(np.float32),
            signals.astype(np.int32),
            np.where(flip, np.float32(-1), np.float32(1)),
            thresholds,
            np.where(flip, left, right),
            np.where(flip, right, left),
        )

    def is_valid(self, width: int) -> bool:
        """Whether each split reads a real signal and leads further into its own tree."""
        starts, values, signals, signs, thresholds, passed, failed = self
        sizes, shape = np.diff(starts), (len(values),)
        if not (
            have_type(np.float32, shape, values, signs, thresholds)
            and have_type(np.int32, shape, signals)
            and have_type(np.int64, shape, passed, failed)
            and have_type(np.int64, (len(starts),), starts)
            and within(sizes, 1, len(values) + 1)
            and (starts[0], starts[-1]) == (0, len(values))
        ):
            return False
        own, ends = np.arange(len(values)), starts[1:].repeat(sizes)
        onward = (own < np.minimum(passed, failed)) & (np.maximum(passed, failed) < ends)
        return within(signals, -1, width) and bool(onward[signals >= 0].all())

    def add_scores(self, X: Matrix, scores: Vector) -> None:
        columns = aligned_zeros((X.shape[1] + 1) * _BLOCK, np.float32)
        branches = aligned_zeros(int(np.diff(self.starts).max(initial=0)) * _BLOCK, np.float32)
        _add_scores(self, np.repeat(self.values, 8), X, scores, columns, branches)


class ForestPredictor(Predictor):
    STATE: ClassVar = {"forest_": "forest_"}

    forest_: tuple[NDArray[np.generic], ...]

    def _is_valid(self) -> bool:
        return Forest._make(self.forest_).is_valid(self.n_features_in_)

    def _score_into(self, X: Matrix, scores: Vector) -> None:
        Forest._make(self.forest_).add_scores(X, scores)

    def _explain_into(self, X: Matrix, contributions: Matrix) -> None:
        _explain(Forest._make(self.forest_), X, contributions)


@kernel
def _add_scores(
    forest: Forest,
    wide_values: Vector,
    X: Matrix,
    scores: Vector,
    columns: Vector,
    branches: Vector,
) -> None:
    """Work out every split for a block of rows, from the leaves up.

    For small trees this is many times faster than following each row's own path, on which every
    step waits for the one before.
    """
    width = X.shape[1]
    sums = at(columns, width * _BLOCK)
    for first in range(0, len(X), _BLOCK):
        count = min(_BLOCK, len(X) - first)
        for row in range(count):
            sums[row] = scores[first + row]
            for signal in range(width):
                at(columns, row)[signal * _BLOCK] = at(X, (first + row) * width)[signal]
        for tree in range(len(forest.starts) - 1):
            root = forest.starts[tree]
            for node in range(forest.starts[tree + 1] - 1, root - 1, -1):
                if at(forest.signals, node)[0] >= 0:
                    _split(forest, node, root, wide_values, columns, branches)
            result, step = _branch(forest, root, root, wide_values, branches)
            for i in range(0, _BLOCK, 8):
                store(sums, i, load(sums, i, 8) + load(result, i * step, 8))
        for row in range(count):
            at(scores, first)[row] = sums[row]


@inner
def _split(
    forest: Forest, node: int, root: int, wide_values: Vector, columns: Vector, branches: Vector
) -> None:
    passed, passed_step = _branch(forest, at(forest.passed, node)[0], root, wide_values, branches)
    failed, failed_step = _branch(forest, at(forest.failed, node)[0], root, wide_values, branches)
    column = at(columns, at(forest.signals, node)[0] * _BLOCK)
    sign, threshold = at(forest.signs, node)[0], at(forest.thresholds, node)[0]
    result = at(branches, (node - root) * _BLOCK)
    for i in range(0, _BLOCK, 8):
        test = load(column, i, 8) * sign > threshold
        chosen = simd.where(
            test, load(passed, i * passed_step, 8), load(failed, i * failed_step, 8)
        )
        store(result, i, chosen)


@inner
def _branch(
    forest: Forest, node: int, root: int, wide_values: Vector, branches: Vector
) -> tuple[Pointer, int]:
    """Where a node's scores for the block lie. A leaf has one vector for all, so its step is 0."""
    if at(forest.signals, node)[0] < 0:
        return at(wide_values, node * 8), 0
    return at(branches, (node - root) * _BLOCK), 1


@kernel
def _explain(forest: Forest, X: Matrix, contributions: Matrix) -> None:
    """Credit each split on a row's path with the change in the expected score (Saabas)."""
    for row in range(len(X)):
        credits = at(contributions, row * X.shape[1])
        for tree in range(len(forest.starts) - 1):
            node = forest.starts[tree]
            while forest.signals[node] >= 0:
                signal = forest.signals[node]
                passes = X[row, signal] * forest.signs[node] > forest.thresholds[node]
                child = forest.passed[node] if passes else forest.failed[node]
                credits[signal] += forest.values[child] - forest.values[node]
                node = child
