"""Counting in bytes, and pruning by rarity, beside the full table of scores."""

import numpy as np
import pytest
from scipy import sparse

from suchlike.core.csr import CSR
from suchlike.engine import Search, Sum, pruning, search
from suchlike.engine.terms import PerCandidate, PerQuery, Score
from suchlike.measures.formula import Scope
from suchlike.measures.vocabulary import of_counts
from tests.brute_force import as_lists, force, ranked

FORMULAS = {  # and whether a rarer candidate always wins at the lowest count
    "a/(p+q-a)": (lambda a, p, q: a / (p + q - a), True),
    "a*a/(p*q)": (lambda a, p, q: a * a / (p * q), True),
    "a - q": (lambda a, p, q: a - q, True),
    "a/p": (lambda a, p, q: a / p, False),
    "a*q": (lambda a, p, q: a * q, False),
    "a - abs(q-4)": (lambda a, p, q: a - abs(q - 4), False),
    "a/max(q,3)": (lambda a, p, q: a / np.maximum(q, 3), False),
}


@pytest.fixture
def pruned(monkeypatch):
    """Prunes however small the job is, and holds the highest count that it was allowed to."""
    force(monkeypatch, "track")
    monkeypatch.setattr(pruning, "_POSTINGS_PER_CHECK", 1e-6)
    monkeypatch.setattr(pruning, "_POSTINGS_PER_CANDIDATE", 1e-6)
    highest = []

    def plan(*arguments):
        planned = pruning.plan_pruning(*arguments)
        highest.append(planned.highest.max())
        return planned

    monkeypatch.setattr(search, "plan_pruning", plan)
    return highest


@pytest.fixture(scope="module")
def matrix():
    """Light queries meet so few postings that they visit them again, and heavy ones read all."""
    rng = np.random.default_rng(0)
    sizes = np.append(rng.geometric(0.35, 5000), rng.integers(20, 700, 30))
    rows = np.arange(len(sizes)).repeat(sizes)
    columns = (1200 * rng.random(len(rows)) ** 1.3).astype(int)
    matrix = sparse.csr_array((np.ones(len(rows)), (rows, columns)))
    return sparse.csr_array(sparse.vstack([matrix, matrix[-3:]]) > 0).astype(np.float32)


def check(matrix, formulas, k, least, seed):
    rng, rows, count = np.random.default_rng(seed), CSR.from_scipy(matrix), Sum()
    sizes = rows.sizes().astype(float)
    scope = Scope(of_counts(count, PerQuery(sizes), PerCandidate(sizes), float(rows.width)))
    scores = [Score(term=scope.read(text), overlap=count, least=least) for text in formulas]
    queries = np.append(rng.integers(len(rows), size=40), len(rows) - 1 - np.arange(6))
    allowed = rng.random(len(rows)) < 0.95
    barred = rng.random((len(queries), len(rows))) < 0.05
    exclude = CSR.from_scipy(sparse.csr_array(barred))
    found = Search(rows, rows, scores, allowed=allowed).top_k(k, queries, exclude=exclude)

    a = (matrix[queries] @ matrix.T).toarray().astype(float)
    assert a.max() > 256
    for text, lists in zip(formulas, found, strict=True):
        with np.errstate(all="ignore"):
            table = FORMULAS[text][0](a, sizes[queries, None], sizes)
        table = np.where((a >= least) & allowed & ~barred, table, np.nan)
        assert as_lists(lists) == ranked(table, sizes, k)


@pytest.mark.parametrize(("k", "least"), [(1, 1), (5, 1), (3, 2), (60, 1), (4, 0), (4, 300)])
@pytest.mark.parametrize("formula", FORMULAS)
def test_pruning_changes_no_list(matrix, pruned, formula, k, least):
    check(matrix, [formula], k, least, seed=k)
    if least < 3:
        assert (pruned[0] > 0) == FORMULAS[formula][1]


@pytest.mark.parametrize("least", [1, 2])
def test_single_queries_of_any_length_equal_a_batch(matrix, least):
    rng, rows, count = np.random.default_rng(least), CSR.from_scipy(matrix), Sum()
    sizes = rows.sizes().astype(float)
    scope = Scope(of_counts(count, PerQuery(sizes), PerCandidate(sizes), float(rows.width)))
    scores = [Score(term=scope.read(text), overlap=count, least=least) for text in FORMULAS]
    engine = Search(rows, rows, scores, allowed=rng.random(len(rows)) < 0.9)
    queries = np.append(rng.integers(len(rows), size=30), len(rows) - 1 - np.arange(10))
    exclude = CSR.from_scipy(sparse.csr_array(rng.random((len(queries), len(rows))) < 0.05))
    together = list(map(as_lists, engine.top_k(500, queries, exclude=exclude)))
    for turn in rng.permutation(len(queries))[:, np.newaxis]:
        k = rng.choice([0, 1, 10, 40, 500])
        alone = engine.top_k(k, queries[turn], exclude=exclude.take(turn))
        assert list(map(as_lists, alone)) == [[lists[turn[0]][:k]] for lists in together]


@pytest.mark.parametrize("least", [0, 1])
def test_formulas_that_share_a_pass_list_no_candidate_twice(matrix, pruned, least):
    check(matrix, ["a - q", "a - abs(q-4)", "a*a/(p*q)"], 30, least, seed=0)


@pytest.mark.parametrize("size", [511, 512, 20_000])
def test_every_candidate_may_pass_the_filter(pruned, guarded, size):
    rows, count = CSR.from_scipy(sparse.csr_array(np.ones((size, 2)))), Sum()
    score = Score(term=count, overlap=count, least=2)
    (found,) = Search(rows, rows, [score]).top_k(size, np.arange(50))
    assert found.indices.tolist() == [*range(size)] * 50
    assert (found.values == 2).all()
