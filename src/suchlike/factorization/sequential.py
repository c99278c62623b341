"""Item vectors from an FM that foretells each event's item from the items before it.

Its features are those items, each weighed by its age, and the candidate. Only their products with
the candidate tell candidates apart, so the score is a cosine with their sum. The loss is a softmax
over the items of a batch.
"""

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import inlined, kernel
from suchlike.core.compiled.simd import Lanes, at, load, store
from suchlike.core.csr import CSR
from suchlike.engine.dense import serial_blas
from suchlike.factorization.weights import Singles

FACTORS = 64
CONTEXT, DECAY = 8, 0.75  # items before an event, and their weight for each step back
SHARPNESS = 5.0  # of the softmax
_RATE, _EPOCHS, _BATCH = 0.7, 4, 512
_MAX_EXAMPLES = 4_000_000


def next_item_vectors(events: CSR, seed: int) -> Singles:
    """A unit vector for each column, given rows of events that are oldest first."""
    rng = np.random.default_rng(seed)
    vectors = rng.standard_normal((events.width, FACTORS), np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    gradients, squares = np.zeros_like(vectors), np.zeros(len(vectors), np.float32)
    places = events.position_of_entries()
    order = np.concatenate([rng.permutation(np.flatnonzero(places)) for _ in range(_EPOCHS)])
    order = order[:_MAX_EXAMPLES]
    with serial_blas(), progress.task("Learning vectors", len(order)) as advance:
        for start in range(0, len(order), _BATCH):
            ends = order[start : start + _BATCH]
            batch = events.indices, ends, places[ends].clip(max=CONTEXT)
            add_gradients(vectors, *batch, gradients)
            _step(*batch, gradients, squares, vectors)
            advance(len(ends))
    return np.where(squares[:, np.newaxis] > 0, vectors, np.float32(0))


def add_gradients(
    vectors: Singles,
    items: NDArray[np.int32],
    ends: NDArray[np.int64],
    sizes: NDArray[np.int32],
    gradients: Singles,
) -> None:
    """Of the batch's loss, over SHARPNESS. Each of `ends` follows so many events of its row."""
    contexts, targets = np.empty((len(ends), FACTORS), np.float32), vectors[items[ends]]
    _contexts(vectors, items, ends, sizes, contexts)
    scales = 1 / np.linalg.norm(contexts, axis=1, keepdims=True).clip(min=1e-6)
    contexts *= scales
    errors = contexts @ (targets.T * np.float32(SHARPNESS))
    np.exp(errors, out=errors)
    errors /= errors.sum(axis=1, keepdims=True)
    errors[np.diag_indices(len(ends))] -= 1
    pulls = errors @ targets
    pulls = (pulls - contexts * (pulls * contexts).sum(axis=1, keepdims=True)) * scales
    _scatter(items, ends, sizes, pulls, errors.T @ contexts, gradients)


@inlined
def _row(matrix: Singles, row: int) -> Lanes:
    return load(at(matrix, 0), row * FACTORS, FACTORS)


@inlined
def _add(matrix: Singles, row: int, vector: Lanes) -> None:
    store(at(matrix, 0), row * FACTORS, _row(matrix, row) + vector)


@kernel
def _contexts(
    vectors: Singles,
    items: NDArray[np.int32],
    ends: NDArray[np.int64],
    sizes: NDArray[np.int32],
    contexts: Singles,
) -> None:
    for row in range(len(ends)):
        total = simd.filled(0, np.float32, FACTORS)
        for event in range(ends[row] - sizes[row], ends[row]):
            total = total * DECAY + _row(vectors, items[event])
        store(at(contexts, 0), row * FACTORS, total)


@kernel
def _scatter(
    items: NDArray[np.int32],
    ends: NDArray[np.int64],
    sizes: NDArray[np.int32],
    of_contexts: Singles,
    of_targets: Singles,
    gradients: Singles,
) -> None:
    for row in range(len(ends)):
        _add(gradients, items[ends[row]], _row(of_targets, row))
        pull = _row(of_contexts, row)
        for event in range(ends[row] - 1, ends[row] - 1 - sizes[row], -1):
            _add(gradients, items[event], pull)
            pull = pull * DECAY


@kernel
def _step(
    items: NDArray[np.int32],
    ends: NDArray[np.int64],
    sizes: NDArray[np.int32],
    gradients: Singles,
    squares: Singles,
    vectors: Singles,
) -> None:
    """AdaGrad along the unit sphere, for the batch's items. It clears their gradients."""
    for row in range(len(ends)):
        for item in items[ends[row] - sizes[row] : ends[row] + 1]:
            vector, gradient = _row(vectors, item), _row(gradients, item)
            gradient = gradient - vector * simd.total(gradient * vector)
            square = simd.total(gradient * gradient)
            store(at(gradients, 0), item * FACTORS, simd.filled(0, np.float32, FACTORS))
            if square > 0:
                at(squares, item)[0] += square
                vector = vector - gradient * (_RATE / np.sqrt(squares[item] + 1e-6))
                vector = vector / np.sqrt(simd.total(vector * vector))
                store(at(vectors, 0), item * FACTORS, vector)
