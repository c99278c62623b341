from itertools import combinations

import numpy as np
import pytest
from scipy import sparse

from suchlike import progress
from suchlike.core import memory
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.measures import MEASURES, InteractionMatrix, vector_index
from suchlike.measures.graph import ease, inverse, simrank
from suchlike.measures.graph.steps import sides
from tests.brute_force import as_lists, assert_best, presence, random_matrix

BUILT = ["simrank", "simrank_exact", "simrank_linear", "pagerank", "swing", "ease"]
T = np.array([[1, 1, 0, 0], [1, 1, 1, 0], [0, 1, 1, 1], [1, 1, 0, 1], [0, 0, 1, 0]]).T


def as_rows(matrix):
    return CSR.from_scipy(sparse.csr_array(matrix)).with_values(None)


def build(name, matrix, **params):
    rows, measure = as_rows(matrix), MEASURES[name]
    return measure.build(InteractionMatrix(rows), rows, **measure.settings(params))


def all_scores(signal, size):
    return signal.score(*np.indices((size, size)).reshape(2, -1)).reshape(size, size)


def transitions(x):
    n, m = x.shape
    adjacency = np.block([[np.zeros((n, n)), x], [x.T, np.zeros((m, m))]])
    return adjacency / np.maximum(adjacency.sum(1, keepdims=True), 1)


def whole_simrank(x, decay):
    q = transitions(x)
    s = np.eye(len(q))
    for _ in range(100):
        s = decay * q @ s @ q.T
        corrections = 1 - s.diagonal()
        np.fill_diagonal(s, 1)
    return s[: len(x), : len(x)], corrections


def slow_simrank(x, decay=0.8, steps=None):
    return whole_simrank(x, decay)[0]


def slow_pagerank(x, restart=0.15):
    q = transitions(x)
    return restart * np.linalg.inv(np.eye(len(q)) - (1 - restart) * q)[: len(x), : len(x)]


def slow_swing(x, alpha=1, beta=0.5):
    scores = np.zeros((len(x), len(x)))
    for u, v in combinations(x.T, 2):
        if (both := u * v).any():
            scores += np.outer(both, both) * (u.sum() * v.sum()) ** -beta / (alpha + both.sum())
    return scores


def slow_ease(x, l2):
    p = np.linalg.inv(x @ x.T + l2 * np.eye(len(x)))
    return -p / p.diagonal()


def two_islands(seed, rows, columns, density=0.3):
    parts = random_matrix(seed, rows, columns, density=density), random_matrix(seed, 9, 7, None, 1)
    return presence(sparse.block_diag(parts, "csr"))


@pytest.mark.parametrize(
    ("name", "params", "wanted"),
    [
        ("simrank", {}, [0.486741, 0.395307, 0.441783]),
        ("simrank_exact", {}, [0.486741, 0.395307, 0.441783]),
        ("simrank_linear", {"steps": 80}, [0.486741, 0.395307, 0.441783]),
        ("simrank_linear", {"steps": 2}, [0.185727]),
        ("simrank_linear", {"steps": 5}, [0.331322]),
        ("simrank_linear", {"steps": 10}, [0.437088]),
        ("pagerank", {}, [0.139038, 0.075588, 0.058341]),
        ("swing", {"beta": 0}, [1, 0, 0]),
        ("swing", {}, [0.383277, 0, 0]),
        ("ease", {"l2": 1}, [0.589744, -0.0833333, -0.0857143]),
    ],
)
def test_values_worked_out_by_hand(name, params, wanted):
    found = all_scores(build(name, T, **params), 4)[0, 1 : 1 + len(wanted)]
    assert found == pytest.approx(wanted, abs=1.5e-6)


@pytest.mark.parametrize("shape", [(70, 25), (30, 110)])
@pytest.mark.parametrize(
    ("name", "reference", "params"),
    [
        ("simrank_exact", slow_simrank, {}),
        ("simrank_exact", slow_simrank, {"decay": 0.3}),
        ("simrank_linear", slow_simrank, {"decay": 0.6, "steps": 31}),
        ("pagerank", slow_pagerank, {}),
        ("pagerank", slow_pagerank, {"restart": 0.01}),
        ("pagerank", slow_pagerank, {"restart": 0.9}),
        ("swing", slow_swing, {}),
        ("swing", slow_swing, {"alpha": 0, "beta": 0}),
        ("ease", slow_ease, {"l2": 0.1}),
        ("ease", slow_ease, {"l2": 30}),
    ],
)
def test_lists_and_pairs_match_the_definition(name, reference, params, shape):
    x = two_islands(1, *shape)
    signal, wanted = build(name, x, **params), reference(x, **params)
    apart = ~np.eye(len(x), dtype=bool)
    np.testing.assert_allclose(all_scores(signal, len(x))[apart], wanted[apart], 1e-5, 1e-6)

    lists = signal.top_k(len(x))
    assert ((lists.row_of_entries() < shape[0]) == (lists.indices < shape[0])).all()
    allowed, queries = np.arange(len(x)) % 3 > 0, np.array([5, 1, len(x) - 1, 5, 2])
    wanted = np.where(apart & allowed, wanted, np.nan)[queries]
    assert_best(signal.top_k(6, queries, allowed), wanted, 6, positive=True)


