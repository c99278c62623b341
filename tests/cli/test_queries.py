import csv
import json
from importlib.resources import files

import polars as pl
import pytest

import suchlike
from suchlike.data.sinks.formulas import FORMULA


@pytest.fixture(autouse=True)
def saved(model, tmp_path):
    model.save(tmp_path / "m")


@pytest.fixture
def fit_items(command, write_log):
    """Replace the model by one in which two people took all of these items."""

    def fit(*items):
        rows = [f"{user},{item}" for user in ["u1", "u2"] for item in items]
        assert command("fit", write_log(rows, "user,item,title"), "-o", "m").status == 0

    return fit


def test_a_table_for_each_id(command):
    assert command("similar", "m", "A", "F", "-n", 2, "--exclude", "B").out.splitlines() == [
        "Similar to A",
        "rank  similar_item   score",
        "   1  C             0.5219",
        "   2  D             0.4970",
        "",
        "Similar to F",
        "(none)",
    ]


@pytest.mark.parametrize(
    ("question", "header", "row", "score"),
    [
        ("similar m A", "item,rank,similar_item,score", ["A", 1, "B"], 0.5981),
        ("similar m u1 --users", "user,rank,similar_user,score", ["u1", 1, "u2"], 0.8024),
        ("recommend m u1", "user,rank,item,score", ["u1", 1, "E"], 4.5435),
        ("recommend m --items A", "user,rank,item,score", [None, 1, "B"], 0.5981),
    ],
)
def test_csv_and_json_have_the_same_four_columns(command, question, header, row, score):
    [record] = json.loads(command(*question.split(), "-n", 1, "--format", "json").out)
    assert list(record) == header.split(",")
    assert list(record.values()) == [*row, pytest.approx(score, abs=1e-4)]
    line = ",".join(str(cell or "") for cell in record.values())
    assert command(*question.split(), "-n", 1, "--format", "csv") == (0, f"{header}\n{line}\n", "")


def test_a_fallback_is_marked(command):
    status, out, err = command("recommend", "m", "stranger", "-n", 1, "--format", "json")
    assert status == 0
    assert "'stranger' is new" in err
    assert json.loads(out) == [
        {"user": "stranger", "rank": 1, "item": "A", "score": 4, "fallback": True}
    ]


def test_a_negative_id_is_not_an_option_or_a_formula(command, fit_items):
    fit_items("-1001,a", "-7,b", "-8,c")
    out = command("similar", "m", "-1001", "--exclude", "-7", "--format", "csv").out
    assert out.splitlines()[1:] == ["-1001,1,-8,1.0"]
    assert "No such option '--exlude'" in command("recommend", "m", "--exlude=-7").err


def test_an_id_that_would_run_stops_csv_before_any_of_it_is_written(command, fit_items):
    fit_items("A,a", "=1+1,b")
    status, out, err = command("similar", "m", "A", "--format", "csv")
    assert (status, out) == (2, "")
    assert "--format json" in err
    assert '"=1+1"' in command("similar", "m", "A", "--format", "json").out


def test_a_title_is_shown_as_plain_text(command, fit_items):
    fit_items("A,Apple", 'B,"[red]Pear\x1b[2J\nTree"')
    lines = command("similar", "m", "A").out.splitlines()
    assert lines[0] == "Similar to A: Apple"
    assert lines[2].endswith(r"[red]Pear\x1b[2J\nTree")


@pytest.mark.parametrize("mark", [",", ";", "\t"])
def test_a_title_in_a_reason_starts_no_formula_under_any_separator(command, fit_items, mark):
    fit_items('A,"x;=1+1;""@b\t+c\n-d,=e\r=f"', "B,b")
    status, out, _ = command("recommend", "m", "--items", "A", "--explain", "--format", "csv")
    cells = [cell for row in csv.reader(out.splitlines(True), delimiter=mark) for cell in row]
    assert status == 0
    assert "1+1" in out
    assert not [cell for cell in cells if cell.lstrip(' "').startswith(tuple("=@+-"))]


def test_the_page_refuses_the_same_formulas():
    script = (files("suchlike.server") / "page" / "downloads.js").read_text(encoding="utf-8")
    assert f"/{FORMULA.removeprefix('(?s)')}/s" in script


def test_an_id_with_a_line_break_stays_one_cell(command):
    ids = ["A", "b\rc", "d\ne"]
    suchlike.fit(pl.DataFrame({"user": ["u"] * 3, "item": ids}), measure="cosine").save("m")
    out = command("similar", "m", "A", "--format", "csv").out
    assert [row["similar_item"] for row in csv.DictReader(out.splitlines(True))] == ids[1:]


@pytest.mark.parametrize(
    ("question", "note"),
    [
        ("recommend m u6", "The list for 'u6' is empty: too few people share these items"),
        ("recommend m --items F", "The list is empty: too few people"),
        ("recommend m u1 --exclude D --exclude E", "no candidate that the rules allow"),
        ("similar m F", "The list for 'F' is empty: no other item"),
        ("similar m u6 --users", "The list for 'u6' is empty: no other user"),
        ("export m -o x.csv", "no rows, for 1 of the 6 items"),
        ("export m -o x.csv --what recommendations", "no rows, for 1 of the 6 users"),
    ],
)
def test_an_empty_list_is_explained(command, question, note):
    status, _, err = command(*question.split())
    assert status == 0
    assert note in err


@pytest.mark.parametrize("question", ["recommend m B", "recommend m --items A B"])
def test_an_item_given_as_a_user_is_answered_with_a_note(command, question):
    status, out, err = command(*question.split())
    assert (status, out) == (0, command(*question.replace("B", "Z").split()).out.replace("Z", "B"))
    assert "'B' was read as a new user, but is a known item. Put --items" in err


@pytest.mark.parametrize(
    ("question", "hint"),
    [
        ("similar m u1", "That is a user: add --users."),
        ("similar m pear", "That is the title of 'B' and 'C': give an id."),
        ("similar m A,B", "put spaces between the ids."),
        ("recommend m --items A,B", "repeat --items."),
        ("similar m Z", "no item 'Z'."),
    ],
)
def test_an_unknown_item_gets_a_hint(command, fit_items, question, hint):
    fit_items("A,Apple", "B,Pear", "C,Pear")
    status, _, err = command(*question.split())
    assert status == 2
    assert err.endswith(f"{hint}\n")


@pytest.mark.parametrize("question", ["similar m A", "recommend m u1", "export m -o x.csv"])
def test_a_value_that_no_item_has_is_named(command, ratings, write_log, question):
    catalog = pl.DataFrame({"item": ["B", "E"], "author": ["Stephen King", "Ann"]})
    suchlike.fit(write_log(ratings), catalog=catalog, measure="cosine").save("m")
    err = command(*question.split(), "--only", "author=Steven King|ann").err
    assert "No item has the author 'Steven King'. Did you mean 'Stephen King'?" in err
    assert err.count("No item has") == 1


def test_an_export_names_the_ids_that_it_passed_over(command, model, tmp_path):
    model.save(tmp_path / "m")
    status, _, err = command("export", tmp_path / "m", "-o", tmp_path / "o.csv", "--exclude", "new")
    assert status == 0
    assert "does not know: 'new'" in err
