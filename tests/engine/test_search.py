import numpy as np
import pytest
from scipy import sparse

from suchlike import neighbors
from suchlike.core.csr import CSR
from suchlike.engine import Combine, Op, PerCandidate, Score, Search, Sum, apply, plan, top_products
from suchlike.engine.pairs import score_pairs
from suchlike.engine.postings import transpose
from suchlike.engine.products import SingleProducts
from tests.brute_force import (
    STRATEGIES,
    as_lists,
    assert_best,
    force,
    presence,
    random_matrix,
    ranked,
)

VALUES = {
    "stars": [0, 0.5, 1, 2.5, 4, 5],
    "quantities": [1, 2, 12, 480],
    "signed": [-2.25, -1, 0, 1, 2.25],
    "huge": [1e17, 3e17],
}


@pytest.fixture(params=STRATEGIES)
def strategy(request, monkeypatch):
    force(monkeypatch, request.param)


@pytest.mark.parametrize("seed", range(24))
def test_counts_equal_brute_force_for_any_shape_mask_and_exclusion(strategy, seed, monkeypatch):
    monkeypatch.setattr("suchlike.engine.execution._BAND_ENTRIES", 500 if seed % 2 else 10**6)
    rng = np.random.default_rng(seed)
    width = rng.choice([1, 5, 40, 700])
    left = random_matrix(seed, rng.choice([1, 9, 130]), width, density=rng.choice([0.02, 0.6]))
    right = random_matrix(seed + 99, rng.choice([1, 31, 128, 129, 420]), width, density=0.3)
    k, least = rng.choice([1, 7, 16, 100, 10**9]), rng.choice([0, 1, 3])
    allowed = rng.random(right.shape[0]) < rng.choice([0, 0.5, 1, 1, 1])
    rows = rng.integers(left.shape[0], size=rng.choice([0, 1, 200, 200]))
    exclude = sparse.csr_array(rng.random((len(rows), right.shape[0])) < 0.1)
    popularity, bias = rng.integers(3, size=right.shape[0]), rng.integers(-2, 2, right.shape[0]) / 2

    count = Sum()
    score = Score(term=apply(Op.ADD, count, PerCandidate(bias)), overlap=count, least=least)
    search = Search(
        CSR.from_scipy(left),
        CSR.from_scipy(right),
        [score],
        allowed=allowed,
        popularity=popularity,
    )
    (result,) = search.top_k(k, rows, exclude=CSR.from_scipy(exclude), threads=1 + seed % 3)

    overlap = presence(left)[rows] @ presence(right).T
    scores = np.where((overlap >= least) & allowed & ~exclude.toarray(), overlap + bias, np.nan)
    assert as_lists(result) == ranked(scores, popularity, k)


@pytest.mark.parametrize("values", VALUES)
def test_several_sums_and_scores_in_one_pass(strategy, values):
    matrix = random_matrix(1, 300, 90, VALUES[values])
    rows, x, ones = CSR.from_scipy(matrix), matrix.toarray().astype(float), presence(matrix)
    smaller = np.minimum(abs(x[:, None]), abs(x)) * (x[:, None] * x > 0)
    cases = [
        (Sum(), ones @ ones.T),
        (Sum(rows.values, rows.values), x @ x.T),
        (Sum(rows.values, rows.values, precise=True), x @ x.T),
        (Sum(rows.values, None), x @ ones.T),
        (Sum(None, rows.values), ones @ x.T),
        (Sum(rows.values, rows.values, Combine.MINIMUM), smaller.sum(axis=2)),
    ]
    for chosen in cases, cases[:2], cases[1::-1], *([case] for case in cases):
        scores = [Score(term=total, overlap=total) for total, _ in chosen]
        results = Search(rows, rows, scores).top_k(20)
        for result, (_, expected) in zip(results, chosen, strict=True):
            assert_best(result, np.where(expected != 0, expected, np.nan), 20)


