import io
from dataclasses import fields

import pytest
from msgspec import to_builtins
from PIL import Image

import suchlike
from suchlike.model.rules import Rules
from suchlike.server import schemas

RULES = [
    {},
    {"exclude": ["0003", "0004"]},
    {"allow": ["0200", "0005"]},
    {"only": ["category=Fitness", "size_mb<40"]},
    {"sold_within": 3},
    {"different": ["category"]},
    {"same": ["category"], "at_most": ["developer=1"]},
    {"boost": ["0009=3", "rating>4=1.5"], "pin": ["0300"]},
    {"collapse": ["developer"], "bought_again": True},
    {"n": 50},
    {"explain": True},
]


@pytest.fixture(scope="module")
def loaded(shop):
    return suchlike.load(shop)


def as_json(matches):
    assert matches
    results = [{"id": match.id, "score": match.score} | match.extras() for match in matches]
    for reason in (result["reason"] for result in results if "reason" in result):
        reason["because"] = list(reason["because"])
    return to_builtins(results)


def ids(reply):
    return [result["id"] for result in reply.json()["results"]]


@pytest.mark.parametrize("given", RULES, ids=lambda given: "+".join(given))
def test_answers_equal_those_in_python(server, loaded, given):
    shelf = {"item": "0001", "results": as_json(loaded.similar("0001", **given))}
    assert server.anyone.get("/v1/similar", params={"item": "0001"} | given).json() == shelf
    assert server.anyone.post("/v1/similar", json={"item": "0001"} | given).json() == shelf
    for who in {"user": "u7"}, {"items": ["0001", "0042"]}, {"user": "u7", "items": ["0001"]}:
        answer = {"user": who.get("user"), "results": as_json(loaded.recommend(**who, **given))}
        assert server.trusted.get("/v1/recommend", params=who | given).json() == answer
        assert server.trusted.post("/v1/recommend", json=who | given).json() == answer


def test_every_rule_is_offered_or_withheld_on_purpose():
    withheld = {"allow_file", "exclude_file", "pins", "scheduled"}
    assert set(schemas.RuleParams.__struct_fields__) == {f.name for f in fields(Rules)} - withheld


def test_a_body_takes_rules_as_tables(server, loaded):
    rules = {"only": {"category": ["Fitness"]}, "boost": {"0009": 3}, "at_most": {"developer": 1}}
    reply = server.anyone.post("/v1/similar", json={"item": "0001"} | rules)
    assert reply.json()["results"] == as_json(loaded.similar("0001", **rules))


def test_similar_users_and_strangers(server, loaded):
    reply = server.trusted.get("/v1/similar-users?user=u7&n=3")
    assert reply.json() == {"user": "u7", "results": as_json(loaded.similar_users("u7", 3))}
    assert reply.headers["cache-control"] == "no-store"
    results = server.trusted.get("/v1/recommend?user=stranger").json()["results"]
    assert results == as_json(loaded.recommend("stranger"))
    assert all(result["fallback"] for result in results)


def test_ids_come_back_exactly(server):
    for item in "=1+1", 'a "b", &c#':
        assert server.anyone.get("/v1/similar", params={"item": item}).json()["item"] == item
    assert server.trusted.get("/v1/recommend?user=null").json()["user"] == "null"


def test_a_record_is_placed_but_its_image_is_not_read(server, loaded):
    record = {"title": "Marathon Coach", "category": "Fitness", "size_mb": 30}
    with_image = record | {"image": "3.png"}
    assert loaded.similar(with_image) != loaded.similar(record)
    reply = server.anyone.post("/v1/similar", json={"record": with_image})
    assert reply.json() == {"item": None, "results": as_json(loaded.similar(record))}


def test_a_batch_answers_each_query_in_order(server):
    queries = [
        {"route": "similar", "item": "0001", "n": 2},
        {"route": "similar", "item": "nothing"},
        {"route": "recommend", "items": ["0042"]},
        {"route": "similar-users", "user": "u7"},
    ]
    paths = "similar?item=0001&n=2", "similar?item=nothing", "recommend?items=0042"
    singly = [
        server.trusted.get(f"/v1/{path}").json() for path in (*paths, "similar-users?user=u7")
    ]
    assert server.trusted.post("/v1/batch", json={"queries": queries}).json()["answers"] == singly
    assert singly[1]["status"] == 404


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("similar?item=1", 404, "no item '1'. Did you mean '0001'?"),
        ("similar?item=0001&exclude=2", 404, "exclude: The model has no item '2'"),
        ("similar?item=%ff%00", 404, "no item"),
        ("similar-users?user=nobody", 404, "no user 'nobody'"),
        ("similar", 400, "`item`"),
        ("similar?item=0001&item=0002", 400, "item is given twice"),
        ("similar?item=0001&exlude=0002", 400, "'exlude'. Did you mean 'exclude'?"),
        ("similar?item=0001&n=0", 400, "n: "),
        ("similar?item=0001&n=ten", 400, "n: "),
        ("similar?item=0001&n=1001", 400, "n: Expected `int` <= 1000"),
        ("similar?item=0001&explain=maybe", 400, "explain: "),
        ("similar?item=0001&only=Fitness", 400, "only: 'Fitness' is no condition"),
        ("similar?item=0001&same=colour", 400, "same: The catalogue has no column 'colour'"),
        ("similar?item=0001&sold_within=nan", 400, "sold_within"),
        ("similar?item=0001&config=a.toml", 400, "no parameter 'config'"),
        ("similar?item=0001&allow_file=a.txt", 400, "no parameter 'allow_file'"),
        ("recommend", 400, "a user, some items"),
        ("signal?item=0001&signal=titel", 400, "Did you mean 'title'?"),
        ("simlar", 404, "Did you mean '/v1/similar'?"),
        ("batch", 405, "takes POST"),
    ],
)
def test_a_bad_query_is_told_why(server, path, status, words):
    reply = server.trusted.get(f"/v1/{path}")
    assert (reply.status_code, reply.json()["status"]) == (status, status)
    assert words in reply.json()["error"]


