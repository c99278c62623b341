"""A server with a journal."""

import os
import resource
import signal

import psutil
import pytest

import suchlike
from suchlike.data.journal import open_journal
from suchlike.server.live.answers import arm_of
from suchlike.server.live.versus import baseline
from suchlike.server.settings import Versus
from tests.examples import ROOT, run_examples
from tests.server.conftest import TOKEN, running, until

NAME = "shop.model against shelves.csv"


@pytest.fixture(scope="module")
def site(store_model, tmp_path_factory):
    """Two workers, and an experiment against a file of shelves."""
    folder = tmp_path_factory.mktemp("site")
    store_model.save(folder / "shop.model")
    (folder / "shelves.csv").write_text(
        "item,similar_item,rank\n0001,0005,2\n0001,0009,1\n0001,gone,3\n0001,0007,4\n"
    )
    flags = "--journal", folder / "live.db", "--versus", folder / "shelves.csv", "--explore", 0
    with running(folder, "serve", folder / "shop.model", *flags, "--workers", 2) as server:
        server.folder = folder
        yield server
        assert "Traceback" not in server.log.read_text()


def post(server, *events):
    return server.trusted.post("/v1/events", json={"events": events})


def ids(server, shelf, client="trusted", headers=None, **params):
    reply = getattr(server, client).get(f"/v1/{shelf}", params=params, headers=headers)
    return [result["id"] for result in reply.json()["results"]]


def stored(journal):
    with open_journal(journal) as opened:
        return [event for page in opened.events() for event in page]


def visitors_in(arm, experiment=NAME):
    return (f"v{n}" for n in range(1000) if arm_of(f"v{n}", experiment) == arm)


def test_an_event_counts_once_and_changes_its_users_recommendations(site, store_model):
    expected = [match.id for match in store_model.recommend("u7", items=["0031", "0032"])]
    assert ids(site, "recommend", user="u7") != expected
    events = (
        {"user": "u7", "item": "0032", "id": "b"},
        {"user": "u7", "item": "unheard of", "id": "c"},
        {"user": "u7", "item": "0031", "id": "a", "time": "2026-01-01T12:00:00+01:00"},
    )
    assert post(site, *events, events[0]).json() == {"received": 4, "new": 3}
    assert ids(site, "recommend", user="u7") == expected  # one connection has one worker
    assert post(site, *events).json() == {"received": 3, "new": 0}
    anew = {"Connection": "close"}
    until(
        lambda: all(ids(site, "recommend", headers=anew, user="u7") == expected for _ in range(8))
    )
    kept = [event for event in stored(site.folder / "live.db") if event.user == "u7"]
    assert [event.item for event in kept] == ["0032", "unheard of", "0031"]
    assert kept[-1].time == 1_767_265_200_000_000


def test_many_visitors_move_trending_and_one_cannot(site):
    before = ids(site, "trending", n=1000)
    item = before[-1]
    post(site, *({"user": "keen", "item": item, "type": "purchase"} for _ in range(1000)))
    assert ids(site, "trending", n=1000) == before
    post(site, *({"user": f"crowd {n}", "item": item} for n in range(2000)))
    until(lambda: ids(site, "trending", "anyone")[0] == item)
    assert item not in ids(site, "trending", exclude=item)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"item": None}, "events[1].item: Expected `int | str`"),
        ({"user": ""}, "events[1].user"),
        ({"user": "undefined"}, "events[1].user: 'undefined' stands for nobody"),
        ({"item": "a\0b"}, "events[1].item"),
        ({"type": "bought"}, "events[1].type: Invalid enum value 'bought'"),
        ({"time": 1.8e12}, "events[1].time: It is in the future"),
        ({"time": "yesterday"}, "events[1].time"),
        ({"price": 3}, "events[1]: Object contains unknown field `price`"),
        ({"id": "order 1", "item": "0002"}, "events[1].id: events[0] has it too"),
    ],
)
def test_a_batch_with_a_bad_event_is_refused_whole(site, bad, message):
    good = {"user": "refused", "item": "0001"}
    reply = post(site, good | {"id": "order 1"}, good | bad)
    assert reply.status_code == 400 and message in reply.json()["error"]
    assert "refused" not in {event.user for event in stored(site.folder / "live.db")}


def test_events_and_results_need_a_token(site):
    page = {"Authorization": f"Bearer {site.link.partition('=')[2]}"}
    for headers, status in ({}, 401), (page, 200):
        assert (
            site.anyone.post("/v1/events", json={"events": []}, headers=headers).status_code == 401
        )
        assert site.anyone.get("/v1/results", headers=headers).status_code == status


