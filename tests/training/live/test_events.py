"""`update --journal`: each event counts once, whatever the log looks like."""

from datetime import UTC, datetime

import pytest

import suchlike
from suchlike.data import DAY
from suchlike.data.dataset import events_frame
from suchlike.data.journal import RETENTION_DAYS, Entry, now, open_journal, store

NOON = int(datetime(2026, 3, 10, 12, tzinfo=UTC).timestamp() * 1e6)
ORDERS = "user,item,quantity,date,order_id"
EARLIER = [f"u{u},{item},1,2026-03-0{u},o{u}" for u in (1, 2, 3) for item in "AB"]


@pytest.fixture
def journal(tmp_path):
    with open_journal(tmp_path / "live.db", create=True):
        return tmp_path / "live.db"


@pytest.fixture
def post(journal):
    def post(*events, answers=""):
        entries = [
            Entry(None, u, i, type, NOON + at, None) for at, (u, i, type) in enumerate(events)
        ]
        with open_journal(journal) as opened:
            opened.append([entries], answers)

    return post


def rows(model, user, *columns):
    frame = events_frame(model.events()).filter(user=user)
    return sorted(frame.select("item", *columns).rows())


@pytest.mark.parametrize("basket", [None, "order_id"])
@pytest.mark.parametrize("steps", ["journal export", "export journal", "both"])
def test_a_purchase_that_an_export_has_too_counts_once(write_log, journal, post, steps, basket):
    model = suchlike.fit(write_log(EARLIER, ORDERS), measure="cosine", basket=basket)
    export = write_log(["new,A,3,2026-03-10,o9"], ORDERS, "later.csv")
    post(
        ("new", "A", "view"), ("new", "A", "purchase"), ("new", "A", "purchase"), ("new", "Z", None)
    )
    for step in [*steps.split(), "both"]:
        exports, given = [export] * (step != "journal"), None if step == "export" else journal
        model = suchlike.update(model, *exports, journal=given)
    assert rows(model, "new", "event_type", "quantity") == [
        ("A", "purchase", 1),  # the second one, which no export has yet
        ("A", "purchase", 3),
        ("A", "view", 1),
        ("Z", "purchase", 1),
    ]
    assert len(model.events()) == len(EARLIER) + 4


def test_a_purchase_on_another_day_is_another(write_log, journal, post):
    model = suchlike.fit(write_log(EARLIER, ORDERS), measure="cosine")
    post(("u1", "A", "purchase"))
    model = suchlike.update(model, journal=journal)
    assert rows(model, "u1") == [("A",), ("A",), ("B",)]
    assert model.events().type is None


@pytest.mark.parametrize(("time", "count"), [("03-10 04:00:07", 1), ("03-09 12:00:07", 2)])
def test_an_export_with_hours_may_differ_only_by_a_time_zone(write_log, journal, post, time, count):
    log = [f"u{u},{item},1,2026-03-01 0{u}:00:00,o{u}" for u in (1, 2, 3) for item in "AB"]
    model = suchlike.fit(write_log([*log, f"new,A,1,2026-{time},o9"], ORDERS), measure="cosine")
    post(("new", "A", "purchase"))
    assert len(rows(suchlike.update(model, journal=journal), "new")) == count


def test_of_what_a_shelf_led_to_only_carts_and_purchases_become_events(model, journal):
    types = {"A": None, "B": "view", "C": "click", "D": "cart", "E": "purchase"}
    with open_journal(journal) as opened:
        opened.append([[Entry(None, "new", *each, NOON, "request") for each in types.items()]])
    assert rows(suchlike.update(model, journal=journal), "new") == [("D",), ("E",)]


def test_types_take_the_words_of_the_log(write_log, journal, post):
    log = [
        f"u{u},{i},{t}" for u in (1, 2) for i, t in (("A", "pv"), ("B", "buy"), ("C", "addtocart"))
    ]
    weights = {"pv": 1, "buy": 5, "addtocart": 2}
    model = suchlike.fit(write_log(log, "user,item,event_type"), measure="cosine", weights=weights)
    post(
        *(
            ("new", item, type)
            for item, type in zip("ABCDE", ["view", "click", "cart", "purchase", None], strict=True)
        )
    )
    types = [type for _, type in rows(suchlike.update(model, journal=journal), "new", "event_type")]
    assert types == ["pv", "pv", "addtocart", "buy", "pv"]


