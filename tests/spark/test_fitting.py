"""Lists from shards and blocks equal one machine's. `test_cluster.py` does it on real Spark."""

import polars as pl
import pytest

import suchlike
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.reading.event_log import read_log
from suchlike.data.reading.layout import Layout
from suchlike.measures import MEASURES
from suchlike.measures.weights import NORMALIZATIONS
from tests.spark.support import assert_same_lists, orders

pytest.importorskip("pyspark")
stand_in = pytest.importorskip("tests.spark.stand_in")
spark = pytest.importorskip("suchlike.spark")

pytestmark = pytest.mark.servers  # with the cluster's tests, to keep the usual run short

FORMULAS = [name for name, measure in MEASURES.items() if not measure.build]
EVERYTHING = "items", "users", "recommendations"


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Three files of two formats."""
    folder, frame = tmp_path_factory.mktemp("log"), orders()
    frame[:300].write_csv(folder / "a.csv", separator=";")
    frame[300:700].write_parquet(folder / "b.parquet")
    frame[700:].rename(str.upper).write_csv(folder / "c.csv")
    return folder


@pytest.fixture(autouse=True)
def session(monkeypatch):
    return stand_in.install(monkeypatch)


def check(log, whats, *, exactly, n=6, **options):
    options = {"k": 6, "value": "rating"} | options
    fitted, one = spark.fit(log, **options), suchlike.fit(log, **options)
    for what in whats:
        assert_same_lists(fitted.to_frame(what, n), one.to_frame(what, n), exactly=exactly)
    return fitted, one


# Set measures differ only in their formula, so one of each kind stands for those that rank alike.
@pytest.mark.parametrize(
    "name", [n for n in FORMULAS if MEASURES[n].valued or not MEASURES[n].ranks_like]
)
def test_each_measure(log, name):
    counts = not MEASURES[name].valued and MEASURES[name].weight == "r"
    check(log, ["items"] if counts else ["items", "users"], exactly=counts, measure=name)


@pytest.mark.parametrize("formula", ["a/(a+0.3*b+0.7*c)", "(a*d-b*c)/n"])
def test_a_formula(log, formula):
    check(log, EVERYTHING, exactly=True, measure=formula)


@pytest.mark.parametrize("how", NORMALIZATIONS)
def test_each_normalisation(log, how):
    check(log, EVERYTHING, exactly=False, measure="adjusted_cosine_item", normalize=how)


@pytest.mark.parametrize(
    "options",
    [
        {"binary": True},
        {"value": "quantity"},
        {"value": "quantity", "basket": "order"},
        {"value": "quantity", "basket": "order", "min_overlap": 2, "shrink": 3},
        {"value": "none", "basket": "order", "max_history": 12},
        {"time": "none"},
        {"visit_gap": 90, "min_overlap": 2},
        {"weights": {"view": 0, "cart": 1, "buy": 3, "rare": 5}},
        {"value": "quantity", "half_life": 1 / 24},
        {"max_history": 20},
        {"mutual": True, "binary": True},
    ],
    ids=str,
)
def test_each_way_to_count_events_and_the_model(log, options):
    options = {"measure": "cosine", "k": 6, "value": "rating"} | options
    fitted, _ = check(log, EVERYTHING, exactly="half_life" not in options, **options)
    found = fitted.model().file.archive
    expected = suchlike.fit(log, shelves_only=True, **options).file.archive
    assert found.facts == expected.facts
    assert found.arrays.keys() == expected.arrays.keys()
    for name in expected.arrays:
        assert found.arrays[name][:] == pytest.approx(expected.arrays[name][:]), name


def test_mutual_rank_past_its_depth(log, monkeypatch):
    monkeypatch.setattr("suchlike.measures.mutual.DEPTH", 4)
    check(log, ["items", "users"], exactly=True, measure="jaccard", mutual=True)


def test_baskets_with_no_users(log):
    fitted, _ = check(log, ["items"], exactly=True, measure="lift", basket="order", user="none")
    with pytest.raises(suchlike.InputError, match="name no users"):
        fitted.to_frame("recommendations")


@pytest.mark.parametrize("size", [400, 10**6])
def test_the_size_of_a_block_changes_nothing(log, session, size):
    session.conf["spark.suchlike.blockSize"] = str(size)
    check(log, EVERYTHING, exactly=True, n=9, measure="jaccard", basket="order")


@pytest.mark.parametrize("mutual", [False, True])
def test_short_lists_of_many_items_are_found_short_unless_a_model_has_them(log, mutual):
    options = {"measure": "jaccard", "k": 100, "mutual": mutual}
    fitted, one = check(log, ["items"], exactly=True, n=3, **options)
    assert [k for *_, k in fitted._found] == [3]
    assert_same_lists(fitted.model().to_frame(n=100), one.to_frame(n=100), exactly=True)
    assert_same_lists(fitted.to_frame(n=5), one.to_frame(n=5), exactly=True)
    assert [k for *_, k in fitted._found] == [3, 100]


def test_a_shards_repeats_are_merged_once(log, monkeypatch):
    merges, by_user = [], suchlike.data.Events.by_user

    def counted(events, *given):
        merges.append(len(events))
        return by_user(events, *given)

    monkeypatch.setattr(suchlike.data.Events, "by_user", counted)
    fitted = spark.fit(log, measure="cosine", value="rating", k=6, max_history=20)
    fitted.model()
    for what in "items", "users":
        fitted.to_frame(what)
    assert sum(merges) == fitted._log.events
    fitted.to_frame("recommendations")  # for which each shard becomes a model
    assert sum(merges) == 2 * fitted._log.events


def test_more_shards_than_people(write_log, ratings, session):
    session.conf["spark.suchlike.blockSize"] = "2"
    check(write_log(ratings), EVERYTHING, exactly=True, measure="cosine")


def test_the_default_ignores_a_crawler_and_pairs_that_one_person_made(log):
    fitted, one = check(log, ["items", "users"], exactly=True)
    assert fitted.model().info()["shelves"] == one.info()["shelves"]
    assert "129" not in fitted.to_frame()["similar_item"]


def test_the_measure_is_chosen_on_a_sample_of_whole_histories(store, session, monkeypatch):
    session.conf["spark.suchlike.blockSize"] = "200000"
    monkeypatch.setattr("suchlike.spark.fitting.MAX_ENTRIES", 8000)
    fitted = spark.fit(store / "events.csv", k=5, value="none", shelves_only=True)
    sample, whole = (
        spark.samples.of_people(fitted._log, 8000, 0),
        suchlike.data.read_events(store / "events.csv"),
    )
    assert 6000 < len(sample) < 10_000 < len(whole)
    assert len(sample) == whole.users.gather(whole.user).is_in(sample.users.implode()).sum()

    facts = fitted.model().file.archive.facts
    assert facts["leaderboards"]["recommendations"]["trials"] > 10
    assert facts["recommendations"]["by"] == "items"
    limit = fitted._log.outsized().get("user", (0, None))[1]
    again = suchlike.fit(
        store / "events.csv", value="none", max_history=limit, **facts["shelves"]["similarity"]
    )
    assert_same_lists(fitted.to_frame(n=5), again.to_frame(n=5), exactly=False)


@pytest.mark.parametrize(
    ("files", "options"),
    [
        (["user\titem\tquantity|a\tx\t1.500|a\ty\t2|b\tx\t2,5|b\ty\t1"], {"value": "quantity"}),
        (["user,item,time|a,x,40000|b,x,100|b,z,70000|a,y,40100"], {"visit_gap": 30}),
        (["user,item,order|u,a,o|u,b,o|u,,o"], {"basket": "order"}),
        (
            [
                "user,item,rating,time|a,x,1,02/03/2024|a,x,5,03/02/2024|a,y,2,|b,x,3,|b,y,1,",
                "user,item,rating,time|c,x,1,25/03/2024",
            ],
            {"value": "rating"},
        ),
    ],
)
def test_what_only_other_rows_settle_is_read_as_on_one_machine(tmp_path, session, files, options):
    session.conf["spark.suchlike.blockSize"] = "2"
    for number, text in enumerate(files):
        (tmp_path / f"{number}.csv").write_text(text.replace("|", "\n"))
    check(tmp_path, ["items"], exactly=True, measure="cosine", **{"value": None} | options)


@pytest.mark.parametrize("none", ["NULL", "0"])
@pytest.mark.parametrize("order", ["order_id", "session_id"])
def test_people_and_what_counts_are_as_on_one_machine(tmp_path, order, none):
    number, kind = pl.int_range(pl.len()), pl.col("event_type")
    orders().rename({"order": order}).with_columns(
        pl.when(number % 4 > 0)
        .then(pl.col("user") + 2)
        .cast(pl.String)
        .fill_null(none)
        .alias("user"),
        pl.when(number % 9 == 0).then(pl.lit("refund")).otherwise(kind).alias("event_type"),
        pl.when(number == 5).then(2 * 10**9).otherwise("time").alias("time"),
        status=pl.when(number % 11 == 0).then(pl.lit("cancelled")).otherwise(pl.lit("paid")),
        price=number % 13 - 1,
        refunded_quantity=number % 7 // 5,
    ).write_csv(log := tmp_path / "log.csv")
    value = "quantity" if (order, none) == ("order_id", "0") else "rating"
    options = {"value": value, "where": "quantity<12"}
    check(log, EVERYTHING, exactly=False, measure="cosine", half_life=1, **options)
    fitted, _ = check(log, ["items"], exactly=True, **options)
    events = read_log(log, Layout.of(**options), guest_orders=True)
    assert fitted._log.notes == [*events.notes]
    assert fitted._log.notes_on_counting() == Interactions(events, EventOptions(), 1).notes


def test_a_removal_survives_a_fit_on_spark(log, tmp_path):
    options = {"measure": "cosine", "value": "none", "basket": "order", "k": 6}
    options["catalog"] = pl.DataFrame({"item": ["7", "8"], "title": ["Gone", "Here"]})
    suchlike.fit(log, **options).save(path := tmp_path / "m")
    expected = suchlike.update(path, remove_users=[3, 99], remove_items=7).to_frame(n=6)
    with pytest.raises(suchlike.InputError, match="replaces="):
        spark.fit(log, **options).model().save(path)
    spark.fit(log, replaces=path, **options).model().save(path)
    assert suchlike.load(path).to_frame(n=6).equals(expected)


def test_dates_in_both_orders_are_refused(write_log, session):
    session.conf["spark.suchlike.blockSize"] = "2"
    rows = {"a.csv": "a,x,25/03/2024", "b.csv": "b,x,03/25/2024"}
    files = [write_log([row], "user,item,time", name) for name, row in rows.items()]
    with pytest.raises(suchlike.InputError, match="Some dates have the day first"):
        spark.fit(files, measure="cosine")


def test_the_notes_on_reading_are_one_machines(log):
    assert spark.fit(log, measure="cosine", value="rating", basket="order")._log.notes == [
        *suchlike.data.read_events(log, value="rating", basket="order").notes
    ]


def test_a_catalogue_gives_titles_and_rules(log):
    catalog = pl.DataFrame({"item": ["0", "1", "2"], "title": [*"ABC"], "brand": [*"xxy"]})
    options = {"catalog": catalog, "value": "none", "rules": {"different": "brand"}}
    fitted = spark.fit(log, measure="cosine", **options)
    model = fitted.model()
    assert model.title("1") == "B"
    assert model.similar("0") == suchlike.fit(log, measure="cosine", **options).similar("0")
    with pytest.raises(suchlike.InputError, match="cannot follow rules: different"):
        fitted.to_frame()


@pytest.mark.parametrize("name", sorted(MEASURES.keys() - FORMULAS))
def test_other_measures_are_refused_by_name(log, name):
    with pytest.raises(suchlike.InputError, match=f"{name} needs the whole graph"):
        spark.fit(log, measure=name)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["u,a,1"], {"thorough": True}, "thorough is for what is learned on one machine"),
        (["u,a,1"], {"labels": "x.csv"}, "labels is for"),
        (["u,a,1", "v,b,many"], {}, r"events.csv, line 3, column 'quantity': 'many'"),
        ([",a,1", "v,,1"], {}, "holds no events. Skipped 1 row with no item id. Sk"),
        (["u,a,1", "u,a,-1"], {"measure": "cosine"}, "No event counts"),
    ],
)
def test_bad_input(write_log, rows, options, message):
    with pytest.raises(suchlike.InputError, match=message):
        spark.fit(write_log(rows, "user,item,quantity"), **options).model()
