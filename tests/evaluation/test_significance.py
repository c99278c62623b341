import numpy as np
import pytest
from scipy import stats

from suchlike.evaluation.significance import estimate, paired


def test_agrees_with_scipy():
    first, second = np.random.default_rng(0).random((2, 30))
    test = stats.ttest_rel(first, second)
    expected = ((first - second).mean(), *test.confidence_interval(), test.pvalue)
    assert paired(first, second) == pytest.approx(expected)


def test_no_spread_and_too_few_samples():
    assert paired(np.ones(3), np.ones(3)) == (0, 0, 0, 1)
    assert np.isnan(estimate(np.ones(1))[1:]).all()
