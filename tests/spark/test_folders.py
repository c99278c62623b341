"""An export replaces only an export, and only once it is whole."""

import stat

import polars as pl
import pytest

import suchlike
from tests.databases.conftest import s3, started  # noqa: F401
from tests.spark.support import assert_same_lists, in_s3, orders

pytest.importorskip("pyspark")
stand_in = pytest.importorskip("tests.spark.stand_in")
spark = pytest.importorskip("suchlike.spark")

OPTIONS = {"measure": "jaccard", "value": "none", "k": 6}


@pytest.fixture(autouse=True)
def session(monkeypatch):
    return stand_in.install(monkeypatch)


def fail_in_the_second_task(monkeypatch):
    of_lists, calls = suchlike.model.frames.of_lists, []

    def failing(*given):
        if calls.append(1) or len(calls) == 2:
            raise suchlike.InputError("full")
        return of_lists(*given)

    monkeypatch.setattr("suchlike.model.frames.of_lists", failing)


def test_on_disk(tmp_path, monkeypatch):
    orders().write_parquet(log := tmp_path / "log.parquet")
    fitted, folder = spark.fit(log, **OPTIONS), tmp_path / "out" / "lists"
    expected = suchlike.fit(log, **OPTIONS).to_frame(n=3)

    def check():
        assert [path.name for path in folder.parent.iterdir()] == ["lists"]
        assert_same_lists(pl.read_parquet(folder / "*.parquet"), expected, exactly=True)

    fitted.export(folder, "users")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    (folder.parent / ".lists.draft-of-a-killed-job").mkdir()
    fitted.export(folder.as_uri(), n=3)
    check()
    fail_in_the_second_task(monkeypatch)
    with pytest.raises(suchlike.InputError, match="full"):
        fitted.export(folder)
    check()

    with pytest.raises(suchlike.InputError, match="events are read from"):
        spark.fit(folder, user="similar_item", item="item", **OPTIONS).export(folder)
    (folder / "notes.txt").touch()
    for taken in folder, folder / "notes.txt":
        with pytest.raises(suchlike.InputError, match="holds more than an export"):
            fitted.export(taken)
    with pytest.raises(suchlike.InputError, match="Cannot write"):
        fitted.export(log / "lists")


@pytest.mark.servers
def test_from_s3_to_s3(s3, tmp_path, session, monkeypatch):  # noqa: F811
    (client, bucket), log = s3, orders()
    session.conf["spark.suchlike.blockSize"] = "500"
    (folder := tmp_path / "log" / "day=1").mkdir(parents=True)
    log[:200].write_csv(folder / "a b.csv.gz", compression="gzip")
    log[200:].write_parquet(folder / "b*.parquet")
    (folder / "_SUCCESS").write_text("{}")
    for path in folder.iterdir():
        client.upload_file(path, bucket, path.relative_to(tmp_path).as_posix())
    fitted, url = spark.fit(f"s3://{bucket}/log", **OPTIONS), f"s3://{bucket}/out/lists"
    expected = suchlike.fit(folder, **OPTIONS).to_frame(n=3)

    def check():
        assert_same_lists(in_s3(client, bucket, "out/"), expected, exactly=True)
        client.head_object(Bucket=bucket, Key="out/lists/_SUCCESS")

    fitted.export(url, "users")
    fitted.export(f"{url}/", n=3)
    check()
    fail_in_the_second_task(monkeypatch)
    with pytest.raises(suchlike.InputError, match="full"):
        fitted.export(url)
    check()

    with pytest.raises(suchlike.InputError, match="events are read from"):
        spark.fit(url, user="similar_item", item="item", **OPTIONS).export(url)
    for place, message in (
        ("/log", "holds more than an export"),
        ("", "Name a folder"),
        ("-absent/x", "NoSuchBucket"),
    ):
        with pytest.raises(suchlike.InputError, match=message):
            fitted.export(f"s3://{bucket}{place}")
    client.put_object(Bucket=bucket, Key="log/_delta_log/0.json", Body="{}")
    with pytest.raises(suchlike.InputError, match="a Delta table"):
        spark.fit(f"s3://{bucket}/log")
