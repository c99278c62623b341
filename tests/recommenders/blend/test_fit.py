import json

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.errors import InputError
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.ranking import LEARNERS
from suchlike.recommenders.query import Query

ORDER = np.random.default_rng(1).permutation(330)
TAUGHT, UNSEEN = ORDER[:230], ORDER[230:]


def lists(rows):
    return [part.tolist() for part in np.split(rows.indices, rows.indptr[1:-1])]


@pytest.fixture(scope="module")
def cold(shop):
    # Half of the pairs are left out, or the graph alone would be perfect.
    labels = shop.lists_of(TAUGHT, cold=True) & (np.random.default_rng(0).random((360, 360)) < 0.5)
    return shop.fit(shop.dataset(events=True, catalog=True, labels=labels), k=10)


def test_labels_teach_what_no_single_signal_knows(shop, cold):
    assert shop.precision(cold.shelves, UNSEEN) > 0.85
    test, shares = cold.result.comparison, cold.result.shares
    assert test.wins and test.gain[1] > 0
    assert test.baselines["text"]["precision"] < 0.3
    assert sum(shares.values()) == pytest.approx(1)
    assert shares["noise"] < 0.05
    json.dumps(cold.result.pack(), allow_nan=False)


def test_items_that_no_label_names_reach_shelves(shop, cold):
    top = cold.shelves.take(UNSEEN).head(8)
    found = shop.alike[UNSEEN[top.row_of_entries()], top.indices] & np.isin(top.indices, UNSEEN)
    assert found.sum() > 0.7 * shop.alike[np.ix_(UNSEEN, UNSEEN)].sum()


def test_labels_alone_give_shelves_to_the_items_that_they_name(shop):
    blend = shop.fit(shop.dataset(labels=shop.lists_of(TAUGHT)), k=10)
    assert shop.precision(blend.shelves, UNSEEN) > 0.9


def test_random_labels_show_no_skill(shop):
    """Favourites that are listed at random: a leak of the query's own list would show here."""
    rng = np.random.default_rng(0)
    labels = np.zeros((shop.size, shop.size))
    labels[:, :20] = rng.random((shop.size, 20)) < 0.4
    result = shop.fit(shop.dataset(catalog=True, labels=labels), k=10).result
    assert result.comparison.ranker["precision"] == pytest.approx(0.4, abs=0.04)


def test_held_out_people_teach_a_blend_that_serves_items_without_events(shop):
    blend = shop.fit(shop.dataset(events=True, catalog=True), k=10)
    assert "held-out people" in blend.result.notes[0]
    by_events = (
        MeasureConfig(min_overlap=2, mutual=True)
        .fit(InteractionMatrix.from_columns(shop.rows(shop.taken)))
        .top_k(10)
    )
    assert shop.precision(blend.shelves, ORDER) > shop.precision(by_events, ORDER) + 0.05
    new = np.arange(shop.with_events, shop.size)
    top = blend.shelves.take(new)
    assert top.sizes().min() == 10
    assert (shop.topic[top.indices] == shop.topic[new].repeat(10)).mean() > 0.95


def test_a_catalogue_alone_follows_its_default_weights(shop):
    blend = shop.fit(shop.dataset(catalog=True), k=5)
    columns = blend.blend.columns.signals
    pairs = np.indices((shop.size, shop.size)).reshape(2, -1)
    scores = sum(w * columns[name].score(*pairs) for name, w in columns.prior_weights().items())
    scores = np.where(pairs[0] == pairs[1], 0, scores).reshape(shop.size, -1)
    assert blend.shelves.values == pytest.approx(-np.sort(-scores)[:, :5].ravel(), abs=1e-5)
    assert "default weights" in blend.result.notes[0]


def test_a_column_that_repeats_the_labels_is_flagged_and_ranks(shop):
    groups = [f"g{group}" for group in shop.topic * 4 + shop.style]
    blend = shop.fit(shop.dataset(catalog=True, labels=shop.lists_of(TAUGHT), group=groups), k=8)
    (flagged,) = (note for note in blend.result.notes if "reproduces the labels" in note)
    assert "'group'" in flagged
    assert not blend.result.comparison.wins
    assert shop.precision(blend.shelves, UNSEEN) == 1


@pytest.mark.parametrize("name", LEARNERS)
def test_any_learner_can_be_the_blend(shop, name):
    # The dearer item of a topic is the one to list, which only a learner can find.
    price = np.random.default_rng(0).random(shop.size)
    labels = (shop.topic == shop.topic[:, None]) & (price > 0.5)
    labels &= np.random.default_rng(1).random(labels.shape) < 0.25  # too few for the graph
    labels[45:] = False
    blend = shop.fit(shop.dataset(catalog=True, labels=labels, price=price), k=3, learner=name)
    assert [learner.tag for learner in blend.blend.scorer.learners] == [name]
    assert (price[blend.shelves.indices] > 0.5).mean() > 0.8


