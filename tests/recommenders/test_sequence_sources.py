"""The compiled sums against slow ones, and what no feature may see."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.preprocessing import normalize

from suchlike.core.csr import CSR, union
from suchlike.data import read_events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.recommenders.features.history.svd import restored
from suchlike.recommenders.features.names import CATALOG
from suchlike.recommenders.features.sequence.pair_table import KINDS
from suchlike.recommenders.features.sequence.tables import SequenceTables, TableSettings
from suchlike.recommenders.query import ANONYMOUS, Query
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.recommender import TwoStage
from suchlike.training.next_items.holdouts import Fold, Scheme, folds, scheme_for

ITEMS, START, DAY = 40, 1_700_000_000, 86_400
SETTINGS = TableSettings(unit=5e11, of_visits=False, min_overlap=None, rank=64, type_rarity={})


def sequences_of(user, item, time):
    frame = pl.DataFrame({"user": user, "item": [f"{each:04}" for each in item], "time": time})
    events = read_events(frame)
    return Sequences.of(Interactions(events, EventOptions(), 1), len(events.items), len(events))


def random_log(seed, size=500, users=70):
    rng = np.random.default_rng(seed)
    items = np.append(np.arange(ITEMS), rng.integers(ITEMS, size=size - ITEMS))
    return rng.integers(users, size=size), items, START + DAY * rng.integers(30, size=size)


def features(sequences, query, settings=SETTINGS):
    width = sequences.events.width
    sources = [SequenceTables.fit(sequences, settings, None, 1).source]
    recommender = TwoStage(sources=sources, popularity=np.zeros(width, int))
    everything = CSR.of_row(np.arange(width), None, width).take(np.zeros(len(query), int))
    return recommender.candidates(query), recommender.features(query, everything)


def visit(*items, width=ITEMS, user=ANONYMOUS):
    context = CSR.of_row(np.array(items, int), None, width)
    return Query(np.array([user]), context, union([context]), CSR.blank(1, width), True)


def slow_pairs(sequences):
    """By (item, partner): the sums of three kinds, and the people."""
    sums, people = defaultdict(lambda: defaultdict(float)), defaultdict(set)
    for person, (start, stop) in enumerate(
        zip(*[sequences.events.indptr[n:] for n in (0, 1)], strict=False)
    ):
        items = sequences.events.indices[start:stop].tolist()
        steps = np.unique(-sequences.ages[start:stop].astype(int), return_inverse=True)[1]
        for at, item in enumerate(items):
            for others in range(at + 1, len(items)), range(at - 1, -1, -1):
                for other in others:
                    gap = steps[other] - steps[at]
                    if items[other] == item and gap:
                        break
                    if items[other] != item:
                        pair, weight = (item, items[other]), len(items) ** -0.25
                        people[pair].add(person)
                        sums[pair]["next"] += weight * (gap == 1)
                        sums[pair]["after"] += weight * 0.7 ** (gap - 1) * (gap > 0)
                        sums[pair]["before"] += weight * 0.7 ** (-gap - 1) * (gap < 0)
    return sums, people


@pytest.mark.parametrize("seed", range(2))
def test_pair_sums_match_a_slow_count(seed):
    sequences = sequences_of(*random_log(seed))
    (sums, people), degrees = slow_pairs(sequences), union([sequences.events]).column_sizes()
    found = features(sequences, visit(3, 9))[1]
    for kind in "next", "after", "before":
        assert kind in KINDS

        def row(item, kind=kind):
            counts = [sums[item, j][kind] * (len(people[item, j]) > 1) for j in range(ITEMS)]
            return counts / degrees**0.25 / degrees[item] ** 0.7

        assert row(9).any()
        assert_allclose(found["similar items", f"{kind}, last step"], row(9), atol=0.002)
        faded = row(9) + np.exp(-0.5) * row(3)
        assert_allclose(found["similar items", f"{kind}, last few steps"], faded, atol=0.004)


def test_a_profile_counts_the_history_and_then_the_visit():
    days = np.array([0, 0, 10, 20, 30, 30])
    sequences = sequences_of([0, 0, 0, 0, 1, 1], [0, 1, 0, 2, 3, 4], START + DAY * days)
    settings = replace(SETTINGS, unit=DAY * 1e6)
    found = features(sequences, visit(1, width=5, user=0), settings)[1]
    assert_allclose(found["repeats", "times taken"], [2, 2, 1, 0, 0])
    assert_allclose(found["repeats", "steps since"], [2, 0, 1, np.nan, np.nan])
    assert_allclose(found["repeats", "time since"], [20, 0, 10, np.nan, np.nan], atol=1e-3)
    assert_allclose(found["repeats", "time since first"], [30, 30, 10, np.nan, np.nan], atol=1e-3)


def test_the_order_of_the_file_plays_no_part():
    log, order = random_log(0), np.random.default_rng(0).permutation(500)
    first, second = sequences_of(*log), sequences_of(*(column[order] for column in log))
    assert_array_equal(first.events.indices, second.events.indices)


@pytest.mark.parametrize("of_visits", [False, True])
@pytest.mark.parametrize("user", [ANONYMOUS, 5])
def test_a_query_with_items_sees_no_pair_that_one_person_has(of_visits, user):
    """Two people swap their second items. Every count stays, and only single pairs change."""
    users, items, times = random_log(1)
    users, times = [*users, 900, 900, 901, 901], [*times, *[START, START + DAY] * 2]
    settings, answers = replace(SETTINGS, of_visits=of_visits, factors=64), []
    for secrets in [3, ITEMS, 9, ITEMS + 1], [3, ITEMS + 1, 9, ITEMS]:
        sequences = sequences_of(users, [*items, *secrets], times)
        answers.append(features(sequences, visit(3, width=ITEMS + 2, user=user), settings))
    (listed, found), (same, again) = answers
    assert listed.indices.max() < ITEMS
    assert_array_equal(listed.indices, same.indices)
    for key, values in found.items():
        assert_allclose(values, again[key], rtol=1e-5, err_msg=str(key))


@pytest.mark.parametrize("scheme", [Scheme.PERIODS, Scheme.VISITS, Scheme.LAST])
@pytest.mark.parametrize("seed", range(2))
def test_no_feature_sees_an_event_later_than_its_query(scheme, seed):
    sequences, rng = sequences_of(*random_log(seed)), np.random.default_rng(seed)
    fold = [*folds(sequences, scheme, seed)][seed]
    whole, everyone = fold.whole, np.arange(len(sequences))
    rows = whole.events.row_of_entries() * (scheme is Scheme.LAST)  # whose clock it goes by
    for row in np.unique(rows[fold.is_hidden]):
        hidden, known = (
            whole.ages[(rows == row) & side] for side in (fold.is_hidden, ~fold.is_hidden)
        )
        assert hidden.max() < known.min()

    others = np.where(fold.is_hidden, rng.integers(ITEMS, size=len(rows)), whole.events.indices)
    events = replace(whole.events, indices=others.astype(np.int32))
    rewritten = Fold(replace(whole, events=events), fold.is_hidden)
    before, after = (features(f.known, f.users(f.people, True).query)[1] for f in (fold, rewritten))
    for key, values in before.items():
        assert_array_equal(values, after[key])

    numbered = replace(whole.events, indices=np.arange(len(rows), dtype=np.int32), width=len(rows))
    query, relevant, _ = Fold(replace(whole, events=numbered), fold.is_hidden).visits(
        everyone, 100, True, scheme is Scheme.VISITS, rng
    )
    assert len(query) > 10
    assert fold.is_hidden[relevant.indices].all()
    for row in range(len(query)):
        assert query.seen.row(row)[0].max() < relevant.row(row)[0].min()


def test_the_split_follows_the_shape_of_the_log():
    rng, size = np.random.default_rng(0), 12_000
    anyone, in_turn = rng.integers(400, size=size), np.arange(size) // 4
    few, distinct, dates = (
        rng.integers(ITEMS, size=size),
        np.arange(size) % 9000,
        START + 600 * np.arange(size),
    )
    for log, clock, scheme in [
        ((anyone, few, dates), Clock.DATES, Scheme.PERIODS),
        ((anyone, distinct, dates), Clock.DATES, Scheme.LAST),
        ((in_turn, few, dates), Clock.DATES, Scheme.VISITS),
        ((in_turn, few, np.arange(size)), Clock.COUNTER, Scheme.VISITS),
        ((in_turn, few, np.arange(size) % 4), Clock.POSITION, Scheme.LAST),
        ((anyone, few, np.full(size, START)), Clock.NONE, Scheme.RANDOM),
        ((in_turn, few, START + in_turn), Clock.DATES, Scheme.VISITS),
    ]:
        sequences = sequences_of(*log)
        assert (sequences.clock, scheme_for(sequences)) == (clock, scheme)


@pytest.fixture(scope="module")
def everything():
    """Tables with every part, some users' queries, and their features as users × items."""
    sequences, rng = sequences_of(*random_log(2, users=12)), np.random.default_rng(0)
    catalog = rng.random((ITEMS, ITEMS), np.float32) * (rng.random((ITEMS, ITEMS)) < 0.2)
    table = CSR.from_scipy(csr_array(catalog))
    tables = SequenceTables.fit(sequences, replace(SETTINGS, densities=True), table, 1)
    tables = replace(tables, tuned=table)
    query = Query.of_users(np.arange(12), union([sequences.events]))
    pairs = CSR.of_row(np.arange(ITEMS), None, ITEMS).take(np.zeros(12, int))
    found = tables.source.features(query, pairs, {}, 1)
    return tables, query, catalog, {key: found[key].reshape(12, ITEMS) for key in found}


