from math import log

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.errors import InputError
from suchlike.measures.lin import BY_NAME, MEASURES, Ordinal, Strings, Taxonomy
from tests.brute_force import as_lists, assert_best, ranked


def of_strings(x, y, values):
    def trigrams(text):
        return {text[i : i + 3] for i in range(max(len(text) - 2, 1))}

    sets = [trigrams(value) for value in values]

    def information(features):
        return sum(log(len(sets) / sum(f in other for other in sets)) for f in features)

    x, y = trigrams(x), trigrams(y)
    return 2 * information(x & y) / (information(x) + information(y))


def of_paths(x, y, values):
    def information(path):
        return log(len(values) / sum(other[: len(path)] == path for other in values))

    ancestor = max((x[:depth] for depth in range(4) if x[:depth] == y[:depth]), key=len)
    return 2 * information(ancestor) / (information(x) + information(y))


def of_levels(x, y, values):
    def information(low, high):
        return log(len(values) / sum(low <= value <= high for value in values))

    return 2 * information(min(x, y), max(x, y)) / (information(x, x) + information(y, y))


def words(rng, longest):
    return [rng.choice(list("abé"), rng.integers(1, longest + 1)).tolist() for _ in range(50)]


CASES = {
    "lin_strings": (of_strings, lambda rng: list(map("".join, words(rng, 7)))),
    "lin_taxonomy": (of_paths, lambda rng: words(rng, 3)),
    "lin_ordinal": (of_levels, lambda rng: rng.geometric(0.15, 50).tolist()),
}


def test_each_is_declared():
    assert {measure.name for measure in MEASURES} == set(BY_NAME) == set(CASES)


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("k", [1, 5, 100])
def test_lists_and_pairs_match_the_definition(name, k):
    reference, draw = CASES[name]
    rng = np.random.default_rng(k)
    present = draw(rng)
    signal = BY_NAME[name]([None, *present, float("nan"), ""])
    wanted = np.full((53, 53), np.nan)
    wanted[1:51, 1:51] = [[reference(x, y, present) for y in present] for x in present]
    queries, candidates = np.indices(wanted.shape).reshape(2, -1)
    np.testing.assert_allclose(signal.score(queries, candidates), wanted.ravel(), 1e-5, 1e-6)

    wanted[wanted < 1e-9] = np.nan
    assert_best(signal.for_values([present[7], None]).top_k(k), wanted[[8, 0]], k)
    np.fill_diagonal(wanted, np.nan)
    assert_best(signal.top_k(k), wanted, k)
    allowed, some = rng.random(53) < 0.4, np.array([9, 0, 3])
    assert_best(signal.top_k(k, some, allowed), np.where(allowed, wanted, np.nan)[some], k)


@pytest.mark.parametrize("k", [1, 4, 30])
@pytest.mark.parametrize("share", [0, 0.2, 1])
def test_ordinal_lists_skip_no_better_value(monkeypatch, k, share):
    monkeypatch.setattr("suchlike.measures.lin.ordinal._LEVELS_AT_ONCE", 3)
    rng = np.random.default_rng(k)
    values = np.concatenate([rng.integers(200, size=400), rng.choice([20, 90, 91, np.nan], 200)])
    popularity, allowed = rng.integers(5, size=600), rng.random(600) < share
    signal = Ordinal.of(values, popularity)
    scores = signal.score(*np.indices((600, 600)).reshape(2, -1)).reshape(600, 600)
    wanted = np.where(allowed & (scores > 0) & ~np.eye(600, dtype=bool), scores, np.nan)
    assert as_lists(signal.top_k(k, allowed=allowed, threads=2)) == ranked(wanted, popularity, k)


def pair(signal, query, candidate):
    return signal.score(np.array([query]), np.array([candidate]))[0]


def test_the_examples_of_the_paper():
    grades = Ordinal.of(np.arange(5).repeat([1, 2, 10, 4, 3]))  # from excellent to awful
    found = grades.score(np.array([0, 1, 0, 1]), np.array([1, 3, 3, 13]))
    assert found == pytest.approx([0.716122, 0.341036, 0.233558, 0.114081], abs=1e-6)
    assert pair(Strings.of(["ABCD", "abce", "bcde", "xyz"]), 0, 1) == pytest.approx(0.4)
    places = Taxonomy.of(["land > hill", "Land>coast", ["land"], "sea > coast"])
    assert pair(places, 0, 1) == pytest.approx(log(3 / 4) / log(1 / 4))
    assert pair(places, 1, 3) == 0


def test_what_was_never_seen_is_as_rare_as_can_be():
    strings = Strings.of(["abcd", "abce", "bcde", "xyz"])
    assert pair(strings.for_values(["abcz"]), 0, 0) == pytest.approx(2 * log(2) / log(2 * 5 * 4))
    places = Taxonomy.of(["a > b", "a > c", "d", "d"])
    assert pair(places.for_values(["a > x > y"]), 0, 0) == pytest.approx(2 * log(2) / log(5 * 4))
    levels = [1, 2, 2, 5, 9]
    for new in 0, 3, 10:
        wanted = np.array([[of_levels(new, level, [*levels, new]) for level in levels]])
        assert_best(Ordinal.of(levels).for_values([new]).top_k(2), wanted, 2)


@pytest.mark.parametrize("name", BY_NAME)
def test_ties_go_to_the_popular_and_nothing_gives_nothing(name):
    signal = BY_NAME[name](["111", "111", "111", "222"], np.array([0, 1, 2, 3]))
    assert signal.top_k(2).take(np.array([0])).indices.tolist() == [2, 1]
    for values in [], [None, None], ["111", "111"]:
        signal = BY_NAME[name](values)
        assert as_lists(signal.top_k(3)) == [[]] * len(values)
        assert as_lists(signal.for_values(["5"]).top_k(3)) == [[]]


def test_a_fit_gives_ties_to_the_item_with_more_users():
    events = pl.DataFrame({"user": [*"uuvvw"], "item": [*"bccdc"]})
    catalog = pl.DataFrame({"item": [*"abcde"], "aisle": [*["home > pans"] * 4, "toys"]})
    model = suchlike.fit(events, catalog=catalog, measure="lin_taxonomy", column="aisle", k=2)
    assert [match.id for match in model.similar("b", n=2)] == ["c", "d"]
    assert [match.id for match in model.similar("b", n=3)] == ["c", "d", "a"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Ordinal.of(["good"]), "its place in the order"),
        (lambda: Strings.of("text"), "one value per object"),
        (lambda: Strings.of([[1, 2]]), "one text or number"),
    ],
)
def test_bad_values(make, message):
    with pytest.raises(InputError, match=message):
        make()
