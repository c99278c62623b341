import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from suchlike.core.errors import InputError
from suchlike.data.sparse_files import SparseFile
from suchlike.factorization import FFM, FM, DeepFM

STOCHASTIC = {
    f"check_sample_weight_equivalence_on_{form}_data": "a weight of 2 is one step, not two"
    for form in ("dense", "sparse")
}


@parametrize_with_checks([FM(), FFM(target="rating")], expected_failed_checks=lambda _: STOCHASTIC)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_learns_an_interaction(kind, tastes):
    X, y = tastes
    model = kind().fit(X[:5000], y[:5000])
    assert roc_auc_score(y[5000:], model.predict_proba(X[5000:])[:, 1]) > 0.92


def test_learns_ratings(kind, tastes):
    X, y = tastes
    model = kind(target="rating").fit(X[:5000], 200 + 300 * y[:5000])
    assert model.score(X[5000:], 200 + 300 * y[5000:]) > 0.7
    assert not hasattr(model, "predict_proba")


def test_threads_do_not_defeat_the_seed(kind, tastes, monkeypatch):
    monkeypatch.setattr("suchlike.factorization.passes._ROWS_PER_TASK", 1000)

    def scores(seed, threads):
        model = kind(epochs=2, seed=seed, plus=0.01)
        model.threads = threads
        return model.fit(*tastes).decision_function(tastes[0]).tobytes()

    assert len({scores(7, threads) for threads in (1, 1, 2, 2)}) == 1
    assert scores(7, 1) != scores(8, 1)


def test_rows_without_features_score_finitely(kind, ratings):
    def features(pairs):
        return sparse.csr_array([[float(user == "u1"), float(item == "A")] for user, item in pairs])

    rows = [row.split(",") for row in ratings]
    model = kind().fit(features(row[:2] for row in rows), [int(row[2]) > 2 for row in rows])
    everything = features(itertools.product([f"u{n}" for n in range(1, 7)], "ABCDEF"))
    assert np.isfinite(model.decision_function(everything)).sum() == 36


@pytest.mark.parametrize("rate", [1e3, 1e30])
def test_divergence_is_an_error_and_changes_nothing(kind, tastes, rate, tmp_path):
    X, y = tastes
    lost = kind(learning_rate=rate, epochs=1)
    with pytest.raises(InputError, match=r"diverged.*Lower the learning rate"):
        lost.fit(X, y)
    with pytest.raises(InputError, match="learned nothing"):
        lost.save(tmp_path / "lost")
    model = kind(epochs=1).fit(X, y)
    before = model.decision_function(X)
    with pytest.raises(InputError, match="diverged"):
        model.set_params(learning_rate=rate).partial_fit(X, y)
    assert_array_equal(model.decision_function(X), before)


def test_a_loaded_model_scores_and_learns_on_alike(kind, tastes, tmp_path):
    X, y = tastes
    model = kind(epochs=2).fit(X, y)
    model.save(tmp_path / "model")
    loaded = kind.load(tmp_path / "model")
    assert vars(loaded).keys() == vars(model).keys()
    assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert_array_equal(*(each.partial_fit(X, y).predict_proba(X) for each in (model, loaded)))


def test_without_jax_deepfm_predicts_and_names_its_extra(tastes, tmp_path, python):
    pytest.importorskip("optax")
    model = DeepFM(epochs=1).fit(*tastes)
    model.save(tmp_path / "model")
    _, out, err = python(
        "import sys; sys.modules['jax'] = None\n"
        "from suchlike.factorization import DeepFM\n"
        "print(DeepFM.load('model').decision_function([[3, 4]])[0])\n"
        "DeepFM().fit([[1], [2]], [0, 1])"
    )
    assert float(out) == model.decision_function([[3, 4]])[0]
    assert 'pip install ".[deep]"' in err


def test_partial_fit_learns_new_categories(kind, tastes):
    X, y = tastes
    model, is_new = kind(), (X["user"] >= 30).to_numpy()
    for rows in [~is_new] * 8 + [is_new] * 12:
        model.partial_fit(X.filter(rows), y[rows])
    assert roc_auc_score(y[is_new], model.decision_function(X.filter(is_new))) > 0.9


def test_sample_weights_settle_a_conflict_in_any_unit(kind, tastes):
    X, y = tastes
    weights = np.repeat([1, 20], len(y))
    models = [
        kind(epochs=10).fit(pl.concat([X, X]), np.r_[y, ~y], weights * unit) for unit in (1, 64)
    ]
    assert models[0].score(X, ~y) > 0.9
    assert_array_equal(*(model.decision_function(X) for model in models))


def test_noise_stops_training_early(tastes):
    noise = np.random.default_rng(1).random(6000) < 0.5
    model = FM(epochs=50, l2=0).fit(tastes[0], noise)
    assert len(model.validation_losses_) == model.epochs_ + 2 < 10
    assert np.argmin(model.validation_losses_) == model.epochs_ - 1


def test_few_rows_are_not_overfitted_either(tastes):
    noise = np.random.default_rng(1).random(1000) < 0.5
    model = FM(epochs=50, l2=0).fit(tastes[0][:1000], noise)
    assert model.epochs_ < 5 < len(model.validation_losses_)