@pytest.mark.parametrize("route", [ease.direct, ease.woodbury])
@pytest.mark.parametrize(("small", "tolerance"), [(1000, 1e-7), (0, 1e-5)])
def test_ease_by_either_side_and_in_many_tiles(monkeypatch, route, small, tolerance):
    for module in ease, inverse:
        monkeypatch.setattr(module, "TILE", 8)
    monkeypatch.setattr(ease, "_SMALL", small)
    x = two_islands(2, 90, 100)
    found = all_scores(route(as_rows(x), 5), len(x))
    np.testing.assert_allclose(found, slow_ease(x, 5) + np.eye(len(x)), atol=tolerance)
    assert not found[:90, 90:].any()


@pytest.mark.parametrize("density", [0.02, 0.2])
def test_linearised_simrank_keeps_its_stated_error(monkeypatch, density):
    monkeypatch.setattr(simrank, "_TRIFLING", simrank.Cost(0, 0))
    x = two_islands(3, 120, 90, density)
    exact, corrections = whole_simrank(x, 0.8)
    sampled = np.concatenate(simrank.sample_corrections(*sides(as_rows(x)), 0.8, 2))
    errors = (sampled - corrections)[transitions(x).any(1)]
    assert errors.std() < 0.8 / 64
    assert abs(errors.mean()) < 0.002
    slack = np.abs(errors).max() / (1 - 0.8)
    for steps in 3, 10, 50:
        lost = exact - all_scores(build("simrank_linear", x, steps=steps), len(x))
        assert -slack <= lost.min() <= lost.max() <= 0.8 ** (steps + 1) + slack
    assert np.abs(lost).max() < 0.02


@pytest.mark.parametrize("name", BUILT)
def test_threads_change_nothing(monkeypatch, name):
    monkeypatch.setattr(simrank, "_TRIFLING", simrank.Cost(0, 0))
    monkeypatch.setattr(simrank, "_NODES_PER_TASK", 100)
    x = random_matrix(4, 800, 900, density=0.01)
    one, three = (build(name, x, decay=0.5).top_k(5, threads=threads) for threads in (1, 3))
    assert len(one.indices) > 800
    assert as_lists(one) == as_lists(three)


@pytest.fixture
def notes():
    said = []
    reporter = progress.Reporter()
    reporter.note = said.append
    with progress.reporting_to(reporter):
        yield said


def test_simrank_says_which_form_it_takes_and_a_long_job_says_so(notes):
    build("simrank", T)
    assert "exact" in notes[-1]
    build("simrank", sparse.eye_array(200_000))
    assert "SimRank on 200,000 items takes about" in notes[-2]
    assert "linearised" in notes[-1]


@pytest.mark.parametrize("allowed", [None, np.arange(2000) % 3 > 0])
def test_many_factor_vectors_go_through_an_index(monkeypatch, notes, allowed):
    signal = build("factors", random_matrix(5, 2000, 100, density=0.03))
    exact = signal.top_k(10, allowed=allowed)
    monkeypatch.setattr(vector_index, "MAX_EXACT", 0)
    one, two = (signal.top_k(10, allowed=allowed, threads=threads) for threads in (1, 2))
    assert as_lists(one) == as_lists(two)
    assert (exact.to_scipy() * one.to_scipy()).nnz > 0.95 * len(exact.indices)
    assert one.values == pytest.approx(signal.score(one.row_of_entries(), one.indices), abs=1e-5)
    assert (one.indices != one.row_of_entries()).all()
    assert allowed is None or allowed[one.indices].all()
    assert "approximate" in notes[-1]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("ease", r"EASE on 1,000,000 items needs 4,00\d.\d GB .* Use walk"),
        ("simrank_exact", r"needs 8,00\d.\d GB .* Use simrank_linear"),
    ],
)
def test_work_that_cannot_fit_is_refused_at_once(monkeypatch, name, message):
    monkeypatch.setattr(memory, "available", lambda: 16e9)
    with pytest.raises(InputError, match=message):
        build(name, sparse.eye_array(1_000_000))


def test_ease_fits_any_number_of_items_if_the_users_are_few():
    x = sparse.random_array((100_000, 20), density=0.1, rng=0)
    assert MEASURES["ease"].build.cost(as_rows(x), l2=250).bytes < 1e9
    assert len(build("ease", x).top_k(5, x.row[:1]).indices) == 5
