import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from suchlike.core.csr import CSR
from suchlike.factorization.vectors import embed


def histories():
    """Four tastes, and then a user and an item without events."""
    shares_taste = np.arange(200)[:, None] % 4 == np.arange(60) % 4
    took = np.random.default_rng(0).random((200, 60)) < np.where(shares_taste, 0.5, 0.02)
    return CSR.from_scipy(csr_array(np.pad(took, (0, 1))))


def test_the_nearest_vector_shares_a_taste():
    for vectors in embed(histories()):
        assert not vectors[-1].any()
        cosines = vectors[:-1] @ vectors[:-1].T
        assert_allclose(cosines.diagonal(), 1, atol=1e-5)
        np.fill_diagonal(cosines, -1)
        assert np.mean(cosines.argmax(axis=1) % 4 == np.arange(len(cosines)) % 4) > 0.97


def test_threads_do_not_defeat_the_seed():
    first, *others = (np.vstack(embed(histories(), seed=7, threads=n)) for n in (1, 1, 2, 2))
    assert_array_equal(others, [first] * 3)
    assert (np.vstack(embed(histories(), seed=8)) != first).any()


def test_a_log_without_events():
    users, items = embed(CSR.from_scipy(csr_array((3, 2))))
    assert_array_equal(np.vstack([users, items]), np.zeros((5, 64)))
