import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from suchlike.content import fit_signals
from suchlike.core.csr import CSR
from suchlike.core.storage.sections import Arrays
from suchlike.data import read_catalog
from suchlike.evaluation.splits import Scheme, scheme_for, tenths
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.recommenders.features.columns import ColumnFeatures
from suchlike.recommenders.features.history.tables import Histories
from suchlike.recommenders.query import ANONYMOUS, Query
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.recommenders.user_ranker import UserRanker
from suchlike.training.user_ranker import fit_user_ranker, refit_user_ranker

USERS, ITEMS = 420, 360
COSINE = MeasureConfig("cosine", binary=True)


def drifting_log(by="items", users=USERS):
    """Items lie on a ring and each user moves along it, so the newest items say what is next."""
    rng = np.random.default_rng(0)
    places = (
        rng.integers(ITEMS, size=(users, 1)) + rng.integers(1, 6, (users, 20)).cumsum(1)
    ) % ITEMS
    steps = np.zeros((users, ITEMS))
    np.put_along_axis(steps, places, np.arange(1, 21), axis=1)
    rows = CSR.from_scipy(csr_array(steps))
    ratings = rng.integers(1, 6, len(rows.indices)) * 1.0
    return Histories(
        rows.with_values(ratings), rows.values.astype(np.int64), KNNConfig(COSINE, 50, by)
    )


def columns():
    """Without item 0, and with ids that sort the other way round."""
    items = np.arange(ITEMS)[:0:-1]
    table = pl.DataFrame({"item": 999 - items, "brand": [f"brand{item // 6}" for item in items]})
    rows = np.append(-1, np.argsort(items)).astype(np.int32)
    return ColumnFeatures(fit_signals(read_catalog(table)), rows)


@pytest.fixture(scope="module", params=["items", "users"])
def fitted(request):
    log = drifting_log(request.param)
    return log, *fit_user_ranker(log, columns(), ITEMS)


def everyone(stage, log, allowed=None, threads=1):
    query = Query.of_users(np.arange(len(log.rows)), log.rows)
    return stage.recommender.top_k(query, ITEMS, allowed, threads)


def assert_same(first, second):
    for part in "indptr", "indices", "values":
        assert_array_equal(getattr(first, part), getattr(second, part))


def cart(*items, user=ANONYMOUS, history=()):
    context, seen = (
        CSR.of_row(np.array(x, int), None, ITEMS) for x in (items, sorted({*items, *history}))
    )
    return Query(np.array([user]), context, seen, seen)


def test_it_learns_that_the_newest_items_matter(fitted):
    log, stage, facts = fitted
    assert facts.comparison.gain[1] > 0
    assert facts.unpack(json.loads(json.dumps(facts.pack(), allow_nan=False))) == facts
    assert sum(facts.shares.values()) == pytest.approx(1)
    newest = log.rows.indices[log.times == 20]
    ahead = (everyone(stage, log).head(1).indices - newest) % ITEMS
    assert (ahead < 15).mean() > 0.8


def test_lists_are_new_positive_and_best_first(fitted):
    log, stage, _ = fitted
    lists = everyone(stage, log)
    assert lists.sizes().min() >= 20
    assert not lists.to_scipy().multiply(log.rows.to_scipy()).nnz
    assert lists.values.min() > 0
    assert (np.diff(lists.values)[lists.position_of_entries()[1:] > 0] <= 0).all()


def test_one_user_gets_what_all_do(fitted):
    log, stage, _ = fitted
    lists = everyone(stage, log, threads=3)
    for user in np.arange(0, USERS, 37)[:, None]:
        query = Query.of_users(user, log.rows.take(user))
        assert_same(stage.recommender.top_k(query, ITEMS), lists.take(user))


def test_the_mask_applies_before_the_cut(fitted, monkeypatch):
    log, stage, _ = fitted
    monkeypatch.setattr("suchlike.recommenders.features.history.fusion.CANDIDATES", 10)
    lists = everyone(stage, log, np.arange(ITEMS) % 4 == 0)
    assert (lists.indices % 4 == 0).all()
    assert np.median(lists.sizes()) == 10
    assert not len(everyone(stage, log, np.zeros(ITEMS, bool)).indices)


def test_an_anonymous_cart_shows_nothing_that_rests_on_one_person(fitted):
    log, stage, _ = fitted
    X = log.rows.with_values(None).to_scipy().toarray()
    shared = X.T @ X
    for items in (5,), (200, 7, 90):
        listed = stage.recommender.top_k(cart(*items), ITEMS).indices
        assert len(listed) >= 10
        assert not set(listed) & set(items)
        assert (shared[list(items)].max(axis=0) == 1).any()
        assert shared[list(items)].max(axis=0)[listed].min() >= 2


