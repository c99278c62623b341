import json
import os
from collections import Counter
from datetime import datetime

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.data.facets import Facet
from suchlike.measures import mutual
from suchlike.model.config import read_config
from suchlike.model.rules import compiler

CATALOG = pl.DataFrame(
    {
        "item": list("ABCDEF"),
        "Brand": ["Acme", "acme ", "Bolt", "Acme", None, "Bolt"],
        "price": ["5,00 €", "12,50 €", "20,00 €", "7,25 €", "", "1,00 €"],
        "tags": [["red", "wool"], ["red"], ["silk"], ["wool", "silk"], [], ["red"]],
        "added": ["2025-01-01", "2026-03-01", "2026-06-01", "2024-01-01", None, "2026-01-01"],
    }
)


@pytest.fixture
def shop(ratings, write_log):
    timed = [f"{row},2026-01-{day:02}" for day, row in enumerate(ratings, 1)]
    return suchlike.fit(
        write_log(timed, "user,item,rating,time"), catalog=CATALOG, measure="cosine"
    )


def ids(matches):
    return "".join(match.id for match in matches)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({}, "BCDE"),
        ({"allow": ["E", "C"]}, "CE"),
        ({"allow": []}, ""),
        ({"only": "brand=ACME"}, "BD"),
        ({"only": {"Brand": ["bolt", "nobody"]}}, "C"),
        ({"only": ["brand=Acme", "brand=Bolt", "tags=silk"]}, "CD"),
        ({"only": "brand!=Acme"}, "CE"),
        ({"only": "price<12.5"}, "D"),
        ({"only": "price=12.5..20"}, "BC"),
        ({"only": "added>=2026-04-01"}, "C"),
        ({"same": "brand"}, "BD"),
        ({"different": "tags"}, "CE"),
        ({"sold_within": 3}, "DE"),
        ({"at_most": {"brand": 1}}, "BCE"),
        ({"collapse": "brand"}, "CE"),
        ({"pin": ["F", "A", "D"]}, "FDBCE"),
        ({"pin": "F", "exclude": "F"}, "BCDE"),
        ({"pins": {"A": "E", "B": "F"}}, "EBCD"),
        ({"boost": "brand=Bolt=2"}, "CBDE"),
    ],
)
def test_each_rule(shop, rules, expected):
    assert ids(shop.similar("A", **rules)) == expected


def test_a_neutral_boost_changes_nothing(model, scores):
    assert model.similar("A", 2, boost={"D": 1}) == scores(B=0.5981, C=0.5219)
    assert model.similar("A", 2, boost={"D": 2}) == scores(D=0.9939, B=0.5981)


def test_rules_on_recommendations_and_the_fallback(shop):
    assert ids(shop.recommend("u5")) == "CBE"
    assert ids(shop.recommend("u5", same="brand")) == "B"
    assert ids(shop.recommend("u5", pin=["A", "E"])) == "ECB"
    assert set(ids(shop.recommend("u5", bought_again=True))) == set("ABCDE")
    assert ids(shop.recommend("stranger", only="tags=silk")) == "CD"


@pytest.mark.parametrize("seed", range(6))
def test_a_short_stored_shelf_gives_what_the_whole_one_would(store, seed):
    files = {"events": store / "events.csv", "catalog": store / "catalog.csv", "measure": "cosine"}
    short, whole = suchlike.fit(k=5, **files), suchlike.fit(k=360, **files)
    rng, catalog = np.random.default_rng(seed), whole.catalog()
    choices = {
        "allow": rng.choice(catalog.items, 40).tolist(),
        "same": "category",
        "different": "developer",
        "at_most": {"developer": 1},
        "boost": {f"category={rng.choice(catalog.table['category'])}": 30},
        "only": "size_mb<60",
    }
    rules = {name: choices[name] for name in rng.choice(list(choices), 3, replace=False).tolist()}
    exported = short.to_frame(n=4, **rules)
    assert exported.drop("score").equals(whole.to_frame(n=4, **rules).drop("score"))
    assert len(exported) > 300
    for item in rng.choice(catalog.items, 5).tolist():
        assert [m.id for m in short.similar(item, 4, **rules)] == exported.filter(item=item)[
            "similar_item"
        ].to_list()


