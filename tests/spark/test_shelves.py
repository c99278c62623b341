"""What the driver learns, and executors apply, equals what one machine does."""

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.recommenders.uses import RANKER, Use
from suchlike.training.hubs import has_hubs, top_counts
from tests.recommenders.test_next_items import ITEMS, shop, walks
from tests.spark.support import assert_same_lists, orders

pytest.importorskip("pyspark")
stand_in = pytest.importorskip("tests.spark.stand_in")
spark = pytest.importorskip("suchlike.spark")

pytestmark = pytest.mark.servers  # default fits are slow, so these run with the cluster's tests

CARTS = [["5"], ["60", "7", "61"]]


@pytest.fixture(autouse=True)
def session(monkeypatch):
    return stand_in.install(monkeypatch)


def both(frame, folder, **options):
    frame.write_parquet(path := folder / "log.parquet")
    return spark.fit(path, **options), suchlike.fit(path, **options)


def check(fitted, one, *whats):
    for what in whats:
        assert_same_lists(fitted.to_frame(what, 8), one.to_frame(what, 8), exactly=True)


@pytest.mark.parametrize("options", [{}, {"measure": "cosine", "basket": "order_id"}], ids=str)
def test_each_shelf_of_a_small_log(tmp_path, options):
    """Its orders include guests', and one item is no product."""
    item = pl.col("item").cast(pl.String).replace("2", "postage")
    log = orders().rename({"order": "order_id"}).with_columns(item)
    fitted, one = both(log, tmp_path, value="quantity", **options)
    check(fitted, one, "items", "together", "trending", "again")
    if not options:
        assert "postage" not in fitted.to_frame()["similar_item"]
        model = fitted.model()
        assert "order-aware" in model.file.metadata.validation["next_items"].notes[0]
        assert model.together("5", 3) == one.together("5", 3) != []
        assert model.trending() == one.trending()
        for cart in CARTS:
            assert model.recommend(items=cart) == one.recommend(items=cart) != []


def test_the_ranker_serves_users_on_executors_and_visits_in_the_model(tmp_path, session):
    session.conf["spark.suchlike.blockSize"] = "20000"
    catalog = pl.DataFrame(
        {"item": range(ITEMS + 1), "category": [f"kind{i // 10}" for i in range(ITEMS + 1)]}
    )
    fitted, one = both(shop(), tmp_path, basket="order", catalog=catalog)
    assert one.recommenders.next_items.winners[Use.AGAIN] == RANKER
    assert one.recommenders.is_dead.any()
    check(fitted, one, "recommendations", "again", "together", "trending")

    fitted.model().save(tmp_path / "m")
    model = suchlike.load(tmp_path / "m")
    for cart in CARTS:
        assert model.recommend(items=cart) == one.recommend(items=cart) != []
    tables = model.recommenders.next_items.tables
    assert not len(tables.sequences.ages)
    assert not np.diff(tables.pairs.indptr)[1::2].any()  # the pairs of one person
    assert not tables.vectors.any()
    assert tables.tuned is None or not len(tables.tuned.indices)


def test_recommendations_are_the_rankers(tmp_path, session):
    session.conf["spark.suchlike.blockSize"] = "40000"
    fitted, one = both(walks(5000), tmp_path)
    assert Use.NEW in one.recommenders.next_items.winners
    check(fitted, one, "recommendations")


def test_of_a_long_log_the_ranker_serves_the_users_of_the_latest_events(
    tmp_path, session, monkeypatch
):
    session.conf["spark.suchlike.blockSize"] = "40000"
    for name in "next_items.holdouts", "next_items.fit":
        monkeypatch.setattr(f"suchlike.training.{name}.MAX_EVENTS", 30_000)
    walks(6000).write_parquet(path := tmp_path / "log.parquet")
    found, expected = (
        spark.fit(path, shelves_only=no_ranker).to_frame("recommendations", 1).sort("user")
        for no_ranker in (False, True)
    )
    is_early = pl.col("user").cast(pl.Int32) < 1000
    assert_same_lists(found.filter(is_early), expected.filter(is_early), exactly=True)
    # Visits go round the ring one way, which the neighbours cannot tell.
    last = walks(6000).group_by(pl.col("user").cast(pl.String)).agg(last=pl.col("item").last())
    is_ahead = (pl.col("item").cast(pl.Int32) - pl.col("last")) % ITEMS <= 3
    shares = dict(found.join(last, on="user").group_by(is_early).agg(is_ahead.mean()).rows())
    assert shares[False] > 0.9 > shares[True]


def test_hubs_are_limited_over_all_the_blocks(tmp_path, session):
    session.conf["spark.suchlike.blockSize"] = "9000"
    rng = np.random.default_rng(0)
    log = pl.DataFrame({"user": rng.integers(150, size=3000), "item": rng.zipf(1.2, 3000) % 100})
    fitted, one = both(log, tmp_path, k=30, shelves_only=True)
    check(fitted, one, "items")
    (blocks,) = fitted._found.values()
    assert blocks.count > 1
    assert has_hubs(top_counts(spark.ranked.table_of(blocks.collect(), 100)), 100)


def test_of_a_long_log_the_driver_gathers_what_one_machine_reads(tmp_path, monkeypatch):
    for name in "next_items.holdouts", "next_items.fit":
        monkeypatch.setattr(f"suchlike.training.{name}.MAX_EVENTS", 200)
    monkeypatch.setattr("suchlike.data.matrices.orders.MAX_LINES", 200)
    log = orders().with_columns(time=1_700_000_000 + 3600 * pl.col("order").hash() % 10**6)
    fitted, one = both(log, tmp_path, basket="order", value="none")
    check(fitted, one, "together", "trending", "again")
    assert len(fitted._learned.model.events()) < 0.7 * len(one.events())


def test_together_needs_orders_or_times(write_log, ratings):
    with pytest.raises(suchlike.InputError, match="bought together takes orders"):
        spark.fit(write_log(ratings), measure="cosine").check_export("lists", "together", 5)
