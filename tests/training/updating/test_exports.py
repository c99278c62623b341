"""An export that says the same thing another way never counts twice, and removals last."""

import polars as pl
import pytest

import suchlike
from suchlike.data import read_events
from suchlike.data.dataset import events_frame
from suchlike.training.updating.exports import merge_events, read_export

LOG = pl.DataFrame(
    {
        "order_id": ["1", "1", "2", "3", "4"],
        "user": ["17850.0", "17850.0", "12.0", "12.0", "99.0"],
        "item": ["0044", "Ab", "0044", "7", "Ab"],
        "qty": [2, 1, 1, 5, 1],
        "time": [1_700_000_007 + 40_007 * n for n in (0, 0, 1, 2, 3)],
    }
)
TIME = pl.col("time")


def merged(first, *later, **layout):
    events = read_events(first, **layout)
    for export in later:
        events = merge_events(events, read_export(export, events, **layout))
    return events_frame(events)


@pytest.fixture
def lines(write_log):
    """Merges exports given as text, and returns their rows' items and quantities."""

    def merge(header, *exports, **layout):
        files = (write_log(rows.split(), header, f"{n}.csv") for n, rows in enumerate(exports))
        frame = merged(*files, **layout)
        return " ".join(sorted(f"{i}{q:g}" for i, q in frame.select("item", "quantity").rows()))

    return merge


@pytest.mark.parametrize("log", [LOG, LOG.drop("order_id"), LOG.drop("order_id", "time")])
def test_whole_numbers_are_one_id_with_or_without_a_point(log):
    plain = log.with_columns(pl.col("user").str.strip_suffix(".0"))
    assert merged(log, plain).equals(merged(log))
    assert merged(plain, log).equals(merged(plain))


@pytest.mark.parametrize(
    ("change", "forms"),
    [
        (pl.col("item").str.strip_chars_start("0"), "'44' in the export and '0044' in"),
        (pl.col("item").str.to_uppercase(), "'AB' in the export and 'Ab' in"),
        (pl.format("C-{}", "user").alias("user"), r"'C-\S+' in the export and '\d\S+' in"),
        (TIME + 3600, "23:13:27 in the export and 2023-11-14 22:13:27 in"),
        (TIME - 19_800, "16:43:27 in the export"),
        (TIME // 60 * 60, "22:13:00 in the export"),
        (TIME // 86_400 * 86_400, "00:00:00 in the export"),
    ],
    ids=str,
)
def test_rows_that_were_rewritten_are_refused_with_both_forms(change, forms):
    log = LOG.drop("order_id")
    with pytest.raises(suchlike.InputError, match=forms):
        merged(log, log.with_columns(change))


def test_orders_under_other_ids_are_refused_and_moved_ones_replaced():
    with pytest.raises(suchlike.InputError, match="other order ids, such as '#"):
        merged(LOG, LOG.with_columns(order_id="#" + pl.col("order_id")))
    assert merged(LOG, LOG.with_columns(TIME + 3600))["quantity"].sum() == LOG["qty"].sum()


def test_true_repeats_and_late_rows_are_no_rewriting():
    log = LOG.drop("order_id")
    assert len(merged(log, log.with_columns(TIME + 7 * 86_400))) == 10
    assert len(merged(log, log[2].with_columns(TIME + 60))) == 6
    assert len(merged(log, pl.concat([log, log[1].with_columns(item=pl.lit("AB"))]))) == 6


def test_an_export_may_gain_or_lose_its_column_of_orders():
    assert len(merged(LOG.drop("order_id"), LOG)) == len(merged(LOG, LOG.drop("order_id"))) == 5


@pytest.mark.parametrize("basket", [None, "order_id"])
def test_a_later_export_of_an_order_replaces_it(lines, basket):
    header, first = "order_id,user,item,qty", "1,u,A,2 1,,B,1 2,u,A,7"
    assert lines(header, first, "1,u,A,3 1,,B,1", basket=basket) == "A3 A7 B1"
    assert lines(header, first, "1,u,A,1 1,u,A,1", basket=basket) == "A1 A1 A7"
    assert lines(header, first, "1,u,A,-1", basket=basket) == "A-1 A2 A7 B1"  # a refund
    assert lines(header, first, "1,u,C,1", basket=basket) == "A2 A7 B1 C1"  # the next page
    assert lines(header, f"0,v,Z,1 {first}", "1,u,B,1 2,u,A,7", basket=basket) == "A2 A7 B1 Z1"


def test_without_orders_a_line_is_known_by_its_time(lines):
    assert lines("user,item,qty,time", "u,A,2,1 u,A,1,9", "u,A,3,1") == "A1 A3"


def test_a_session_goes_on_in_the_next_export(lines):
    header = "session,user,item,qty,time"
    assert lines(header, "s,u,A,1,1 s,u,B,1,2", "s,u,A,1,3", basket="session") == "A1 A1 B1"


def test_an_order_that_comes_again_as_refunded_is_no_sale(write_log):
    header = "order_id,user,item,status"
    rows = [f"{n},u{n},{item},paid" for n in (1, 2) for item in "AB"]
    model = suchlike.fit(write_log(rows, header))
    assert len(model.similar("A")) == 1
    model = suchlike.update(model, write_log(["2,u2,A,refunded", "2,u2,B,refunded"], header))
    assert (model.similar("A"), model.info()["events"]) == ([], 4)


def test_the_first_files_settle_what_a_later_one_leaves_open(write_log, tmp_path):
    rows = ["0;A;1,5;25/01/2024"] * 8 + ["7;A;1;26/01/2024"]
    first = write_log(rows, "customer;item;qty;date")
    suchlike.fit(first, measure="cosine").save(path := tmp_path / "m")
    rows = ["x;8;B;1,250;03/02/2024", "x;0;C;1;03/02/2024"]
    events = suchlike.update(path, write_log(rows, "user_id;customer;item;qty;date")).events()
    user, item, quantity, time = events_frame(events).row(-1)
    assert (user, item, quantity, str(time.date())) == ("8", "B", 1.25, "2024-02-03")


@pytest.mark.parametrize("basket", [None, "order_id"])
def test_a_removal_takes_all_the_lines_of_the_users_orders(write_log, basket):
    rows = ["1,ann,A", "1,,B", "1,,C", "2,ann,A", "2,,B", "2,,C", "3,bob,X"]
    model = suchlike.fit(write_log(rows, "order_id,email,sku"), basket=basket)
    assert suchlike.update(model, remove_users="ann").info()["events"] == 1


def test_a_removal_survives_a_refit_onto_the_same_model(write_log, command):
    rows = ["ann,A", "ann,B", "bo,A", "bo,C", "7,A"]
    command("fit", write_log(rows, "user,item"), "-o", "m")
    command("update", "m", "--remove-user", "ann", "--remove-user", "7", "--remove-item", "C")
    log = write_log([*rows, "Ann,A", "7.0,B"], "user,item")
    for _ in range(2):
        said = command("fit", log, "-o", "m").err
        assert "Left out 3 users removed earlier" in said
        assert "Kept 'Ann'" in said
        assert events_frame(suchlike.load("m").events()).rows() == [("bo", "A"), ("Ann", "A")]
    suchlike.fit(log).save("m")
    assert suchlike.load("m").events().users.to_list() == ["Ann", "bo"]
    with pytest.raises(suchlike.InputError, match="replaces="):
        suchlike.fit(log, shelves_only=True).save("m")
    suchlike.fit(log, shelves_only=True, replaces="m").save("m")
    assert suchlike.load("m").info()["users"] == 2
