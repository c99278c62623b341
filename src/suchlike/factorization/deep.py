"""DeepFM. It trains with JAX and predicts with NumPy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from suchlike.core.errors import InputError, whole_number
from suchlike.factorization.estimator import Machine
from suchlike.factorization.examples import Examples
from suchlike.factorization.network import depths_of, logits, pad
from suchlike.factorization.training import Batches, Learn
from suchlike.factorization.weights import Singles, Weights

INSTALL = 'Training a DeepFM needs JAX and optax. In suchlike\'s folder, run: pip install ".[deep]"'
_ENTRIES_AT_ONCE = 1 << 16


def can_train() -> bool:
    return bool(find_spec("jax") and find_spec("optax"))


@dataclass(eq=False, repr=False, kw_only=True)
class DeepFM(Machine):
    """An FM plus a ReLU network over the same embeddings (Guo et al. 2017).

    `hidden` gives the widths of the layers, and each batch is one step. The other parameters are
    those of FM. Training needs the `deep` extra and uses JAX's default device.
    """

    tag = "DeepFM"
    STATE: ClassVar = {"layers_": "layers_", "moments_": "moments_"}
    _LEARNED = ("weights_", "layers_", "moments_")

    hidden: Sequence[int] = (16, 8)
    batch_size: int = 512

    def _check_parameters(self) -> None:
        super()._check_parameters()
        if not isinstance(self.hidden, (list, tuple)):
            raise InputError(f"hidden must list widths, like (16, 8), not {self.hidden!r}.")
        for width in self.hidden:
            whole_number(width, name="A width in hidden")
        if not can_train():
            raise InputError(INSTALL)

    def _grow(self, features: int, fields: int, rng: np.random.Generator) -> None:
        super()._grow(features, fields, rng)
        if hasattr(self, "layers_"):
            if len(self.layers_[0][0]) != fields * self.factors_:
                raise InputError("These rows have a new field. DeepFM must be fitted afresh.")
            return
        self.layers_: list[list[Singles]] = [
            [
                rng.normal(0, math.sqrt(2 / before), (before, after)).astype("f"),
                np.zeros(after, "f"),
            ]
            for before, after in pairwise([fields * self.factors_, *self.hidden, 1])
        ]
        self.layers_[-1][0] *= 0.1  # it starts close to an FM
        self.moments_: list[NDArray[Any]] = []  # Adam's, for the layers

    def _scores(self, examples: Examples, rows: range) -> Singles:
        weights, scores = Weights(*self.weights_), np.empty(len(rows), np.float32)
        depths = depths_of(examples, rows, len(self.vocabulary_["names"]))
        height = max(_ENTRIES_AT_ONCE // sum(depths), 1)
        for first in range(0, len(rows), height):
            part = rows[first : first + height]
            padded = pad(examples, np.array([[part.start, part.stop]]), (1, len(part)), depths)
            features, values = padded.features[0], padded.values[0]
            linear = weights.linear.take(features, axis=0)[..., 0]
            vectors = weights.vectors.take(features, axis=0)[:, :, 0, : self.factors_]
            with np.errstate(all="ignore"):  # the callers report scores that are not finite
                scores[first : first + height] = logits(
                    self.layers_, linear, vectors, values, depths
                )
        return np.asarray(scores + weights.bias[0])

    def _learner(self, examples: Examples) -> Learn:
        from suchlike.factorization.deep_training import Trainer

        depths = depths_of(examples, range(examples.rows), len(self.vocabulary_["names"]))
        height = min(self.batch_size, 1 << (examples.rows - 1).bit_length())
        weights = Weights(*self.weights_)
        trainer = Trainer(
            weights,
            self.layers_,
            self.moments_,
            self.factors_,
            height,
            depths,
            self._steps(),
            self._regulariser(),
        )

        def learn(batches: Batches) -> None:
            trainer.learn(examples, batches)
            self.layers_, self.moments_ = trainer.write_back(weights)

        return learn
