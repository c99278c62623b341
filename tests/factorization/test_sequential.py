"""The FM over a row's latest items."""

import numpy as np
from numpy.testing import assert_allclose
from scipy.special import log_softmax

from suchlike.core.csr import CSR
from suchlike.factorization import sequential as fm


def test_the_gradient_is_that_of_the_softmax_loss():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((9, fm.FACTORS), np.float32) / 8
    items, ends, sizes = rng.integers(9, size=20, dtype=np.int32), [3, 7, 19], [3, 1, 8]

    def loss(vectors):
        contexts = np.array(
            [
                sum(fm.DECAY**back * vectors[items[end - 1 - back]] for back in range(size))
                for end, size in zip(ends, sizes, strict=True)
            ]
        )
        contexts /= np.linalg.norm(contexts, axis=1, keepdims=True)
        return -log_softmax(fm.SHARPNESS * contexts @ vectors[items[ends]].T, axis=1).trace()

    found = np.zeros_like(vectors)
    fm.add_gradients(vectors, items, np.array(ends), np.array(sizes, np.int32), found)
    for step in 1e-6 * rng.standard_normal((5, *vectors.shape)):
        change = (loss(vectors + step) - loss(vectors - step)) / 2
        assert_allclose(fm.SHARPNESS * (found * step).sum(), change, rtol=1e-3)


def test_items_that_follow_one_another_come_close():
    rng = np.random.default_rng(0)
    items = rng.integers(5, size=(2000, 1)) * 10 + rng.integers(10, size=(2000, 4))
    vectors = fm.next_item_vectors(CSR.from_sizes(np.full(2000, 4), items.ravel(), None, 51), 0)
    cosines, groups = vectors[:50] @ vectors[:50].T, np.arange(50) // 10
    is_alike = groups == groups[:, None]
    assert cosines[is_alike].min() > cosines[~is_alike].max()
    assert not vectors[50].any()
