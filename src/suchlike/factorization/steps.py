"""The loss's gradient and AdaGrad's update, which all the training kernels share."""

import math
from typing import Any, NamedTuple

import numpy as np

from suchlike.core.compiled.kernel import inlined
from suchlike.core.compiled.simd import Lanes, Pointer, load, sqrt, store
from suchlike.factorization.weights import LANES

_ONE = np.float32(1)


class Steps(NamedTuple):
    rate: np.float32
    l2: np.float32
    logistic: bool  # else the loss is half the squared error


@inlined
def loss_gradient(score: Any, target: np.float32, steps: Steps) -> Any:
    return (_ONE / (_ONE + math.exp(-score)) if steps.logistic else score) - target


@inlined
def step_linear(linear: Pointer, gradient: Any, rate: np.float32) -> None:
    weight, squares = linear[0], linear[1] + gradient * gradient
    linear[0], linear[1] = weight - rate * gradient / math.sqrt(squares), squares


@inlined
def step_vector(vector: Pointer, squares: Pointer, gradient: Lanes, rate: np.float32) -> None:
    summed = load(squares, 0, LANES) + gradient * gradient
    moved = load(vector, 0, LANES) - gradient * rate / sqrt(summed)
    store(squares, 0, summed)
    store(vector, 0, moved)
