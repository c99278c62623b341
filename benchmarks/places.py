"""A shop's data in each layout and store that suchlike reads, and the stores that it writes to.

Each source takes a shop, and gives the keywords of a fit. Servers start on loopback at first need,
as the tests' do, and stay until `SERVERS` is closed.
"""

import os
import sys
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path
from xml.sax.saxutils import escape

import polars as pl

from suchlike.data.journal import Entry, open_journal

sys.path.append(str(Path(__file__).parents[1]))
from tests.databases import servers

SERVERS = ExitStack()
MISSING = servers.NotInstalled, ModuleNotFoundError  # a case that raises one of these is skipped
_TIME = pl.from_epoch("timestamp").dt.strftime("%Y-%m-%d %H:%M:%S")
_EMAIL, _SKU = pl.format("c{}@example.com", "user_id"), pl.format("SKU-{}", "item_id")
_NAME = pl.format("Product {}", "item_id")


@cache
def server(name):
    url = SERVERS.enter_context(getattr(servers, name)())
    os.environ.update(dict.fromkeys(["PGPASSWORD", "MYSQL_PWD", "REDISCLI_AUTH"], servers.PASSWORD))
    return url


@cache
def bucket():
    import boto3

    os.environ.update(SERVERS.enter_context(servers.minio()))
    boto3.client("s3").create_bucket(Bucket="shop")
    return "s3://shop"


def _in_table(shop, database):
    rows, table = shop.log.rows(), f"events_{shop.size}"
    with closing(servers.connect(database)) as connection:
        cursor = connection.cursor()
        cursor.execute(f"CREATE TABLE {table} (user_id INT, item_id INT, rating REAL, time BIGINT)")
        for start in range(0, len(rows), 50_000):
            values = ",".join(map(str, rows[start : start + 50_000]))
            cursor.execute(f"INSERT INTO {table} VALUES {values}")
    return {"events": database, "query": f"SELECT * FROM {table}"}


def _as_csv(shop, name, frame):
    frame.write_csv(path := shop.folder / f"{name}.csv")
    return str(path)


def delta(shop):
    from deltalake import write_deltalake

    write_deltalake(folder := shop.folder / "delta", shop.log.to_arrow())
    return {"events": str(folder)}


def s3(shop):
    import boto3

    url, key = bucket(), f"{shop.size}.csv"
    boto3.client("s3").upload_file(shop.files["events"], "shop", key)
    return {"events": f"{url}/{key}"}


def shopify(shop):
    """Only an order's first line has its customer and status."""
    first = pl.when(pl.col("order_id").is_first_distinct())
    orders = {
        "Name": pl.format("#{}", "order_id"),
        "Email": first.then(_EMAIL),
        "Financial Status": first.then(pl.lit("paid")),
        "Created at": _TIME + " +0000",
        "Lineitem quantity": 1,
        "Lineitem name": _NAME,
        "Lineitem sku": _SKU,
    }
    products = {
        "Handle": pl.format("product-{}", "item"),
        "Title": "title",
        "Vendor": "brand",
        "Variant SKU": pl.format("SKU-{}", "item"),
    }
    return {
        "events": _as_csv(shop, "shopify-orders", shop.orders.select(**orders)),
        "catalog": _as_csv(shop, "shopify-products", shop.catalog.select(**products)),
    }


def woocommerce(shop):
    columns = {"Order Number": "order_id", "Order Date": _TIME, "Email (Billing)": _EMAIL}
    columns |= {"SKU": _SKU, "Item Name": _NAME, "Quantity": 1}
    return {"events": _as_csv(shop, "woocommerce", shop.orders.select(**columns))}


def analytics(shop):
    """Nested, as BigQuery exports it."""
    session = pl.struct(key=pl.lit("ga_session_id"), value=pl.struct(int_value="order_id"))
    shop.orders.select(
        event_timestamp=pl.col("timestamp") * 10**6,
        event_name=pl.when(pl.col("rating") > 3)
        .then(pl.lit("purchase"))
        .otherwise(pl.lit("view_item")),
        user_pseudo_id=pl.format("{}.1", "user_id"),
        event_params=pl.concat_list(session),
        items=pl.concat_list(pl.struct(item_id=_SKU, item_name=_NAME)),
    ).write_ndjson(path := shop.folder / "analytics.jsonl")
    return {"events": str(path)}


def merchant_feed(shop):
    items = "\n".join(
        f"<item><g:id>{item}</g:id><title>{escape(title)}</title>"
        f"<g:brand>{escape(brand)}</g:brand></item>"
        for item, title, brand in shop.catalog.select("item", "title", "brand").iter_rows()
    )
    feed = f'<rss xmlns:g="http://base.google.com/ns/1.0"><channel>{items}</channel></rss>'
    (path := shop.folder / "feed.xml").write_text(feed, encoding="utf-8")
    return {"events": shop.files["events"], "catalog": str(path)}


@cache
def journal(shop):
    """It holds the 1 % of events that come later."""
    later = pl.read_csv(shop.files["later"]).iter_rows()
    entries = [Entry(None, str(u), str(i), None, time * 10**6, None) for u, i, _, time in later]
    with open_journal(path := shop.folder / "later.db", create=True) as opened:
        opened.append([entries])
    return path


SOURCES = {
    "SQLite": lambda shop: _in_table(shop, str(shop.folder / "events.db")),
    "DuckDB": lambda shop: _in_table(shop, str(shop.folder / "events.duckdb")),
    "PostgreSQL": lambda shop: _in_table(shop, server("postgres")),
    "MySQL": lambda shop: _in_table(shop, server("mariadb")),
    "Delta": delta,
    "S3": s3,
    "Shopify": shopify,
    "WooCommerce": woocommerce,
    "Google Analytics": analytics,
    "a Merchant Center feed": merchant_feed,
}
SINKS = {
    "PostgreSQL": lambda shop: server("postgres"),
    "Redis": lambda shop: server("redis"),
    "S3": lambda shop: f"{bucket()}/shelves.parquet",
}