def test_a_wrong_learner_is_refused(shop):
    with pytest.raises(InputError, match="Did you mean 'OASIS'"):
        suchlike.fit(catalog=pl.DataFrame(shop.table).with_row_index("item"), learner="oasys")


def test_many_lists_teach_trees_and_a_network_at_once(shop, cold, monkeypatch):
    monkeypatch.setattr("suchlike.training.blend.learning._MANY_LISTS", 100)
    monkeypatch.setattr("suchlike.training.blend.learning._PAIRS_FOR_FEW_TREES", 8000)
    one, two = (shop.fit(cold.dataset, k=10, threads=threads) for threads in (1, 2))
    assert [learner.tag for learner in two.blend.scorer.learners] == ["SimListMKL", "ListNet"]
    assert shop.precision(two.shelves, UNSEEN) > 0.85
    assert one.shelves.values.tolist() == two.shelves.values.tolist()


def test_remembered_scores_are_those_of_the_columns(shop, cold):
    query = Query.of_items(np.array([7, 359, 7]), shop.size)
    pairs, fresh = shop.rows(np.ones((3, shop.size))), shop.untrained(cold.dataset)[0]
    found, wanted = (each.columns.features(query, pairs, {}, 1) for each in (cold.blend, fresh))
    np.testing.assert_equal(found, wanted)


def test_threads_change_nothing(shop, cold):
    again = shop.fit(cold.dataset, k=10, threads=3)
    assert lists(again.shelves) == lists(cold.shelves)
    assert again.shelves.values.tolist() == cold.shelves.values.tolist()
    assert again.result == cold.result


@pytest.mark.parametrize("labelled", [False, True])
def test_one_persons_history_reaches_no_shelf(shop, labelled):
    """Two items that are otherwise unknown, in many baskets of one person."""
    first, second, people = shop.with_events, shop.with_events + 1, len(shop.taken)
    taken = np.pad(shop.taken, [(0, 20), (0, 2)])
    taken[people:, [first, second]] = True
    labels = shop.lists_of(TAUGHT, cold=True) if labelled else None
    owners = np.minimum(np.arange(len(taken)), people)
    blend = shop.fit(shop.dataset_of(taken, shop.table, labels, owners), k=10)
    assert second not in lists(blend.shelves)[first]
    asked = (
        Query.of_items(np.array([first]), shop.size),
        shop.rows([np.arange(shop.size) == second]),
    )
    features = blend.blend.recommender(derived=True).features(*asked)
    told = [key for key in features if key[0] in ("events", "factor vectors")]
    assert [key[1] for key in told if not np.isnan(features[key][0])] == ["scarcity"]


def test_events_alone_are_blended_only_for_a_gain(shop, monkeypatch):
    """Tastes lie along a ring. Vectors that know each item's place on it help; noise does not."""
    rng, items = np.random.default_rng(0), np.arange(300)
    distance = abs((items - rng.integers(300, size=(1500, 1)) + 150) % 300 - 150)
    dataset = shop.dataset_of(rng.random(distance.shape) < 0.4 * np.exp(-distance / 10))

    def fit_with(angles):
        vectors = np.stack([np.cos(angles), np.sin(angles)], axis=1)
        monkeypatch.setattr("suchlike.factorization.vectors.embed", lambda *_, **__: (0, vectors))
        return shop.fit(dataset, k=10)

    assert fit_with(rng.uniform(0, 2 * np.pi, 300)) is None
    fitted = fit_with(items * 2 * np.pi / 50)
    assert fitted.blend.scorer.uses("factor vectors")
    assert fitted.result.comparison.gain[0] > 0
    assert shop.fit(shop.dataset_of([[1, 1, 0], [1, 1, 1]]), k=2) is None


@pytest.mark.parametrize("events", [None, [[1, 1], [1, 0]]])
@pytest.mark.parametrize("labels", [None, [[0, 1], [0, 0]]])
def test_two_items(shop, events, labels):
    titles = {"title": ["red wool hat", "red wool scarf"]}
    blend = shop.fit(shop.dataset_of(events, titles, labels), k=100)
    assert lists(blend.shelves) == [[1], [0]]
    assert "default weights" in blend.result.notes[0]


def test_a_catalogue_may_lack_items_and_have_its_own_order(shop):
    titles = ["blue silk tie", "red wool hat", "red wool scarf"]
    table = {"item": ["-a", "-b", "0001"], "title": titles}  # those with events come first
    shelves = lists(shop.fit(shop.dataset_of([[1, 1], [1, 1]], table), k=3).shelves)
    assert (shelves[0], set(shelves[1][:2]), shelves[3][0]) == ([1], {0, 3}, 1)
