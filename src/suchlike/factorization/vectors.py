"""Vectors for users and items, from an FM that tells their events from sampled non-events."""

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import aligned_zeros
from suchlike.core.csr import CSR
from suchlike.core.errors import whole_number
from suchlike.factorization import passes
from suchlike.factorization.examples import ONES, Examples
from suchlike.factorization.id_pairs import SPARE
from suchlike.factorization.steps import Steps
from suchlike.factorization.weights import Singles, Weights

NEGATIVES = 3  # for each event
POPULARITY_POWER = 0.75  # of the chance that an item is drawn as a negative
RATE, L2, SPREAD = 0.25, 0.003, 0.01
EPOCHS = 6
MIN_FACTORS, MAX_FACTORS, MAX_WEIGHTS = 16, 64, 1 << 25
# Bounds on the events drawn in all: a small log gets more epochs, and a very large one fewer.
MIN_DRAWS, MAX_DRAWS, MAX_EPOCHS = 3_000_000, 30_000_000, 50
_DRAWS_PER_CALL = 1 << 16
_BATCH = 1024


def embed(histories: CSR, *, seed: int = 0, threads: int | None = None) -> tuple[Singles, Singles]:
    """Unit vectors for the rows and for the columns; zeros for those in no event that was drawn.

    Every entry counts as one positive, whatever its value. The linear weights absorb popularity,
    so the cosine of two vectors is a matter of taste. Training takes one of the threads.
    """
    pool.thread_count(threads)
    whole_number(seed, name="seed", least=0)
    users, events = len(histories), len(histories.indices)
    draws = min(max(EPOCHS * events, MIN_DRAWS), MAX_DRAWS, MAX_EPOCHS * events)
    rng, features = np.random.default_rng(seed), users + histories.width
    factors = min(max(MAX_WEIGHTS // (features + 1) // 8 * 8, MIN_FACTORS), MAX_FACTORS)
    weights = Weights.random(features, 1, factors, SPREAD, rng)
    weights.bias[0] = -np.log(NEGATIVES)
    steps = Steps(np.float32(RATE), np.float32(L2), True)
    spare = aligned_zeros(SPARE, np.float32)
    is_met = np.zeros(features, bool)
    if draws:
        sampler = _Sampler(histories, min(draws, _DRAWS_PER_CALL), rng)
        with progress.task("Learning vectors", draws) as advance:
            for _ in range(0, draws, _DRAWS_PER_CALL):
                is_met[sampler.draw()] = True
                passes.learn_only_id_pairs(weights, sampler.examples, sampler.batches, steps, spare)
                advance(_DRAWS_PER_CALL)
    of_users, of_items = np.split(weights.vectors[:, 0], [users])
    return _centred_units(of_users, is_met[:users]), _centred_units(of_items, is_met[users:])


def _centred_units(vectors: Singles, is_met: NDArray[np.bool_]) -> Singles:
    """Centre the vectors and scale them to unit length, in place. Their mean says nothing."""
    vectors[~is_met] = 0
    vectors -= vectors.sum(axis=0, dtype=np.float64) / max(is_met.sum(), 1)
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(min=1e-20)
    vectors *= (is_met / lengths)[:, None]
    return vectors


class _Sampler:
    """Fills one block of examples again and again: each event, then its user's negatives."""

    def __init__(self, histories: CSR, size: int, rng: np.random.Generator) -> None:
        self._rng, users = rng, len(histories)
        self._events = np.column_stack([histories.row_of_entries(), histories.indices + users])
        # Each item in proportion to its chance, so that a draw is one look-up.
        copies = histories.column_sizes() ** POPULARITY_POWER
        self._urn = np.repeat(
            np.arange(histories.width, dtype=np.int32) + users, np.ceil(copies).astype(int)
        )
        rng.shuffle(self._events.view(np.int64).ravel())
        self._next = 0
        self._ids = np.zeros((size, 1 + NEGATIVES, 2), np.int32)
        rows = size * (1 + NEGATIVES)
        targets = np.tile(np.arange(1 + NEGATIVES) == 0, size).astype(np.float32)
        starts, field_of = np.arange(0, 2 * rows + 1, 2), np.zeros(0, np.int32)
        self.examples = Examples(starts, self._ids.ravel(), ONES, targets, ONES, field_of)
        firsts = np.arange(0, rows, _BATCH)
        self.batches = np.column_stack([firsts, np.minimum(firsts + _BATCH, rows)])

    def draw(self) -> NDArray[np.int32]:
        """Refill the block, and return the features of the events drawn."""
        size = len(self._ids)
        events = self._events.take(np.arange(size) + self._next, axis=0, mode="wrap")
        self._next = (self._next + size) % len(self._events)
        self._ids[:, :, 0], self._ids[:, 0, 1] = events[:, :1], events[:, 1]
        self._ids[:, 1:, 1] = self._urn.take(
            self._rng.integers(len(self._urn), size=(size, NEGATIVES))
        )
        return events
