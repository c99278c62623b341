import sqlite3
from contextlib import closing

import polars as pl
import pytest

import suchlike
from suchlike import InputError

AWKWARD_IDS = ["007", "7.0", "NA", "-1001", "+44", 'a,"b"', "two\nlines", "é"]


def sharing(ids):
    """A model in which every item is like every other."""
    events = pl.DataFrame({"user": ["u1", "u2"]}).join(pl.DataFrame({"item": ids}), how="cross")
    return suchlike.fit(events)


def sql(path, statement):
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(statement).fetchall()


READERS = {
    "csv": lambda path: pl.read_csv(path, infer_schema=False).rows(),
    "parquet": lambda path: pl.read_parquet(path).rows(),
    "jsonl": lambda path: pl.read_ndjson(path).rows(),
    "db": lambda path: sql(path, "SELECT * FROM similar_items"),
}


@pytest.mark.parametrize("options", [{}, {"measure": "cosine"}, {"measure": "jaccard"}])
@pytest.mark.parametrize(
    ("what", "method", "columns"),
    [
        ("items", "similar", "item,rank,similar_item,score"),
        ("users", "similar_users", "user,rank,similar_user,score"),
        ("recommendations", "recommend", "user,rank,item,score"),
    ],
)
def test_a_whole_table_agrees_with_single_answers(store, options, what, method, columns):
    model = suchlike.fit(store / "events.csv", k=10, **options)
    frame = model.to_frame(what, 15)
    assert frame.columns == columns.split(",")
    lists = frame.rows_by_key(frame.columns[0])
    assert len(lists) > 300
    for query in list(lists)[::40]:
        matches = getattr(model, method)(query, 15)
        assert lists[query] == [
            (rank, id, pytest.approx(score)) for rank, (id, score) in enumerate(matches, 1)
        ]


@pytest.mark.parametrize("suffix", READERS)
def test_ids_stay_exact_in_every_format(tmp_path, suffix):
    path = tmp_path / f"shelves.{suffix}"
    assert sharing(AWKWARD_IDS).export(path) == 8 * 7
    pairs = {(item, other) for item, _, other, _ in READERS[suffix](path)}
    assert pairs == {(a, b) for a in AWKWARD_IDS for b in AWKWARD_IDS if a != b}


@pytest.mark.parametrize(
    "formula",
    [
        "=1+1",
        "@SUM(A1)",
        "-1+2",
        "+cmd|x",
        "-1\n+A1",
        "a;=1+1",
        "a\t@b",
        "a\r=1",
        'a;"=1',
        "\uff1d1",
    ],
)
def test_an_id_that_would_run_stops_a_csv_and_no_other_format(tmp_path, formula):
    model = sharing(["A", formula])
    with pytest.raises(InputError, match=r"formula.*parquet"):
        model.export(tmp_path / "shelves.csv")
    assert list(tmp_path.iterdir()) == []
    assert model.export(tmp_path / "shelves.parquet") == 2


@pytest.mark.parametrize("suffix", READERS)
def test_an_export_that_names_users_is_private(model, tmp_path, suffix):
    model.export(tmp_path / f"for-you.{suffix}", "recommendations")
    assert (tmp_path / f"for-you.{suffix}").stat().st_mode & 0o777 == 0o600


def test_one_table_is_replaced_and_the_others_are_left_alone(model, tmp_path):
    path, table = tmp_path / "shop.db", 'x"; DROP TABLE orders; --'
    sql(path, "CREATE TABLE orders AS SELECT 42")
    model.export(path, n=4, table=table)
    model.export(path, n=1, table=table, force=True)
    assert sql(path, "SELECT * FROM orders") == [(42,)]
    shelf = sql(path, f"SELECT * FROM '{table}' WHERE item = 'A'")
    assert shelf == [("A", 1, "B", pytest.approx(0.5981, abs=1e-4))]


def test_an_interrupted_export_leaves_a_database_as_it_was(model, tmp_path, monkeypatch):
    def interrupt(frame, rows):
        raise KeyboardInterrupt

    model.export(tmp_path / "old.db")
    before = READERS["db"](tmp_path / "old.db")
    monkeypatch.setattr(pl.DataFrame, "iter_slices", interrupt)
    for name in ["old.db", "new.db"]:
        with pytest.raises(KeyboardInterrupt):
            model.export(tmp_path / name, n=1, force=True)
    assert READERS["db"](tmp_path / "old.db") == before
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize(
    ("name", "table", "cause"),
    [
        ("model.csv", None, "is a model"),
        ("notes.db", None, "not a database"),
        ("shelves.txt", None, "which format"),
        ("shelves.csv", "shelves", "SQLite"),
    ],
)
def test_a_bad_destination_is_left_untouched(model, tmp_path, name, table, cause):
    model.save(tmp_path / "model.csv")
    (tmp_path / "notes.db").write_text("Not SQLite at all.")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match=cause):
        model.export(tmp_path / name, table=table)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