def test_each_arm_gets_its_shelves_and_its_clicks(site, store_model, command):
    own = [match.id for match in store_model.similar("0001")]
    a, b = next(visitors_in("A")), next(visitors_in("B"))
    assert ids(site, "similar", item="0001", visitor=b, preview=True) == own
    assert ids(site, "similar", item="0001", visitor=b, exclude="0005") == ["0009", "0007"]
    answers = [
        site.anyone.get(
            "/v1/similar", params={"item": "0001", "visitor": v, "explain": True}
        ).json()
        for v in (a, b)
    ]
    assert [answer["arm"] for answer in answers] == ["A", "B"]
    assert [[each["id"] for each in answer["results"]] for answer in answers] == [
        own,
        ["0009", "0005", "0007"],
    ]
    assert answers[1]["results"][0]["reason"]["text"] == "on the shop's own shelf"
    by_a, by_b = (
        {"user": v, "request": x["request"]} for v, x in zip((a, b), answers, strict=True)
    )
    post(
        site,
        by_a | {"item": own[3]},
        by_b | {"item": "0005", "type": "click"},
        by_b | {"item": "0005", "type": "purchase"},
        by_b | {"item": "0007"},
        by_b | {"item": "0100"},  # which that answer did not show
    )

    def totals():
        experiments = site.trusted.get("/v1/results").json()["experiments"]
        return {c["metric"]: c["totals"] for each in experiments for c in each["comparisons"]}

    until(lambda: totals() == {"buyers": [0, 1], "clicks": [1, 2], "purchases": [0, 1]}, totals)
    status, out, _ = command("results", site.folder / "live.db", "--report", "results.html")
    assert status == 0 and "1 visitors saw A and 1 saw B" in out and "too few clicks" in out


def test_the_bestsellers_stand_in_for_each_shelf_under_its_rules(model):
    rule = model.with_recommenders(baseline(Versus("name"), model))
    for shelf in (
        rule.similar("A", exclude="B"),
        rule.recommend(items="A", exclude="B", explain=True),
    ):
        assert {match.id for match in shelf} == {"C", "D", "E"}  # only one person took F
    assert shelf[0].reason.text == "a bestseller"


def test_the_guide_runs(site, model, command, monkeypatch, tmp_path):
    monkeypatch.setenv("SUCHLIKE_URL", site.url.rstrip("/"))
    monkeypatch.setenv("SUCHLIKE_TOKEN", TOKEN)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    model.save("shop.model")  # a small one, so that the update is quick
    (tmp_path / "live.db").symlink_to(site.folder / "live.db")
    run_examples(ROOT / "docs" / "live.md", command)
    assert "cookie-81f3" in suchlike.load("shop.model").events().users


def test_without_a_journal_nothing_is_recorded(server):
    assert "--journal" in post(server, {"user": "u7", "item": "0001"}).json()["error"]
    assert "request" not in server.anyone.get("/v1/similar?item=0001&visitor=v").json()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--versus bestsellers", "Add --journal"),
        ("--journal j --versus popular", "a model, a file of shelves or bestsellers"),
        ("--journal j --versus pairs.csv", "No row of pairs.csv pairs two"),
        ("--journal j --explore 5", "from 0 to 1"),
        ("--journal small.model", "not a database"),
        ("--journal nowhere/j", "Cannot use the journal nowhere/j"),
    ],
)
def test_bad_flags_stop_the_server_from_starting(
    small, command, tmp_path, monkeypatch, flags, message
):
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", str(tmp_path))  # so that it is put back
    (tmp_path / "pairs.csv").write_text("item,similar_item\nx,y\n")
    status, _, err = command("serve", small, "--port", 0, *flags.split())
    assert status == 2 and message in err


def test_the_journal_outlasts_faults_and_a_new_model(
    start, small, model, ratings, write_log, tmp_path
):
    journal, other = tmp_path / "live.db", tmp_path / "other.model"
    suchlike.fit(write_log(ratings), measure="jaccard", rules={"exclude": ["B"]}).save(other)
    server = start("serve", small, "--journal", journal, "--versus", other, "--explore", 1)
    name = "small.model against other.model"
    shown = {
        arm: {tuple(ids(server, "similar", item="A", n=2, visitor=next(some))) for _ in range(30)}
        for arm in "AB"
        if (some := visitors_in(arm, name))
    }
    assert len(shown["A"]) > 2  # since every answer explores
    assert "B" in sum(shown["A"], ()) and "B" not in sum(shown["B"], ())

    def send(user):
        return post(server, {"user": user, "item": "A"}).status_code

    assert send("u6") == send("first") == 200
    suchlike.update(small, remove_users=["u6"])
    until(lambda: [event.user for event in stored(journal)] == ["first"])

    (worker,) = (
        c
        for c in psutil.Process(server.process.pid).children()
        if c.open_files() and any("live.db" in f.path for f in c.open_files())
    )
    unlimited = worker.rlimit(resource.RLIMIT_FSIZE)
    worker.rlimit(resource.RLIMIT_FSIZE, (4096, unlimited[1]))  # as if the disk were full
    assert send("lost") == 503 and ids(server, "similar", item="A")
    assert "suchlike_journal_working 0" in server.anyone.get("/metrics").text
    worker.rlimit(resource.RLIMIT_FSIZE, unlimited)
    until(lambda: send("second") == 200)

    os.kill(worker.pid, signal.SIGKILL)
    assert [event.user for event in stored(journal)] == ["first", "second"]
