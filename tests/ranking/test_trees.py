import numpy as np
import pytest
from numpy.testing import assert_allclose

from suchlike.ranking import SimListMKL, SimTripletBoost, default_learner
from suchlike.ranking.lists import arranged
from tests.ranking.support import planted, ragged, triplets


@pytest.mark.parametrize("leaves", [2, 10, 200])
def test_the_forest_scores_as_lightgbm_does(leaves):
    X, y, sizes = planted(101)
    X[:, 2] = X[:, 2].round() - 3
    X[::3, 0] = X[np.flatnonzero(y)[::2], 2] = np.nan
    learner = SimListMKL(20, leaves, min_leaf=2, threads=1).fit(X, y, sizes)
    booster = learner._grow(X, arranged(y.astype(np.float32), sizes, 0), None)
    X[::5, 1], X[::11, 2], X[::13, 0] = np.nan, 0, -np.inf
    assert_allclose(learner.predict(X), booster.predict(X, num_threads=1), atol=1e-5)


def test_a_leaf_takes_the_newton_step():
    # One positive and one negative: λ = ½ × ½ and h = ¼ × ½.
    learner = SimListMKL(1, 2, rate=0.1, l2=0, threads=1).fit([[0], [1]] * 9, [0, 1] * 9, [2] * 9)
    assert_allclose(learner.predict([[0], [1]]), [-0.2, 0.2], atol=1e-6)


def test_boosting_matches_rankboost_on_explicit_triplets():
    X, y, sizes = ragged()
    X[::4, 1] = np.nan
    better, worse = triplets(y, sizes)
    used = np.union1d(better, worse)
    stumps = np.array(
        [
            (column > threshold) | (np.isnan(column) & missing_above)
            for missing_above in (False, True)
            for column in X.T
            for threshold in column[used]
        ],
        float,
    )
    scores = np.zeros(len(y))
    for _ in range(15):
        weights = np.exp(scores[worse] - scores[better])
        edges = (stumps[:, better] - stumps[:, worse]) @ weights / weights.sum()
        best = np.abs(edges).argmax()
        scores += np.arctanh(edges[best]) * stumps[best]
    learned = SimTripletBoost(15).fit(X, y, sizes).predict(X)
    assert_allclose(learned[better] - learned[worse], scores[better] - scores[worse], atol=1e-5)


@pytest.mark.parametrize("kind", [SimListMKL, SimTripletBoost])
def test_trees_learn_a_curve(kind):
    X = np.random.default_rng(0).normal(size=(2000, 2))
    data = X, np.abs(X[:, 0]) < 0.5, np.full(100, 20)
    assert kind(threads=1).fit(*data).score(*data) > 0.99


def test_without_openmp_the_default_is_linear_and_saved_trees_still_score(python, tmp_path):
    assert default_learner() is SimListMKL
    trees = SimListMKL(threads=1).fit([[0], [1]], [0, 1], [2])
    trees.save(tmp_path / "trees")
    status, out, err = python(
        """
import ctypes, sys
from suchlike import progress, ranking
from suchlike.cli.terminal import TerminalReporter

assert "lightgbm" not in sys.modules
def refuse(name):
    raise OSError("libgomp.so.1: cannot open shared object file")
ctypes.cdll.LoadLibrary = refuse
with progress.reporting_to(TerminalReporter()):
    print(ranking.default_learner().__name__)
print(ranking.SimListMKL.load("trees").predict([[1]])[0])
"""
    )
    assert (status, out.split()) == (0, ["OnlineSimListMKL", str(trees.predict([[1]])[0])])
    assert "libgomp1" in err
