"""Platforms' exports, from a fit to its shelves and its updates."""

import polars as pl
import pytest

import suchlike
from tests.data.test_platforms import ORDERS, PRODUCTS, SAMPLES


def shelf(model, item):
    return [match.id for match in model.similar(item)]


def test_a_shelf_has_one_of_each_product_and_none_of_its_own():
    model = suchlike.fit(catalog=SAMPLES / "woocommerce_products.csv")
    shoe, lace = shelf(model, "boot-41")
    assert (shoe in ("20", "22", "shoe-41"), lace) == (True, "lace")


@pytest.fixture(scope="module")
def shop():
    return suchlike.fit(ORDERS, catalog=PRODUCTS, measure="cosine")


def test_the_sales_of_a_products_variants_add_up(shop):
    assert (shop.info()["items"], shelf(shop, "dome-tent")) == (4, ["gas-stove"])


def test_a_later_export_joins_the_catalogue_too(shop):
    assert suchlike.update(shop, ORDERS).info()["events"] == shop.info()["events"]
    new = {"Name": "#2005", "Email": "ed@example.com", "Lineitem name": "Tarp", "Id": "75"}
    order = pl.read_csv(ORDERS, infer_schema=False).tail(1)
    order = order.with_columns(**{name: pl.lit(cell) for name, cell in new.items()})
    order = pl.concat([order, order.with_columns(pl.lit("TP").alias("Lineitem sku"))])
    waiting = suchlike.update(shop, order)
    assert shelf(waiting, "tin-kettle") == ["TP"]
    tarp = pl.DataFrame({"Handle": "tarp", "Title": "Big Tarp", "Variant SKU": "TP"})
    assert shelf(suchlike.update(waiting, catalog=tarp), "tin-kettle") == ["tarp"]


def test_test_events_join_the_catalogue_too(shop):
    later = pl.read_csv(ORDERS, infer_schema=False)[[0, 1, 6]]
    later = later.with_columns(Email=pl.lit("di@example.com"), Name=pl.lit("#2009"))
    named = pl.DataFrame(
        {"user": "di@example.com", "item": ["dome-tent", "gas-stove", "tin-kettle"]}
    )
    assert str(suchlike.evaluate(shop, test=later)) == str(suchlike.evaluate(shop, test=named))


def test_baskets_are_added_once_whether_a_file_grows_or_is_new(write_log):
    first, lines = "rye,figs,oats", ["figs,rye", "oats"]
    model = suchlike.fit(write_log(lines, first), measure="cosine")
    grown = suchlike.update(model, write_log([*lines, "rye,plums"], first))
    assert (model.info()["events"], grown.info()["events"]) == (6, 8)
    assert suchlike.update(grown, write_log([], "figs,rye")).info()["events"] == 10


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["ann,A", "ann,A", "bob,B"], {}, "No user or basket has two"),
        ([f"u{n},A" for n in range(20)], {"measure": "cosine"}, "No user or basket has two"),
        ([f"u{n // 2},{n}" for n in range(20)], {}, "No item has two different users"),
    ],
)
def test_a_log_that_can_give_no_list_is_an_error(write_log, rows, options, message):
    with pytest.raises(suchlike.InputError, match=message):
        suchlike.fit(write_log(rows, "user,item"), **options)
