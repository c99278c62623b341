import numpy as np
import pytest

from suchlike import neighbors, score_pairs
from suchlike.measures import MEASURES
from suchlike.measures.custom import ranks_disjoint_pairs
from tests.brute_force import (
    STRATEGIES,
    as_lists,
    assert_best,
    force,
    presence,
    random_matrix,
    ranked,
)
from tests.measures.survey import SURVEY, cells, textbook

PAIR = np.array([[1] * 5 + [0] * 15, [1] * 3 + [0] * 2 + [1] * 4 + [0] * 11])  # (3, 2, 4, 11)
MATRIX = random_matrix(0, 150, 30, density=0.12)
CELLS = cells(presence(MATRIX))


def expected_scores(formula, kind):
    scores = textbook(formula, *CELLS)
    scores = 1 / (1 + scores) if "D" in kind else scores
    listed = (CELLS[0] > 0) | ("Z" in kind)
    return np.where(listed & ~np.eye(len(scores), dtype=bool), scores, np.nan)


def test_the_survey_is_whole():
    assert len(SURVEY) == 76
    assert sum("Z" in kind for kind, _, _ in SURVEY.values()) == 36


@pytest.mark.parametrize("name", SURVEY)
def test_value_at_a_known_point(name):
    kind, value, _ = SURVEY[name]
    expected = pytest.approx(1 / (1 + value) if "D" in kind else value, rel=1e-5)
    assert score_pairs(PAIR, [(0, 1)], name)[0] == expected
    assert neighbors(PAIR, 1, name)[0, 1] == expected


@pytest.mark.parametrize("name", SURVEY)
def test_lists_equal_brute_force_and_are_identical_on_every_path(name, monkeypatch):
    kind, _, formula = SURVEY[name]
    results = []
    for strategy in STRATEGIES:
        force(monkeypatch, strategy)
        results.append(neighbors(MATRIX, 12, name))
    scores = expected_scores(formula, kind)
    assert_best(results[0], scores, 12, tolerance=1e-6)
    assert all(as_lists(result) == as_lists(results[0]) for result in results)
    if name != "pearson_heron_2":  # cos(π/2) is 0 here, and 6e-17 in NumPy
        assert as_lists(results[0]) == ranked(scores, np.diff(MATRIX.indptr), 12)


@pytest.mark.parametrize("name", SURVEY)
def test_a_formula_is_known_to_rank_disjoint_pairs_just_where_the_survey_says(name):
    kind, _, formula = SURVEY[name]
    formula = MEASURES[name].formula if name == "cole" else formula
    assert ranks_disjoint_pairs(f"1/(1+{formula})" if "D" in kind else formula) == ("Z" in kind)


@pytest.mark.parametrize("name", [name for name in MEASURES if MEASURES[name].ranks_like])
def test_measures_said_to_rank_alike_do(name):
    pairs = [(0, candidate) for candidate in range(4, 150)]
    matrix = random_matrix(1, 150, 200, density=0.2)
    own, leader = (score_pairs(matrix, pairs, m) for m in (name, MEASURES[name].ranks_like))
    order = np.argsort(leader)[: (~np.isnan(leader)).sum()]
    assert (np.diff(own[order].astype(float)) >= -1e-6).all()


@pytest.mark.parametrize(
    ("name", "params", "value"),
    [
        ("tversky", {"alpha": 0.8, "beta": 0.2}, 0.555556),
        ("weighted_matches", {}, 0.405941),
        ("sqrt_damped_matches", {}, 0.512854),
        ("log_damped_matches", {}, 0.477575),
        ("conditional_probability", {}, 0.6),
        ("lift", {}, 1.71429),
        ("pmi", {}, 0.538997),
        ("npmi", {}, 0.284113),
        ("llr", {}, 1.77029),
        ("signed_llr", {}, 1.77029),
    ],
)
def test_other_measures_at_the_known_point(name, params, value):
    assert neighbors(PAIR, 1, name, params=params)[0, 1] == pytest.approx(value, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "value"), [("cole", 0.238095), ("peirce", 0.4), ("tarantula", 2.78571)]
)
def test_asymmetric_measures_take_b_from_the_query(name, value):
    assert neighbors(PAIR, 1, name)[1, 0] == pytest.approx(value, rel=1e-5)


def test_avoidance_is_negative_only_in_the_signed_ratio():
    apart = np.array([[1, 1, 0, 0], [0, 0, 1, 1]])
    assert neighbors(apart, 1, "llr")[0, 1] == pytest.approx(8 * np.log(2))
    assert neighbors(apart, 1, "signed_llr")[0, 1] == pytest.approx(-8 * np.log(2))


@pytest.mark.parametrize("strategy", ["track", "scan"])
@pytest.mark.parametrize(
    ("formula", "kind"),
    [
        ("a/(a+0.3*b+0.7*c)", "S"),
        ("-a", "SZ"),
        ("d - 2*abs(b-c)", "SZ"),
        ("c**1.5 - exp(a/4)", "SZ"),
        ("min(a, 2) * (b > c) - (d <= 20)", "SZ"),
    ],
)
def test_own_formulas(formula, kind, strategy, monkeypatch):
    force(monkeypatch, strategy)
    expected = ranked(expected_scores(formula, kind), np.diff(MATRIX.indptr), 12)
    assert as_lists(neighbors(MATRIX, 12, formula)) == expected


@pytest.mark.parametrize("strategy", ["track", "scan"])
def test_the_log_likelihood_ratio_equals_its_definition(strategy, monkeypatch):
    force(monkeypatch, strategy)
    a, b, c, d = CELLS
    margins = [(a + b, a + c), (a + b, b + d), (c + d, a + c), (c + d, b + d)]
    with np.errstate(all="ignore"):
        terms = [
            o * np.log(o * 30 / (row * col)) for o, (row, col) in zip(CELLS, margins, strict=True)
        ]
    scores = 2 * np.nansum(terms, axis=0)
    np.fill_diagonal(scores, np.nan)
    assert_best(neighbors(MATRIX, 12, "llr"), scores, 12)
