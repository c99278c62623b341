import numpy as np
import pytest

from suchlike.evaluation import splits

rng = np.random.default_rng(0)
USER, ITEM, TIME = (
    rng.integers(-1, 200, 3000),
    rng.integers(25, size=3000),
    rng.integers(90, size=3000),
)


def pairs(mask):
    return set(zip(USER[mask].tolist(), ITEM[mask].tolist(), strict=True))


def test_by_time_trains_only_on_the_past():
    held = splits.by_time(TIME, 0.25)
    assert TIME[~held].max() < TIME[held].min()
    assert held.mean() == pytest.approx(0.25, abs=0.02)
    assert splits.by_time(np.arange(16), 0.25).tolist() == [False] * 12 + [True] * 4


def test_last_event_takes_the_last_moment_of_users_who_have_two():
    user, time = np.array([0, 0, 0, 1, 1, -1, -1]), np.array([7, 3, 7, 5, 5, 1, 2])
    assert np.flatnonzero(splits.last_event(user, time)).tolist() == [0, 2]


def test_per_user_keeps_repeats_together_and_everyone_a_history():
    held = splits.per_user(USER, ITEM, 0.3, seed=1)
    assert not pairs(held) & pairs(~held)
    assert set(USER[~held]) == set(USER)
    assert (USER[held] >= 0).all()
    assert held.mean() == pytest.approx(0.3, abs=0.03)


def test_the_seed_decides_and_the_order_of_events_does_not():
    order = np.random.default_rng(1).permutation(3000)
    held = splits.per_user(USER, ITEM, 0.3, seed=1)
    assert (splits.per_user(USER[order], ITEM[order], 0.3, seed=1) == held[order]).all()
    assert (splits.per_user(USER, ITEM, 0.3, seed=2) != held).any()


def test_folds_share_out_each_users_items_evenly():
    fold = splits.folds(USER, ITEM, 4, seed=0)
    assert sum(len(pairs(fold == number)) for number in range(4)) == len(pairs(USER >= 0))
    counts = [len(pairs((fold == number) & (USER == 7))) for number in range(4)]
    assert max(counts) - min(counts) <= 1
