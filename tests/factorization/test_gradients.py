"""Scores against the pairwise formulas, and steps against their finite differences."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from suchlike.core.csr import CSR
from suchlike.factorization import DeepFM, network, passes
from suchlike.factorization.examples import Examples
from suchlike.factorization.plus import CENTRES, FORMS, Regulariser, penalty
from suchlike.factorization.plus_kernel import Plus
from suchlike.factorization.steps import Steps
from suchlike.factorization.weights import Weights
from tests.factorization import reference

FIELDS = np.array([0, 0, 0, 0, 1, 1, 1, 2, 2], np.int32)
# With squares this large AdaGrad is plain descent, so a step shows the gradient.
SQUARES = 1e8


def random_rows(rows, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(size=(rows, 9)) * (rng.random((rows, 9)) < 0.5)).astype(np.float32)


def random_weights(facets, factors):
    rng = np.random.default_rng(1)
    weights = Weights.random(9, facets, factors, 0.4, rng)
    weights.bias[0], weights.linear[:, 0] = 0.1, rng.normal(0, 0.3, 9)
    return weights


def examples_of(X, y, importance, fields=FIELDS):
    rows = CSR.from_scipy(csr_array(X))
    rows = rows.with_values(None) if (rows.values == 1).all() else rows
    return Examples.of(rows, fields, np.float32(y), np.float32(importance))


def gradients_of_step(weights, examples, factors, *, logistic=True, l2=0, plus=None, rate=1e-3):
    """Of the bias, the linear weights and the vectors."""
    weights.bias[1] = weights.linear[:, 1] = weights.squares[:] = SQUARES
    before = [part.astype(np.float64) for part in weights]
    room = Plus.of(plus or Regulariser(weight=0), weights, factors, 3, len(examples.features))
    steps = Steps(np.float32(rate * SQUARES**0.5), np.float32(l2), logistic)
    passes.learn(weights, examples, np.array([[0, examples.rows]]), steps, room)
    bias, linear, vectors, _ = (
        (old - new) / rate for old, new in zip(before, weights, strict=True)
    )
    assert not weights.vectors[..., factors:].any()
    return bias[0], linear[:, 0], vectors[..., :factors]


def test_a_worked_example():
    weights = random_weights(1, 2)
    weights.linear[:3, 0], weights.vectors[:3, 0, :2] = (
        [0.2, -0.1, 0.4],
        [[0.1, 0.2], [0.3, -0.1], [-0.2, 0.4]],
    )
    examples = examples_of([[1, 1, 0.5]], [1], [1])
    assert passes.scores(weights, examples, range(1)) == pytest.approx([0.39])
    assert_allclose(
        gradients_of_step(weights, examples, 2)[2][0, 0], [-0.080743, -0.040372], atol=2e-5
    )


@pytest.mark.parametrize("factors", [3, 8, 20])
@pytest.mark.parametrize("aware", [False, True])
def test_scores(aware, factors):
    X, weights = (
        random_rows(40) * (np.arange(40) != 5)[:, None],
        random_weights(1 + 2 * aware, factors),
    )
    expected = [
        reference.logit(0.1, weights.linear[:, 0], weights.vectors, x, FIELDS, aware) for x in X
    ]
    assert_allclose(
        passes.scores(weights, examples_of(X, [0], [1]), range(40)), expected, atol=1e-5
    )


@pytest.mark.parametrize("logistic", [True, False])
@pytest.mark.parametrize("factors", [3, 10])
@pytest.mark.parametrize("aware", [False, True])
@pytest.mark.parametrize("id_pairs", [False, True])
def test_steps(id_pairs, aware, factors, logistic):
    X, fields, l2 = random_rows(3), FIELDS, 0.1
    if id_pairs:  # more than one group of the fast path
        X, fields, l2 = (
            np.eye(9)[np.arange(20) % 4] + np.eye(9)[4 + np.arange(20) % 5],
            FIELDS.clip(max=1),
            0.1 * (not aware),
        )
    y, importance = np.arange(len(X)) % 2, np.linspace(0.5, 2, len(X))
    weights = random_weights(1 + fields.max() * aware, factors)
    start = [0.1, weights.linear[:, 0].copy(), weights.vectors[..., :factors].copy()]

    def loss(bias, linear, vectors):
        z = np.array([reference.logit(bias, linear, vectors, x, fields, aware) for x in X])
        decay = l2 / 2 * (X != 0) @ (np.float64(vectors) ** 2).sum(axis=(1, 2))
        return (reference.loss(z, y, logistic) + decay) @ importance

    examples = examples_of(X, y, importance, fields)
    for at, found in enumerate(
        gradients_of_step(weights, examples, factors, logistic=logistic, l2=l2, rate=1e-4)
    ):
        others = start[:at], start[at + 1 :]
        expected = reference.finite_differences(
            lambda p, o=others: loss(*o[0], p, *o[1]), start[at]
        )
        assert_allclose(found, expected, atol=0.01 * np.abs(expected).max())


@pytest.mark.parametrize("fields", [3, 8, 13])
@pytest.mark.parametrize("factors", [3, 10])
@pytest.mark.parametrize("valued", [False, True])
def test_ffm_learns_from_full_rows_as_from_any_others(valued, factors, fields):
    rng, field_of = np.random.default_rng(0), np.arange(fields, dtype=np.int32).repeat(3)
    features = rng.integers(3, size=(30, fields)) + 3 * np.arange(fields)
    values, y = rng.normal(size=(30, fields)), np.arange(30, dtype="f") % 2

    def learned(order):
        entries = features[:, order].ravel(), values[:, order].ravel() if valued else None
        rows = CSR.from_sizes(np.full(30, fields), *entries, len(field_of))
        examples, steps = (
            Examples.of(rows, field_of, y),
            Steps(*np.float32([1 / fields, 0.1]), True),
        )
        weights = Weights.random(len(field_of), fields, factors, 0.2, np.random.default_rng(1))
        room = Plus.of(Regulariser(weight=0), weights, factors, fields, 0)
        passes.learn(weights, examples, np.array([[0, 30]]), steps, room)
        return *weights, passes.scores(weights, examples, range(30))

    order = np.arange(fields)
    for in_turn, out_of_turn in zip(learned(order), learned(np.roll(order, 1)), strict=True):
        assert_allclose(in_turn, out_of_turn, atol=1e-5)


def test_the_penalty_of_a_worked_example():
    embeddings = np.array([[1.0, 0, 2], [0, 1, 1], [3, 1, 0], [1, 2, 4], [9, 9, 7]])
    found = [penalty(embeddings, np.array([1, 1, 1, 1, 0]), centre) for centre in CENTRES]
    assert_allclose(found, [0.136803, 0.106543, 0.357781, 0.297202], atol=1e-6)
    assert penalty(embeddings, np.array([1, 0, 0, 0, 0]), "column") == 0


@pytest.mark.parametrize(("facets", "factors"), [(1, 8), (3, 3), (1, 10)])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("centre", CENTRES)
def test_steps_of_the_regulariser(centre, form, facets, factors):
    X, weights = random_rows(12), random_weights(facets, factors)
    regulariser = Regulariser(weight=0.05, fields=(0, 1), centre=centre, form=form)
    expected = reference.finite_differences(
        lambda v: 0.05 * 12 * reference.batch_penalty(v, X, FIELDS, regulariser),
        weights.vectors[..., :factors],
    )
    # Rows of no importance leave only the regulariser.
    found = gradients_of_step(
        weights, examples_of(X, np.ones(12), np.zeros(12)), factors, plus=regulariser
    )
    assert_allclose(found[2], expected, atol=3e-4)


@pytest.mark.parametrize(("form", "centre"), [("distinct", "scalar"), ("joined", "column")])
def test_deepfm_descends_its_loss(form, centre):
    jax = pytest.importorskip("jax")
    from suchlike.factorization.deep_training import Hyperparameters, StaticConfig, batch_loss

    rng, X, y = np.random.default_rng(0), random_rows(10), np.arange(10) % 2
    table = rng.normal(0, 0.4, (9, 4))
    layers = [[rng.normal(size=shape), rng.normal(size=shape[1])] for shape in [(9, 5), (5, 1)]]
    regulariser = Regulariser(fields=(0, 1), form=form, centre=centre)

    def expected(table, first):
        vectors, own = table[:, None, :3], [[first, layers[0][1]], layers[1]]
        z = [
            reference.logit(0.1, table[:, 3], vectors, x, FIELDS, False)
            + reference.network(own, vectors, x, FIELDS)
            for x in X
        ]
        decay = 0.1 * (X != 0) @ (vectors**2).sum(axis=(1, 2))
        fit = (reference.loss(np.array(z), y, True) + decay).sum()
        return fit + 0.5 * 10 * reference.batch_penalty(vectors, X, FIELDS, regulariser)

    examples = examples_of(X, y, [1])
    depths = network.depths_of(examples, range(10), 3)
    padded = network.pad(examples, np.array([[0, 10]]), (1, 16), depths)
    batch = jax.tree.map(lambda whole: whole[0], padded)

    def loss(table, first):
        own = [[first, layers[0][1]], layers[1]]
        numbers, shape = Hyperparameters(0.1, 1, 0.2, 0.5), StaticConfig(depths, True, regulariser)
        return batch_loss(table[batch.features], own, batch, numbers, shape)

    first = layers[0][0]
    value, (of_table, of_first) = jax.jit(jax.value_and_grad(loss, (0, 1)))(table, first)
    assert value == pytest.approx(expected(table, first), rel=1e-4)
    assert_allclose(
        of_table, reference.finite_differences(lambda t: expected(t, first), table), atol=1e-3
    )
    assert_allclose(
        of_first, reference.finite_differences(lambda f: expected(table, f), first), atol=1e-3
    )


def test_deepfm_takes_the_same_steps_in_a_large_table(tastes, monkeypatch):
    pytest.importorskip("optax")
    X, y = tastes
    swept = DeepFM(epochs=3).fit(X, y).decision_function(X)
    monkeypatch.setattr("suchlike.factorization.deep_training._SWEEP_BELOW", 0)
    assert_allclose(DeepFM(epochs=3).fit(X, y).decision_function(X), swept, atol=1e-4)
