import io
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import polars as pl
import pytest

from suchlike import InputError
from suchlike.data import sinks
from tests.databases.servers import PASSWORD, connect, sql, with_password

servers = pytest.mark.servers
IDS = ["007", "7.0", "NULL", "\\N", "\\.", 'a,"b"', "two\nlines", "é", "'); DROP TABLE x; --", "%s"]
ALL = "SELECT item, rank, similar_item FROM shelves ORDER BY rank"


def shelves(others, item="A"):
    ranks = range(1, len(others) + 1)
    frame = pl.DataFrame({"item": item, "rank": ranks, "similar_item": others, "score": 0.1})
    return frame.cast({"rank": pl.Int32, "score": pl.Float32})


def write(frame, destination, table="shelves", key=("item", "rank"), **options):
    sinks.check(destination)
    sinks.write(frame, destination, table=table, key=key, private=False, **options)


def rows(frame):
    return frame.drop("score").rows()


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=servers)])
def database(request, tmp_path):
    is_file = request.param == "sqlite"
    return tmp_path / "shop.db" if is_file else request.getfixturevalue("postgres")


def test_ids_stay_text(database):
    write(shelves(IDS), database)
    assert sql(database, ALL) == rows(shelves(IDS))
    assert sql(database, "SELECT DISTINCT score FROM shelves") == [(0.1,)]


@pytest.mark.parametrize("name", ['x"; DROP TABLE orders; --', "100%s", "Mixed Case", "a.b"])
def test_a_name_stays_text(database, name):
    sql(database, "CREATE TABLE orders AS SELECT 42 AS total")
    for other in "BC":
        write(shelves([other]), database, name)
    quoted = name.replace('"', '""')
    assert sql(database, f'SELECT similar_item FROM "{quoted}"') == [("C",)]
    assert sql(database, "SELECT * FROM orders") == [(42,)]


def test_indexes_and_views_stay_and_new_columns_are_added(database):
    write(shelves(["B"]), database)
    sql(database, "CREATE INDEX backwards ON shelves (similar_item)")
    sql(database, "CREATE VIEW best AS SELECT similar_item FROM shelves WHERE rank = 1")
    write(shelves(["C", "D"]).with_columns(title=pl.Series(["=Cup", None])), database)
    assert sql(database, "SELECT * FROM best") == [("C",)]
    assert sql(database, "SELECT title FROM shelves ORDER BY rank") == [("=Cup",), (None,)]
    write(shelves(["E"]), database)
    assert sql(database, "SELECT similar_item, title FROM shelves") == [("E", None)]
    sql(database, "DROP INDEX backwards")  # which fails if it has gone


def test_a_table_may_have_only_a_rank_for_its_key(database):
    write(shelves(["B", "C"]).drop("item"), database, key=["rank"])
    assert sql(database, "SELECT similar_item FROM shelves ORDER BY rank") == [("B",), ("C",)]


def test_far_fewer_rows_need_force(database):
    write(shelves(IDS), database)
    with pytest.raises(InputError, match=r"has 10 rows, and this export has only 4.*--force"):
        write(shelves(IDS[:4]), database)
    assert sql(database, ALL) == rows(shelves(IDS))
    write(shelves(IDS[:5]), database)
    write(shelves(IDS).clear(), database, force=True)
    assert sql(database, ALL) == []


def test_a_table_of_something_else_stays(database):
    sql(database, "CREATE TABLE orders AS SELECT 'A' AS item")
    with pytest.raises(InputError, match="something other than these lists"):
        write(shelves(IDS), database, "orders", force=True)
    assert sql(database, "SELECT * FROM orders") == [("A",)]


def test_a_refused_row_leaves_the_old_rows(database):
    write(shelves(["B", "C"]), database)
    sql(database, "CREATE UNIQUE INDEX once ON shelves (similar_item)")
    with pytest.raises(InputError, match=r"(?i)^Cannot write the table 'shelves'.*unique.*\.$"):
        write(shelves(["D", "D"]), database)
    assert sql(database, ALL) == rows(shelves(["B", "C"]))


