from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from suchlike.engine.dense import Dense, serial_blas
from tests.brute_force import LARGEST, as_lists, ranked

RNG = np.random.default_rng(0)
SCORES = RNG.choice([np.nan, -np.inf, -2, 0, 1e-42, 0.5, 1, 3, np.inf], (150, 150))
POPULARITY = RNG.integers(4, size=150)


@pytest.mark.parametrize("k", [1, 7, 500])
@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("outside", [False, True])
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_lists_match_a_full_sort(k, positive, outside, share):
    rng = np.random.default_rng(k)
    allowed, queries = rng.random(150) < share, rng.integers(150, size=40)
    wanted = np.where(allowed & ((SCORES > 0) | (not positive)), SCORES, np.nan)
    if not outside:
        np.fill_diagonal(wanted, np.nan)
    signal = Dense(SCORES.__getitem__, POPULARITY, positive, outside, batch=7)
    for threads in 1, 3:
        found = signal.top_k(k, queries, allowed, threads)
        assert as_lists(found) == ranked(wanted[queries], POPULARITY, k)


def test_pairs_come_back_in_the_order_asked():
    queries, candidates = np.random.default_rng(1).integers(150, size=(2, 400))
    wanted = SCORES[queries, candidates].clip(-LARGEST, LARGEST).astype(np.float32)
    for pairs in None, lambda queries, candidates: SCORES[queries, candidates]:
        signal = Dense(SCORES.__getitem__, POPULARITY, batch=16, pairs=pairs)
        np.testing.assert_array_equal(signal.score(queries, candidates, 2), wanted)


def test_an_adjustment_comes_before_selection_and_reaches_pairs():
    def drop_the_best(queries, scores):
        scores[scores > 1] = np.nan

    plain = Dense(SCORES.__getitem__, POPULARITY, pairs=lambda *pair: SCORES[pair])
    signal = plain.adjusted(drop_the_best)
    assert signal.top_k(3).values.tolist() == [1] * 450
    assert np.isnan(signal.score(*np.nonzero(SCORES > 1))).all()


def test_blas_is_serial_on_a_thread_that_comes_after_another():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    def threads_inside():
        with serial_blas():
            return threads()

    before = threads()
    assert threads_inside() == {1}
    with ThreadPoolExecutor(1) as other:
        assert other.submit(threads_inside).result() == {1}
    assert threads() == before


def test_blas_is_serial_on_whichever_thread_asks():
    def threads():
        with serial_blas():
            return min(
                each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"
            )

    with ThreadPoolExecutor(1) as pool:
        assert threads() == pool.submit(threads).result() == threads() == 1
