"""What a factorisation machine learns, with AdaGrad's sums of squared gradients."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import aligned_zeros
from suchlike.core.errors import InputError
from suchlike.core.storage.validation import have_type

Singles = NDArray[np.float32]

LANES = 8
MAX_BYTES = 16 << 30


class Weights(NamedTuple):
    bias: Singles  # the value, then its squares
    linear: Singles  # features × (value, squares)
    # Features × facets × width. FFM has a facet for each field, and the others have one. The width
    # is the factors rounded up to whole SIMD vectors; the extra zeros get no gradient.
    vectors: Singles
    squares: Singles  # features × width, for all of a feature's facets together

    @classmethod
    def random(
        cls, features: int, facets: int, factors: int, spread: float, rng: np.random.Generator
    ) -> Self:
        """Small random vectors, since zeros would never move."""
        width = -(-factors // LANES) * LANES
        if (size := 4 * features * (facets + 1) * width) > MAX_BYTES:
            raise InputError(
                f"{features:,} features with {facets * factors:,} weights each need "
                f"{size >> 30} GB, and the limit is {MAX_BYTES >> 30} GB. "
                "Use fewer factors, fields or categories."
            )
        vectors, squares = _aligned(features, facets, width), _aligned(features, width)
        rng.random(dtype=np.float32, out=vectors)
        vectors -= 0.5
        vectors *= spread * math.sqrt(12)
        vectors[..., factors:] = 0
        squares[:] = 1
        fresh = np.array([0, 1], np.float32)
        return cls(fresh, np.tile(fresh, (features, 1)), vectors, squares)

    def have_shape(self, features: int, facets: int, factors: int) -> bool:
        width = factors + -factors % LANES
        return (
            factors > 0
            and have_type(np.float32, (2,), self.bias)
            and have_type(np.float32, (features, 2), self.linear)
            and have_type(np.float32, (features, facets, width), self.vectors)
            and have_type(np.float32, (features, width), self.squares)
        )

    def overwrite_start(self, other: "Weights") -> None:
        """Copy in the weights of a machine with as many features, or fewer."""
        for mine, theirs in zip(self, other, strict=True):
            mine[tuple(map(slice, theirs.shape))] = theirs


def _aligned(*shape: int) -> Singles:
    return aligned_zeros(math.prod(shape), np.float32).reshape(shape)
