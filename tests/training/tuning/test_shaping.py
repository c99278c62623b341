import weakref

import polars as pl
import pytest

import suchlike
from suchlike.data import read_events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions

TYPED = [
    "ann,tea,View,2026-01-01",
    "ann,tea,view,2026-01-01",
    "ann,jam,buy,2026-01-11",
    "ann,egg,undo,2026-01-11",
]
WEIGHTS = {"view": 1, "Buy": 5, "undo": 0}


@pytest.fixture
def typed(write_log):
    return write_log(TYPED, "user,item,event,time")


def test_a_pair_counts_for_its_strongest_event(typed, scores):
    fit = lambda **more: suchlike.fit(typed, measure="dot_product", weights=WEIGHTS, **more)  # noqa: E731
    assert fit().similar("jam") == scores(tea=5)
    assert fit(half_life=5).similar("jam") == scores(tea=1.25)


def test_weights_count_in_the_automatic_choice_too(store):
    model = suchlike.fit(store / "events.csv", half_life=30)
    assert "presence" not in model.info()["shelves"] + model.info()["recommendations"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"weights": {"veiw": 1, "buy": 5, "undo": 0}}, "Did you mean 'view'"),
        ({"weights": {"view": 1, "buy": 5}}, "'undo' have no weight"),
        ({"weights": WEIGHTS, "event_type": "none"}, "--event-type"),
        ({"weights": WEIGHTS, "measure": "jaccard"}, "counts every event as 1"),
        ({"half_life": 3, "time": "none"}, "needs times"),
    ],
)
def test_bad_settings(typed, settings, message):
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.fit(typed, **settings)


def test_a_pause_ends_a_visit(write_log):
    times = {"tea": "09:00", "jam": "09:20", "egg": "09:45", "mug": "11:00"}
    log = write_log(
        [f"ann,{item},2026-01-01 {time}" for item, time in times.items()], "user,item,time"
    )
    model = suchlike.fit(log, measure="jaccard", visit_gap=30)
    assert [match.id for match in model.similar("tea")] == ["egg", "jam"]


def test_crawlers_do_not_put_unrelated_items_together(store):
    log = pl.read_csv(store / "events.csv", infer_schema=False).select("user", "item")
    crawled = [
        pl.DataFrame({"user": f"bot{n}", "item": [f"page{i}" for i in range(n, 20_000)]})
        for n in range(2)
    ]
    model = suchlike.fit(pl.concat([log, *crawled]))
    assert len(model.to_frame().filter(pl.col("item").str.starts_with("page"))) == 0
    assert len(model.similar("0042")) == 10
    assert not model.recommend("bot0", allow=["page7"])  # its whole history is still known


def test_a_return_cancels_even_with_no_weight(write_log):
    rows = ["ann,tea,buy,1", "ann,jam,buy,1", "ann,egg,buy,1", "ann,jam,return,-1"]
    log = write_log(rows, "user,item,event,quantity")
    model = suchlike.fit(log, measure="cosine", weights={"buy": 1, "return": 0})
    assert model.similar("tea") == [("egg", 1)]
    with pytest.raises(suchlike.InputError, match="No event counts"):
        suchlike.fit(log, weights={"buy": 0, "return": 0})


def test_first_times_are_exact():
    time = pl.Series([5, 3, 10**15, 10**15 + 1]).cast(pl.Datetime("us"))
    events = read_events(pl.DataFrame({"user": "u", "item": list("aabc"), "time": time}))
    assert Interactions(events, EventOptions(), 1).times().tolist() == [3, 10**15, 10**15 + 1]


def test_a_crawler_is_not_the_second_person_of_a_pair(ratings, write_log):
    crawled = [f"bot,{item},1" for item in [*"ABCDEF", *range(200)]]
    alone, beside = suchlike.fit(write_log(ratings)), suchlike.fit(write_log(ratings + crawled))
    assert beside.to_frame().equals(alone.to_frame())
    assert beside.recommend(items=["A"]) == alone.recommend(items=["A"])


@pytest.mark.parametrize("layout", [{}, {"basket": "user", "user": "none"}])
def test_popularity_counts_what_the_items_matrix_holds(ratings, write_log, layout):
    matrices = Interactions(
        read_events(write_log(ratings), **layout), EventOptions(max_history=3), 1
    )
    sizes = matrices.personalized.rows.sizes()
    assert sizes.sum() < len(ratings)
    assert matrices.popularity().tolist() == sizes.tolist()


def test_a_matrix_that_was_let_go_is_freed_and_returns_the_same(ratings, write_log):
    matrices = Interactions(read_events(write_log(ratings)), EventOptions(max_history=2), 1)
    shelved, before = weakref.ref(matrices.by_basket), matrices.by_basket.rows.to_scipy().toarray()
    matrices.keep_only(matrices.personalized)
    assert shelved() is None
    assert (matrices.by_basket.rows.to_scipy().toarray() == before).all()
