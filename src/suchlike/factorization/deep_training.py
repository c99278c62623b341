"""Trains DeepFM in JAX: AdaGrad on the features that a batch holds, and Adam on the layers.

Many batches run in one compiled loop, and a step costs the same however many features there are.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from numpy.typing import NDArray

from suchlike.factorization.examples import Examples
from suchlike.factorization.network import Depths, Layers, Padded, by_field, logits, pad
from suchlike.factorization.plus import Reading, penalty
from suchlike.factorization.steps import Steps
from suchlike.factorization.weights import Singles, Weights

_ADAM = optax.scale_by_adam()
_LAYERS_RATE = 0.01  # as a share of AdaGrad's, whose steps shrink while Adam's do not
_SLOTS_PER_CALL = 1 << 17


class Form(NamedTuple):
    """What a compiled loop depends on."""

    depths: Depths
    logistic: bool
    reading: Reading | None  # its weight is passed apart, to spare a compilation for each


class Numbers(NamedTuple):
    bias: np.float32  # the base rate; the last layer learns what to add to it
    rate: np.float32
    l2: np.float32
    plus: np.float32


class _State(NamedTuple):
    table: Any  # for each feature: its vector and linear weight, then their squares
    gradients: Any  # zeros between steps
    layers: Any
    moments: Any


class Trainer:
    """Holds the model on JAX's device."""

    def __init__(
        self,
        weights: Weights,
        layers: Layers,
        moments: list[NDArray[Any]],
        factors: int,
        depths: Depths,
        steps: Steps,
        reading: Reading,
    ) -> None:
        count, self._factors = len(weights.linear), factors
        # Rounded up, so that a few new features do not mean a new compilation.
        table = np.ones(
            (count + -count % (1 << max(count.bit_length() - 3, 8)), 2 * factors + 2), "f"
        )
        for mine, theirs in self._parts(table[:count], weights):
            mine[:] = theirs
        fresh = _ADAM.init(layers)
        resumed = jax.tree.unflatten(jax.tree.structure(fresh), moments) if moments else fresh
        state = _State(table, np.zeros((len(table), factors + 1), "f"), layers, resumed)
        self._state = jax.tree.map(jnp.array, state)
        self._form = Form(
            depths, steps.logistic, replace(reading, weight=1) if reading.weight else None
        )
        self._numbers = Numbers(weights.bias[0], steps.rate, steps.l2, np.float32(reading.weight))

    def learn(self, examples: Examples, batches: NDArray[np.int64], height: int) -> None:
        room = max(_SLOTS_PER_CALL // (height * sum(self._form.depths)), 1)
        for first in range(0, len(batches), room):
            part = batches[first : first + room]
            padded = pad(examples, part, (room, height), self._form.depths)
            self._state = _run(self._state, padded, len(part), self._numbers, self._form)

    def write_back(self, weights: Weights) -> tuple[list[list[Singles]], list[NDArray[Any]]]:
        """Updates the weights, and returns the layers and their moments."""
        table = np.array(self._state.table)[: len(weights.linear)]
        for mine, theirs in self._parts(table, weights):
            theirs[:] = mine
        layers, moments = jax.tree.map(np.array, (self._state.layers, self._state.moments))
        return layers, jax.tree.leaves(moments)

    def _parts(self, table: Singles, weights: Weights) -> list[tuple[Singles, Singles]]:
        k = self._factors
        return [
            (table[:, :k], weights.vectors[:, 0, :k]),
            (table[:, k], weights.linear[:, 0]),
            (table[:, k + 1 : -1], weights.squares[:, :k]),
            (table[:, -1], weights.linear[:, 1]),
        ]


def batch_loss(slots: Any, layers: Layers, batch: Padded, numbers: Numbers, form: Form) -> Any:
    """Summed over the rows, given the vector and linear weight of the feature in each slot."""
    vectors, linear = slots[..., :-1], slots[..., -1]
    scores = numbers.bias + logits(layers, linear, vectors, batch.values, form.depths)
    loss = optax.sigmoid_binary_cross_entropy if form.logistic else optax.l2_loss
    decay = numbers.l2 / 2 * ((vectors**2).sum(axis=2) * (batch.values != 0)).sum(axis=1)
    total = ((loss(scores, batch.targets) + decay) * batch.importance).sum()
    for group in form.reading.groups() if form.reading else ():
        total += numbers.plus * batch.sizes * _penalty(vectors, batch, group, form)
    return total


def _penalty(vectors: Any, batch: Padded, fields: tuple[int, ...], form: Form) -> Any:
    assert form.reading is not None
    if form.reading.form == "distinct":
        first = sum(form.depths[: fields[0]])
        own = slice(first, first + form.depths[fields[0]])
        embeddings, counts = vectors[:, own], batch.is_first[:, own].ravel()
    else:
        embeddings = by_field(vectors * batch.values[..., None], form.depths)[:, fields]
        counts = by_field(batch.values != 0, form.depths)[:, fields].any(axis=1)
    return penalty(embeddings.reshape(len(counts), -1), counts.astype("f"), form.reading.centre)


@partial(jax.jit, static_argnames="form", donate_argnames="state")
def _run(state: _State, padded: Padded, count: int, numbers: Numbers, form: Form) -> Any:
    size = state.gradients.shape[1]

    def step(index: Any, state: _State) -> _State:
        batch = jax.tree.map(lambda whole: whole[index], padded)
        rows = state.table.at[batch.features].get(mode="promise_in_bounds")
        slots, squares = rows[..., :size], rows[..., size:]
        of_slots, of_layers = jax.grad(batch_loss, (0, 1))(
            slots, state.layers, batch, numbers, form
        )
        # A feature takes one step, on the sum of its gradients; its repeats write the same row.
        gradients = state.gradients.at[batch.features].add(of_slots, mode="promise_in_bounds")
        summed = gradients.at[batch.features].get(mode="promise_in_bounds")
        squares += summed**2
        rows = jnp.concatenate([slots - numbers.rate * summed * jax.lax.rsqrt(squares), squares], 2)
        directions, moments = _ADAM.update(of_layers, state.moments)
        return _State(
            state.table.at[batch.features].set(rows, mode="promise_in_bounds"),
            gradients.at[batch.features].multiply(rows[..., :size] * 0, mode="promise_in_bounds"),
            optax.tree.add_scale(state.layers, -_LAYERS_RATE * numbers.rate, directions),
            moments,
        )

    return jax.lax.fori_loop(0, count, step, state)
