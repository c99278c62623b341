from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from suchlike.ranking.lists import arranged
from suchlike.ranking.objective import Objective
from tests.ranking.support import lambdas_by_swapping, ragged, triplets


def test_a_worked_example():
    lists = arranged(np.float32([0, 1, 0, 1, 1]), np.array([5]), seed=0)
    objective, back = Objective(lists, 1), lists.rows.argsort()
    assert objective(np.array([2, 1, 0.5, 0, -1])[lists.rows]) == pytest.approx(0.533333, abs=1e-6)
    lambdas = [-0.780596, 0.142818, -0.141855, 0.328180, 0.451453]
    hessians = [0.085084, 0.045824, 0.041855, 0.048054, 0.033061]
    assert_allclose(-objective.gradients[back], lambdas, atol=1e-6)
    assert_allclose(objective.hessians[back], hessians, atol=1e-6)


@pytest.mark.parametrize("grades", [2, 4, 30])
@pytest.mark.parametrize("spread", [0, 1, 15])
def test_gradients_match_swapping_every_pair(grades, spread):
    X, y, sizes = ragged(grades)
    lists = arranged(y, sizes, seed=1)
    scores = (X[lists.rows, 0] - y[lists.rows] / 3).round().astype(float) * spread  # many ties
    objective = Objective(lists, 1)
    objective(scores)
    for start, stop in pairwise(lists.starts):
        rows = lists.shuffled[start:stop]
        lambdas, hessians = lambdas_by_swapping(scores[rows], lists.grades[rows], lists.cuts)
        assert_allclose(-objective.gradients[rows], lambdas, atol=3e-6)
        assert_allclose(objective.hessians[rows], hessians, atol=3e-6)


def test_the_layout_holds_every_triplet_once():
    _, y, sizes = ragged()
    lists = arranged(y, sizes, seed=0)
    laid_out = [
        (lists.rows[i], lists.rows[j])
        for start, stop in pairwise(lists.starts)
        for i in range(start, stop)
        for j in range(lists.worse[i], stop)
    ]
    assert sorted(laid_out) == sorted(zip(*triplets(y, sizes), strict=True))
    assert lists.triplets() == len(laid_out)


def test_listing_the_relevant_first_does_not_flatter_equal_scores():
    lists = arranged(np.tile(np.float32([1, 0, 0, 0]), 2000), np.full(2000, 4), seed=0)
    by_chance = (1 + 1 / 2 + 1 / 3 + 1 / 4) / 4
    assert Objective(lists, 1)(np.zeros(8000)) == pytest.approx(by_chance, abs=0.02)
