"""Recommendations that know time, order and repeats, through the public methods."""

import json

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.csr import CSR
from suchlike.core.nonblocking import WouldBlock, try_nonblocking
from suchlike.recommenders.features.sequence import pairs as pair_sums
from suchlike.recommenders.features.sequence import repeats
from suchlike.recommenders.next_items import IN_ORDER, RULES
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.training.next_items.in_order import tuned_in_order
from suchlike.training.next_items.validation import judge

ITEMS, START, DAY = 120, 1_700_000_000, 86_400


def ids(matches):
    return [int(match.id) for match in matches]


def notes(model):
    return " ".join(model.file.metadata.validation["next_items"].notes)


def walks(count, length=6):
    """Visits that go round a ring of items, always the same way."""
    rng = np.random.default_rng(0)
    steps = rng.integers(ITEMS, size=(count, 1)) + rng.integers(1, 3, (count, length)).cumsum(1)
    visit = np.arange(count).repeat(length)
    return pl.DataFrame(
        {"user": visit, "item": steps.ravel() % ITEMS, "time": np.arange(len(visit))}
    )


def shop():
    """A year of orders. Each customer has a staple, item 0 stops selling, and item 1 takes off."""
    rng, orders = np.random.default_rng(0), 3600
    user, day = rng.integers(400, size=orders), np.sort(rng.integers(360, size=orders))
    items = [2 + user % 50, *(52 + (user % 6 * 10 + rng.integers(14, size=(2, orders))) % 68)]
    items.append(
        np.where(day < 200, 0, np.where(day > 350, 1, rng.integers(2, ITEMS, size=orders)))
    )
    columns = {"user": user, "order": np.arange(orders), "time": START + DAY * day}
    return pl.concat([pl.DataFrame(columns | {"item": item}) for item in items])


@pytest.fixture(scope="module")
def fitted():
    tags = [f"kind{item // 10}" for item in range(ITEMS)]
    catalog = pl.DataFrame({"item": range(ITEMS + 1), "category": [*tags, "kind6"]})
    return suchlike.fit(shop(), basket="order", catalog=catalog)


def test_the_ranker_is_tested_on_the_latest_period_beside_the_simple_rules(fitted):
    result = fitted.file.metadata.validation["next_items"]
    assert "the latest period" in notes(fitted)
    assert {"recent bestsellers", "co-occurrence"} <= result.comparison.baselines.keys()
    assert result.unpack(json.loads(json.dumps(result.pack(), allow_nan=False))) == result


def test_again_lists_ones_own_items_with_the_staple_first(fitted):
    had = dict(shop().group_by("user").agg("item").rows())
    assert np.mean([ids(fitted.again(user, 1)) == [2 + user % 50] for user in range(60)]) > 0.9
    assert set(ids(fitted.again(7, 500))) == set(had[7])
    assert not set(ids(fitted.recommend(7, 500))) & set(had[7])
    assert 9 in ids(fitted.recommend(7, 2, bought_again=True))
    assert fitted.again("nobody") == []