@servers
def test_a_role_needs_no_right_to_create_and_grants_stay(postgres):
    sql(postgres, "CREATE SCHEMA site")
    write(shelves(["B"]), postgres, "site.shelves")
    sql(postgres, f"CREATE ROLE job LOGIN PASSWORD '{PASSWORD}'; GRANT USAGE ON SCHEMA site TO job")
    sql(postgres, "GRANT SELECT, INSERT, DELETE ON site.shelves TO job")
    as_job = postgres.replace("shop@", "job@")
    write(shelves(["C"]), as_job, "site.shelves")
    write(shelves(["D"]), postgres, "site.shelves")
    assert sql(as_job, "SELECT similar_item FROM site.shelves") == [("D",)]


@servers
def test_readers_see_the_old_rows_during_a_copy_and_after_it_is_cut_off(postgres, monkeypatch):
    write(shelves(["B", "C"]), postgres)
    seen, slices = [], pl.DataFrame.iter_slices

    def cut_off(frame, _):
        first, second = slices(frame, 1)
        yield first
        seen.extend(sql(postgres, ALL))
        ours = "FROM pg_stat_activity WHERE application_name = 'suchlike'"
        sql(postgres, f"SELECT pg_terminate_backend(pid, 5000) {ours}")
        yield second

    monkeypatch.setattr(pl.DataFrame, "iter_slices", cut_off)
    with pytest.raises(InputError, match=r"^Cannot write the table 'shelves' in .*connection.*\.$"):
        write(shelves(["D", "E"]), postgres)
    assert seen == sql(postgres, ALL) == rows(shelves(["B", "C"]))


@servers
def test_exports_at_one_time_take_turns(postgres):
    frames = [shelves([f"{night}-{i}" for i in range(2000)]) for night in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda frame: write(frame, postgres), frames))
    assert sql(postgres, ALL) in map(rows, frames)


@servers
def test_an_open_read_does_not_hold_up_an_export(postgres):
    write(shelves(["B"]), postgres)
    with closing(connect(postgres)) as reader, reader.transaction():
        reader.execute(ALL)
        write(shelves(["C"]), f"{postgres}?options=-c%20lock_timeout%3D2s")
    assert sql(postgres, ALL) == [("A", 1, "C")]


@servers
def test_a_name_that_postgresql_would_cut_short_is_refused(postgres):
    with pytest.raises(InputError, match="63 bytes"):
        sinks.check(postgres, table="é" * 32)


@servers
def test_redis_has_each_list_in_order_and_no_stale_one(redis):
    url, client = redis
    write(shelves(IDS, "old"), url)
    write(pl.concat([shelves(IDS, "007"), shelves(["B"], 'a "b"')]), url)
    entries = [{"rank": i, "similar_item": id, "score": 0.1} for i, id in enumerate(IDS, 1)]
    assert json.loads(client.hget("shelves", "007")) == entries
    assert sorted(client.hkeys("shelves")) == ["007", 'a "b"']
    assert (client.keys(), client.ttl("shelves")) == (["shelves"], -1)
    write(shelves(IDS).drop("item"), url, "trending", key=["rank"])
    assert json.loads(client.hget("trending", "all")) == entries


@servers
def test_redis_guards_what_it_has(redis):
    url, client = redis
    write(shelves(IDS), url)
    with pytest.raises(InputError, match="has 10 rows"):
        write(shelves(IDS[:4]), url)
    write(shelves(IDS).clear(), url, force=True)
    assert client.keys() == []
    client.set("session", "1")
    client.hset("cart", "A", "2")
    for name in "session", "cart":
        with pytest.raises(InputError, match="something other"):
            write(shelves(IDS), url, name, force=True)


def night(name, items=5000):
    return shelves([name * 100] * items).with_columns(item=pl.col("rank").cast(pl.String), rank=1)


@servers
def test_readers_of_redis_never_see_two_nights(redis):
    url, client = redis
    write(night("a"), url)
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(lambda: [write(night(name), url) for name in "bcd"])
        while not writing.done():
            lists = set(client.hmget("shelves", range(1, 5000, 100)))
            assert len(lists) == 1 and None not in lists
        writing.result()
    assert "ddd" in client.hget("shelves", "1")


