import gc

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike import progress

ORDERS = [
    *("ann,1,tea", "ann,1,jam", "ann,2,tea", "ann,2,jam", "ann,3,egg"),
    *("bo,4,tea", "bo,5,egg"),
    *(",6,tea", ",6,mug", ",7,tea", ",7,mug"),
]


def ids(matches):
    return [match.id for match in matches]


@pytest.fixture
def notes():
    class Collector(progress.Reporter, list):
        note = list.append

    with progress.reporting_to(collector := Collector()):
        yield collector


@pytest.mark.parametrize("k", [1, 100])
def test_shelves_come_from_baskets_and_recommendations_from_people(write_log, k):
    orders = write_log(ORDERS, "user,order,item")
    model = suchlike.fit(orders, basket="order", k=k)
    assert ids(model.similar("tea")) == ["mug"]  # Jam shares two baskets, but only one person.
    assert ids(model.recommend(items=["tea"])) == ["egg"]
    model = suchlike.fit(orders, basket="order", k=k, min_overlap=0)
    assert ids(model.similar("tea")) == ["jam", "mug"]


def test_baskets_alone_serve_recommendations_too(write_log):
    model = suchlike.fit(write_log(ORDERS, "user,order,item"), basket="order", user="none")
    assert ids(model.recommend(items=["tea"])) == ["jam", "mug"]
    assert ids(model.recommend("stranger", 1)) == ["tea"]
    with pytest.raises(suchlike.InputError, match="no users"):
        model.to_frame("recommendations")


def test_a_catalogue_adds_titles_and_known_ids_and_changes_no_score(write_log, ratings):
    log = write_log([f"{row},Old {row[3]}" for row in ratings], "user,item,rating,title")
    catalog = pl.DataFrame({"sku": ["AA", "A", "B"], "label": ["Unsold", "Apple", None]})
    model = suchlike.fit(
        log, catalog=catalog, catalog_item="sku", catalog_title="label", measure="bm25"
    )
    assert [model.title(id) for id in ["A", "AA", "B", "C"]] == [
        "Apple",
        "Unsold",
        "Old B",
        "Old C",
    ]
    assert model.similar("AA") == model.recommend(items=["AA"]) == []
    assert model.to_frame().equals(suchlike.fit(log, measure="bm25").to_frame())


def test_the_summary_shows_ids_that_do_not_join(write_log, notes):
    log = write_log(["u1,1.0", "u1,2.0", "u2,2.0"], "user,item")
    suchlike.fit(log, catalog=pl.DataFrame({"item": [1, 2]}))
    summary = "\n".join(notes)
    assert "lists 0 of the 2 items" in summary
    assert "2 more items would join" in summary
    assert "'1.0' in the events and '1' in the catalogue" in summary
    assert "Most popular: 2.0 (2); 1.0 (1)" in summary
    assert "No two items have enough in common" in summary


def test_the_saved_bytes_do_not_depend_on_threads_or_on_number_types(store, tmp_path):
    for threads, alpha in [(1, 0.5), (2, np.float32(0.5))]:
        options = {"measure": "tversky", "params": {"alpha": alpha}, "threads": threads}
        suchlike.fit(store / "events.csv", **options).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_a_fit_leaves_no_array_to_the_cycle_collector(store):
    """Collections come by the count of objects, so gigabytes could wait for one."""
    suchlike.fit(store / "events.csv", measure="bm25")  # Numba's own garbage comes only once.
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        model = suchlike.fit(store / "events.csv", measure="bm25")
        gc.collect()
        held = gc.get_referents(*gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert model.info()["items_with_shelves"]
    assert not [each.shape for each in held if type(each) is np.ndarray]
