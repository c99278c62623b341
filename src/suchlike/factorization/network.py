"""DeepFM's forward pass, for NumPy and JAX arrays alike, and the padded rows that it reads."""

from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.factorization.examples import Examples
from suchlike.factorization.weights import Singles

Layers = Sequence[Sequence[Any]]  # a matrix and a bias for each
Depths = tuple[int, ...]  # the slots of each field: the most entries that a row has in it

_SHORT = 4


class Padded(NamedTuple):
    """Batches × rows × slots. An empty slot has the value 0, and a missing row no importance."""

    features: NDArray[np.int32]
    values: Singles
    is_first: NDArray[np.uint8]  # whether the batch has not had this feature before
    targets: Singles
    importance: Singles
    sizes: NDArray[np.int32]


def logits(layers: Layers, linear: Any, vectors: Any, values: Any, depths: Depths) -> Any:
    """z = z_FM + MLP(the fields' embeddings), from the weights of the feature in each slot."""
    xp = vectors.__array_namespace__()
    terms = vectors * values[..., None]
    pairs = _added(_added(terms) ** 2 - _added(terms**2)) / 2
    signal = by_field(terms, depths).reshape(len(terms), -1)
    for matrix, bias in layers[:-1]:
        signal = xp.maximum(signal @ matrix + bias, 0)
    matrix, bias = layers[-1]
    return _added(linear * values) + pairs + _added(signal * matrix[:, 0]) + bias[0]


def _added(array: Any) -> Any:
    """The sum over axis 1. Written out, a short one fuses with its neighbours under XLA."""
    if array.shape[1] > _SHORT:
        return array.sum(axis=1)
    return reduce(add, (array[:, at] for at in range(array.shape[1])))


def by_field(slots: Any, depths: Depths) -> Any:
    """Adds up each field's slots."""
    if max(depths) == 1:
        return slots
    ends = np.cumsum(depths).tolist()
    sums = [
        slots[:, end - depth : end].sum(axis=1) for end, depth in zip(ends, depths, strict=True)
    ]
    return slots.__array_namespace__().stack(sums, axis=1)


def depths_of(examples: Examples, rows: range, fields: int) -> Depths:
    deepest = np.ones(fields, np.int64)
    _measure(examples, rows.start, rows.stop, np.zeros(fields, np.int64), deepest)
    return tuple(deepest.tolist())


def pad(
    examples: Examples, batches: NDArray[np.int64], shape: tuple[int, int], depths: Depths
) -> Padded:
    """Pad these batches into arrays that hold `shape` batches and rows."""
    slots = (np.zeros((*shape, sum(depths)), kind) for kind in (np.int32, np.float32, np.uint8))
    rows = (np.zeros(shape, np.float32) for _ in range(2))
    padded = Padded(*slots, *rows, np.zeros(shape[0], np.int32))  # type: ignore[call-arg]
    first_slots, last_batch = np.cumsum([0, *depths[:-1]]), np.zeros(len(examples.field_of), "i")
    _fill(examples, batches, first_slots, first_slots.copy(), last_batch, padded)
    return padded


@kernel
def _measure(
    examples: Examples, first: int, end: int, counts: NDArray[np.int64], deepest: NDArray[np.int64]
) -> None:
    for row in range(first, end):
        for entry in range(examples.starts[row], examples.starts[row + 1]):
            at(counts, 0)[examples.field_of[examples.features[entry]]] += 1
        for field in range(len(counts)):
            at(deepest, 0)[field] = max(deepest[field], counts[field])
            at(counts, 0)[field] = 0


@kernel
def _fill(
    examples: Examples,
    batches: NDArray[np.int64],
    first_slots: NDArray[np.int64],
    free_slots: NDArray[np.int64],
    last_batch: NDArray[np.int32],
    padded: Padded,
) -> None:
    _, height, slots = padded.features.shape
    free, seen = at(free_slots, 0), at(last_batch, 0)
    value_mask, target_mask = -(len(examples.values) > 1), -(len(examples.targets) > 1)
    importance_mask = -(len(examples.importance) > 1)
    for batch in range(len(batches)):
        first, end = batches[batch, 0], batches[batch, 1]
        at(padded.sizes, 0)[batch] = np.int32(end - first)
        for row in range(first, end):
            into = batch * height + row - first
            at(padded.targets, 0)[into] = examples.targets[row & target_mask]
            at(padded.importance, 0)[into] = examples.importance[row & importance_mask]
            for field in range(len(first_slots)):
                free[field] = into * slots + first_slots[field]
            for entry in range(examples.starts[row], examples.starts[row + 1]):
                feature = at(examples.features, 0)[entry]
                field = at(examples.field_of, 0)[feature]
                at(padded.features, 0)[free[field]] = feature
                at(padded.values, 0)[free[field]] = examples.values[entry & value_mask]
                at(padded.is_first, 0)[free[field]] = np.uint8(seen[feature] != batch + 1)
                seen[feature] = np.int32(batch + 1)
                free[field] += 1
