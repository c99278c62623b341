import pickle

import polars as pl
import pytest

import suchlike
from suchlike import InputError

TITLES = {"tea": "Green Tea", "pot": "<b>Pot</b> $1 & $2", "nail": "Iron Nail", "saw": "Hand Saw"}


def ids(matches):
    return [match.id for match in matches]


@pytest.fixture(scope="module")
def events():
    """Tea drinkers and builders. `ann` has only tea, `bob` only nails, and `max` is busiest."""
    rows = [(f"drinker{n}", item) for n in range(4) for item in ("tea", "pot")]
    rows += [(f"builder{n}", item) for n in range(6) for item in ("nail", "saw")]
    rows += [("ann", "tea"), ("bob", "nail"), *[("max", f"oddity{n}") for n in range(3)]]
    return pl.DataFrame(rows, ["user", "item"], orient="row")


@pytest.fixture(scope="module")
def model(events):
    titles = TITLES | {"matcha": "Green Tea Powder"}
    return suchlike.fit(events, catalog=pl.DataFrame({"item": [*titles], "title": titles.values()}))


def test_an_audience_is_who_took_what_is_like_the_item_and_lacks_it(model):
    audience = model.audience("pot", 20, explain=True)
    assert audience[0].id == "ann"
    assert audience[0].reason.text == "took Green Tea, which is like it"
    assert not any(id.startswith("drinker") for id in ids(audience))
    assert ids(model.audience("pot", 20, exclude="ann")) == ids(audience)[1:]


@pytest.mark.parametrize("item", ["matcha", {"title": "Green Tea Bags"}])
def test_an_item_that_nobody_took_has_an_audience(model, item):
    assert {*ids(model.audience(item, 5))} == {"ann", *(f"drinker{n}" for n in range(4))}


def test_where_people_buy_again_the_regular_comes_first(events):
    days = [f"2025-01-0{day}" for day in range(2, 7)]
    again = pl.DataFrame({"user": "drinker2", "item": "tea", "time": days})
    model = suchlike.fit(pl.concat([events.with_columns(time=pl.lit("2025-01-01")), again]))
    assert ids(model.audience("tea", 1)) == ["drinker2"]


def test_the_audience_export_is_private_and_holds_the_same_lists(model, tmp_path):
    model.export(tmp_path / "a.csv", "audience", 2)
    assert (tmp_path / "a.csv").stat().st_mode & 0o077 == 0
    frame = pl.read_csv(tmp_path / "a.csv")
    assert frame.columns == ["item", "rank", "user", "score"]
    assert frame.filter(item="saw")["user"].to_list() == ids(model.audience("saw", 2))


def test_an_audience_needs_users(events):
    with pytest.raises(InputError, match="holds no users"):
        suchlike.fit(events, measure="cosine", shelves_only=True).audience("tea")


def test_a_page_is_ordered_for_a_user_or_a_visit_or_else_by_sales(model):
    assert ids(model.rerank(["saw", "pot"], "ann")) == ["pot", "saw"]
    assert ids(model.rerank(["saw", "pot"], after=["tea"])) == ["pot", "saw"]
    for user in "bob", "a stranger", None:
        assert ids(model.rerank(["pot", "saw"], user)) == ["saw", "pot"]
    # One buyer's item is not lifted above one that nobody took.
    assert ids(model.rerank(["matcha", "oddity1"])) == ["matcha", "oddity1"]


def test_every_id_of_a_page_comes_back_once(model):
    page = ["new", "saw", "tea", "TEA", "saw", "matcha", "pot"]
    ranked = model.rerank(page, "ann", exclude="pot", pin=["nail", "saw"], explain=True)
    assert ids(ranked) == ["saw", "tea", "matcha", "new", "TEA", "pot"]
    assert ranked.unknown == ("new", "TEA")
    assert all(match.reason for match in ranked)
    assert ids(model.rerank(page, "ann", n=2)) == ids(model.rerank(page, "ann"))[:2]
    assert (model.rerank([]), ids(model.rerank("new"))) == ([], ["new"])


def test_the_commands(model, command):
    model.save("m")
    assert "ann" in command("audience", "m", "pot", "-n", "1").out
    out = command("rerank", "m", "new", "saw", "pot", "--user", "ann", "--format", "csv").out
    assert [line.split(",")[1] for line in out.splitlines()] == ["item", "pot", "saw", "new"]
    assert "Hand Saw" in command("rerank", "m", "new", "saw").out
    assert [command(name, "m").status for name in ("audience", "rerank", "together")] == [2] * 3


def test_results_become_frames_and_escaped_tables(model):
    shelf = model.rerank(["pot", "<i>new"], "ann", explain=True)
    frame = shelf.to_frame()
    assert frame.columns == ["rank", "item", "title", "score", "source", "reason"]
    assert frame["title"].to_list() == [TITLES["pot"], None]
    assert model.audience("pot").to_frame().columns == ["rank", "user", "score"]
    html = shelf._repr_html_()
    assert "&lt;b&gt;Pot&lt;/b&gt; $1 &amp; $2" in html
    assert "<b>" not in html
    assert "<i>" not in html
    assert "events</td>" in model._repr_html_()


def test_a_pickled_result_keeps_its_titles_but_not_the_model(model):
    pickled = pickle.dumps(model.similar("tea"))
    assert b"drinker" not in pickled
    assert pickle.loads(pickled).titles() == model.similar("tea").titles()


def test_an_evaluation_shows_as_a_table(model, tmp_path):
    (test := tmp_path / "<later>.csv").write_text("user,item\nann,pot\nbob,saw\n")
    html = suchlike.evaluate(model, test=test)._repr_html_()
    assert "ndcg@10</td>" in html
    assert "<later>" not in html
