"""What a caller without the token can learn of a catalogue's private columns."""

import re

import pytest

import suchlike
from suchlike.server.public import PublicColumns, is_shop_window

SECRETS = re.compile("cost_price|supplier|buyer_notes|receipt|Quillon|Zarqa|clearance")
RULES = [
    {"only": ["{}<17"]},
    {"only": ["{}=Quillon"]},
    {"only": ["price>0", " {} != x"]},
    {"same": ["{}"]},
    {"different": ["{}"]},
    {"boost": ["{}<17=2"]},
    {"at_most": ["{}=1"]},
    {"collapse": ["{}"]},
]


def with_column(rules, column):
    return {name: [text.format(column) for text in texts] for name, texts in rules.items()}


def every_way_in(client, rules):
    item, basket = {"item": "p1"} | rules, {"items": ["p1"]} | rules
    queries = [{"route": "similar"} | item, {"route": "recommend"} | basket]
    replies = [
        client.get("/v1/similar", params=item),
        client.post("/v1/similar", json=item),
        client.post("/v1/similar", json={"record": {"title": "Wool scarf"}} | rules),
        client.get("/v1/recommend", params=basket),
        client.get("/v1/signal", params=item | {"signal": "title"}),
    ]
    batch = client.post("/v1/batch", json={"queries": queries}).json()["answers"]
    return [reply.json() for reply in replies] + batch


@pytest.mark.parametrize(
    "name",
    [
        *["Title", "Body (HTML)", "Variant Price", "Compare At Price", "Option1 Value", "genres"],
        *["user_rating", "avg_customer_rating"],
        *["image_url", "productName", "brand_name", "category_2", "size_mb", "price_usd", "Größe"],
    ],
)
def test_names_that_shops_display_are_public(name):
    assert is_shop_window(name)


@pytest.mark.parametrize(
    "name",
    [
        *["cost_price", "Cost per item", "Price (wholesale)", "purchase_price", "price_paid"],
        *["manufacturer_price", "margin", "supplier_name", "vendor", "internal_tags", "stock"],
        *["customer_name", "user_id"],
        *["description_internal", "author_email", "Einkaufspreis", "原価", "price原価", "7", ""],
    ],
)
def test_other_names_are_private(name):
    assert not is_shop_window(name)


def test_the_title_and_shopifys_vendor_are_public_but_nested_fields_are_not(tmp_path):
    row = '{"Handle": "%s", "Kurz": "Scarf %s", "Vendor": "N", "price": {"cost": 1, "list": 2}}\n'
    (tmp_path / "c.jsonl").write_text("".join(row % (id, id) for id in "abc"))
    model = suchlike.fit(catalog=tmp_path / "c.jsonl", catalog_item="Handle", catalog_title="Kurz")
    public = [name for name in model.catalog().table.columns if name in PublicColumns(model, ())]
    assert public == ["Handle", "Kurz", "Vendor"]


@pytest.mark.parametrize("rules", RULES, ids=str)
def test_a_private_column_is_refused_just_like_a_missing_one(guarded, rules):
    missing = str(every_way_in(guarded.anyone, with_column(rules, "cxst_price")))
    assert missing.count("has no column") == 7
    assert not SECRETS.search(missing.replace("Quillon", ""))
    for column in "cost_price", "COST_PRICE":
        # The token's holder asks first, so that any cache holds the rule.
        allowed = every_way_in(guarded.trusted, with_column(rules, column))
        assert all("results" in answer for answer in allowed)
        refused = str(every_way_in(guarded.anyone, with_column(rules, column)))
        assert refused == missing.replace("cxst_price", column)


def test_public_columns_filter_and_the_servers_rules_read_private_ones(guarded):
    # The model's own rule leaves out p0, and that of --config p59.
    given = {"item": "p1", "n": 60, "only": ["price>0", "aisle!=A0"]}
    results = guarded.anyone.get("/v1/similar", params=given).json()["results"]
    assert results == guarded.trusted.get("/v1/similar", params=given).json()["results"]
    assert results
    assert all(int(result["id"][1:]) % 5 for result in results)
    for item, count in ("p0", 0), ("p59", 0), ("p58", 1):
        reply = guarded.anyone.get("/v1/similar", params={"item": "p1", "pin": item})
        assert [result["id"] for result in reply.json()["results"]].count(item) == count