def test_plus_pushes_users_apart(kind, tastes):
    def alikeness(plus):
        _, vectors = kind(epochs=10, plus=plus).fit(*tastes).vectors("user")
        return np.mean(np.corrcoef(vectors[:, -8:]) ** 2)

    assert alikeness(10) < alikeness(0) / 2


def test_every_form_of_a_table_gives_one_model(tastes):
    X, y = tastes
    forms = (
        X.to_pandas(),
        X.cast(pl.String),
        X.cast(pl.String).cast(pl.Categorical),
        X.to_arrow(),
        X.to_numpy(),
        X.lazy(),
    )
    model = FM(epochs=2).fit(X, y)
    expected = model.decision_function(X)
    for form in forms:
        assert_array_equal(FM(epochs=2).fit(form, y).decision_function(form), expected)
    assert_array_equal(
        model.decision_function(X.select("item", extra=1, user=pl.col("user") * 1.0)), expected
    )


def test_the_unseen_scores_as_missing(kind, tastes):
    model = kind(epochs=1).fit(*tastes)
    scores = model.decision_function(pl.DataFrame({"user": ["new", None, "3"], "item": [4, 4, 4]}))
    assert scores[0] == pytest.approx(scores[1], abs=1e-6) != scores[2]


def test_tags_are_sets_however_they_are_written():
    lists = pl.Series("tags", [["a", "b"], ["c"], [], None, ["b", "c", "b"]] * 20)
    text = pl.Series("tags", ["b | a", "c", "", None, "b|c"] * 20)
    y = [1, 0, 0, 1, 1] * 20
    first, *others = (
        FM().fit(X, y).decision_function(X)
        for X in map(pl.DataFrame, (lists, text, text.cast(pl.Categorical)))
    )
    assert_allclose(others, [first, first], atol=1e-6)
    assert first[0] > first[2] == first[3] > first[1]


@pytest.mark.parametrize("scaling", ["zscore", "minmax"])
def test_the_unit_of_a_number_does_not_matter(scaling):
    size = np.random.default_rng(0).random(300)
    frames = (pl.DataFrame({"size": size * unit + unit, "constant": unit}) for unit in (1.0, 1e9))
    small, large = (FM(scaling=scaling).fit(X, size > 0.5).decision_function(X) for X in frames)
    assert_allclose(small, large, atol=1e-4)
    assert roc_auc_score(size > 0.5, small) == 1


def test_fields_are_guessed_from_one_hot_blocks(tastes):
    X, y = OneHotEncoder().fit_transform(tastes[0].to_numpy()), tastes[1]
    fields = np.repeat([0, 1], [40, 30])
    inputs = (X, None), (X, fields), (SparseFile(sparse.csr_array(X), y, fields[X.indices]), None)
    guessed, *given = (FFM(epochs=2).fit(X, y, fields=f).decision_function(X) for X, f in inputs)
    assert_array_equal(given, [guessed, guessed])


def test_a_wide_matrix_costs_only_its_used_columns():
    X = sparse.csr_array(([1e6, 1, 1], [5, 2**30, 7], [0, 1, 2, 3]), shape=(3, 2**31 - 1))
    model = FM().fit(X[:2], [0, 1])
    low, high, unseen = model.decision_function(X)
    assert low < unseen < high
    assert len(model.weights_[1]) == 2


def test_a_frame_with_nothing_in_it_gives_the_base_rate(kind):
    X = pl.DataFrame({"age": [None] * 400}, {"age": pl.Float64})
    assert kind().fit(X, np.arange(400) < 100).predict_proba(X)[0, 1] == pytest.approx(
        0.25, abs=0.05
    )


PAIR = pl.DataFrame({"user": ["a", "b"]})


@pytest.mark.parametrize(
    ("settings", "X", "y", "message"),
    [
        ({}, pl.DataFrame({"age": [1, np.nan]}, strict=False), [0, 1], "'age', row 2: NaN"),
        ({}, pd.DataFrame({"age": [1, np.nan]}), [0, 1], "'age', row 2: NaN"),
        ({}, sparse.csr_array([[1, 0], [0, np.inf]]), [0, 1], r"X\[1, 1\] is inf"),
        ({}, PAIR, [1, 1], "one class"),
        ({}, PAIR, [1, np.nan], "row 2"),
        ({}, PAIR, [1], "2 rows and y has 1"),
        ({}, [[1], [2], [3]], [1, 2, 3], "target='rating'"),
        ({}, pl.DataFrame({"s": [{"a": 1}, {"a": 2}]}), [0, 1], "Column 's' holds Struct"),
        ({"kinds": {"user": "number"}}, PAIR, [0, 1], "'user', row 1: 'a' is not a finite"),
        ({"kinds": {"usr": "tags"}}, PAIR, [0, 1], "Did you mean 'user'"),
        ({"plus": {"fields": "usr"}}, PAIR, [0, 1], "Did you mean 'user'"),
        ({"plus": {"center": "row"}}, PAIR, [0, 1], "Did you mean 'centre'"),
        ({"plus": -1}, PAIR, [0, 1], "plus must be a number"),
        ({"factors": 0}, PAIR, [0, 1], "factors must be"),
        ({"factors": 10**10}, PAIR, [0, 1], "the limit is 16 GB"),
    ],
)
def test_bad_input_is_named(settings, X, y, message):
    with pytest.raises(InputError, match=message):
        FM(**settings).fit(X, y)
