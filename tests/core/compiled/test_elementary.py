import numba
import numpy as np
import pytest

from suchlike.core.compiled import elementary
from suchlike.core.compiled.simd import at, load, store

rng = np.random.default_rng(0)
SPECIAL = [0.0, -0.0, -1.0, 1.0, np.inf, -np.inf, np.nan, 2.0]


@pytest.mark.parametrize(
    ("name", "numbers", "absolute"),
    [
        ("log", np.concatenate([np.exp(rng.uniform(-700, 700, 800)), rng.uniform(0.5, 2, 800)]), 0),
        ("cos", rng.uniform(-10, 10, 800), 1e-14),
    ],
)
def test_agrees_with_numpy(name, numbers, absolute):
    function = getattr(elementary, name)

    @numba.njit
    def in_place(values):
        for start in range(0, len(values), 8):
            store(at(values, 0), start, function(load(at(values, 0), start, 8)))

    numbers = np.concatenate([numbers, SPECIAL])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(numbers)
    in_place(numbers)
    np.testing.assert_allclose(numbers, expected, rtol=2e-15, atol=absolute)