def test_a_narrow_filter_fills_mutual_rank_shelves_and_recommendations(store, monkeypatch):
    monkeypatch.setattr(mutual, "DEPTH", 10)
    model = suchlike.fit(store / "events.csv", measure="cosine", mutual=True, k=5)
    allow = [f"{number:04}" for number in range(200, 360)]
    for found in model.similar("0001", 8, allow=allow), model.recommend("u7", 8, allow=allow):
        assert len({match.id for match in found} & set(allow)) == 8
        assert [m.score for m in found] == sorted((m.score for m in found), reverse=True)


@pytest.fixture(scope="module")
def short_lists(store):
    return suchlike.fit(store / "events.csv", catalog=store / "catalog.csv", measure="bm25", k=20)


def test_exported_recommendations_obey_a_cap(short_lists):
    frame, catalog = (
        short_lists.to_frame("recommendations", 5, at_most="category=1"),
        short_lists.catalog(),
    )
    category = dict(zip(catalog.items, catalog.table["category"], strict=True))
    counts = Counter(zip(frame["user"], map(category.get, frame["item"]), strict=True))
    assert max(counts.values()) == 1


@pytest.mark.parametrize(
    "rules",
    [
        {"at_most": "category=1", "boost": {"0003": 50}, "exclude": "0001"},
        {"only": "size_mb<150", "exclude": ["0001", "0042"]},
        {"bought_again": True},
        {"bought_again": True, "only": "size_mb<150"},
    ],
)
def test_exported_lists_equal_single_ones(short_lists, rules):
    for what, ask in ("items", short_lists.similar), ("recommendations", short_lists.recommend):
        frame = short_lists.to_frame(what, 5, **rules).drop("rank")
        lists = list(frame.rows_by_key(frame.columns[0]).items())
        assert len(lists) > 300
        for query, listed in lists[::7]:
            assert ask(query, 5, **rules) == listed


@pytest.mark.parametrize("again", [False, True])
def test_recommendations_equal_a_plain_sum(short_lists, again):
    """Short histories and long ones are added up in different ways."""
    items = short_lists.catalog().items
    for size in 1, 3, 40:
        basket, totals = items.sample(size, seed=size).to_list(), Counter()
        for item in basket:
            shelf = short_lists.similar(item, 20)
            totals.update(dict(shelf) | {item: shelf[0].score})
        best = [pair for pair in totals.most_common() if again or pair[0] not in basket][:15]
        found = short_lists.recommend(items=basket, n=15, bought_again=again)
        assert dict(found) == pytest.approx(dict(best))


def test_rules_from_the_model_the_query_and_a_file_all_apply(ratings, write_log, tmp_path):
    recorded = {"pin": "F", "boost": {"E": 2}, "only": "price<100"}
    model = suchlike.fit(
        write_log(ratings), catalog=CATALOG.with_columns(price=1), measure="cosine", rules=recorded
    )
    (config := tmp_path / "more.toml").write_text(
        '[rules]\npin = "C"\nboost = {E = 100}\nallow = ["B", "C", "D", "E", "F"]'
    )
    plain = dict(suchlike.fit(write_log(ratings), measure="cosine").similar("A"))
    found = model.similar("A", pin="D", exclude="B", config=config)
    assert ids(found) == "FDCE"
    assert found[-1].score == pytest.approx(200 * plain["E"])
    assert ids(model.similar("A", pin="D", config=config)) == "FDCEB"
    config.write_text('[rules]\nsame = "tags"')
    with pytest.raises(suchlike.InputError, match="No result can"):
        model.similar("A", different="tags", config=config)


@pytest.mark.parametrize(
    "cells",
    [
        pl.Series(["x", None, "X", "y"], dtype=pl.Categorical),
        pl.Series([[1, 2], [], [2], [3]]),
        pl.Series([[1.5], None, [1.5], [3]], dtype=pl.Array(pl.Float32, 1)),
        pl.Series([{"a": 1}, None, {"a": 1}, {"a": 2}]),
        pl.Series([[{"a": 1}], None, [{"a": 1}], [{"a": 2}]]),
        pl.Series([7, float("nan"), 7, 8], dtype=pl.Float64),
        pl.Series(["7", None, "7", "8"]).cast(pl.Decimal(5, 2)),
    ],
    ids=lambda cells: str(cells.dtype),
)
def test_a_column_of_any_type_can_group_items(cells):
    facet = Facet(cells)
    assert facet.having(facet.codes[0]).tolist() == [True, False, True, False]
    assert not Facet(pl.Series([None, None])).having([]).any()


