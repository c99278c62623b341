"""Whose each row is, and which rows are read."""

import polars as pl
import pytest
from scipy import sparse

import suchlike
from suchlike.data import read_events

SESSIONS = (
    "1,?,tent 1,?,stove 2,?,tent 2,?,stove 3,?,rouge 3,?,kohl 4,?,rouge 4,?,kohl 5,17,tent 6,23,NA"
)


@pytest.mark.parametrize("basket", [None, "order_id"])
def test_an_order_has_one_owner(write_log, basket):
    rows = ["1,ann,A", "1,,B", "2,bob,A", "2,,B", "3,cy,A"]
    model = suchlike.fit(write_log(rows, "order_id,email,sku"), basket=basket)
    assert [match.id for match in model.recommend("cy")] == ["B"]


def test_a_skipped_line_still_names_its_orders_owner(write_log):
    rows = ["1,ann,postage", "1,,A", "2,bo,", "2,,B", "3,,C"]
    events = read_events(write_log(rows, "order,user,item"), basket="order", where="item!=postage")
    assert (events.users.to_list(), events.user.tolist()) == (["ann", "bo"], [0, 1, -1])


def test_a_line_of_an_order_with_two_users_is_neither_ones(write_log):
    rows = ["1,ann,A", "1,bo,B", "1,,C", "NULL,ann,D", "NULL,,E"]
    events = read_events(write_log(rows, "order_id,user,item"))
    assert events.items.to_list() == ["A", "B", "D"]
    assert "Skipped 2 rows with no user id." in events.notes


@pytest.mark.parametrize("basket", [None, "session_id"])
@pytest.mark.parametrize(
    "none",
    ["", "NA", "NULL", "\\N", "guest", "Guest-Customer", "GUEST_CHECKOUT", "0", "-1", "0.0"],
)
def test_a_placeholder_is_a_guest(write_log, none, basket):
    log = write_log(SESSIONS.replace("?", none).split(), "session_id,user_id,item_id")
    model = suchlike.fit(log, basket=basket)
    assert [match.id for match in model.similar("tent")] == ["stove"]
    assert (model.info()["users"], model.info()["items"]) == (2, 5)


def test_a_user_0_among_others_and_a_user_named_nan_are_people():
    log = pl.DataFrame({"user": ["0"] * 9 + ["1"] * 4 + ["Nan"], "item": range(14)})
    assert read_events(log).users.to_list() == ["0", "1", "Nan"]
    matrix = sparse.csr_array([[1] * 20, [1] + [0] * 19])
    assert read_events(matrix).users.to_list() == ["0", "1"]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("country=uk", "AB"),
        (["country=UK", "Country=France"], "ABC"),
        (["country!=France", "price>=2"], "BD"),
        ("price=1..2", "AC"),
        ("date>=2024-02-01", "BC"),
        ("item~b", "B"),
    ],
)
def test_where(write_log, where, items):
    rows = ["u,A,UK,1.5,25/01/2024", "u,B,UK,£20,03/02/2024", "v,C,France,2,01/03/2024", "v,D,,7,"]
    log = write_log(rows, "user,item,country,price,date")
    for source in log, pl.read_csv(log):
        events = read_events(source, where=where)
        assert "".join(events.items) == items
        assert "Read 4 rows" in events.notes[0]


def test_where_in_the_command_and_in_later_exports(write_log, command):
    header = "user,item,qty,shop"
    log = write_log(["u,A,1,web", "u,B,oops,test"], header)
    named = "--measure", "cosine", "-o", "m"
    assert "Skipped 1 row by --where" in command("fit", log, "--where", "shop!=test", *named).err
    assert command("update", "m", write_log(["v,C,1,test"], header)).status == 0
    assert suchlike.load("m").info()["items"] == 1
    assert "Did you mean 'shop'" in command("fit", log, "--where", "shp=web", "-o", "m").err
    assert "is no condition" in command("fit", log, "--where", "shop", "-o", "m").err


def test_guests_orders_count_for_bought_together_alone(write_log, tmp_path):
    named = ["1,ann,A", "1,ann,B", "2,bob,A", "2,bob,B"]
    guests = ["3,,A", "3,,C", "4,,A", "4,,C"]
    model = suchlike.fit(write_log(named + guests, "order_id,email,sku"))
    assert {match.id for match in model.together("A")} == {"B", "C"}
    assert [match.id for match in model.similar("A")] == ["B"]

    model = suchlike.fit(write_log(named, "order_id,email,sku"))
    model = suchlike.update(model, write_log(guests, "order_id,email,sku"))
    assert {match.id for match in model.together("A")} == {"B", "C"}
    assert [match.id for match in model.similar("A")] == ["B"]


@pytest.mark.parametrize("basket", [None, "session_id"])
def test_crawlers_with_many_small_visits_are_nobodys_second_person(basket):
    rows = [(f"s{u}", f"u{u}", f"i{(u + step) % 150}") for u in range(150) for step in range(3)]
    rows += [("sz", "z", "X"), ("sz", "z", "Y")]
    everything = ["X", "Y", *(f"i{item}" for item in range(150))]
    rows += [(f"{bot}{at // 3}", bot, item) for bot in "ab" for at, item in enumerate(everything)]
    log = pl.DataFrame(rows, schema=["session_id", "user", "item"], orient="row")
    model = suchlike.fit(log, basket=basket)
    assert "Y" not in [match.id for match in [*model.similar("X"), *model.together(["X"])]]
    assert model.similar("i5")


def test_what_guests_sent_back_is_not_trending(write_log):
    rows = [
        f"{order},,{line},2024-01-01"
        for order in range(2)
        for line in ("A,1", "B,1", "R,1", "R,-1")
    ]
    model = suchlike.fit(
        write_log([*rows, "9,u,A,1,2024-01-02"], "order,user,item,qty,date"), basket="order"
    )
    assert [match.id for match in model.trending()] == ["A", "B"]