@pytest.mark.parametrize("largest", [7.5, 8.5, 15, 16, 31.5, 32.5, 63, 64, 255, 256])
def test_panels_hold_values_at_the_edge_of_each_kind_of_cell(monkeypatch, largest):
    force(monkeypatch, "panels")
    matrix = random_matrix(1, 300, 90, [0, 1, largest], density=0.4)
    rows, x = CSR.from_scipy(matrix), matrix.toarray()
    for share in 1, 0.25:
        dot = Sum(rows.values * share, rows.values)
        (result,) = Search(rows, rows, [Score(term=dot, overlap=dot, positive=True)]).top_k(20)
        scores = share * x @ x.T
        assert as_lists(result) == ranked(np.where(scores > 0, scores, np.nan), rows.sizes(), 20)


@pytest.mark.parametrize("combine", Combine)
def test_single_queries_leave_no_trace_for_the_next(strategy, combine):
    rows = CSR.from_scipy(random_matrix(2, 40, 30, VALUES["quantities"]))
    total, barred = Sum(rows.values, None, combine), rows.head(1)
    search = Search(rows, rows, [Score(term=total, overlap=Sum())])
    together = as_lists(search.top_k(5, exclude=barred)[0])
    for row in np.arange(40).repeat(2)[:, np.newaxis]:
        assert as_lists(search.top_k(5, row, exclude=barred.take(row))[0]) == [together[row[0]]]


@pytest.mark.parametrize("value", [1, 5, 15, 31.5, 255, 0.1])
def test_long_overlaps_do_not_overflow_narrow_totals(strategy, value):
    rows = CSR.from_scipy(sparse.csr_array(np.full((3, 70_000), value)))
    total = Sum() if value == 1 else Sum(rows.values, rows.values)
    (result,) = Search(rows, rows, [Score(term=total, overlap=total)]).top_k(3)
    np.testing.assert_allclose(result.values, [70_000 * value**2] * 9, rtol=1e-5)


@pytest.mark.parametrize("size", [253, 254, 255, 256, 257])
@pytest.mark.parametrize("least", [0, 2])  # only a least overlap is counted in bytes here
def test_counts_at_the_edge_of_a_byte(strategy, size, least):
    found = neighbors(np.ones((2, size)), measure="intersection", min_overlap=least)
    assert as_lists(found) == [[(1, size)], [(0, size)]]


def test_infinite_and_undefined_scores(strategy):
    rows = CSR.from_scipy(sparse.csr_array(np.ones((6, 1))))
    count, given = Sum(), np.array([-np.inf, np.nan, -0.0, np.inf, 0.0, -3])
    score = Score(term=apply(Op.MULTIPLY, count, PerCandidate(given)), overlap=count)
    largest = float(np.finfo(np.float32).max)
    (result,) = Search(rows, rows, [score]).top_k(9)
    assert as_lists(result)[0] == [(3, largest), (2, 0), (4, 0), (5, -3), (0, -largest)]


@pytest.mark.parametrize("spread", [1, 3, 50, 10**6])
@pytest.mark.parametrize("k", [1, 17, 128, 129, 1500])
def test_selection_among_many_ties(k, spread):
    rng = np.random.default_rng(k)
    rows, count = CSR.from_scipy(sparse.csr_array(np.ones((9000, 1)))), Sum()
    for given in rng.integers(-spread, spread, 9000), np.arange(9000) * spread // 9000:
        score = Score(term=apply(Op.MULTIPLY, count, PerCandidate(given * 1.0)), overlap=count)
        (result,) = Search(rows, rows, [score]).top_k(k, np.array([0]))
        assert as_lists(result) == ranked(given[None], np.ones(9000), k)


def test_thread_count_never_changes_a_result(strategy):
    matrix = random_matrix(2, 500, 300, np.linspace(0.1, 3, 50))
    first, *others = (as_lists(neighbors(matrix, 30, threads=threads)) for threads in (1, 2, 5))
    assert others == [first, first]


