import re

import pytest

from suchlike.training import summary
from suchlike.training.report.overview import Overview

EVENTS = [f"{user},{item}" for user in ("u1", "u2") for item in ("007", "08", "x", "y")]


@pytest.fixture
def fit(command, write_log):
    log = write_log(EVENTS, "user,item")
    return lambda *flags: command("fit", log, *flags, "--measure", "cosine", "-o", "m").err


def test_ids_that_nearly_join_the_catalogue_are_counted(fit, write_log):
    said = fit("--catalog", write_log(["7,a", "8.0,b", "x,c"], "item,title", "c.csv"))
    assert "lists 1 of the 4 items with events. 2 more items would join but for" in said
    assert "'007' in the events and '7' in the catalogue" in said
    assert "--catalog-item" not in said
    assert "--collapse" not in said
    said = fit("--catalog", write_log(["p,a", "q,a"], "item,title", "c.csv"))
    assert "events name '007', '08', 'x', and only the catalogue 'p', 'q': check --item" in said
    assert "another: 1 item (the rule --collapse 'title'" in said


@pytest.mark.parametrize("rows", [["X,y"], ["X,y", "007,08"]])
def test_ids_that_nearly_join_in_labels_are_counted(fit, write_log, rows):
    said = fit("--labels", write_log(rows, "item,similar_item", "l.csv"))
    assert "1 more item would join" in said
    assert "'X' in the labels and 'x' among the items" in said


def test_a_catalogue_given_as_events_is_pointed_to_its_flag(command, write_log):
    status, _, error = command("fit", write_log(["1,Emma"], "isbn,title"), "-o", "m")
    assert status == 2
    assert "give it with --catalog" in error


@pytest.mark.parametrize(("bestsellers", "is_thin"), [(0.1, False), (0.2, True), (0.3, True)])
def test_a_log_is_too_thin_where_bestsellers_do_as_well(bestsellers, is_thin):
    shelf = Overview("For you", "bm25", "", {"this shelf": 0.2, "bestsellers": bestsellers}, "NDCG")
    line = summary._line(shelf, is_update=False)
    assert line.startswith(f"bm25; NDCG 0.200 (bestsellers {bestsellers:.3f})")
    assert ("too thin for this shelf" in line) == is_thin


def test_each_shelf_has_one_short_line_with_its_score(store_model):
    lines = summary.of_fit(store_model, store_model.file.dataset, {}, is_update=False).splitlines()
    shelves = dict(line.strip().split(": ", 1) for line in lines if line.startswith("  "))
    assert len(lines) < 15
    assert len(shelves) == 8
    assert [title for title in shelves if not re.search(r"\d\.\d{3} \(", shelves[title])] == [
        "Trending",
        "Rerank",
    ]


def test_a_shelf_says_what_it_lacks(command, write_log):
    said = command("fit", write_log(EVENTS, "user,item"), "--shelves-only", "-o", "m").err
    assert "Bought together: none. It needs orders (--basket)" in said
    assert "Audience: none. It needs a fit without --shelves-only" in said
    assert "Rising needs dates" in said
