import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from suchlike.content import fit_signals
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.data import read_catalog
from suchlike.measures import KNNConfig, MeasureConfig
from suchlike.personal import Log, fit, unpack
from suchlike.personal.fit import fit_stage
from suchlike.personal.holdouts import Scheme, holdouts, scheme_for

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
    return Log(rows.with_values(ratings), rows.values.astype(np.int64), KNNConfig(COSINE, 50, by))


def with_catalog(log):
    """Without item 0, and with ids that sort the other way round."""
    items = np.arange(ITEMS)[:0:-1]
    table = pl.DataFrame({"item": 999 - items, "brand": [f"brand{item // 6}" for item in items]})
    rows = np.append(-1, np.argsort(items)).astype(np.int32)
    return replace(log, columns=fit_signals(read_catalog(table)), catalog_row=rows)


@pytest.fixture(scope="module", params=["items", "users"])
def fitted(request):
    log = with_catalog(drifting_log(request.param))
    return log, *fit_stage(log, threads=1)


def everyone(stage, log, allowed=None, threads=1):
    return stage.candidates(log.histories, np.arange(len(log.histories)), allowed, threads)


def assert_same(first, second):
    for part in "indptr", "indices", "values":
        assert_array_equal(getattr(first, part), getattr(second, part))


def basket(*items):
    return CSR.from_sizes(np.array([len(items)]), np.array(items, int), None, ITEMS)


def test_it_learns_that_the_newest_items_matter(fitted):
    log, stage, facts = fitted
    assert facts["gain"]["ndcg"]["low"] > 0
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    assert sum(facts["shares"].values()) == pytest.approx(1)
    newest = log.histories.indices[log.times == 20]
    ahead = (everyone(stage, log).head(1).indices - newest) % ITEMS
    assert (ahead < 15).mean() > 0.8


def test_lists_are_new_positive_and_best_first(fitted):
    log, stage, _ = fitted
    lists = everyone(stage, log)
    assert lists.sizes().min() >= 20
    assert not lists.to_scipy().multiply(log.histories.to_scipy()).nnz
    assert lists.values.min() > 0
    assert (np.diff(lists.values)[lists.position_of_entries()[1:] > 0] <= 0).all()


def test_one_user_gets_what_all_do(fitted):
    log, stage, _ = fitted
    lists = everyone(stage, log, threads=3)
    for user in np.arange(0, USERS, 37)[:, None]:
        assert_same(stage.candidates(log.histories.take(user), user), lists.take(user))


def test_the_mask_applies_before_the_cut(fitted, monkeypatch):
    log, stage, _ = fitted
    monkeypatch.setattr("suchlike.personal.proposals.CANDIDATES", 10)
    lists = everyone(stage, log, np.arange(ITEMS) % 4 == 0)
    assert (lists.indices % 4 == 0).all()
    assert np.median(lists.sizes()) == 10
    assert not len(everyone(stage, log, np.zeros(ITEMS, bool)).indices)


def test_an_anonymous_basket_shows_nothing_that_rests_on_one_person(fitted):
    log, stage, _ = fitted
    X = log.histories.with_values(None).to_scipy().toarray()
    shared = X.T @ X
    for items in (5,), (200, 7, 90):
        listed = stage.candidates(basket(*items), np.array([-1])).indices
        assert len(listed) >= 10
        assert not set(listed) & set(items)
        assert (shared[list(items)].max(axis=0) == 1).any()
        assert shared[list(items)].max(axis=0)[listed].min() >= 2


def test_a_basket_is_newer_than_the_history(fitted):
    log, stage, _ = fitted
    own = log.histories.take(np.array([0])).indices
    added = (log.histories.indices[log.times == 20][0] + np.array([100, 103, 106])) % ITEMS
    listed = stage.candidates(basket(*own, *added), np.array([0])).indices[:10]
    assert ((listed - added[0]) % ITEMS < 25).any()