def test_new_visitors_get_what_is_popular_now(fitted):
    assert ids(fitted.trending(1)) == ids(fitted.trending(1, rising=True)) == [1]
    assert ids(fitted.recommend("nobody")) == ids(fitted.trending())
    assert {item // 10 for item in ids(fitted.trending(only={"category": "kind3"}))} == {3}
    assert fitted.to_frame("trending").columns == ["rank", "item", "score"]


def test_dead_stock_comes_last_on_every_shelf(fitted):
    assert np.flatnonzero(fitted.recommenders.is_dead).tolist() == [fitted.file.items.number(0)]
    assert "0" not in fitted.to_frame("items")["similar_item"]
    assert ids(fitted.again(7, 500))[-1] == ids(fitted.recommend(items=[5], n=500))[-1] == 0


def test_an_item_with_no_events_can_be_recommended(fitted):
    assert ITEMS in ids(fitted.recommend(items=[61, 62], n=500))


def test_a_list_is_the_same_alone_in_an_export_under_a_filter_and_from_a_file(fitted, tmp_path):
    fitted.save(tmp_path / "shop.model")
    loaded, frame = suchlike.load(tmp_path / "shop.model"), fitted.to_frame("recommendations", 5)
    for user in "3", "250":
        listed = loaded.recommend(user, 5, explain=True)
        pairs = [(match.id, match.score) for match in listed]
        assert pairs == frame.filter(user=user).select("item", "score").rows()
        assert dict(loaded.recommend(user, 4, exclude=[pairs[0][0]])) == dict(pairs[1:])


def test_an_update_keeps_the_ranker_and_brings_the_rest_up_to_date(fitted):
    later = pl.DataFrame({"user": range(1000, 1300), "order": range(9000, 9300)})
    later = later.with_columns(time=START + 362 * DAY, item=pl.lit(77))
    newer = suchlike.update(fitted, later)
    assert ids(newer.trending(1)) == ids(newer.again(1000)) == [77]
    assert newer.info()["recommendations"] == fitted.info()["recommendations"]


@pytest.mark.parametrize(
    ("count", "length"), [(150, 12), (4200, 3)]
)  # too few to learn from, and enough
def test_a_visit_is_read_oldest_first(count, length):
    model = suchlike.fit(walks(count, length))
    assert ("No learned ranker" in notes(model)) == (count == 150)
    assert "Times are a counter" in notes(model)
    assert ids(model.recommend(items=[20, 70], n=1)) in ([71], [72])
    assert ids(model.recommend(items=[70, 20], n=1)) in ([21], [22])


def test_threads_change_nothing():
    one, two = (suchlike.fit(walks(300).drop("time"), threads=threads) for threads in (1, 2))
    assert "order and trends play no part" in notes(one)
    assert one.to_frame("recommendations").equals(two.to_frame("recommendations"))


def test_a_simple_rule_serves_where_the_ranker_loses(monkeypatch):
    total = Scorer.total
    worse = lambda self, *given: total(self, *given) * (-1 if self.learners else 1)  # noqa: E731
    monkeypatch.setattr(Scorer, "total", worse)
    model = suchlike.fit(walks(250).with_columns(time=pl.col("time") % 6))
    assert model.info()["recommendations"] == "order-aware neighbours"


def test_a_named_measure_stays_the_formula_and_still_has_again_and_trending():
    model = suchlike.fit(shop(), measure="cosine")
    assert model.recommend(items=[20, 70]) == model.recommend(items=[70, 20])
    assert ids(model.recommend("nobody", 1)) == [0]
    assert ids(model.trending(1)) == [1]
    times = shop().filter(user=7, item=9).height
    assert dict(model.again(7, 1)) == {"9": times}


def test_rising_needs_dates(model):
    with pytest.raises(suchlike.InputError, match="--time"):
        model.trending(rising=True)


def test_slow_items_are_not_dead():
    rng = np.random.default_rng(0)
    items, days = (rng.pareto(0.7, 6000) * 20).astype(int) % 900, rng.integers(3000, size=6000)
    events = pl.DataFrame({"user": np.arange(6000) % 90, "item": items, "time": START + DAY * days})
    assert suchlike.fit(events).recommenders.is_dead.mean() < 0.02


def test_evaluate_asks_for_the_next_item_of_each_visit():
    found = suchlike.evaluate(walks(1200, 4))
    assert found.noun == "visit"
    assert found.rivals["co-occurrence"].lead["ndcg"].low > 0


def test_evaluate_tests_months_in_turn_beside_the_current_lists():
    current = pl.DataFrame({"user": [*range(400), 0], "rank": [*[1] * 400, 2]})
    current = current.with_columns(item=pl.col("rank"))
    found = suchlike.evaluate(
        shop(), measure="cosine", split="months", folds=2, current=current, n=1
    )
    earlier, last = (month.rivals["the current lists"] for month in found.months)
    assert earlier.metrics["precision"].mean == 0 < last.metrics["precision"].mean
    lead = found.months[1].metrics["precision"].mean - last.metrics["precision"].mean
    assert last.lead["precision"].mean == pytest.approx(lead)


def test_evaluate_scores_the_current_shelves(model):
    labels = pl.DataFrame({"item": ["A", "B"], "similar_item": ["E", "C"]})
    current = pl.DataFrame({"item": ["A", "A"], "rank": [2, 1], "similar_item": ["E", "gone"]})
    found = suchlike.evaluate(model, labels=labels, current=current)
    assert found.rivals["the current lists"].metrics["mrr"].mean == 0.25


@pytest.mark.parametrize("measure", [None, "cosine"])
def test_again_leaves_out_what_was_only_viewed(measure):
    events = shop().with_columns(event_type=pl.when(pl.col("item") < 52).then(pl.lit("purchase")))
    events = events.with_columns(pl.col("event_type").fill_null("view"))
    model = suchlike.fit(events, measure=measure, min_overlap=2)
    bought = events.filter(user=7, event_type="purchase")["item"]
    assert set(ids(model.again(7, 500))) == set(bought)


def test_users_before_the_rankers_events_get_their_most_frequent_items_again(monkeypatch):
    monkeypatch.setattr("suchlike.training.next_items.fit.MAX_EVENTS", 12_000)
    early = pl.DataFrame({"user": 900, "order": [9000, 9001, 9002], "item": [5, 6, 6]})
    early = early.with_columns(time=START - DAY * (pl.col("order") - 8999))
    events = pl.concat([shop(), early.select(shop().columns)], how="vertical_relaxed")
    model = suchlike.fit(events, basket="order")
    assert "For known items" in notes(model)
    assert dict(model.again(900)) == {"6": 2, "5": 1}


def test_a_short_ranked_list_takes_no_long_step_once_the_tables_are_built(fitted, tmp_path):
    fitted.save(tmp_path / "shop.model")
    loaded = suchlike.load(tmp_path / "shop.model")
    with pytest.raises(WouldBlock):
        try_nonblocking(loaded.again, 7, 3)
    assert loaded.again(7, 3) == try_nonblocking(loaded.again, 7, 3)
    with pytest.raises(WouldBlock):
        try_nonblocking(loaded.again, 7, 500)


def test_order_aware_neighbours_are_tuned_to_the_decay_that_finds_the_hits():
    rng, right = np.random.default_rng(0), ("similar items", "next, latest time")
    pairs = CSR.of_row(np.arange(30), None, 30).take(np.zeros(200, int))
    features = {key: rng.random(6000, np.float32) for key in [*pair_sums.KEYS, *repeats.KEYS]}
    relevant = pairs.where(features[right] > 0.95)
    examples = RankingExamples(pairs, features, relevant, np.zeros(30, int))
    weights = tuned_in_order(RULES[IN_ORDER], [examples]).weights
    assert max(weights, key=weights.get) == right


@pytest.mark.parametrize("sign", [1, -1])
def test_the_search_for_a_measure_is_brief_unless_the_measure_will_serve(monkeypatch, sign):
    def rigged(*given):  # for or against the ranker and the rules on its features
        found = judge(*given)
        for by_name in found.values():
            for figures in by_name.values():
                figures["ndcg"] += sign
        return found

    events = walks(500).drop("time")
    whole = suchlike.fit(events, shelves_only=True).file.metadata.leaderboards["recommendations"]
    monkeypatch.setattr("suchlike.training.learning._ENOUGH_FOR_RANKER", 0)
    monkeypatch.setattr("suchlike.training.next_items.training.judge", rigged)
    board = suchlike.fit(events).file.metadata.leaderboards["recommendations"]
    assert board["trials"] < whole["trials"] if sign > 0 else board == whole


def test_a_thorough_fit_adds_an_fm_that_is_stored_and_updated(tmp_path):
    events = walks(250).with_columns(time=pl.col("time") % 6)
    (model := suchlike.fit(events, thorough=True, measure="cosine")).save(tmp_path / "a.model")
    loaded = suchlike.load(tmp_path / "a.model")
    assert loaded.recommend(3) == model.recommend(3)
    newer = suchlike.update(loaded, events.head(6).with_columns(user=900))
    assert newer.recommenders.next_items.tables.factors.any()
    assert not newer.recommenders.next_items.for_visits().tables.factors.any()
