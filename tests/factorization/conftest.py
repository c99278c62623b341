import numpy as np
import polars as pl
import pytest

from suchlike.factorization import FFM, FM, DeepFM


@pytest.fixture(params=[FM, FFM, DeepFM])
def kind(request):
    if request.param is DeepFM:
        pytest.importorskip("optax")
    return request.param


@pytest.fixture(scope="session")
def tastes():
    """Users like the items of their own parity, which no linear model can learn."""
    rng = np.random.default_rng(0)
    user, item = rng.integers(40, size=6000), rng.integers(30, size=6000)
    liked = ((user + item) % 2 == 0) ^ (rng.random(6000) < 0.05)
    return pl.DataFrame({"user": user, "item": item}), liked
