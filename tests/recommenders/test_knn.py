import itertools

import numpy as np
import pytest

import suchlike
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.recommenders import knn
from suchlike.training.tuning.choice import TuningResult


@pytest.mark.parametrize("by", ["items", "users"])
@pytest.mark.parametrize("binary", [False, True])
def test_the_compiled_loop_answers_as_numpy_does(write_log, monkeypatch, by, binary):
    similarity = MeasureConfig(binary=binary)
    choice = TuningResult(
        shelves=similarity,
        recommendations=KNNConfig(similarity, 8, by),
        baskets=KNNConfig(similarity, 8),
        similar_users=similarity,
    )
    monkeypatch.setattr("suchlike.training.fit.tune", lambda *_, **__: choice)
    events = np.random.default_rng(0).integers(1, [30, 40, 4], (200, 3))
    log = write_log([f"u{user},i{item},{value}" for user, item, value in events])
    model = suchlike.fit(log, value_kind="quantity")

    def answers():
        return [
            model.recommend(f"u{user}", n, items=cart, bought_again=again)
            for user, item, n in events[:10].tolist()
            for cart, again in itertools.product([[], [f"i{item}"]], [False, True])
        ]

    monkeypatch.setattr(knn, "_queries", itertools.count())
    in_numpy = answers()
    knn.expect_many_queries()
    monkeypatch.setattr(knn, "largest_totals", None)
    assert answers() == in_numpy
    assert not any(match.fallback for match in in_numpy[0])