@servers
@pytest.mark.parametrize("policy", ["noeviction", "volatile-lru"])
def test_a_full_redis_keeps_the_old_lists(redis, policy):
    url, client = redis
    write(shelves(["B"], "1"), url)
    client.config_set("maxmemory-policy", policy)
    client.config_set("maxmemory", client.info()["used_memory"] + 2_000_000)
    try:
        with pytest.raises(InputError, match=r"^Cannot write 'shelves' in .*memory"):
            write(night("a", 50_000), url)
    finally:
        client.config_set("maxmemory", 0)
    assert (client.keys(), client.hkeys("shelves")) == (["shelves"], ["1"])


@servers
@pytest.mark.parametrize("server", ["postgres", "redis"])
def test_the_command_shows_no_password(server, request, model, command, monkeypatch):
    url = request.getfixturevalue(server)
    url = url[0] if server == "redis" else url
    for name in "PGPASSWORD", "REDISCLI_AUTH":
        monkeypatch.delenv(name, raising=False)
    model.save("shop.model")
    status, _, err = command("export", "shop.model", "-o", with_password(url))
    assert status == 0 and err.endswith(f" rows to {url}.\n")
    status, _, err = command("export", "shop.model", "-o", with_password(url, "hunter%@2"))
    assert (status, err.count("\n")) == (2, 1) and "password" in err and "hunter" not in err
    assert command("export", "shop.model", "-o", with_password(url), "-n", 1).status == 2
    assert command("export", "shop.model", "-o", with_password(url), "-n", 1, "--force").status == 0


@servers
def test_s3_gets_the_same_bytes_as_a_file(s3, tmp_path):
    client, bucket = s3
    for name in "shelves.csv", "shelves.parquet", "shelves.jsonl":
        write(shelves(IDS[:8]), f"s3://{bucket}/to day/{name}")
        write(shelves(IDS[:8]), tmp_path / name)
        client.download_fileobj(bucket, f"to day/{name}", content := io.BytesIO())
        assert content.getvalue() == (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="formula"):
        write(shelves(["=1+1"]), f"s3://{bucket}/shelves.csv")
    with pytest.raises(InputError, match="which format"):
        write(shelves(IDS), f"s3://{bucket}/shelves.db")
    with pytest.raises(InputError, match=r"^Cannot write s3://none/a.csv: .*does not exist\.$"):
        write(shelves(["B"]), "s3://none/a.csv")


def test_a_csv_escapes_words_and_keeps_ids_exact(tmp_path):
    frame = shelves(["B", "C"]).with_columns(title=pl.Series(["=1+1", "Cup"]))
    write(frame, tmp_path / "shelves.csv", words=["title"])
    assert pl.read_csv(tmp_path / "shelves.csv")["title"].to_list() == ["'=1+1", "Cup"]


@pytest.mark.parametrize(
    ("url", "module", "extra"),
    [
        ("postgresql://127.0.0.1/shop", "psycopg", "postgres"),
        ("redis://127.0.0.1", "redis", "redis"),
        ("s3://shop/shelves.csv", "boto3", "s3"),
    ],
)
def test_a_missing_extra_is_named(url, module, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'pip install ".\[{extra}\]"'):
        sinks.check(url)


def test_another_kind_of_url_is_refused():
    with pytest.raises(InputError, match=r"^Cannot write to mysql://me@127.0.0.1/shop\. Give"):
        sinks.check("mysql://me:hunter2@127.0.0.1/shop")


@servers
@pytest.mark.parametrize("what", ["items", "users", "recommendations"])
def test_titles_and_reasons_reach_every_server(model, postgres, redis, what):
    options = {"titles": what != "users", "explain": what != "users"}
    frame = model.to_frame(what, **options).drop("score")
    for url in postgres, redis[0]:
        model.export(url, what, table="lists", **options)
    names = ", ".join(f'"{name}"' for name in frame.columns)
    assert set(sql(postgres, f"SELECT {names} FROM lists")) == set(frame.rows())
    rest = frame.columns[1:]
    lists = redis[1].hgetall("lists").items()
    found = {(id, *map(entry.get, rest)) for id, text in lists for entry in json.loads(text)}
    assert found == set(frame.rows())