def test_a_rating_outweighs_any_visit(model, write_log, journal, post):
    post(("u2", "D", "view"), ("u2", "D", "view"), ("u2", "E", "view"), ("u2", "F", "view"))
    model = suchlike.update(model, journal=journal)
    model = suchlike.update(model, write_log(["u2,E,1"], name="later.csv"))
    assert rows(model, "u2", "rating") == [("A", 4), ("B", 2), ("D", 1), ("E", 1), ("F", 4)]


def test_a_log_of_baskets_gains_baskets_and_no_users(write_log, journal, post):
    log = write_log([f"{b},{item}" for b in "123" for item in "AB"], "basket,item")
    model = suchlike.fit(log, basket="basket", measure="cosine")
    post(*((user, item, "purchase") for user in "xy" for item in "CD"))
    for _ in range(2):
        model = suchlike.update(model, journal=journal)
    assert (model.info()["users"], len(model.events())) == (0, 10)
    assert [match.id for match in model.similar("C")] == ["D"]
    for _ in range(2):  # one visitor stays one person
        post(("keen", "A", "purchase"), ("keen", "E", "purchase"))
        model = suchlike.update(model, journal=journal)
    assert len(model.events().baskets) == 6
    assert "E" not in suchlike.update(model, journal=journal, remove_users="keen").events().items


def test_a_catalogue_gets_its_first_events_from_a_journal(write_log, journal, post):
    catalog = write_log(["A,red hat", "B,red coat", "C,blue hat"], "item,title", "catalog.csv")
    model = suchlike.update(suchlike.fit(catalog=catalog), journal=journal)
    post(*((user, item, "purchase") for user in "xy" for item in "AC"))
    model = suchlike.update(model, journal=journal)
    export = write_log(["x,A,2,2026-03-10,o1", "z,B,1,2026-03-10,o2"], ORDERS)
    model = suchlike.update(model, export, journal=journal)
    assert rows(model, "x", "quantity") == [("A", 2), ("C", 1)]


def test_a_removed_user_leaves_no_trace_in_the_journal(model, journal, post, command):
    model.save("m")
    answers = (
        '{"request":"1","time":1,"shelf":"similar","items":["A"],"visitor":"only-looked"}\n'
        '{"request":"2","time":2,"shelf":"similar","items":["A"],"visitor":"stays"}\n'
        '{"request":"3","time":3,"shelf":"recommend","items":["A"],"visitor":"v","user":"brief"}\n'
    )
    post(("brief", "A", "view"), ("u6", "A", "view"), ("stays", "B", "view"), answers=answers)
    line = "update", "m", "--journal", journal
    assert "no user 'typo'" in command(*line, "--remove-user", "typo").err
    removals = [part for user in ("u6", "brief", "only-looked") for part in ("--remove-user", user)]
    assert command(*line, *removals).status == 0
    post(("brief", "C", "view"))
    assert command(*line).status == 0
    with open_journal(journal) as opened:
        assert opened.users() == {"stays"}
    saved = b"".join(path.read_bytes() for path in journal.parent.glob("[ml]*"))
    assert b"brief" not in saved and b"only-looked" not in saved and b"stays" in saved


def test_old_rows_are_folded_in_and_then_expire(model, journal, post, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(store, "now", lambda: now() - (RETENTION_DAYS + 1) * DAY)
        post(("old", "A", "view"))
    post(("new", "A", "view"))
    assert {"old", "new"} <= set(suchlike.update(model, journal=journal).events().users)
    with open_journal(journal) as opened:
        assert opened.users() == {"new"}


def test_what_is_no_journal_is_refused_and_left_alone(model, command, tmp_path):
    model.save("m")
    before = (tmp_path / "m").read_bytes()
    assert "There is no journal at none.db" in command("update", "m", "--journal", "none.db").err
    assert "not a database" in command("results", "m").err
    assert "postgresql://" in command("results", "redis://:secret@127.0.0.1:1/0").err
    assert (tmp_path / "m").read_bytes() == before and not (tmp_path / "none.db").exists()