@pytest.mark.parametrize(
    "path",
    [
        "items?item=p1&item=p2",
        "search?q=wool",
        "info",
        "report",
        "similar?item=p1&n=50&explain=true",
        "signal?item=p1&signal=cost",
    ],
)
def test_only_the_token_shows_private_names_and_values(guarded, path):
    shown, hidden = guarded.trusted.get(f"/v1/{path}"), guarded.anyone.get(f"/v1/{path}")
    assert hidden.status_code == shown.status_code
    assert SECRETS.search(shown.text)
    assert not SECRETS.search(hidden.text)
    assert shown.headers["cache-control"] == "no-store"


def test_reasons_leave_no_gap_where_a_private_share_was(guarded):
    queries = [{"route": "similar", "item": f"p{n}", "explain": True} for n in range(1, 20)]
    queries += [{"route": "recommend", "items": [f"p{n}"], "explain": True} for n in range(1, 20)]
    reply = guarded.anyone.post("/v1/batch", json={"queries": queries})
    assert not SECRETS.search(reply.text)
    for answer in reply.json()["answers"]:
        for reason in (result["reason"] for result in answer["results"]):
            assert reason["text"]
            assert not reason["shares"] or sum(reason["shares"].values()) > 0.8


def test_cards_search_and_pictures(guarded):
    (card,) = guarded.anyone.get("/v1/items?item=p1").json()["results"]
    assert set(card["fields"]) == {"title", "category", "price", "aisle"}
    assert not card["has_image"]
    assert guarded.anyone.get("/v1/search?q=Quillon").json()["results"] == []
    assert guarded.anyone.get("/v1/image?item=p1").status_code == 404
    assert guarded.trusted.get("/v1/image?item=p1").status_code == 200


@pytest.mark.parametrize("signal", ["cost_price", "all text"])
def test_a_signal_that_reads_a_private_column_has_no_shelf(guarded, signal):
    given = {"item": "p1", "signal": signal}
    assert guarded.trusted.get("/v1/signal", params=given).json()["results"]
    assert "There is no signal" in guarded.anyone.get("/v1/signal", params=given).json()["error"]


def test_a_record_cannot_name_a_private_column(guarded):
    def ask(client, column):
        return client.post("/v1/similar", json={"record": {column: 17}}).json()

    assert ask(guarded.trusted, "cost_price")["results"]
    missing = ask(guarded.anyone, "cxst_price")["error"]
    assert not SECRETS.search(missing)
    assert ask(guarded.anyone, "cost_price")["error"] == missing.replace("cxst_price", "cost_price")


def test_a_records_words_are_not_matched_against_private_text(guarded):
    def ask(client, word):
        reply = client.post("/v1/similar", json={"record": {"title": f"wool {word}"}})
        return [result["id"] for result in reply.json()["results"]]

    assert ask(guarded.trusted, "Quillon") != ask(guarded.trusted, "Zarqa")
    assert ask(guarded.anyone, "Quillon") == ask(guarded.anyone, "Zarqa")


def test_the_printed_link_shows_columns_but_no_users_and_not_the_token(guarded):
    headers = {"Authorization": f"Bearer {guarded.link.partition('#token=')[2]}"}
    assert "cost_price" in guarded.anyone.get("/v1/items?item=p1", headers=headers).text
    assert guarded.anyone.get("/v1/recommend?user=u1", headers=headers).status_code == 401
    assert guarded.trusted.headers["authorization"].split()[1] not in guarded.log.read_text()
    wrong = guarded.anyone.get("/v1/items?item=p1", headers={"Authorization": "Bearer wrong"})
    assert not SECRETS.search(wrong.text)
