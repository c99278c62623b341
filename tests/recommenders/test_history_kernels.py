"""Each compiled loop against dense NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from suchlike.core.csr import CSR
from suchlike.recommenders.features.history.kernels.products import band_products, closeness
from suchlike.recommenders.features.history.kernels.ranks import against_best, ranks
from suchlike.recommenders.features.history.kernels.sums import best_sums, neighbour_means, sums_at
from suchlike.recommenders.features.history.svd import item_vectors

WIDTH = 90


@pytest.fixture
def draw():
    """Small whole numbers, so sums are exact and often tie. Rows run from empty to nearly full."""
    rng = np.random.default_rng(0)

    def matrix(rows):
        filled = rng.random((rows, WIDTH)) < np.linspace(0, 0.9, rows)[:, None]
        dense = rng.integers(1, 4, (rows, WIDTH)) * filled
        return CSR.from_scipy(csr_array(dense)), dense

    return matrix


def at(dense, pairs):
    return dense[pairs.row_of_entries(), pairs.indices]


@pytest.mark.parametrize("k", [1, 7, 500])
def test_best_sums_are_those_of_a_full_sort(draw, k):
    (weights, W), (table, T), (exclude, E) = draw(12), draw(WIDTH), draw(12)
    scale = (np.arange(WIDTH) % 3).astype(np.float32)
    expected = W @ T * scale * (E == 0)
    found = best_sums(weights, table, scale, k, exclude)
    assert_array_equal(found.values, at(expected, found))
    for row, scores in enumerate(expected):
        best = sorted(scores[scores > 0], reverse=True)[:k]
        assert found.take(np.array([row])).values.tolist() == best


@pytest.mark.parametrize("valued", [True, False])
def test_sums_at_pairs(draw, valued):
    (members, M), (table, T), (pairs, _) = draw(12), draw(WIDTH), draw(12)
    if not valued:
        table, T = table.with_values(None), 1 * (T > 0)
    sums, largest, count = sums_at(members, [members.values, -(members.values**2)], table, pairs)
    assert_array_equal(sums, [at(M @ T, pairs), at(-(M**2) @ T, pairs)])
    assert_array_equal(largest, at(((M > 0)[:, :, None] * T).max(axis=1), pairs))
    assert_array_equal(count, at(1 * (M > 0) @ (T > 0), pairs))


def test_neighbour_means(draw):
    (marks, M), (table, T), (pairs, _) = draw(12), draw(WIDTH), draw(12)
    T = T * ((T > 0).cumsum(axis=1) <= 5)
    expected = M @ T.T / T.sum(axis=1).clip(min=1)
    assert_allclose(neighbour_means(marks, table, 5, pairs), at(expected, pairs), rtol=1e-6)


def test_ranks_and_shares_of_the_best(draw):
    pairs, _ = draw(12)
    scores, rows = pairs.values - 2.5, pairs.row_of_entries()
    same_row = rows[:, None] == rows
    both = np.array([scores, -scores])
    expected = (same_row & (both[:, None] >= both[:, :, None])).sum(axis=2)
    assert_array_equal(ranks(pairs, both), expected)
    assert_allclose(against_best(pairs, both), both / (same_row * abs(scores)).max(axis=1))


def test_products_of_vectors(draw):
    (own, W), (pairs, _) = draw(12), draw(12)
    vectors = np.random.default_rng(1).standard_normal((WIDTH, 128), np.float32)
    expected = [at(W @ band @ band.T, pairs) for band in np.hsplit(vectors, 2)]
    assert_allclose(band_products(own, vectors, pairs), expected, atol=1e-3)

    inverse_norms = 1 / np.linalg.norm(vectors[:, :64], axis=1)
    units = vectors[:, :64] * inverse_norms[:, None]
    cosines = (W > 0)[:, :, None] * (units @ units.T).clip(min=0)
    expected = cosines.max(axis=1), (cosines**2).sum(axis=1), (cosines**8).sum(axis=1)
    found = closeness(own, vectors, inverse_norms, pairs)
    assert_allclose(found, [at(each, pairs) for each in expected], atol=1e-4)


@pytest.mark.parametrize("users, items, groups", [(600, 400, 20), (30, 400, 3), (600, 12, 3)])
def test_item_vectors_match_a_full_decomposition(users, items, groups):
    together = np.arange(users)[:, None] % groups == np.arange(items) % groups
    X = np.random.default_rng(0).random((users, items)) < np.where(together, 0.5, 0.01)
    vectors = item_vectors(CSR.from_scipy(csr_array(X)), 64, 0, 1)[:, :groups]
    degrees = np.outer(X.sum(axis=1), X.sum(axis=0)).clip(min=1)
    _, values, right = np.linalg.svd(X / np.sqrt(degrees))
    expected = right[:groups].T * values[:groups]
    assert_allclose(vectors @ vectors.T, expected @ expected.T, atol=1e-4)