def test_a_known_users_cart_sees_only_what_an_anonymous_one_does(fitted):
    log, stage, _ = fitted
    own, top_k = log.rows.row(0)[0], stage.recommender.top_k
    assert_same(top_k(cart(200, user=0, history=own), 50), top_k(cart(200, history=own), 50))


def test_nothing_in_gives_nothing_out(fitted):
    _, stage, _ = fitted
    assert stage.recommender.top_k(cart(), 10).sizes().tolist() == [0]
    assert not len(stage.recommender.top_k(cart().take(np.empty(0, int)), 10))


def test_shares_add_up(fitted):
    log, stage, facts = fitted
    own = log.rows.take(np.array([3]))
    query = Query.of_users(np.array([3]), own)
    items = np.append(stage.recommender.top_k(query, 5).indices, own.indices[0])
    shares = stage.recommender.explain(query, CSR.of_row(items, None, ITEMS))
    assert set(shares) == set(facts.shares) >= {"catalogue", "recency"}
    assert_allclose(sum(shares.values()), [1, 1, 1, 1, 1, 0], atol=1e-5)


def test_the_catalogue_is_joined_by_row(fitted):
    table = fitted[1].tables.nearest["catalog"]
    assert_array_equal(table.indices // 6, table.row_of_entries() // 6)
    assert table.sizes().tolist() == [0] + [4] * 5 + [5] * (ITEMS - 6)


def test_packing_and_refitting_keep_the_lists(fitted):
    log, stage, _ = fitted
    facts, arrays = stage.pack()
    assert all(array.ndim == 1 for array in arrays.values())
    lists = everyone(stage, log)
    loaded = UserRanker.unpack(json.loads(json.dumps(facts)), Arrays(arrays), log, ITEMS)
    assert_same(everyone(loaded, log), lists)
    assert_same(everyone(refit_user_ranker(stage, log, columns(), ITEMS, threads=2), log), lists)


def test_refitting_takes_a_log_of_another_kind(fitted):
    log, stage, _ = fitted
    larger = drifting_log(users=USERS + 30).rows.with_values(None)
    bare = Histories(larger, None, log.knn)
    lists = everyone(refit_user_ranker(stage, bare, columns(), ITEMS), bare)
    assert lists.sizes().min() >= 20
    assert np.isfinite(lists.values).all()


def test_threads_change_nothing():
    (one, facts), (three, same) = (
        fit_user_ranker(drifting_log(), None, ITEMS, seed=5, threads=n) for n in (1, 3)
    )
    assert facts == same
    for name, array in one.pack()[1].items():
        assert_array_equal(array, three.pack()[1][name])


def test_a_stage_that_does_not_win_is_dropped(monkeypatch):
    total = Scorer.total
    monkeypatch.setattr(Scorer, "total", lambda *given: -total(*given))
    stage, facts = fit_user_ranker(drifting_log(), None, ITEMS, learner="oasis")
    assert stage is None
    assert facts.comparison.gain[2] < 0
    assert "not kept" in facts.notes[0]


@pytest.mark.parametrize("users", [0, 1, 50])
def test_a_small_log_is_declined(users):
    stage, facts = fit_user_ranker(drifting_log(users=users), None, ITEMS)
    assert stage is None
    assert "it takes 200 users" in facts.notes[0]


def test_hidden_events_are_disjoint_and_come_after_the_known():
    log = drifting_log()
    one_visit_each = replace(log, times=log.times + 100 * log.rows.row_of_entries())
    logs = {
        Scheme.PERIODS: log,
        Scheme.LATEST: one_visit_each,
        Scheme.RANDOM: replace(log, times=None),
    }
    steps = log.rows.with_values(log.times).to_scipy().toarray()
    for scheme, each in logs.items():
        assert scheme_for(each.rows, each.times) is scheme
        times_hidden = 0
        for known, hidden in tenths(each.rows, each.times, scheme, 0):
            known, hidden = (log.rows.where(m).to_scipy().toarray() > 0 for m in (known, hidden))
            assert not (known & hidden).any()
            assert hidden.sum() == pytest.approx(0.1 * len(log.times), rel=0.05)
            if scheme is not Scheme.RANDOM:
                assert ((steps * known).max(axis=1) < np.where(hidden, steps, 99).min(axis=1)).all()
            times_hidden += hidden
        assert times_hidden.max() == 1
