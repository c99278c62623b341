import subprocess
import sys

import polars as pl
import pytest

import suchlike


@pytest.fixture(scope="module")
def log(store):
    return pl.read_csv(store / "events.csv", infer_schema=False).sort("time")


def test_overlapping_exports_equal_a_fresh_fit(log):
    settings = {"measure": "bm25", "params": {"b": 0.5}, "half_life": 100, "k": 20}
    updated = suchlike.update(
        suchlike.fit(log[:15_000], **settings), log[12_000:20_000], log[19_000:]
    )
    fresh = suchlike.fit(log, **settings)
    assert updated.info() == fresh.info()
    for what in "items", "recommendations":
        assert updated.to_frame(what).equals(fresh.to_frame(what))


def test_the_choices_of_the_first_fit_stay(log):
    first = suchlike.fit(log[:20_000])
    updated = suchlike.update(first, log)
    assert updated.info()["events"] == len(log)
    for purpose in "shelves", "recommendations":
        assert updated.info()[purpose] == first.info()[purpose]


def test_true_repeats_are_kept_and_the_layout_is_remembered(write_log, command):
    header = "who,order,item,qty"
    first = write_log(["ann,1,tea,1", "ann,1,tea,1", "bo,2,jam,1"], header, "first.csv")
    later = write_log(["ann,1,tea,1"] * 3 + ["bo,3,jam,1", "bo,3,jam,1"], header, "later.csv")
    command("fit", first, "--user", "who", "--basket", "order", "--measure", "cosine", "-o", "m")
    assert "3 of its 5 rows are new" in command("update", "m", later).err
    assert suchlike.load("m").events().by_user().values.tolist() == [3, 3]
    assert "0 of its 5 rows are new" in command("update", "m", later).err


def test_a_row_with_no_time_counts_once_across_exports(write_log):
    rows = ["ann,tea,1,2024-01-01", "bo,jam,1,2024-01-02", "bo,tea,1,", "ann,jam,1,2024-01-03"]
    first, later = (
        write_log(part, "user,item,qty,date", name)
        for name, part in (("a", rows[:3]), ("b", rows[1:]))
    )
    updated = suchlike.update(suchlike.fit(first, measure="cosine"), later)
    assert updated.events().by_user().values.tolist() == [1, 1, 1, 1]


def test_what_is_removed_stays_out_and_leaves_no_trace(ratings, write_log, tmp_path):
    log = write_log([row.replace("u1", "forget-me").replace("E", "recalled") for row in ratings])
    suchlike.fit(log, measure="cosine").save(path := tmp_path / "m")
    suchlike.update(path, remove_users="forget-me", remove_items=["recalled"])
    updated = suchlike.update(path, log)
    rest = write_log([row for row in ratings if "u1" not in row and "E" not in row])
    assert updated.to_frame().equals(suchlike.fit(rest, measure="cosine").to_frame())
    assert b"forget-me" not in path.read_bytes()
    assert b"recalled" not in path.read_bytes()


def test_catalogue_rows_replace_and_add(ratings, write_log):
    catalog = pl.DataFrame({"item": ["A", "B"], "title": ["Apple", "Bun"]})
    model = suchlike.fit(write_log(ratings), catalog=catalog, measure="cosine")
    model = suchlike.update(
        model, catalog=pl.DataFrame({"item": ["Z", "A"], "Title": ["Zip", "Ale"]})
    )
    assert [model.title(id) for id in "ABZ"] == ["Ale", "Bun", "Zip"]


def test_a_column_that_new_rows_lack_keeps_its_old_cells(ratings, write_log):
    old = {"item": ["A", "B"], "title": ["Ale", "Bun"], "description": ["a", "b"], "price": [1, 2]}
    model = suchlike.fit(write_log(ratings), catalog=pl.DataFrame(old), measure="cosine")
    new = pl.DataFrame({"item": ["Z", "B"], "description": ["z", "soft"]})
    model = suchlike.update(model, catalog=new)
    rows = [("A", "Ale", "a", 1), ("B", "Bun", "soft", 2), ("Z", None, "z", None)]
    assert model.catalog().table.rows() == rows
    assert [model.title(id) for id in "ABZ"] == ["Ale", "Bun", None]
    model = suchlike.update(model, catalog=pl.DataFrame({"item": ["B"], "title": ["Bap"]}))
    assert (model.title("B"), model.catalog().table.row(1)) == ("Bap", ("B", "Bap", "soft", 2))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("item,title A,Ale", "item,size,hue A,1,red", "new.csv has columns .*: 'size', 'hue'"),
        ("item,sku,title A,s1,Ale", "sku,title s1,Ale", "new.csv needs .*: 'item'"),
        ("1,Ale,pale 2,Bun,soft", "1,dark 2,hard", "new.csv needs .*: '3'"),
    ],
)
def test_catalogue_rows_that_do_not_line_up_are_refused(ratings, write_log, old, new, message):
    old, new = (
        write_log(text.split()[1:], text.split()[0], name)
        for text, name in ((old, "old.csv"), (new, "new.csv"))
    )
    model = suchlike.fit(write_log(ratings), catalog=old, measure="cosine")
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.update(model, catalog=new)


