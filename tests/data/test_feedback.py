"""Which events count as liking, and what a whole log tells about its ratings, dates and sizes."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.data import DAY, read_events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.feedback import Effect, effect_of_type, is_no_sale
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.weighting import crawler_limit
from suchlike.data.matrices.whole_log import first_stray_day, lowest_liked


def pairs(events, rows):
    entries = (
        []
        if rows is None
        else zip(rows.row_of_entries().tolist(), rows.indices.tolist(), strict=True)
    )
    return {events.users[user] + events.items[item] for user, item in entries}


@pytest.fixture
def counted(write_log):
    """The pairs that are liked, and those that are only seen, as in "uA"."""

    def read(header, rows, layout=None, **options):
        events = read_events(write_log(rows.split(), header), **layout or {})
        matrices = Interactions(events, EventOptions(**options), 1)
        return pairs(events, matrices.histories), pairs(events, matrices.not_liked)

    return read


@pytest.mark.parametrize(
    ("effect", "names"),
    [
        (Effect.LIKE, "purchase like order_completed thumbs_up 4 review kauf"),
        (Effect.BROWSE, "view view_item addtocart add_to_cart begin_checkout return_visit pv"),
        (Effect.IGNORED, "remove_from_cart removefromcart skip payment_failed"),
        (Effect.IGNORED, "paymentfailed wishlistremove"),
        (Effect.REFUND, "productreturned purchaserefunded refundrequested creditmemo retoure"),
        (Effect.DISLIKE, "productdisliked not_liked don't_like"),
        (Effect.DISLIKE, "dislike thumbs-down ThumbsDown downvote not_interested unlike"),
        (Effect.REFUND, "refund Returned order_cancelled OrderRefunded cancel chargeback"),
    ],
)
def test_the_usual_types(effect, names):
    assert {name: effect_of_type(name) for name in names.split()} == dict.fromkeys(
        names.split(), effect
    )


def test_the_usual_statuses():
    lost = ["Cancelled", "canceled", "wc-refunded", "PAYMENT_FAILED", "voided", "checkout-draft"]
    sold = ["paid", "pending", "partially_refunded", "on-hold", "Not Returned", "unfulfilled"]
    lost += [
        "CANCELLED_NO_STOCK",
        "cancelled, not refunded",
        "CancelledByCustomer",
        "fullyrefunded",
    ]
    sold += ["PartiallyRefunded", "Refund (partial)", "return rejected", "no_refund"]
    assert [*filter(is_no_sale, lost + sold)] == lost


@pytest.mark.parametrize(
    ("histogram", "middle"),
    [
        ({1: 4, 5: 7}, 3),
        ({0.5: 1, 2.5: 2, 4: 9, 5: 3}, 3),
        ({0: 60, 1: 1, 5: 9, 8: 20, 10: 9}, 5),
        ({-1: 20, 2: 1, 7: 9, 10: 9}, 5),  # -1 is "watched, but not rated"
        ({0: 3, 1: 9}, 1),
        ({-1: 3, 1: 9}, 0),
        ({-9.75: 3, 0.25: 1, 8.25: 9}, 0),
        ({20: 1, 80: 5, 100: 2}, 50),
        ({1: 500, 4: 900, 5: 900, 55: 1}, 3),
        ({1: 9}, None),
        ({4: 2, 5: 9}, None),
        ({0: 9, 4: 2, 5: 9}, None),
        ({1: 70, 2: 20, 3: 6, 5: 1}, None),  # counts
        ({1.25: 5, 3.75: 5, 9.75: 2}, None),  # prices
        ({3: 5, 40: 5, 101: 2}, None),  # minutes
    ],
)
def test_the_scale_follows_from_the_ratings(histogram, middle):
    assert lowest_liked(Counter(histogram)) == middle


def test_the_latest_rating_decides_and_0_is_no_rating(counted):
    rows = "u,A,9,1 u,A,2,2 u,B,2,1 u,B,9,2 u,C,0,1 u,D,4,1 u,E,10,1"
    assert counted("user,item,rating,time", rows) == ({"uB", "uC", "uE"}, {"uA", "uD"})
    assert counted("user,item,rating,time", rows, half_life=1)[1] == {"uA", "uD"}
    assert counted("user,item,rating,time", rows, values_as_given=True)[1] == set()
    assert counted("user,item,rating", "u,A,1 u,B,0") == ({"uA"}, {"uB"})


def test_a_refund_undoes_one_purchase_and_then_the_views(counted):
    rows = (
        "u,A,view u,A,purchase u,A,refund u,A,view  u,B,purchase u,B,purchase u,B,refund "
        "u,C,like u,C,dislike u,C,view  u,D,dislike u,D,purchase  u,E,remove_from_cart"
    )
    expected = {"uB", "uD"}, {"uA", "uC"}
    assert counted("user,item,event", rows) == expected
    assert counted("user,item,event", rows, values_as_given=True) == expected
    weights = {"view": 1, "purchase": 5, "like": 2}
    assert counted("user,item,event", rows, weights=weights) == expected
    assert counted("user,item,event", rows, weights=weights | {"refund": 0}) == expected
    assert "uA" in counted("user,item,event", rows, weights=weights | {"refund": 1})[0]
    assert len(counted("user,item,event", rows, clean=False)[0]) == 5


def test_a_refund_takes_its_quantity_off_its_own_order(write_log):
    rows = ["u,1,A,buy,3,1", "u,2,A,buy,1,2", "u,1,A,refund,2,3", "u,2,B,buy,1,2"]
    events = read_events(write_log(rows, "user,order,item,event,qty,time"), basket="order")
    assert Interactions(events, EventOptions(), 1).baskets()[0].values.tolist() == [1, 1, 1]


def test_a_column_named_type_is_judged_by_its_cells(counted):
    assert counted("user,item,type", "u,A,Sale u,B,Sale u,B,Refund") == ({"uA"}, {"uB"})
    assert counted("user,item,vote", "u,A,up u,B,down") == ({"uA"}, {"uB"})
    assert counted("user,item,type", "u,A,single u,B,return") == ({"uA", "uB"}, set())


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("liked", "true", "false"),
        ("vote", "1", "-1"),
        ("rating", "like", "dislike"),
        ("status", "liked", "disliked"),
        ("Returned", "No", "Yes"),
        ("return_status", "rejected", "Returned"),
        ("returned_at", "", "2024-01-02"),
    ],
)
def test_a_column_of_verdicts_or_returns(counted, column, yes, no):
    rows = f"u,A,{yes} u,B,{no} u,C,{yes}"
    assert counted(f"user,item,{column}", rows) == ({"uA", "uC"}, {"uB"})


def test_the_zero_time_of_dotnet_and_go_is_no_time(write_log):
    rows = ["u,A,2024-01-02T00:00:00Z", "u,B,0001-01-01T00:00:00Z"]
    assert len(set(read_events(write_log(rows, "user,item,date")).time)) == 1


def test_a_library_gets_its_books_back(counted):
    assert counted("user,item,event", "u,A,borrow u,A,return") == ({"uA"}, set())
    assert counted("user,item,status", "u,A,returned u,B,overdue") == ({"uA", "uB"}, set())
    assert not counted("user,item,returned", "u,A,yes u,B,yes u,C,no")[1]
    assert not counted("user,item,loan_id,returned", "u,A,1,yes u,B,2,no u,C,3,no")[1]


@pytest.mark.parametrize(
    ("columns", "sold", "lost"),
    [
        ("status", "paid", "Cancelled"),
        ("order_status,Financial Status", "open,paid", "open,refunded"),
        ("is_refunded", "false", "TRUE"),
        ("state", "complete", "canceled"),
        ("Delivery Status", "Delivered", "Cancelled"),
        ("Cancelled at", "", "2024-01-02"),
    ],
)
def test_a_cancelled_line_is_no_sale(counted, columns, sold, lost):
    rows = f"u,1,A,{sold} u,2,B,{lost} u,3,A,{lost} u,4,C,{sold} u,4,C,{lost}"
    assert counted(f"user,order_id,item,{columns}", rows) == ({"uA"}, {"uB", "uC"})
    assert not counted(f"user,order_id,item,{columns}", rows, {"status": "none"})[1]


@pytest.mark.parametrize("seed", range(30))
def test_counting_matches_a_replay_of_each_pair(seed):
    rng = np.random.default_rng(seed)
    choices = {
        "user": [*"uvw"],
        "item": [*"ABCD"],
        "event": ["view", "buy", "buy", "refund", "dislike"],
    }
    log = pl.DataFrame({name: rng.choice(each, 40) for name, each in choices.items()})
    log = log.with_columns(time=rng.permutation(40))
    liked, seen = set(), set()
    for (user, item), pair in log.sort("time").group_by("user", "item"):
        bought = 0
        for event in pair["event"]:
            bought = {"buy": bought + 1, "refund": max(bought - 1, 0), "dislike": 0}.get(
                event, bought
            )
        (liked if bought or set(pair["event"]) == {"view"} else seen).add(user + item)
    matrices = Interactions(events := read_events(log), EventOptions(), 1)
    assert (pairs(events, matrices.histories), pairs(events, matrices.not_liked)) == (liked, seen)


YEAR = dict.fromkeys(range(365), 1000)


@pytest.mark.parametrize(
    ("days", "stray"),
    [
        (YEAR | {400: 20}, 400),
        (YEAR | {700: 1, 9000: 1}, 700),
        (YEAR | {-19_000: 3, 700: 1}, 700),
        (dict.fromkeys(range(20), 1) | {380: 1}, 380),
        (dict.fromkeys(range(5), 1) | {6000: 1}, 6000),
        (YEAR | {400: 800}, None),  # the shop was closed for five weeks
        (dict.fromkeys(range(0, 900, 30), 9) | {960: 1}, None),
        ({0: 5, 400: 5}, None),
    ],
)
def test_stray_days(days, stray):
    assert first_stray_day(Counter(days)) == stray


def test_a_stray_date_never_becomes_now(write_log, command):
    rows = [f"u{n % 5},{'ABCD'[n * n % 7 % 4]},2024-03-{n + 1:02}" for n in range(20)]
    options = {"measure": "dot_product", "half_life": 30, "rules": {"sold_within": 10}}
    clean = suchlike.fit(write_log(rows, "user,item,date"), **options)
    log = write_log([*rows, "u9,A,2042-03-05"], "user,item,date")
    assert len(clean.to_frame())
    assert suchlike.fit(log, **options).to_frame().equals(clean.to_frame())
    assert "1 row dated long after the log's end, 2024-03-20" in command("fit", log, "-o", "m").err
    time = read_events(log).time
    assert Interactions(read_events(log), EventOptions(), 1).events.time.max() == time[0] + 19 * DAY


@pytest.mark.parametrize(
    ("sizes", "items", "outsized"),
    [
        ({4: 1000, 522: 5}, 522, 5),
        ({4: 1000, 522: 15}, 522, 15),
        ({4: 1000, 522: 3000}, 522, 3000),
        ({4: 1000, 200: 300}, 522, 300),
        ({4: 1000, 300: 40, 2000: 40}, 10**6, 80),
        ({250: 400, 350: 400}, 400, 0),
        ({3: 150, 200: 400, 300: 400}, 600, 0),
        (dict.fromkeys(range(20, 900), 1) | {30: 5000}, 3000, 0),
    ],
)
def test_crawlers_are_found_however_many_and_regulars_stay(sizes, items, outsized):
    histogram = np.bincount(np.repeat([*sizes], [*sizes.values()]))
    assert histogram[crawler_limit(histogram, 4, items) + 1 :].sum() == outsized


def test_fifteen_crawlers_reveal_no_pair_that_one_person_has():
    rows = [(f"u{n}", f"i{(4 * n + k) % 520}") for n in range(1000) for k in range(4)]
    rows += [("alone", "X"), ("alone", "Y")]
    rows += [(f"bot{n}", item) for n in range(15) for item in {item for _, item in rows}]
    log = pl.DataFrame(rows, ["user", "item"], orient="row")
    matrices = Interactions(read_events(log), EventOptions(), 1)
    assert matrices.by_basket.rows.sizes()[:2].tolist() == [1, 1]
    assert matrices.outsized == {"user": (15, 100)}


@pytest.mark.parametrize("measure", [None, "cosine"])
def test_a_dislike_is_on_no_shelf_and_is_not_recommended(write_log, measure):
    rows = [f"u{n},A,like" for n in range(1, 8)] + ["u1,B,like", "u2,B,like", "u3,B,dislike"]
    rows += [f"u{n},C,dislike" for n in (4, 5, 6)]
    model = suchlike.fit(write_log(rows, "user,item,event"), measure=measure)
    assert [match.id for match in model.similar("A")] == ["B"]
    assert [match.id for match in model.recommend("u7")] == ["B"]
    assert model.recommend("u3") == []


def test_what_people_rated_low_is_not_recommended_or_cited(write_log, command):
    rows = [f"u{n},{rest}" for n in range(4) for rest in ("A,5", "H,1", "L,5")][:-1]
    log = write_log([*rows, "new,A,5", "new,H,2"])
    assert "5 rows rated below 3" in command("fit", log, "-o", "m").err
    (match,) = suchlike.load("m").recommend("new", explain=True)
    assert match.id == "L"
    assert "H" not in str(match.reason)


def test_a_low_rating_is_no_target(write_log):
    model = suchlike.fit(write_log(["u,A,5", "u,B,5", "v,A,5", "w,A,5"]), measure="cosine")
    test = write_log(["v,B,5", "v,C,1", "w,B,1"], name="test.csv")
    assert suchlike.evaluate(model, test=test).per_query["recall"].to_list() == [1]


@pytest.mark.parametrize("back", ["-4.50", "-£4.50", "$-4", "(4.50)", "4.50-", "−0.5"])
@pytest.mark.parametrize(("more", "cell"), [("", ""), (",qty", ",1")])
def test_a_negative_price_is_a_refund(counted, back, more, cell):
    rows = ["u,A,4.50", "u,B,4.50", f"u,B,{back}", "u,C,-0.00", "u,D,", "u,E,4-5", "u,F,-"]
    log = f"user,item,unit_price{more}", " ".join(row + cell for row in rows)
    assert counted(*log) == ({"uA", "uC", "uD", "uE", "uF"}, {"uB"})
    assert not counted(*log, {"status": "none"})[1]


def test_a_statement_of_debits_and_a_log_of_ratings_have_no_refunds(counted):
    assert not counted("user,item,amount", " ".join(f"u,{n},-5" for n in range(30)))[1]
    assert not counted("user,item,rating,price", "u,A,5,-1 u,B,5,2")[1]


def test_a_refunded_quantity_comes_off_its_line(counted, write_log):
    rows = "u,A,3,1 u,B,2,2 u,C,1, u,D,1,0 u,E,1,-1 u,F,1,0 u,F,0,1"
    header = "user,item,quantity,refunded_quantity"
    assert counted(header, rows) == ({"uA", "uC", "uD"}, {"uB", "uE", "uF"})
    assert read_events(write_log(rows.split(), header)).value[0] == 2
    assert counted("user,item,qty_returned", "u,A,0 u,B,1") == ({"uA"}, {"uB"})
    assert not counted("user,item,Quantity (- Refund),Refund Qty", "u,A,1,1")[1]


def test_an_update_reads_a_refund_under_its_order(write_log):
    header, rows = "user,order_id,item,price", ["u,1,A,5", "u,1,B,5", "v,2,A,5", "v,2,B,5"]
    model = suchlike.fit(write_log(rows, header), measure="cosine")
    for _ in range(2):
        model = suchlike.update(model, write_log(["u,1,B,-5"], header))
    assert model.info()["events"] == 5
    assert model.file.histories.whole.sizes().tolist() == [1, 2]