def test_products_leave_out_what_is_excluded(strategy):
    weights, table = (
        random_matrix(3, 150, 280, [1, 2, 5]),
        random_matrix(4, 280, 280, [-1, 0.25, 2]),
    )
    popularity = np.arange(280) % 7
    seen = CSR.from_scipy(weights)
    result = top_products(seen, CSR.from_scipy(table), 10, exclude=seen, popularity=popularity)
    product = (weights @ table).toarray()
    scores = np.where((product > 0) & (presence(weights) == 0), product, np.nan)
    assert as_lists(result) == ranked(scores, popularity, 10)


def test_pairs_in_any_order():
    left, right = random_matrix(5, 40, 60, [-1, 2, 3]), random_matrix(6, 50, 60, [1, 4])
    queries, candidates = np.random.default_rng(0).integers(40, size=(2, 500))
    x, y = CSR.from_scipy(left), CSR.from_scipy(right)
    dot = Sum(x.values, y.values)
    scores = score_pairs(x, y, Score(term=dot, overlap=dot), queries, candidates)
    assert scores.tolist() == (left @ right.T).toarray()[queries, candidates].tolist()


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("width", [1500, 2**17, 2**17 + 1, 300_001])  # wide ones go by bands
def test_transposing_in_parts(threads, width):
    rng = np.random.default_rng(width)
    entries = rng.integers(2000, size=700_000), (width * rng.random(700_000) ** 3).astype(int)
    matrix = sparse.csr_array((rng.random(700_000, np.float32), entries), (2000, width))
    wanted = CSR.from_scipy(matrix.T.tocsr())
    for values in matrix.data, None:
        found = transpose(CSR.from_scipy(matrix).with_values(values), threads)
        np.testing.assert_array_equal(found.indptr, wanted.indptr)
        np.testing.assert_array_equal(found.indices, wanted.indices)
        np.testing.assert_array_equal(found.values, None if values is None else wanted.values)


@pytest.mark.parametrize("values", [None, [-1, 0.25, 2]])
@pytest.mark.parametrize("with_themselves", [False, True])
def test_single_products_equal_brute_force_and_leave_no_trace(values, with_themselves):
    rng, table = np.random.default_rng(0), random_matrix(4, 250, 280, values)
    popularity, rows = np.arange(280) % 7, CSR.from_scipy(table)
    dense = np.pad(table.toarray(), ((0, 30), (0, 0)))
    if with_themselves:
        (filled,) = rows.sizes().nonzero()
        dense[filled, filled] += table.data[table.indptr[filled]]
    products, rows = SingleProducts(popularity, 300), rows if values else rows.with_values(None)
    for size, k in zip(rng.integers(12, size=30), rng.choice([1, 10, 300], 30), strict=True):
        chosen, barred = rng.integers(280, size=(2, size), dtype=np.int32)
        weights = rng.choice([-1, 0, 1, 5], size).astype(np.float32)
        scores = weights @ dense[chosen]
        scores[barred] = scores[scores <= 0] = np.nan
        found = products.top_k(rows, chosen, weights, k, barred, with_themselves)
        assert [list(zip(*found, strict=True))] == ranked(scores[None], popularity, k)


@pytest.mark.parametrize(
    ("shape", "density", "expected"),
    [((20_000, 5_000), 0.001, (False, False)), ((1_500, 2_000), 0.2, (True, True))],
)
def test_the_strategy_follows_the_shape(monkeypatch, shape, density, expected):
    plans, choose = [], plan.choose
    monkeypatch.setattr(plan, "choose", lambda job: plans.append(choose(job)) or plans[-1])
    neighbors(sparse.random_array(shape, density=density, rng=0), 5)
    assert [(chosen.scan, chosen.mirrored) for chosen in plans] == [expected]


def test_the_head_keeps_to_its_budget(monkeypatch):
    monkeypatch.setattr(plan, "HEAD_BYTES", 1 << 20)
    plans, choose = [], plan.choose
    monkeypatch.setattr(plan, "choose", lambda job: plans.append(choose(job)) or plans[-1])
    neighbors(np.ones((3000, 200)), 5)
    assert 0 < plans[0].blocks * plan.BLOCK * plans[0].band * 4 <= 1 << 20
