import csv
import json
from importlib.resources import files

import polars as pl
import pytest

import suchlike
from suchlike.model.columns import FORMULA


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
    assert "No such option: --exlude" in command("recommend", "m", "--exlude=-7").err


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
    script = (files("suchlike.server") / "page" / "marks.js").read_text(encoding="utf-8")
    assert f"/{FORMULA.removeprefix('(?s)')}/s" in script


def test_an_id_with_a_line_break_stays_one_cell(command):
    ids = ["A", "b\rc", "d\ne"]
    suchlike.fit(pl.DataFrame({"user": ["u"] * 3, "item": ids}), measure="cosine").save("m")
    out = command("similar", "m", "A", "--format", "csv").out
    assert [row["similar_item"] for row in csv.DictReader(out.splitlines(True))] == ids[1:]
