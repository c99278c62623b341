"""What holds for every learner."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.base import clone

from suchlike import InputError
from suchlike.core.storage.estimators import pack_estimator
from suchlike.evaluation.metrics import of_groups
from suchlike.ranking import LEARNERS, ListNet, SimTripletSVM
from suchlike.ranking.inference import unpack_predictor
from tests.ranking.support import planted


@pytest.fixture(params=[*LEARNERS.values(), ListNet])
def learner(request):
    return request.param(threads=1)


def shortened(learner, rounds):
    return learner.set_params(**{"trees" if hasattr(learner, "trees") else "iterations": rounds})


def test_recovers_a_planted_pattern(learner):
    assert learner.fit(*planted()).score(*planted(seed=1)) > 0.94
    shares = learner.signal_shares_
    assert shares.sum() == pytest.approx(1)
    assert shares[0] > shares[1] > 2 * shares[2:].max()


def test_contributions_add_up_to_the_score(learner):
    X, y, sizes = planted(50)
    X[::7, 1] = np.nan
    learner.fit(X, y, sizes)
    assert np.ptp(learner.predict(X) - learner.contributions(X).sum(axis=1)) < 1e-4


def test_learns_what_a_missing_signal_means(learner):
    X, y, sizes = planted()
    X[:, :2] = X[:, 2:]
    for missing_is in 0, 1:
        X[:, 0] = np.where(y == missing_is, np.nan, X[:, 2])
        assert learner.fit(X, y, sizes).score(X, y, sizes) > 0.99


def test_wild_values_do_no_harm(learner):
    X, y, sizes = planted()
    X[5, 0], X[50, 0], X[500, 1], X[:, 2], X[:, 3] = np.inf, 1e12, -np.inf, np.nan, 7
    learner.fit(X, y, sizes)
    assert np.isfinite(learner.predict([*X, [np.nan] * 4])).all()
    assert learner.score(*planted(seed=1)) > 0.93


def test_higher_grades_come_first(learner):
    # Only the second signal tells the top grade from the middle one.
    X, grades = np.tile([[0, 0], [1, 1], [1, 0]], (200, 1)), np.tile([1, 2, 3], 200)
    low, middle, high = learner.fit(X, grades, [3] * 200).predict(X[:3])
    assert low < middle < high


def test_learns_from_one_small_list(learner):
    X, y = [[0.1], [0.9], [0.2], [0.8]], [0, 1, 0, 1]
    assert learner.fit(X, y, [4]).score(X, y, [4]) == 1


def test_ties_do_not_flatter_a_learner_that_has_nothing_to_go_on(learner):
    X, y = np.ones((4, 2)), np.array([1.0, 0, 0, 0])
    scores = learner.fit(X, y, [4]).predict(X)
    assert np.ptp(scores) == 0
    assert of_groups(scores, y, np.array([4]))["mrr"] == [0.25]
    assert learner.score(X, y, [4]) == 0.25
    assert learner.signal_shares_.sum() == pytest.approx(1)


def test_threads_change_nothing(learner):
    X, y, sizes = planted(5500)  # two chunks
    one, two = (
        shortened(clone(learner), 3).set_params(seed=7, threads=threads).fit(X, y, sizes)
        for threads in (1, 2)
    )
    assert_array_equal(one.predict(X), two.predict(X))


@pytest.mark.parametrize("name", LEARNERS)  # ListNet's steps depend on the number of rounds
def test_validation_keeps_the_best_round(name):
    learner = LEARNERS[name](threads=1)
    X, y, sizes = planted(30)
    held = planted(30, seed=1)
    shortened(learner, 12).set_params(patience=12).fit(X, y, sizes, validation=held)
    by_round = [shortened(clone(learner), n).fit(X, y, sizes) for n in range(1, 13)]
    assert_array_equal(learner.predict(X), by_round[learner.rounds_ - 1].predict(X))
    assert learner.score(*held) == pytest.approx(max(m.score(*held) for m in by_round))


def test_survives_saving(learner, tmp_path):
    X, y, sizes = planted(20)
    learner.fit(X, y, sizes).save(tmp_path / "learner")
    for copy in type(learner).load(tmp_path / "learner"), pickle.loads(pickle.dumps(learner)):
        assert vars(copy).keys() == vars(learner).keys()
        assert copy.get_params() == learner.get_params()
        assert_array_equal(copy.predict(X), learner.predict(X))
        assert_array_equal(copy.signal_shares_, learner.signal_shares_)
    assert learner.predict(X[:0]).shape == (0,)


def test_a_stored_learner_scores_alike_and_is_saved_as_it_was(learner):
    X, y, sizes = planted(20)
    X[::7, 1] = np.nan
    packed = pack_estimator("it", shortened(learner, 3).fit(X, y, sizes))
    stored = unpack_predictor(packed, "it")
    assert stored.tag == type(learner).__name__
    assert stored.is_online == learner.is_online == hasattr(learner, "partial_fit")
    assert_array_equal(stored.predict(X), learner.predict(X))
    assert_array_equal(stored.contributions(X), learner.contributions(X))
    np.testing.assert_equal(pack_estimator("it", stored), packed)
    with pytest.raises(InputError, match="does not suit"):
        stored.predict(X[:, 1:])


def test_takes_frames_and_sparse_matrices():
    X, y, sizes = planted(20)
    expected = SimTripletSVM().fit(X, y, sizes).predict(X)
    frame = pd.DataFrame(X, columns=list("abcd"))
    for table in csr_array(X), np.asfortranarray(X, float), frame:
        learner = SimTripletSVM().fit(table, y, sizes)
        assert_allclose(learner.predict(table), expected)
    with pytest.raises(InputError, match="same order"):
        learner.predict(frame[list("dcba")])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"X": [1, 2]}, "table of signals"),
        ({"X": [["a"], ["b"]]}, "table of signals"),
        ({"y": [1]}, "each of the 2 rows"),
        ({"y": [1, np.nan]}, "finite"),
        ({"y": ["yes", "no"]}, "y must hold numbers"),
        ({"y": [1, 1]}, "nothing to learn"),
        ({"X": np.ones((0, 1)), "y": [], "group": []}, "nothing to learn"),
        ({"group": None}, "group must"),
        ({"group": [7, 7]}, "not a query id"),
        ({"group": [3, -1]}, "group must"),
        ({"X": np.ones((10_001, 1)), "y": np.ones(10_001), "group": [10_001]}, "limit is 10,000"),
        ({"validation": ([[1, 2]], [1], [1])}, "2 features"),
        ({"validation": ([[1]], [1], [1])}, "No validation list"),
        ({"validation": ([[1]], [1])}, r"\(X, y, group\)"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_half_fitted_learner(change, message):
    learner = SimTripletSVM()
    with pytest.raises(InputError, match=message):
        learner.fit(**{"X": [[1], [2]], "y": [0, 1], "group": [2]} | change)
    with pytest.raises(InputError, match="Call fit"):
        learner.predict([[1]])


def test_bad_parameters_are_named(learner):
    for name in learner.get_params():
        with pytest.raises(InputError, match=name):
            clone(learner).set_params(**{name: -1}).fit(*planted(3))


@pytest.mark.parametrize("name", [n for n in LEARNERS if "monotone" in LEARNERS[n]().get_params()])
def test_a_monotone_signal_never_lowers_the_score(name):
    X, y, sizes = planted(50)
    learner = LEARNERS[name](monotone=[False, True, False, False], threads=1).fit(X, y, sizes)
    assert (learner.predict(X + np.float32([0, 500, 0, 0])) >= learner.predict(X)).all()