def test_recorded_rules_and_a_stock_file_that_changes(ratings, write_log, command, tmp_path):
    (tmp_path / "stock.txt").write_text("B\nD\nnot yet known\n")
    (tmp_path / "shop.toml").write_text(
        'measure = "cosine"\nk = 2\n[rules]\nallow_file = "stock.txt"\n'
    )
    assert command("fit", write_log(ratings), "--config", "shop.toml", "-o", "m").status == 0
    model = suchlike.load("m")
    assert ids(model.similar("A")) == "BD"
    (tmp_path / "stock.txt").write_text("sku,count\nE,3\nC,1\n")
    os.utime(tmp_path / "stock.txt", (1, 1))
    assert ids(model.similar("A")) == "CE"
    shown = json.loads(command("similar", "m", "A", "--exclude", "C", "--format", "json").out)
    assert [row["similar_item"] for row in shown] == ["E"]


def test_an_export_never_overwrites_the_stock(model, tmp_path):
    (stock := tmp_path / "stock.csv").write_text("item\nB\n")
    with pytest.raises(suchlike.InputError, match="A rule reads"):
        model.export(stock, allow_file=stock)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"exlude": "B"}, "Did you mean 'exclude'"),
        ({"only": "brnd=Acme"}, "Did you mean 'Brand'"),
        ({"only": "Acme"}, "is no condition"),
        ({"only": "price<cheap"}, "with a number or a date"),
        ({"only": "brand>3"}, "holds nothing to compare"),
        ({"boost": "B"}, "ID=FACTOR"),
        ({"boost": {"B": -1}}, "above 0"),
        ({"boost": {"b": 2}}, "Did you mean 'B'"),
        ({"at_most": "brand=0"}, "COL=N"),
        ({"sold_within": "soon"}, "number of days"),
        ({"same": "brand", "collapse": "brand"}, "No result can"),
        ({"allow_file": "nowhere.txt"}, "cannot be read"),
        ({"allow_file": ""}, "No file can be named"),
        ({"allow_file": "a\0b"}, "No file can be named"),
        ({"exclude_file": "\ud800"}, "No file can be named"),
        ({"boost": {"B": 10**400}}, "above 0"),
        ({"sold_within": 10**400}, "number of days"),
    ],
)
def test_bad_rules(shop, rules, message):
    with pytest.raises(suchlike.InputError, match=message):
        shop.similar("A", **rules)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mesure = 'dice'", "Did you mean 'measure'"),
        ("exclude = ['A']", r"\[rules\]"),
        ("[rules]\nsame = 'brand'", "need a catalogue"),
        ("half_life = 'long'", "half_life must be"),
        ("k = ", "not valid TOML"),
        ("normalize = ['log']", "No normalisation"),
        ("normalize = true", "No normalisation"),
        ("mutual = 'false'", "true or false"),
        (f"shrink = {10**400}", "must be a number"),
    ],
)
def test_bad_settings_files(ratings, write_log, tmp_path, text, message):
    (tmp_path / "shop.toml").write_text(text)
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.fit(write_log(ratings), config=tmp_path / "shop.toml")


def test_a_settings_file_is_utf_8(tmp_path):
    path, text = tmp_path / "shop.toml", '[rules]\r\nexclude = ["Thé", "🫖"]\r\n'
    path.write_bytes(text.encode("utf-8-sig"))
    assert read_config(path)[1].exclude == ("Thé", "🫖")
    path.write_bytes(text.encode("utf-16"))
    with pytest.raises(suchlike.InputError, match="Save it as UTF-8"):
        read_config(path)


def test_every_line_of_a_list_is_an_id(write_log, tmp_path):
    model = suchlike.fit(
        write_log(["u,POST", "u,1", "u,red tea", "u,red"], "user,item"), measure="dice"
    )
    (tmp_path / "out.txt").write_text("POST\nDOT\n red tea\n")
    assert ids(model.similar("1", exclude_file=tmp_path / "out.txt")) == "red"


