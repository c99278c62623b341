import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.svm import LinearSVC

from suchlike import InputError
from suchlike.ranking import (
    OASIS,
    OKWL,
    BilinearOASIS,
    OnlineSimListMKL,
    SimTripletNet,
    SimTripletSVM,
)
from suchlike.ranking.lists import arranged
from tests.ranking.support import lambdas_by_swapping, planted, ragged, triplets

TEXTBOOK = {"standardize": False, "average": False}
ONLINE = [SimTripletNet, OKWL, OASIS, OnlineSimListMKL]


def each_list(X, y, sizes):
    """The lists in the order in which a learner with seed 0 visits their rows."""
    lists = arranged(y, sizes, seed=0)
    return [(X[rows].astype(float), y[rows]) for rows in np.split(lists.rows, lists.starts[1:-1])]


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (OKWL(0.1, l2=0.01, **TEXTBOOK), [0.5495, 0.2597, 0.2298]),
        (OASIS(10, **TEXTBOOK), [1.31, -0.348, 0.686]),
        (OASIS(0.1, **TEXTBOOK), [0.55, 0.26, 0.23]),
    ],
)
def test_one_worked_step(learner, expected, monkeypatch):
    monkeypatch.setattr(type(learner), "_first_weight", lambda _: np.array([0.5, 0.3, 0.2]))
    learner.partial_fit([[0.9, 0.2, 0.4], [0.4, 0.6, 0.1]], [1, 0], [2])
    assert_allclose(learner.coef_, expected, atol=1e-6)


def test_hinge_learners_match_plain_loops():
    data = ragged(signals=11)
    steps = np.concatenate(
        [np.subtract(*X[np.array(triplets(y, [len(y)]))]) for X, y in each_list(*data)]
    )
    okwl = oasis = np.full(11, 1 / 11)
    for t, z in enumerate(steps):
        rate = 0.05 / (1 + 0.1 * 0.05 * t)
        okwl = (1 - rate * 0.1) * okwl + rate * z * (okwl @ z < 1)
        oasis = oasis + min(0.05, max(0, 1 - oasis @ z) / (z @ z)) * z
    assert_allclose(OKWL(0.05, l2=0.1, **TEXTBOOK).partial_fit(*data).coef_, okwl, atol=1e-5)
    assert_allclose(OASIS(0.05, **TEXTBOOK).partial_fit(*data).coef_, oasis, atol=1e-5)


def test_the_net_matches_a_plain_loop():
    data = ragged(signals=11)
    lists, weights = each_list(*data), np.zeros(11)
    rate = 0.3 * len(lists) / len(triplets(*data[1:])[0])
    for X, y in lists:
        z = np.subtract(*X[np.array(triplets(y, [len(y)]))])
        weights += rate * (1 / (1 + np.exp(z @ weights))) @ z
    assert_allclose(SimTripletNet(0.3, **TEXTBOOK).partial_fit(*data).coef_, weights, atol=1e-5)


def test_online_list_mkl_matches_a_plain_loop():
    X, y, sizes = ragged(grades=2)
    X, y, sizes = X[1:], y[1:], sizes[1:]
    y[:2] = 0, 1  # The first list is a pair, so its ties need no breaking.
    weights, squares = np.zeros((2, 5))
    for rows, grades in each_list(X, y, sizes):
        pull = lambdas_by_swapping(rows @ weights, grades, [0])[0] @ rows - 0.01 * weights
        squares += pull**2
        weights += 0.5 * pull / np.sqrt(squares + 1e-8)
    learner = OnlineSimListMKL(0.5, l2=0.01, **TEXTBOOK).partial_fit(X, y, sizes)
    assert_allclose(learner.coef_, weights, atol=1e-5)


