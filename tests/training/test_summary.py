import pytest

from suchlike.training import summary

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
    standings = [
        {"name": "bm25", "role": "chosen", "ndcg": {"mean": 0.2}, "over_cosine": {"mean": 0}},
        {"name": "bestsellers", "role": "baseline", "ndcg": {"mean": bestsellers}},
    ]
    board = {"standings": standings, "trials": 2, "queries": 99, "noun": "", "method": "", "cut": 9}
    said = "".join(summary._why(board, "shelves", names_winner=False))
    assert ("too thin for shelves" in said) == is_thin
