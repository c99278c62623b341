"""A shortcut gives what the loop that applies rules gives."""

import numpy as np
import polars as pl
import pytest

import suchlike


@pytest.mark.parametrize("options", [{"measure": "cosine"}, {"measure": "bm25", "k": 3}, {}])
def test_plain_lists_are_those_of_the_loop(options):
    rng = np.random.default_rng(0)
    columns = {"user": 60, "item": 40, "rating": 5}
    events = pl.DataFrame({name: 1 + rng.integers(top, size=500) for name, top in columns.items()})
    model = suchlike.fit(events, **options)
    by_loop = model.with_recommenders({})
    assert {*model._shortcuts} == {"similar", "recommend"}
    for n in 1, 5, 30, 10**9:
        for id in range(1, 41):
            assert model.recommend(id, n) == by_loop.recommend(id, n)
            assert model.similar(id, n) == by_loop.similar(id, n)
