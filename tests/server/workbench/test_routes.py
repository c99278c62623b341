from collections import Counter

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.server.workbench.health import examine


@pytest.mark.parametrize(
    ("condition", "nearest"),
    [
        ("category=Womn", ["category=Women"]),
        ("categry=Kids", ["category=Kids"]),
        ("price=>30", ["price>=30"]),
        ("price>900", []),
        ("cheap", []),
    ],
)
def test_a_condition_that_no_item_meets_gets_the_nearest(guarded, condition, nearest):
    reply = guarded.anyone.get("/v1/check-conditions", params={"only": ["price<50", condition]})
    assert [(each["condition"], each["nearest"]) for each in reply.json()] == [(condition, nearest)]


def test_filter_controls_offer_private_values_only_with_the_token(guarded):
    values = guarded.trusted.get("/v1/values?column=supplier&q=ar").json()
    assert values == [{"value": "Zarqa", "items": 20}, {"value": "Harbour", "items": 20}]
    assert "no column" in guarded.anyone.get("/v1/values?column=supplier").json()["error"]
    for path, secret in ("only=suplier=Zarq", "Zarqa"), ("only=cost=1.25", "cost_price"):
        assert secret in guarded.trusted.get(f"/v1/check-conditions?{path}").text
        assert secret not in guarded.anyone.get(f"/v1/check-conditions?{path}").text


def test_a_model_lists_only_the_shelves_that_it_has(server, guarded):
    def names(server):
        return {shelf["name"] for shelf in server.anyone.get("/v1/info").json()["available"]}

    assert names(server) >= {"similar", "recommend", "again", "trending", "similar_users"}
    assert names(guarded) & {"similar", "again", "trending", "similar_users"} == {"similar"}


def test_histories_need_the_token(server, store):
    for path in "users", "users?user=u7", "history?user=u7":
        assert server.anyone.get(f"/v1/{path}").status_code == 401
    assert server.trusted.get("/v1/users?user=u7&n=2").json()[0]["id"] == "u7"
    events = pl.read_csv(store / "events.csv", infer_schema=False).filter(user="u7")
    history = server.trusted.get("/v1/history?user=u7&n=1000").json()["results"]
    assert {each["id"]: each["events"] for each in history} == Counter(events["item"])
    last = dict(events.group_by("item").agg(pl.col("time").max()).rows())
    assert [last[each["id"]] for each in history] == sorted(last.values(), reverse=True)


def test_only_the_callers_own_browser_may_keep_a_picture(guarded):
    headers = guarded.trusted.get("/v1/image?item=p1").headers
    assert (headers["cache-control"], headers["vary"]) == ("private, max-age=3600", "authorization")


def test_health_finds_planted_faults():
    rows = []
    for user in range(480):  # Each group of 12 items has 24 people, and all pay postage.
        own = np.random.default_rng(user).choice(12, 3, replace=False) + 12 * (user % 20)
        rows += [(user, f"i{item}", 200 * (item != 5)) for item in own] + [(user, "post", 200)]
    rows += [(user, item, 200) for user in (500, 501) for item in ("left", "right")]
    rows += [(502, "lonely", 200)]
    events = pl.DataFrame(rows, ["user", "item", "time"], orient="row")
    model = suchlike.fit(events.with_columns(pl.col("time") * 86400 + 1.7e9), measure="dice")

    def found(name, **rules):
        return {
            each["id"]: each["count"] for each in examine(model, rules)["checks"][name]["worst"]
        }

    ids = model.file.items.texts.to_series()
    shelves = {id: [match.id for match in model.similar(id)] for id in ids}
    holders = Counter(other for shelf in shelves.values() for other in shelf)
    assert found("hubs") == {"post": holders["post"]}
    assert found("dead_stock") == {"i5": holders["i5"]}
    assert found("empty")["lonely"] == 0
    assert found("short").items() <= {(id, len(shelf)) for id, shelf in shelves.items()}
    assert found("hubs", exclude="post") == {}

    def mutual(id):
        return sum(id in [match.id for match in model.similar(other, 50)] for other in shelves[id])

    bestsellers = ids.gather(np.argsort(-model.file.popularity, kind="stable")[: len(ids) // 10])
    assert found("weak") == {id: mutual(id) for id in bestsellers if mutual(id) < 3}
    # Pinned items that share no customer with an item do not list it in turn.
    pins = {bestsellers[1]: [id for id in ids if id not in shelves[bestsellers[1]]][-10:]}
    assert bestsellers[1] in found("weak", pins=pins)