@pytest.mark.parametrize(
    ("path", "body", "words"),
    [
        ("similar", "", "truncated"),
        ("similar", "[]", "Expected `object`"),
        ("similar", "{}", "either an item or a record"),
        ("similar", b'{"item": "\xff"}', "UTF-8"),
        ("similar", '{"item": "0001", "exclude_file": ["a.txt"]}', "`exclude_file`"),
        ("similar", '{"item": "0001", "config": "a.toml"}', "`config`"),
        ("similar", '{"record": {"colour": "red"}}', "no column 'colour'"),
        ("similar", '{"record": {"title": ' + "[" * 9999, "record"),
        ("similar?n=3", '{"item": "0001"}', "no parameter 'n'"),
        ("batch", '{"queries": [{"item": "0001"}]}', "`route`"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_body_is_told_why(server, path, body, words):
    reply = server.trusted.post(f"/v1/{path}", content=body)
    assert reply.status_code == 400
    assert words in reply.json()["error"]


def test_limits(server):
    query = {"route": "similar", "item": "0001"}
    for queries, words in ([query] * 1001, "<= 1000"), ([query | {"n": 1000}] * 101, "100,000"):
        assert words in server.anyone.post("/v1/batch", json={"queries": queries}).json()["error"]
    body = b" " * (schemas.MAX_BODY_BYTES + 1)
    for content in body, iter([body]):  # with its length declared, and in chunks
        assert server.anyone.post("/v1/similar", content=content).status_code == 413
        assert server.anyone.get("/health").status_code == 200


def test_search(server):
    def search(q, n=10):
        return server.anyone.get("/v1/search", params={"q": q, "n": n})

    titles = [result["title"] for result in search("coach  MARATHON").json()["results"]]
    assert titles
    assert all("Marathon Coach" in title for title in titles)
    assert ids(search("zurich")) == ["0002"]
    assert ids(search("0042"))[0] == "0042"
    assert ids(search("no such (title")) == []
    assert len(ids(search("", 30))) == 30


def test_each_signal_has_a_shelf_of_its_own(server, loaded):
    signals = server.anyone.get("/v1/info").json()["signals"]
    assert {"events", "labels", "category", "all text"} <= set(signals)
    table = loaded.catalog().table
    category = dict(zip(table["item"], table["category"], strict=True))
    for signal in signals:
        for item in (
            "0001",
            "=1+1",
        ):  # the second has no events, and is first in the catalogue's order
            given = {"item": item, "signal": signal, "only": "category!=Travel"}
            found = ids(server.anyone.get("/v1/signal", params=given))
            assert item not in found
            assert "Travel" not in {category[id] for id in found}
            if signal == "category":
                assert [category[id] for id in found] == [category[item]] * 10


def test_only_the_catalogues_own_images_are_served(server):
    reply = server.anyone.get("/v1/image?item=0001")
    assert Image.open(io.BytesIO(reply.content)).size == (60, 90)
    for item in "0101", "0102", "0103", "0104", "0105", "../private.png":
        assert server.anyone.get("/v1/image", params={"item": item}).status_code == 404


def test_queries_about_users_need_the_token(server):
    batch = {"queries": [{"route": "recommend", "user": "u7"}]}
    for headers in {}, {"Authorization": "Bearer wrong"}, {"Authorization": b"Bearer \xff"}:
        replies = [
            server.anyone.get("/v1/similar-users?user=u7", headers=headers),
            server.anyone.get("/v1/recommend?user=U7&items=0001", headers=headers),
            server.anyone.post("/v1/recommend", json={"user": 0}, headers=headers),
            server.anyone.post("/v1/batch", json=batch, headers=headers),
        ]
        assert [reply.status_code for reply in replies] == [401] * 4
    assert server.anyone.get("/v1/recommend?items=0001&explain=true").status_code == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        *((host, 200) for host in ["localhost:1", "[::1]:80", "[::1]", "Shop.Example"]),
        *((host, 400) for host in ["other.example", "localhost.other.example:80", ""]),
    ],
)
def test_the_host_header_is_checked(server, host, status):
    assert server.anyone.get("/v1/similar?item=0001", headers={"Host": host}).status_code == status
    for path in "/health", "/ready":
        assert server.anyone.get(path, headers={"Host": host}).status_code == 200


def test_the_document_describes_routes_that_answer(server):
    document = server.anyone.get("/openapi.json").json()
    examples = {"item": "0001", "user": "u7", "signal": "events", "column": "category"}
    examples["items"] = "0002"
    assert {"/v1/similar", "/v1/batch", "/health", "/ready", "/metrics"} <= set(document["paths"])
    for path, methods in document["paths"].items():
        if operation := methods.get("get"):
            names = [parameter["name"] for parameter in operation["parameters"]]
            reply = server.trusted.get(
                path, params={n: examples[n] for n in names if n in examples}
            )
            assert reply.status_code == (400 if path == "/v1/results" else 200), path  # no journal
            assert reply.headers["content-type"] in operation["responses"]["200"]["content"]
