"""Executors read files as one machine does."""

import polars as pl
import pytest

import suchlike
from tests.data.test_platforms import ORDERS, PRODUCTS
from tests.spark.support import assert_same_lists, orders

pytest.importorskip("pyspark")
stand_in = pytest.importorskip("tests.spark.stand_in")
spark = pytest.importorskip("suchlike.spark")


@pytest.fixture(autouse=True)
def session(monkeypatch):
    return stand_in.install(monkeypatch)


def test_the_names_of_partition_folders_are_columns(tmp_path):
    log = orders().select("user", "item", rating=pl.col("rating").cast(pl.Int64) % 2 + 1)
    log = log.unique(["user", "item"], maintain_order=True)
    for (rating,), rows in log.group_by("rating"):
        (folder := tmp_path / f"rating={rating}").mkdir()
        rows.drop("rating").write_parquet(folder / "part-0")
    found, expected = spark.fit(tmp_path, measure="cosine"), suchlike.fit(log, measure="cosine")
    assert_same_lists(found.to_frame("items", 6), expected.to_frame("items", 6), exactly=False)


def test_a_platforms_orders_join_its_products():
    found, expected = (
        each.fit(ORDERS, catalog=PRODUCTS, measure="cosine") for each in (spark, suchlike)
    )
    assert found.to_frame("items", 6)["item"].sort().to_list() == ["dome-tent", "gas-stove"]
    assert_same_lists(found.to_frame("items", 6), expected.to_frame("items", 6), exactly=True)
