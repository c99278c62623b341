"""Trains DeepFM in JAX: AdaGrad on the features that a batch holds, and Adam on the layers.

Many batches run in one compiled loop, and a step's cost follows the batch, not the features.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from numpy.typing import NDArray

from suchlike.factorization.examples import Examples
from suchlike.factorization.network import Depths, Layers, Padded, by_field, logits, pad
from suchlike.factorization.plus import Regulariser, penalty
from suchlike.factorization.steps import Steps
from suchlike.factorization.weights import Singles, Weights

_ADAM = optax.scale_by_adam()
_LAYERS_RATE = 0.005  # as a share of AdaGrad's, whose steps shrink while Adam's do not
_LAYERS_DECAY = 2.0  # without it, the layers grow to undo the decay of the vectors
_SLOTS_PER_CALL = 1 << 17
_SWEEP_BELOW = 8  # features for each slot of a batch; then one sweep beats picking out rows
_UNCHECKED: dict[str, Any] = {"mode": "promise_in_bounds", "wrap_negative_indices": False}


class StaticConfig(NamedTuple):
    """The settings that a compiled loop is specialised on."""

    depths: Depths
    logistic: bool
    regulariser: Regulariser | None  # its weight is passed apart, to spare a compilation for each


class Hyperparameters(NamedTuple):
    bias: np.float32  # the base rate; the last layer learns what to add to it
    rate: np.float32
    l2: np.float32
    plus: np.float32


class _State(NamedTuple):
    table: Any  # each feature's vector, then its linear weight
    squares: Any  # of their gradients; beside them, in a large table, room to add up a batch's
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
        height: int,
        depths: Depths,
        steps: Steps,
        regulariser: Regulariser,
    ) -> None:
        count, self._height = len(weights.linear), height
        # Rounded up, so that a few new features do not mean a new compilation.
        spare = -count % (1 << max(count.bit_length() - 3, 8))
        table = np.column_stack([weights.vectors[:, 0, :factors], weights.linear[:, 0]])
        squares = np.column_stack([weights.squares[:, :factors], weights.linear[:, 1]])
        table = np.pad(table, ((0, spare), (0, 0)))
        squares = np.pad(squares, ((0, spare), (0, 0)), constant_values=1)
        if count > _SWEEP_BELOW * height * sum(depths):
            squares = np.hstack([squares, np.zeros_like(squares)])
        fresh = _ADAM.init(ravel_pytree(layers)[0])
        resumed = jax.tree.unflatten(jax.tree.structure(fresh), moments) if moments else fresh
        self._state = jax.tree.map(jnp.array, _State(table, squares, layers, resumed))
        self._config = StaticConfig(
            depths, steps.logistic, replace(regulariser, weight=1) if regulariser.weight else None
        )
        self._hyper = Hyperparameters(
            weights.bias[0], steps.rate, steps.l2, np.float32(regulariser.weight)
        )

    def learn(self, examples: Examples, batches: NDArray[np.int64]) -> None:
        room = max(_SLOTS_PER_CALL // (self._height * sum(self._config.depths)), 1)
        for first in range(0, len(batches), room):
            part = batches[first : first + room]
            padded = pad(examples, part, (room, self._height), self._config.depths)
            self._state = _run(self._state, padded, len(part), self._hyper, self._config)

    def write_back(self, weights: Weights) -> tuple[list[list[Singles]], list[NDArray[Any]]]:
        """Updates the weights, and returns the layers and their moments."""
        table, squares, layers, moments = jax.tree.map(np.array, self._state)
        count, k = len(weights.linear), table.shape[1] - 1
        weights.vectors[:, 0, :k], weights.linear[:, 0] = table[:count, :k], table[:count, k]
        weights.squares[:, :k], weights.linear[:, 1] = squares[:count, :k], squares[:count, k]
        return layers, jax.tree.leaves(moments)


def batch_loss(
    slots: Any, layers: Layers, batch: Padded, hyper: Hyperparameters, config: StaticConfig
) -> Any:
    """The loss summed over the rows, given each slot's vector and linear weight."""
    slots = slots.reshape(*batch.features.shape, -1)
    vectors, linear = slots[..., :-1], slots[..., -1]
    scores = hyper.bias + logits(layers, linear, vectors, batch.values, config.depths)
    loss = optax.sigmoid_binary_cross_entropy if config.logistic else optax.l2_loss
    decay = hyper.l2 / 2 * (batch.values != 0) * batch.importance[:, None]
    total = (loss(scores, batch.targets) * batch.importance).sum()
    total += (vectors**2 * decay[..., None]).sum()
    for group in config.regulariser.groups() if config.regulariser else ():
        total += hyper.plus * batch.sizes * _penalty(vectors, batch, group, config)
    return total


def _penalty(vectors: Any, batch: Padded, fields: tuple[int, ...], config: StaticConfig) -> Any:
    assert config.regulariser is not None
    if config.regulariser.form == "distinct":
        first = sum(config.depths[: fields[0]])
        own = slice(first, first + config.depths[fields[0]])
        embeddings, counts = vectors[:, own], batch.is_first[:, own].ravel()
    else:
        embeddings = by_field(vectors * batch.values[..., None], config.depths)[:, fields]
        counts = by_field(batch.values != 0, config.depths)[:, fields].any(axis=1)
    return penalty(
        embeddings.reshape(len(counts), -1), counts.astype("f"), config.regulariser.centre
    )


@partial(jax.jit, static_argnames="config", donate_argnames="state")
def _run(
    state: _State, padded: Padded, count: int, hyper: Hyperparameters, config: StaticConfig
) -> Any:
    size = state.table.shape[1]

    def adagrad(weights: Any, squares: Any, gradients: Any) -> tuple[Any, Any]:
        squares += gradients**2
        return weights - hyper.rate * gradients * jax.lax.rsqrt(squares), squares

    def step(index: Any, state: _State) -> _State:
        batch = jax.tree.map(lambda whole: whole[index], padded)
        held, table, squares = batch.features.ravel(), state.table, state.squares
        slots = table.at[held].get(**_UNCHECKED)
        gradients = jax.grad(batch_loss, (0, 1))
        of_slots, of_layers = gradients(slots, state.layers, batch, hyper, config)
        # A feature takes one step, on the sum of its gradients.
        if squares.shape == table.shape:
            summed = jnp.zeros_like(table).at[held].add(of_slots, **_UNCHECKED)
            table, squares = adagrad(table, squares, summed)
        else:  # the repeats of a feature all write the same row
            squares = squares.at[held, size:].add(of_slots, **_UNCHECKED)
            slots, own = adagrad(slots, *jnp.hsplit(squares.at[held].get(**_UNCHECKED), 2))
            table = table.at[held].set(slots, **_UNCHECKED)
            squares = squares.at[held].set(jnp.pad(own, ((0, 0), (0, size))), **_UNCHECKED)
        # As one vector, the layers take a few operations and not a few for each array.
        directions, moments = _ADAM.update(ravel_pytree(of_layers)[0], state.moments)
        flat, unravel = ravel_pytree(state.layers)
        layers = unravel(flat - _LAYERS_RATE * hyper.rate * (directions + _LAYERS_DECAY * flat))
        return _State(table, squares, layers, moments)

    return jax.lax.fori_loop(0, count, step, state)
