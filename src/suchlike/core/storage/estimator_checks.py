"""What a saved estimator's state must be like, since the kernels that read it check no bounds."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray


def is_sound(kind: str, state: Mapping[str, Any]) -> bool:
    """Whether its arrays fit each other. A part that is missing or of another type may raise."""
    if "forest_" in state:
        return _forest(state["n_features_in_"], *state["forest_"])
    if "scaling_" in state:
        return _linear(state)
    if "vocabulary_" in state:
        return _machine(state, is_field_aware=kind == "FFM")
    if "W_" in state:
        return _are(np.float32, (len(state["W_"]),) * 2, state["W_"])
    return True


def within(numbers: NDArray[Any], low: int, end: int) -> bool:
    return not numbers.size or bool(low <= numbers.min() and numbers.max() < end)


def _are(dtype: type, shape: tuple[int, ...], *arrays: NDArray[Any]) -> bool:
    return all(array.dtype == dtype and array.shape == shape for array in arrays)


def _forest(width: int, starts: NDArray[Any], *nodes: NDArray[Any]) -> bool:
    """Each split leads further into its own tree, so that every path ends."""
    values, signals, signs, thresholds, passed, failed = nodes
    sizes, shape = np.diff(starts), (len(values),)
    if not (
        _are(np.float32, shape, values, signs, thresholds)
        and _are(np.int32, shape, signals)
        and _are(np.int64, shape, passed, failed)
        and _are(np.int64, (len(starts),), starts)
        and within(sizes, 1, len(values) + 1)
        and (starts[0], starts[-1]) == (0, len(values))
    ):
        return False
    own, ends = np.arange(len(values)), starts[1:].repeat(sizes)
    onward = (own < np.minimum(passed, failed)) & (np.maximum(passed, failed) < ends)
    return within(signals, -1, width) and bool(onward[signals >= 0].all())


def _linear(state: Mapping[str, Any]) -> bool:
    width, (*scales, flags) = state["n_features_in_"], state["scaling_"]
    features = max(width, int(flags.max()) + 1)
    *vectors, seen = state.get("state_") or [np.zeros(2, np.int64)]
    return (
        (len(scales), len(vectors)) in ((3, 0), (3, 5))
        and _are(np.float32, (width,), *scales)
        and _are(np.int64, (width,), flags)
        and _are(np.float32, (features + -features % 8,), state["weights_"], *vectors)
        and _are(np.int64, (2,), seen)
    )


def _machine(state: Mapping[str, Any], *, is_field_aware: bool) -> bool:
    vocabulary, (bias, linear, vectors, squares) = state["vocabulary_"], state["weights_"]
    field_of, fields, factors = vocabulary["field_of"], len(vocabulary["names"]), state["factors_"]
    features, width = max(len(field_of), 1), factors + -factors % 8
    numbers = (np.fromiter(known.values(), np.int64) for known in vocabulary["features"])
    return (
        factors > 0
        and _are(np.float32, (2,), bias)
        and _are(np.float32, (features, 2), linear)
        and _are(np.float32, (features, fields if is_field_aware else 1, width), vectors)
        and _are(np.float32, (features, width), squares)
        and _are(np.int32, (len(field_of),), field_of)
        and within(field_of, 0, fields)
        and all(within(known, 0, len(field_of)) for known in numbers)
    )
