import json

import polars as pl

import suchlike


def test_people_are_counted_only_from_two_up(model):
    reasons = {match.id: match.reason for match in model.similar("A", explain=True)}
    assert (reasons["D"].text, reasons["D"].people, reasons["D"].source) == (
        "3 people liked both",
        3,
        "events",
    )
    assert (reasons["E"].text, reasons["E"].people) == ("similar overall", None)


def test_a_recommendation_names_the_users_own_items_and_no_other_user(model):
    best, _, last = model.recommend("u5", explain=True)
    assert (best.id, best.reason.because) == ("C", ("A",))  # only one person took C and D
    assert best.reason.text == "goes with A (2 people liked both)"
    assert (last.id, last.reason.because) == ("E", ())


def test_rules_and_fallbacks_say_so(model):
    pinned, boosted = model.similar("A", 2, pin="F", boost={"D": 2}, explain=True)
    assert (pinned.reason.source, boosted.reason.text) == (
        "rule",
        "3 people liked both; boosted ×2",
    )
    (popular,) = model.recommend("stranger", 1, explain=True)
    assert (popular.fallback, popular.reason.source, popular.reason.people) == (
        True,
        "popularity",
        4,
    )


def test_a_blend_gives_each_signals_share(store_model):
    explained = store_model.similar("0042", explain=True)
    assert explained == store_model.similar("0042")
    assert all(0.6 < sum(match.reason.shares.values()) < 1.01 for match in explained)


def test_a_saved_blend_scores_on_demand_as_it_did_when_fitted(store_model, tmp_path):
    store_model.save(tmp_path / "m")
    loaded = suchlike.load(tmp_path / "m")
    assert loaded.similar("0042", 140)[:100] == store_model.similar("0042", 100)
    assert len(loaded.similar("0042", 8, different="category")) == 8
    row = loaded.catalog().table.filter(item="0042").drop("item").row(0, named=True)
    assert "0042" in [match.id for match in loaded.similar(row)]


def test_a_new_record_with_an_unseen_tag(command, tmp_path):
    pl.DataFrame({"item": ["A", "B"], "tags": [["red", "wool"], ["red", "silk"]]}).write_ndjson(
        "c.jsonl"
    )
    assert command("fit", "--catalog", "c.jsonl", "-o", "m").status == 0
    record = json.dumps({"tags": ["red", "wool", "zip"]})
    shown = command("similar", "m", "--record", record, "--format", "json").out
    assert [row["similar_item"] for row in json.loads(shown)] == ["A", "B"]


def test_a_reason_in_csv_stays_text(model, command):
    model.save("m")
    lines = command("similar", "m", "A", "-n", 1, "--explain", "--format", "csv").out.splitlines()
    assert lines[0] == "item,rank,similar_item,score,source,reason"
    assert lines[1].endswith(",events,2 people liked both")


def test_lin_on_a_column_of_the_catalogue(scores):
    catalog = pl.DataFrame({"item": list("ABCD"), "code": ["abcd", "abce", "bcde", "xyz"]})
    model = suchlike.fit(catalog=catalog, measure="lin_strings", column="code", k=1)
    assert model.similar("A") == scores(B=0.4, C=0.4)


def test_a_cell_of_endless_brackets_is_missing(store_model):
    record = {"description": "A timer for sleep"}
    assert store_model.similar(record | {"title": "[" * 900 + "]" * 900}) == store_model.similar(
        record
    )


def test_a_match_shows_its_notes(model):
    (match,) = model.similar("A", 1, explain=True)
    assert repr(match) == f"Match(id='B', score={match.score}, reason={match.reason!r})"
    assert repr(model.recommend("new", 1)) == "[Match(id='A', score=4.0, fallback=True)]"