def test_a_failed_update_leaves_the_model_whole(model, write_log, command, tmp_path):
    model.save("m")
    before = (tmp_path / "m").read_bytes()
    status, _, error = command("update", "m", write_log(["u9,A"], "user,item", "new.csv"))
    assert (status, (tmp_path / "m").read_bytes()) == (2, before)
    assert "--value" in error


def test_two_updates_at_once_lose_nothing(model, write_log, tmp_path):
    model.save(tmp_path / "m")
    logs = [write_log([f"new{n},A,1"], name=f"{n}.csv") for n in range(2)]
    line = [sys.executable, "-m", "suchlike", "update", tmp_path / "m"]
    running = [subprocess.Popen([*line, log], stderr=subprocess.DEVNULL) for log in logs]
    assert [process.wait() for process in running] == [0, 0]
    assert suchlike.load(tmp_path / "m").info()["users"] == 8


def test_a_blend_keeps_what_it_learned_and_an_online_learner_goes_on(store, log):
    labels = pl.read_csv(store / "labels.csv", infer_schema=False)
    first = suchlike.fit(log, catalog=store / "catalog.csv", labels=labels[:450], learner="OASIS")
    new_app = first.catalog().table.filter(item="0042").with_columns(item=pl.lit("9999"))
    with_app, with_labels = (
        suchlike.update(first, catalog=new_app),
        suchlike.update(first, labels=labels),
    )
    before, kept, taught = (
        m.recommenders.blend.scorer.learners[0] for m in (first, with_app, with_labels)
    )
    assert (kept.rounds_, taught.rounds_) == (before.rounds_, before.rounds_ + 1)
    assert "0042" in [match.id for match in with_app.similar("9999")]


def test_removals_in_any_form_again_and_from_the_rules():
    log = pl.DataFrame({"user": [0, 0, 1, 1, 2], "item": list("ababc")})
    model = suchlike.fit(log, measure="cosine", rules={"exclude": ["a", "c"], "boost": {"c": 2}})
    newcomer = pl.DataFrame({"user": [3], "item": ["a"]})
    model = suchlike.update(model, newcomer, remove_users=pl.Series([3]), remove_items="c")
    model = suchlike.update(model, remove_users=0, remove_items="c")
    assert (model.events().users.to_list(), model.info()["rules"]) == (["1"], {"exclude": ("a",)})
    with pytest.raises(suchlike.InputError, match="no user '9'"):
        suchlike.update(model, remove_users=9)


def test_removing_the_last_label(ratings, write_log):
    labels = pl.DataFrame({"item": ["A"], "similar_item": ["E"]})
    model = suchlike.update(
        suchlike.fit(write_log(ratings), labels=labels, value="none"), remove_items="E"
    )
    assert {match.id for match in model.similar("A")} == set("BCD")


def test_a_quiet_day_and_a_new_type_of_event(write_log):
    header = "user,item,event"
    model = suchlike.fit(
        write_log(["u,a,view"], header), weights={"view": 1}, measure="dot_product"
    )
    assert suchlike.update(model, write_log([], header)).info() == model.info()
    model = suchlike.update(model, write_log(["u,b,cart"], header), weights={"cart": 3})
    assert model.similar("a") == [("b", 3)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("exclude = ['B']", r"below a line \[rules\]"),
        ("k = 2", "takes a new `suchlike fit`"),
        ("bogus = 1", "no setting named"),
        ("[rules]\nexclude = ['b']", "Did you mean 'B'"),
    ],
)
def test_a_settings_file_is_never_ignored(model, tmp_path, text, message):
    (tmp_path / "shop.toml").write_text(text)
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.update(model, config=tmp_path / "shop.toml")
