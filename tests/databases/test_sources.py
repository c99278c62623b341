import gc
import gzip
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

import suchlike
from suchlike import InputError
from suchlike.data import read_catalog, read_events
from suchlike.data.formats import databases
from suchlike.data.reading.queries import DatabaseQuery
from tests.databases.servers import PASSWORD, connect, sql, with_password

servers = pytest.mark.servers
ITEMS = ["007", "7", "NULL", 'a,"b"', "two\nlines", "é", "100%"]
LINES = pl.DataFrame(
    {
        "customer_id": [None if i % 11 == 0 else 2**60 + i % 9 for i in range(450)],
        "order_id": [i // 3 for i in range(450)],
        "sku": [ITEMS[(i % 9 + i % 2 + i // 150) % 7] for i in range(450)],
        "quantity": [1.5 + i % 2 for i in range(450)],
        "created_at": [f"2024-01-{1 + i // 20:02} 10:{i % 60:02}:00" for i in range(450)],
    }
)
TYPES = "customer_id bigint, order_id int, sku text, quantity decimal(9, 2), created_at timestamp"
EVENTS = "SELECT * FROM sales ORDER BY created_at"


def load(database, frame=LINES, table=f"sales ({TYPES})"):
    sql(database, f"CREATE TABLE {table}")
    mark = "?" if isinstance(database, Path) else "%s"
    values = ",".join([f"({','.join([mark] * frame.width)})"] * len(frame))
    with closing(connect(database)) as connection:
        cells = [cell for row in frame.rows() for cell in row]
        connection.cursor().execute(f"INSERT INTO {table.split()[0]} VALUES {values}", cells)


def contents(events):
    names = "users", "items", "baskets", "user", "item", "basket", "value", "time"
    parts = {name: getattr(events, name) for name in names}
    return {name: part if part is None else list(part) for name, part in parts.items()}


@pytest.fixture
def sqlite(tmp_path):
    return tmp_path / "shop #1?.db"


@pytest.fixture
def duckdb(tmp_path):
    pytest.importorskip("duckdb")
    return tmp_path / "shop.duckdb"


@pytest.fixture(
    params=["sqlite", "duckdb", *(pytest.param(n, marks=servers) for n in ("postgres", "mysql"))]
)
def database(request):
    load(database := request.getfixturevalue(request.param))
    return database


@pytest.fixture
def exported(tmp_path):
    LINES.sort("created_at").write_csv(tmp_path / "sales.csv")
    return tmp_path / "sales.csv"


def query(database, text):
    return DatabaseQuery(str(database), text)


def test_a_query_gives_the_events_of_the_same_rows_in_a_file(database, exported, monkeypatch):
    monkeypatch.setattr(databases, "_BATCH_CELLS", 1)
    found = read_events(query(database, f"-- all\n{EVENTS}; -- of it\n"), basket="order_id")
    assert contents(found) == contents(read_events(exported, basket="order_id"))


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM sales",
        "DELETE FROM sales RETURNING *",
        "DROP TABLE sales",
        "SELECT 1; COMMIT; DELETE FROM sales",
        "WITH gone AS (DELETE FROM sales RETURNING *) SELECT * FROM gone",
        "VACUUM INTO 'copy'",
        "COPY sales TO 'copy'",
    ],
)
def test_a_query_changes_nothing(database, statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"^Cannot run --query on [^\n]*$"):
        read_events(query(database, statement))
    assert sql(database, "SELECT count(*) FROM sales") == [(len(LINES),)]
    assert not Path("copy").exists()


def test_each_mistake_is_named(database):
    with pytest.raises(InputError, match=r"^Cannot run --query on [^\n]*sails[^\n]*$"):
        suchlike.fit(database, query="SELECT * FROM sails")
    with pytest.raises(InputError, match=r"with the tables 'sales'\. Say which .*--query"):
        suchlike.fit(database)
    with pytest.raises(InputError, match="holds no events"):
        suchlike.fit(database, query="SELECT * FROM sales WHERE 1 = 0")


def test_columns_of_one_name_are_told_apart(database):
    catalog = read_catalog(query(database, "SELECT sku, 'Cup' AS title, 1 AS title FROM sales"))
    assert catalog.table.columns == ["sku", "title", "title (2)"]


def test_a_cell_of_sqlite_may_have_any_type(sqlite):
    sql(sqlite, "CREATE TABLE t AS SELECT 1 AS user, 2 AS item")
    sql(sqlite, f"INSERT INTO t VALUES (1, 2.0), (1, '02'), (1, x'0aff'), (1, {2**60 + 1})")
    items = read_events(query(sqlite, "SELECT * FROM t")).items
    assert set(items) == {"2", "02", "0aff", str(2**60 + 1)}


@servers
@pytest.mark.parametrize("rows", [3, 50_000])
def test_a_query_that_fails_after_some_rows_gives_none(postgres, rows):
    text = f"SELECT i AS user, 1 / (i - {rows}) AS item FROM generate_series(1, {rows}) AS i"
    with pytest.raises(InputError, match="division by zero"):
        read_events(query(postgres, text))


@servers
def test_postgresql_s_own_types_are_read(postgres):
    sql(postgres, "CREATE TYPE size AS ENUM ('S', 'M')")
    id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
    cells = f"'{id}'::uuid AS item, 'S'::size, true AS live, ARRAY['red', 'dark blue'] AS tags"
    catalog = read_catalog(query(postgres, f"SELECT {cells}"))
    assert catalog.table.rows() == [(id, "S", True, '{red,"dark blue"}')]
    url = f"{postgres}?options=-c%20TimeZone%3DAsia/Kolkata%20-c%20DateStyle%3DGerman"
    text = "SELECT 1 AS user, 2 AS item, to_timestamp(1700000000.5) AS time"
    assert list(read_events(query(url, text)).time) == [1_700_000_000_500_000]


@servers
@pytest.mark.parametrize("server", ["postgres", "mysql"])
def test_a_dropped_connection_leaves_the_model_whole(server, request, command, monkeypatch):
    load(url := request.getfixturevalue(server))
    assert command("fit", url, "--query", EVENTS, "--measure=cosine", "-o", "m").status == 0
    before, batch_rows, calls = Path("m").read_bytes(), databases._batch_rows, []

    def drop_after_a_batch(columns):
        calls.append(None)
        if len(calls) == 2 and server == "postgres":
            ours = "FROM pg_stat_activity WHERE application_name = 'suchlike'"
            sql(url, f"SELECT pg_terminate_backend(pid) {ours}")
        elif len(calls) == 2:
            running = "SELECT id FROM information_schema.processlist WHERE info LIKE 'SELECT a.%'"
            sql(url, f"KILL {sql(url, running)[0][0]}")
        return batch_rows(columns)

    monkeypatch.setattr(databases, "_batch_rows", drop_after_a_batch)
    status, _, err = command(
        "update", "m", url, "--query=SELECT a.* FROM sales a, sales b, sales c"
    )
    gc.collect()  # a driver must not fail again as it is collected
    assert (status, err.count("\n")) == (2, 1) and "connection" in err
    assert Path("m").read_bytes() == before


@servers
@pytest.mark.parametrize("server", ["postgres", "mysql"])
def test_a_password_reaches_no_message_and_no_model(server, request, command, monkeypatch):
    load(url := request.getfixturevalue(server))
    for name in "PGPASSWORD", "MYSQL_PWD":
        monkeypatch.delenv(name, raising=False)
    early = "SELECT * FROM sales WHERE order_id < 100"
    secret, catalog = with_password(url), "SELECT sku, sku AS title FROM sales"
    Path("shop.toml").write_text(
        f'catalog = "{secret}"\ncatalog_query = "{catalog}"\nmeasure = "cosine"', encoding="utf-8"
    )
    outcomes = [
        command("fit", secret, "--query", early, "--config=shop.toml", "-o", "m"),
        command("evaluate", "m", "--test", secret, "--query", EVENTS),
        command("update", "m", secret, "--query", EVENTS, "--catalog-query", catalog),
        command("info", "m"),
        command("update", "m", "--catalog", secret, "--catalog-query=SELECT 1 AS sku, 2 AS new"),
        command("fit", secret, "-o", "m"),
        command("info", secret),
        command("info", "m", secret),
        wrong := command("fit", with_password(url, "s3cr%@"), "--query", EVENTS, "-o", "m"),
    ]
    assert [each.status for each in outcomes] == [0] * 4 + [2] * 5, outcomes
    assert "password" in wrong.err and wrong.err.count("\n") == 1
    assert PASSWORD[:4] not in f"{outcomes} {Path('m').read_bytes()}"
    assert b"127.0.0.1" not in Path("m").read_bytes()


def test_queries_serve_a_fit_an_update_and_an_evaluation(sqlite, exported, command):
    load(sqlite)
    catalog = "SELECT sku, 'The ' || sku AS title FROM sales"
    early, late = (f"SELECT * FROM sales WHERE order_id {sign} 100" for sign in ("<", ">="))
    Path("shop.toml").write_text(f'measure = "cosine"\nquery = "{early}"')
    fit = ["fit", "--config=shop.toml", "-o"]
    assert command(*fit, "m", sqlite, "--catalog-query", catalog).status == 0
    assert command(*fit, "whole", exported).status == 0  # a settings file's query is for databases
    assert (
        command("evaluate", "m", "--test", sqlite, "--query", late).out
        == (command("evaluate", sqlite, "--config=shop.toml", "--test-query", late).out)
        != ""
    )
    assert command("update", "m", sqlite, "--query", late).status == 0
    model = suchlike.load("m")
    assert model.to_frame().equals(suchlike.load("whole").to_frame())
    assert "The 007" in command("similar", "m", "7").out
    assert b"SELECT" not in Path("m").read_bytes()
    pairs = "SELECT '007' AS item, '7' AS similar_item UNION SELECT '7', '007'"
    assert suchlike.evaluate(model, labels=sqlite, labels_query=pairs).queries == 2


def test_a_query_needs_a_database(exported, tmp_path):
    with pytest.raises(InputError, match=r"^--query needs a database"):
        suchlike.fit(exported, query=EVENTS)
    with pytest.raises(InputError, match=r"^--catalog-query needs a database"):
        suchlike.fit(exported, catalog_query=EVENTS)
    with pytest.raises(InputError, match="There is no database"):
        suchlike.fit(tmp_path / "typo.db", query=EVENTS)
    with pytest.raises(InputError, match=r"^Cannot read oracle://me@127.0.0.1/shop\. Give"):
        suchlike.fit("oracle://me:hunter2@127.0.0.1/shop")


def write_delta(place, **options):
    """A table from which one order was deleted, and the rows that are left."""
    deltalake = pytest.importorskip("deltalake")
    LINES.with_columns(shop=pl.lit("web")).write_delta(
        place, delta_write_options={"partition_by": ["shop"]}, **options
    )
    deltalake.DeltaTable(place, **options).delete("order_id = 7")
    return LINES.filter(pl.col("order_id") != 7)


def test_a_delta_table_gives_only_its_live_rows(tmp_path):
    live = write_delta(str(tmp_path / "sales"))
    found = read_events(tmp_path / "sales", basket="order_id")
    assert contents(found) == contents(read_events(live, basket="order_id"))
    min((tmp_path / "sales" / "_delta_log").glob("*.json")).write_text("{")
    with pytest.raises(InputError, match=r"^Cannot read the Delta table[^\n]*$"):
        read_events(tmp_path / "sales")


@servers
def test_a_delta_table_in_s3_gives_only_its_live_rows(s3):
    client, bucket = s3
    storage = {"aws_endpoint_url": client.meta.endpoint_url, "aws_allow_http": "true"}
    live = write_delta(f"s3://{bucket}/sales", storage_options=storage)
    found = read_events(f"s3://{bucket}/sales", basket="order_id")
    assert contents(found) == contents(read_events(live, basket="order_id"))


@servers
def test_s3_is_read_like_a_disk(s3, exported, tmp_path, monkeypatch):
    client, bucket = s3
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    expected, rows = contents(read_events(exported)), LINES.sort("created_at")
    rows[200:].write_parquet(tmp_path / "rest")
    for key, body in {
        "sales.csv": exported.read_bytes(),
        "sales/": b"",
        "sales/_SUCCESS": b"",
        "sales/a b/1.csv.gz": gzip.compress(rows[:200].write_csv().encode()),
        "sales/b/2.parquet": (tmp_path / "rest").read_bytes(),
        "bad.csv": b"user,item,rating\nu,A,5\nu,B,high\nv,A,4\n",
    }.items():
        client.put_object(Bucket=bucket, Key=key, Body=body)
    for key in "sales.csv", "sales", "sales/":
        assert contents(read_events(f"s3://{bucket}/{key}")) == expected
    gc.collect()
    assert list(Path(tempfile.gettempdir()).iterdir()) == []
    with pytest.raises(InputError, match=rf"^s3://{bucket}/bad.csv, line 3"):
        read_events(f"s3://{bucket}/bad.csv")
    with pytest.raises(InputError, match=rf"^There is nothing at s3://{bucket}/sal\.$"):
        read_events(f"s3://{bucket}/sal")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
    with pytest.raises(InputError, match=r"^Cannot read s3://[^\n]*SignatureDoesNotMatch"):
        read_events(f"s3://{bucket}/sales.csv")


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    (tmp_path / "lake" / "_delta_log").mkdir(parents=True)
    (tmp_path / "shop.duckdb").write_bytes(bytes(8) + b"DUCK" + bytes(8))
    for module in "pymysql", "duckdb", "deltalake":
        monkeypatch.setitem(sys.modules, module, None)
    for extra, source, text in [
        ("mysql", "mysql://127.0.0.1/shop", EVENTS),
        ("duckdb", tmp_path / "shop.duckdb", EVENTS),
        ("delta", tmp_path / "lake", None),
    ]:
        with pytest.raises(InputError, match=rf'pip install ".\[{extra}\]"'):
            suchlike.fit(source, query=text)