def test_the_vectors_features_match_plain_products(everything):
    tables, query, _, found = everything
    vectors, roots = restored(tables.vectors), np.sqrt(tables.degrees)
    units = normalize(vectors)
    fast, slow = found["repeats", "last few steps"], found["repeats", "all steps"]
    cosines = found["low-rank model", "cosine, last few steps"]
    assert_allclose(cosines, fast @ units @ units.T, atol=1e-4)
    assert_allclose(
        found["low-rank model", "fine"], slow / roots @ vectors @ vectors.T * roots, atol=1e-4
    )
    near = (normalize(vectors[:, :32]) @ normalize(vectors[:, :32]).T).clip(min=0)
    taken = query.seen.to_scipy().toarray()
    assert_allclose(found["low-rank model", "wide density"], taken @ near**2, atol=1e-4)
    assert_allclose(found["low-rank model", "narrow density"], taken @ near**8, atol=1e-4)
    nearest = (taken[:, :, None] * near).max(axis=1)
    assert_allclose(found["low-rank model", "nearest cosine"], nearest, atol=1e-4)


def test_the_catalogues_and_similar_peoples_features_match_plain_products(everything):
    tables, query, catalog, found = everything
    fast, slow = found["repeats", "last few steps"], found["repeats", "all steps"]
    taken = query.seen.to_scipy().toarray()
    assert_allclose(found[CATALOG, "all steps"], slow @ catalog, rtol=1e-5)
    assert_allclose(found[CATALOG, "count"], taken @ (catalog > 0))
    unseen = taken @ catalog * (1 - taken)
    assert_allclose(found["similar items", "tuned measure, sum"], unseen, rtol=1e-5)
    alike = (fast + 0.3 * slow) / np.sqrt(tables.degrees) @ taken.T / np.sqrt(taken.sum(axis=1))
    np.fill_diagonal(alike, 0)
    assert_allclose(found["similar users", "squared"], alike**2 @ taken, rtol=1e-4)