def test_nothing_in_gives_nothing_out(fitted):
    _, stage, _ = fitted
    assert stage.candidates(basket(), np.array([-1])).sizes().tolist() == [0]
    nobody = np.empty(0, int)
    assert not len(stage.candidates(basket().take(nobody), nobody))


def test_shares_add_up(fitted):
    log, stage, facts = fitted
    own = log.histories.take(np.array([3]))
    items = np.append(stage.candidates(own, np.array([3])).indices[:5], own.indices[0])
    shares = stage.shares(own, 3, items)
    assert set(shares) == set(facts["shares"]) >= {"catalogue", "recency"}
    assert_allclose(sum(shares.values()), [1, 1, 1, 1, 1, 0], atol=1e-5)


def test_the_catalogue_is_joined_by_row(fitted):
    table = fitted[1].featurizer.tables.nearest["catalog"]
    assert_array_equal(table.indices // 6, table.row_of_entries() // 6)
    assert table.sizes().tolist() == [0] + [4] * 5 + [5] * (ITEMS - 6)


def test_packing_and_refitting_keep_the_lists(fitted):
    log, stage, _ = fitted
    facts, arrays = stage.pack()
    assert all(array.ndim == 1 for array in arrays.values())
    lists = everyone(stage, log)
    assert_same(everyone(unpack(json.loads(json.dumps(facts)), arrays, log), log), lists)
    assert_same(everyone(stage.refitted(log, 2), log), lists)


def test_refitting_takes_a_log_of_another_kind(fitted):
    log, stage, _ = fitted
    larger = drifting_log(users=USERS + 30).histories.with_values(None)
    bare = Log(larger, None, log.first_stage)
    lists = everyone(stage.refitted(bare, 1), bare)
    assert lists.sizes().min() >= 20
    assert np.isfinite(lists.values).all()


def test_threads_change_nothing():
    (one, facts), (three, same) = (fit_stage(drifting_log(), seed=5, threads=n) for n in (1, 3))
    assert facts == same
    for name, array in one.pack()[1].items():
        assert_array_equal(array, three.pack()[1][name])


def test_a_stage_that_does_not_win_is_dropped(monkeypatch):
    margins = fit.margins_of
    monkeypatch.setattr(fit, "margins_of", lambda *given: -margins(*given))
    stage, facts = fit_stage(drifting_log(), learner="oasis", threads=1)
    assert stage is None
    assert facts["learners"] == ["OASIS"]
    assert "not kept" in facts["notes"][0]


@pytest.mark.parametrize("users", [0, 1, 50])
def test_a_small_log_is_declined(users):
    stage, facts = fit_stage(drifting_log(users=users), threads=1)
    assert stage is None
    assert "it takes 200 users" in facts["notes"][0]


def test_an_unknown_learner_is_refused():
    with pytest.raises(InputError, match="Did you mean 'OASIS'"):
        fit_stage(drifting_log(), learner="oasys")


def test_hidden_events_are_disjoint_and_come_after_the_known():
    log = drifting_log()
    one_visit_each = replace(log, times=log.times + 100 * log.histories.row_of_entries())
    logs = {
        Scheme.PERIODS: log,
        Scheme.LATEST: one_visit_each,
        Scheme.RANDOM: replace(log, times=None),
    }
    steps = log.histories.with_values(log.times).to_scipy().toarray()
    for scheme, each in logs.items():
        assert scheme_for(each) is scheme
        times_hidden = 0
        for known, hidden in holdouts(each, scheme, 0):
            known, hidden = (r.to_scipy().toarray() > 0 for r in (known.histories, hidden))
            assert not (known & hidden).any()
            assert hidden.sum() == pytest.approx(0.1 * len(log.times), rel=0.05)
            if scheme is not Scheme.RANDOM:
                assert ((steps * known).max(axis=1) < np.where(hidden, steps, 99).min(axis=1)).all()
            times_hidden += hidden
        assert times_hidden.max() == 1