def test_a_mistyped_id_in_recorded_rules_stops_the_fit(ratings, write_log):
    with pytest.raises(suchlike.InputError, match="Did you mean 'B'"):
        suchlike.fit(write_log(ratings), rules={"exclude": ["b"]})


def test_recommendations_fill_under_rules_with_no_mask_and_from_the_catalogue(store, store_model):
    short = suchlike.fit(store / "events.csv", catalog=store / "catalog.csv", measure="cosine", k=5)
    assert len(short.recommend(items=["0042"], different="category")) == 10
    new_app = store_model.catalog().table.filter(item="0250").with_columns(item=pl.lit("new"))
    model = suchlike.update(store_model, catalog=new_app)
    assert ids(model.recommend("u7", allow=["new"])) == "new"
    assert "0250" in [match.id for match in model.recommend(items=["0042", "new"])]


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"exclude": ["new", "B", "new"]}, "CDE"),
        ({"allow": ["new", "C"], "exclude": "new"}, "C"),
        ({"pin": ["new", "E"]}, "EBCD"),
        ({"boost": {"new": 2}}, "BCDE"),
    ],
)
def test_a_new_id_is_passed_over_and_named(shop, rules, expected):
    assert ids(shop.similar("A", **rules)) == expected
    assert shop.similar("A", **rules).unknown == ("new",)
    assert shop.similar("A", exclude="B").unknown == ()


@pytest.mark.parametrize("rule", ["exclude", "allow", "pin"])
def test_a_misspelt_id_is_no_new_one(shop, rule):
    with pytest.raises(suchlike.InputError, match="Did you mean 'B'"):
        shop.similar("A", **{rule: "b"})


def test_tags_and_paths_in_a_csv_catalogue(ratings, write_log, tmp_path):
    (path := tmp_path / "products.csv").write_text(
        'item,tags,aisle,line\nA,"oak, offer",Home > Tea,"Mug, tall"\n'
        'B,"tin, offer",Home > Tea,"Pot, tall"\nC,offer,Home,"Mug, tall"\n'
        'D,"wax, new",Home > Light,"Pot, low"\nE,"oak, new",Yard > Tools,"Mug, low"\n'
    )
    model = suchlike.fit(write_log(ratings), catalog=path, measure="cosine")
    assert ids(model.similar("A", only="tags!=offer")) == "DE"
    assert ids(model.similar("A", same="tags")) == "BCE"
    assert ids(model.similar("A", only="aisle=Home")) == "BCD"
    assert ids(model.similar("A", same="aisle")) == "B"
    assert ids(model.similar("A", collapse="line")) == "BDE"
    assert ids(model.similar("A", boost="line~LOW=99")) == "DEBC"


def test_scheduled_rules_hold_between_their_dates(ratings, write_log, tmp_path, monkeypatch):
    def clock(moment):
        monkeypatch.setattr(compiler, "time", datetime.fromisoformat(moment).timestamp)

    (config := tmp_path / "shop.toml").write_text(
        '[[rules.scheduled]]\nfrom = 2030-11-27\nuntil = 2030-11-30\npin = "E"\n'
        '[[rules.scheduled]]\nuntil = 2030-11-27T09:00:00+01:00\nexclude = "B"\n'
    )
    clock("2030-01-01T00:00Z")
    suchlike.fit(write_log(ratings), measure="cosine", config=config).save(tmp_path / "m")
    model = suchlike.load(tmp_path / "m")
    for moment, expected in {
        "2030-11-26T23:59Z": "CDE",
        "2030-11-27T00:00Z": "ECD",
        "2030-11-27T08:00Z": "EBCD",
        "2030-11-30T23:59Z": "EBCD",
        "2030-12-01T00:00Z": "BCDE",
    }.items():
        clock(moment)
        assert ids(model.similar("A")) == expected


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"pin": "B"}, "need a date"),
        ({"from": "27/11/2030"}, "from must be a date"),
        ({"from": "2030-11-27", "until": "2030-11-26"}, "never hold"),
        ({"from": "2999-01-01", "pin": "new"}, "no item 'new'"),
        ({"from": "2999-01-01", "same": "brand"}, "need a catalogue"),
        ("2030-11-27", "scheduled must be"),
    ],
)
def test_a_fault_in_scheduled_rules_stops_the_fit(ratings, write_log, table, message):
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.fit(write_log(ratings), measure="cosine", rules={"scheduled": [table]})
