import json
import subprocess
import sys
from collections import Counter
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike import InputError
from suchlike.data import read_events
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.orders import Orders
from suchlike.recommenders.query import Query
from suchlike.recommenders.together import names
from suchlike.recommenders.together.sources import OrderSource, Sales

KINDS = "camera", "lens", "tent", "stove", "kettle", "mug"  # each pair is bought together
OPENING = datetime(2025, 1, 1)


def lines_of(orders):
    """Each order is its user and its items."""
    rows = [
        (user, item, f"o{number}", OPENING + timedelta(hours=number))
        for number, (user, items) in enumerate(orders)
        for item in items
    ]
    return pl.DataFrame(rows, ["user", "item", "order_id", "time"], orient="row")


def ids(matches):
    return [match.id for match in matches]


@pytest.fixture(scope="module")
def lines():
    """Camera 3 goes with lens 3 above all. Only `ann` takes mug0 with camera0, and often."""
    random, orders = np.random.default_rng(0), []
    for _ in range(1500):
        first, model, other = 2 * random.integers(3), *random.integers(8, size=2)
        items = f"{KINDS[first]}{model}", f"{KINDS[first + 1]}{random.choice([model, other])}"
        orders.append((f"u{random.integers(400)}", items))
    return lines_of([*[("ann", ["camera0", "mug0", "secret"])] * 30, *orders])


@pytest.fixture(scope="module")
def catalog():
    rows = [(f"{kind}{n}", f"{kind} {n}{n}{kind}", kind) for kind in KINDS for n in range(9)]
    return pl.DataFrame(rows, ["item", "title", "category"], orient="row")


@pytest.fixture(scope="module")
def model(lines, catalog):
    return suchlike.fit(lines, catalog=catalog, k=5)


def test_an_item_gets_its_complement_and_a_cart_gets_each_items(model):
    assert ids(model.together("camera3", 1)) == ["lens3"]
    cart = model.together(["camera3", "tent5", "lens3", "brand-new"], 2)
    assert "stove5" in ids(cart)
    assert not {"camera3", "tent5", "lens3"} & {*ids(model.together(["camera3", "tent5", "lens3"]))}
    assert cart.unknown == ("brand-new",)


def test_a_new_item_gets_the_kind_that_goes_with_it_and_not_its_like(model):
    shelf = model.together("camera8", 4, explain=True)
    assert [id[:-1] for id in ids(shelf)] == ["lens"] * 4


def test_it_is_tested_on_later_orders_beside_the_simple_rules(model):
    comparison = model.file.metadata.validation["together"].comparison
    assert comparison.baselines.keys() == {"co-occurrence", "cosine"}
    assert 2 < comparison.ranker["bits"] < 5  # one other item, in about one order of 24


def test_one_persons_pair_leaves_no_trace(lines):
    model = suchlike.fit(lines.head(400))
    assert "camera0" not in ids(model.together("mug0", 100))
    assert model.together("secret") == []
    assert "secret" not in model.to_frame("together", 100)["similar_item"]


def test_features_match_a_count_of_the_orders(lines):
    events = read_events(lines)
    orders = Orders.of(events, EventOptions(), len(events.items), 1)
    source, size = OrderSource(orders, Sales(orders)), len(events.items)
    query = Query.of_items(np.arange(size), size)
    pairs = query.seen.of_row(np.arange(size), None, size).take(np.zeros(size, int))
    found = source.features(query, pairs, {}, 1)[names.BASELINES["co-occurrence"]]
    both = lines.join(lines, on="order_id").filter(pl.col("item") != pl.col("item_right"))
    counts = Counter(both.select("item", "item_right").rows())
    people = Counter(row[:2] for row in both.select("item", "item_right", "user").unique().rows())
    expected = [counts[a, b] * (people[a, b] > 1) for a in events.items for b in events.items]
    assert found.tolist() == expected


def test_a_narrow_rule_refills_from_the_orders_as_a_longer_table_would(model):
    stored = model.together("camera3", 5)
    refilled = model.together("camera3", 3, exclude=ids(stored))
    assert [id[:-1] for id in ids(refilled)] == ["lens"] * 3
    assert ids(model.together("camera3", 8)) == ids(stored) + ids(refilled)


def test_the_export_holds_each_items_shelf(model):
    frame = model.to_frame("together", 3)
    assert frame.columns == ["item", "rank", "similar_item", "score"]
    for (item,), rows in frame.group_by("item"):
        assert rows.select("similar_item", "score").rows() == model.together(item, 3)


def test_visits_stand_in_for_orders_and_views_do_not_count(lines):
    bought = lines.drop("order_id").with_columns(event_type=pl.lit("purchase"))
    viewed = bought.with_columns(event_type=pl.lit("view"), item=pl.lit("poster"))
    model = suchlike.fit(pl.concat([bought, viewed]), measure="cosine")
    assert ids(model.together("tent2", 1)) == ["stove2"]
    assert "poster" not in ids(model.together("tent2", 100))


def test_without_orders_or_times_it_says_what_it_lacks(lines):
    with pytest.raises(InputError, match=r"needs orders \(--basket\), or times"):
        suchlike.fit(lines.select("user", "item"), measure="cosine").together("tent2")


def test_an_update_keeps_the_weights_and_adds_the_new_orders(model):
    new = lines_of([(f"new{n}", ["mug8", "tent8"]) for n in range(9)])
    new = new.with_columns(pl.col("time").dt.offset_by("90d"), order_id="n" + pl.col("order_id"))
    updated = suchlike.update(model, new)
    assert ids(updated.together("mug8", 1)) == ["tent8"]
    before, after = (each.file.archive.facts["sections"]["together"] for each in (model, updated))
    assert before == after


def test_a_shelves_only_model_answers_with_numpy_alone(lines, tmp_path):
    suchlike.fit(lines.head(600), basket="order_id", shelves_only=True).save(tmp_path / "m")
    program = (
        "import json, sys, suchlike; model = suchlike.load(sys.argv[1]);"
        "print(json.dumps([model.together(['tent2', 'stove2'], 1)[0].id[:-1],"
        "sorted({'polars', 'numba', 'scipy'} & {*sys.modules})]))"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path / "m"])
    assert json.loads(output) in (["tent", []], ["stove", []])