def test_a_query_with_items_gets_nothing_from_the_tuned_measure(everything):
    tables, query = everything[0], visit(3, user=5)
    found = tables.source.features(query, CSR.of_row(np.arange(ITEMS), None, ITEMS), {}, 1)
    assert not found["similar items", "tuned measure, sum"].any()


@pytest.mark.parametrize("repeats", [False, True])
def test_candidates_are_distinct_allowed_and_not_excluded(everything, repeats):
    tables, query, *_ = everything
    query = replace(query, repeats=True, exclude=query.seen.head(3)) if repeats else query
    allowed = np.arange(ITEMS) % 3 > 0
    (found,) = tables.source.propose(query, 100, allowed, 1)
    for row in range(len(query)):
        wanted = np.setdiff1d(np.flatnonzero(allowed), query.exclude.columns(row))
        assert sorted(found.columns(row)) == wanted.tolist()


@pytest.mark.parametrize("k", [0, 1, 5, 99])
def test_the_best_are_those_of_a_full_sort(k):
    rng = np.random.default_rng(k)
    popularity, scores = rng.integers(3, size=ITEMS), [np.nan, -1, 0, 0.5, 2, np.inf]
    rows = [(rng.permutation(ITEMS)[:size], rng.choice(scores, size)) for size in (0, 3, 40, 17)]
    found = best_of(CSR.of_rows(rows, ITEMS), k, popularity)
    for row, (items, values) in enumerate(rows):
        order = np.lexsort((items, -popularity[items], -values))[: min(k, sum(values == values))]
        assert_array_equal(found.row(row), (items[order], values[order]))