@pytest.mark.parametrize("C", [0.01, 1, 100])
def test_the_svm_reaches_the_optimum_that_liblinear_finds(C):
    X, y, sizes = ragged()
    z = np.subtract(*X[np.array(triplets(y, sizes))]).astype(float)
    peer = LinearSVC(C=C / (2 * len(z)), loss="hinge", fit_intercept=False, max_iter=10**6)
    peer.fit(np.vstack([z, -z]), np.repeat([1, -1], len(z)))

    def objective(w):
        return w @ w / 2 + C * np.maximum(0, 1 - z @ w).mean()

    learner = SimTripletSVM(C, tolerance=1e-5, standardize=False).fit(X, y, sizes)
    assert learner.rounds_ < learner.iterations
    assert objective(learner.coef_) <= objective(peer.coef_[0]) + C * 1e-5


@pytest.mark.parametrize("kind", ONLINE)
def test_a_stream_teaches_list_by_list_and_resumes_from_a_file(kind, tmp_path):
    X, y, _ = planted(300)
    learner = kind().partial_fit(X[:2], [0, 0], [2])
    for start in range(0, len(X), 20):
        learner.partial_fit(X[start : start + 20], y[start : start + 20], [20])
    assert learner.score(*planted(seed=1)) > 0.94
    learner.save(tmp_path / "learner")
    more = planted(10, seed=2)
    resumed = kind.load(tmp_path / "learner").partial_fit(*more)
    assert_array_equal(resumed.predict(X), learner.partial_fit(*more).predict(X))


@pytest.mark.parametrize("kind", ONLINE)
def test_a_stream_goes_on_from_the_round_that_validation_kept(kind):
    X, y, sizes = planted(30)
    stopped = kind().fit(X, y, sizes, validation=(X, 1 - y, sizes))
    assert stopped.rounds_ < stopped.iterations
    plain = kind(iterations=stopped.rounds_).fit(X, y, sizes)
    assert_array_equal(*(learner.partial_fit(X, y, sizes).coef_ for learner in (stopped, plain)))


def test_divergence_is_an_error_that_loses_nothing():
    X, y, sizes = planted(20)
    learner = OKWL().partial_fit(X, y, sizes)
    before = learner.predict(X)
    with pytest.raises(InputError, match="diverged"):
        learner.set_params(rate=1e38, l2=0).partial_fit(X, y, sizes)
    assert_array_equal(learner.predict(X), before)


def test_one_worked_bilinear_step():
    learner = BilinearOASIS(1).partial_fit([[1, 2], [1, 0], [0.5, 0.5]], [[0, 1, 2]])
    assert_allclose(learner.W_, [[1.3, -0.3], [0.6, 0.4]], atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, csr_array])
def test_bilinear_oasis_matches_a_plain_loop(form, tmp_path):
    random = np.random.default_rng(0)
    X = random.normal(size=(30, 19)) * (random.random((30, 19)) < 0.4)
    X[0] = 0
    rows, W = random.integers(30, size=(200, 3)), np.eye(19)
    for q, better, worse in X[rows]:
        d = better - worse
        if length := (q @ q) * (d @ d):
            W += min(0.1, max(0, 1 - q @ W @ d) / length) * np.outer(q, d)
    BilinearOASIS().partial_fit(form(X), rows).save(tmp_path / "learner")
    learned = BilinearOASIS.load(tmp_path / "learner").similarity(form(X[:5]), form(X))
    assert_allclose(learned, X[:5] @ W @ X.T, atol=1e-4)


def test_bilinear_oasis_learns_which_dimension_matters():
    random = np.random.default_rng(0)
    X = random.normal(size=(100, 6))
    rows = random.integers(100, size=(4000, 3))
    same = np.sign(X[rows[:, 1:], 0]) == np.sign(X[rows[:, :1], 0])
    rows = rows[same[:, 0] & ~same[:, 1]]
    scores = BilinearOASIS().fit(X, rows[200:]).similarity(X, X)
    query, better, worse = rows[:200].T
    assert (scores[query, better] > scores[query, worse]).mean() > 0.9


@pytest.mark.parametrize("rows", [[[0, 1, 3]], [[0, 1, -1]], [[0, 1]], [[0.0, 1.0, 2.0]]])
def test_triplets_must_name_rows(rows):
    with pytest.raises(InputError, match="from 0 to 2"):
        BilinearOASIS().fit(np.eye(3), rows)
