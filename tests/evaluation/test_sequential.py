"""Seeded experiments, looked at every day."""

import numpy as np
import pytest

from suchlike.evaluation.sequential import Sample, boundary, compare_arms, is_even

DAYS = 30


def looks(rng, people, rate, lift=0.0):
    """Each day's comparison. People come back, and some click far more than others."""
    keenness, is_b = rng.gamma(0.5, 2 * rate, people), rng.random(people) < 0.5
    visits = rng.random((DAYS, people)) < 0.08
    clicks = np.zeros(visits.shape, int)
    clicks[visits] = rng.poisson((keenness * (1 + lift * is_b))[visits.nonzero()[1]])
    for total, has_come in zip(clicks.cumsum(0), visits.cumsum(0) > 0, strict=True):
        yield Sample.of(total[has_come & ~is_b]), Sample.of(total[has_come & is_b])


def test_identical_arms_are_seldom_called_different_though_a_t_test_often_would():
    rng, called, by_t_test = np.random.default_rng(0), 0, 0
    for _ in range(100):
        days = list(looks(rng, 2000, 0.3))
        called += any(compare_arms(a, b).winner for a, b in days)
        by_t_test += any(
            (a.mean - b.mean) ** 2 > 1.96**2 * (a.variance + b.variance) for a, b in days
        )
    assert called <= 5 < 15 < by_t_test


def test_a_lift_of_a_tenth_is_found_and_every_interval_holds_it():
    results = [compare_arms(*day) for day in looks(np.random.default_rng(0), 40_000, 0.3, 0.1)]
    assert {result.winner for result in results} == {None, "B"} and results[-1].winner == "B"
    assert all(result.low < 0.1 < result.high for result in results)
    assert all((result.low > 0) == (result.winner == "B") for result in results)


def test_the_traffic_that_is_said_to_be_needed_finds_the_lift_four_times_in_five():
    rng = np.random.default_rng(0)

    def sample(visitors, rate):
        return Sample.of(rng.random(visitors // 2) < rate)

    needed = 4000 + compare_arms(sample(4000, 0.3), sample(4000, 0.3)).more_visitors
    found = [compare_arms(sample(needed, 0.3), sample(needed, 0.33)).winner for _ in range(300)]
    assert found.count("B") / 300 == pytest.approx(0.8, abs=0.12)


def test_the_boundary_is_where_the_mixture_of_likelihood_ratios_reaches_20():
    visitors, drifts = 5000, np.linspace(-0.3, 0.3, 60_001)
    prior = np.exp(-2000 * drifts**2 / 2)
    total = boundary(visitors, 0.05) * visitors**0.5
    ratios = np.exp(drifts * total - visitors * drifts**2 / 2)
    assert np.average(ratios, weights=prior) == pytest.approx(20)


def test_little_data_gives_no_interval_and_an_arm_without_clicks_loses():
    none, few, many = (Sample.of(np.arange(500) < count) for count in (0, 9, 60))
    assert compare_arms(none, few) == (None, None, None, None, None)
    assert compare_arms(Sample.of(np.zeros(0)), many).winner is None
    assert compare_arms(none, many) == (None, None, None, "B", None)
    assert compare_arms(many, none)[:2] == (-1, -1)


def test_an_uneven_split_is_noticed():
    first = (np.random.default_rng(0).random(20_000) < 0.5).cumsum().tolist()
    assert all(is_even(first[n], n + 1 - first[n]) for n in range(0, 20_000, 20))
    assert is_even(0, 0) and not is_even(10_000, 9_000)
