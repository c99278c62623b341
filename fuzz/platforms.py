"""A platform's export with odd cells or fields is read, or refused with an InputError."""

import csv
import io
import json
import re
import tempfile
from contextlib import suppress
from pathlib import Path

import atheris
from running import fuzz, with_odd_part

from suchlike import InputError
from suchlike.data import read_catalog, read_events
from suchlike.data.formats import json_lines, xml_feed
from suchlike.data.platforms import analytics, products, registry, reshaping, wide

SAMPLES = Path(__file__).parents[1] / "tests/data/samples"
CELLS = ["", " ", "0", "-1", "1e99", "nan", "é", "id:7", "a|b:", "name:|quantity:x", "2024-13-01"]
CELLS += ["refunded", "variation", "(not set)", "9" * 30, '"', "<", "&#0;", "</item>", "\0"]
FIELDS = [None, 0, -1, 2**70, 0.5, True, "", "(not set)", "refund", [], [None], [[]], {}, {"a": 1}]
BY_ORDER = """order_id,billing_email,order_date,status,line_item_1,line_item_2
1,a@example.com,2024-01-02,completed,name:Mug|sku:M1|quantity:2,name:Pot|sku:P1|quantity:1
2,b@example.com,2024-01-03,completed,name:Mug|sku:M1|quantity:1,
"""
ANALYTICS = [
    {
        "event_name": name,
        "event_timestamp": 1_700_000_000_000_000 + at,
        "user_id": "ann" if at % 2 else None,
        "user_pseudo_id": "1.2",
        "event_params": [{"key": "ga_session_id", "value": {"int_value": 5}}],
        "ecommerce": {"transaction_id": "T1"},
        "items": [{"item_id": f"P{at}", "item_name": "Pot", "quantity": 1}],
    }
    for at, name in enumerate(["view_item", "purchase", "purchase", "refund"])
]


def odd_table(text: str, source: atheris.FuzzedDataProvider) -> str:
    rows, pick = [*csv.reader(io.StringIO(text))], source.PickValueInList
    for _ in range(source.ConsumeIntInRange(1, 4)):
        column, cell = source.ConsumeIntInRange(0, len(rows[0]) - 1), pick(CELLS + pick(rows))
        for row in pick([[pick(rows)], [pick(rows)], rows[1:]]):
            row[column] = cell
    csv.writer(written := io.StringIO()).writerows(rows[: source.ConsumeIntInRange(1, 40)])
    return written.getvalue()


def odd_lines(_: str, source: atheris.FuzzedDataProvider) -> str:
    rows = [
        with_odd_part(row, FIELDS, source) if source.ConsumeBool() else row for row in ANALYTICS
    ]
    return "\n".join(map(json.dumps, rows[source.ConsumeIntInRange(0, 3) :]))


def odd_markup(text: str, source: atheris.FuzzedDataProvider) -> str:
    parts = re.split("(<[^>]*>)", text)
    for _ in range(source.ConsumeIntInRange(1, 4)):
        at = source.ConsumeIntInRange(0, len(parts) - 1)
        parts[at] = source.PickValueInList(CELLS + parts)
    return "".join(parts)


def sample(name: str) -> str:
    return (SAMPLES / name).read_text(encoding="utf-8")


FORMS = [
    ("csv", sample("shopify_orders.csv"), odd_table, read_events),
    ("csv", sample("shopify_products.csv"), odd_table, read_catalog),
    ("csv", sample("woocommerce_products.csv"), odd_table, read_catalog),
    ("csv", BY_ORDER, odd_table, read_events),
    ("jsonl", "", odd_lines, read_events),
    ("xml", sample("merchant_feed.xml"), odd_markup, read_catalog),
]


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    suffix, sound, spoil, read = source.PickValueInList(FORMS)
    (path := Path(FOLDER, f"export.{suffix}")).write_bytes((text := spoil(sound, source)).encode())
    try:
        with suppress(InputError):
            read(path)
    except BaseException as error:  # as a panic in polars is
        raise AssertionError(text) from error


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as FOLDER:
        fuzz(attempt, analytics, products, registry, reshaping, wide, json_lines, xml_feed)
