"""A model holds its events and catalogue whole, and one saved in format 1 always opens."""

from pathlib import Path

import polars as pl
import pytest

import suchlike
from suchlike.data import read_catalog, read_events

# Fitted on the data below by version 0.1.0. Never replace it: users have files like it.
FORMAT_1 = Path(__file__).with_name("format-1.model")

EVENTS = pl.read_csv(
    b"""user,order,item,quantity,time,title
ann,1,007,2,2024-03-01 09:00:00,Tea
ann,1,jam,1,2024-03-01 09:00:00,Jam
ann,2,egg,300,2024-03-02 10:30:00,
bo,3,007,1,2024-03-03 11:00:00,Tea
bo,3,egg,0.5,2024-03-03 11:00:00,
bo,3,jam,1,2024-03-03 11:00:00,Jam
bo,4,jam,-1,2024-03-04 12:00:00,Jam
,5,007,1,2024-03-05 13:00:00,Tea
,5,jam,1,2024-03-05 13:00:00,Jam
"""
)
CATALOG = pl.DataFrame(
    {
        "item": ["007", "cup", "egg"],
        "title": ["Thé vert", "Cup", None],
        "price": [3.5, None, 0.4],
        "tags": [["hot", "drink"], [], ["fresh"]],
    }
)


def fit():
    return suchlike.fit(EVENTS, catalog=CATALOG, basket="order", measure="jaccard", k=1)


@pytest.fixture(params=["saved now", "saved in format 1"])
def model(request, tmp_path):
    fit().save(tmp_path / "model")
    return suchlike.load(tmp_path / "model" if request.param == "saved now" else FORMAT_1)


def test_it_answers_every_question(model, scores):
    model.verify()
    assert model.similar("007") == scores(jam=2 / 3, egg=1 / 4)
    assert model.similar("cup") == []
    assert model.similar_users("ann") == scores(bo=2 / 3)
    assert model.recommend(items=["007"]) == scores(egg=1)
    assert model.recommend("stranger") == scores(**{"007": 2, "egg": 2})
    assert [model.title(id) for id in ["007", "jam", "egg"]] == ["Thé vert", "Jam", None]
    assert model.info()["shelves"] == "jaccard on presence, by basket"


def test_it_holds_the_events_row_for_row(model):
    held, given = model.events(), read_events(EVENTS, basket="order")
    assert held.kind == "quantity"
    for name in ["users", "items", "titles", "baskets", "user", "item", "basket", "value", "time"]:
        assert list(getattr(held, name)) == list(getattr(given, name))
        assert getattr(held, name).dtype == getattr(given, name).dtype


@pytest.mark.parametrize("value", [3.5, -64, 64, 0.3, 20_000, 3e38])
@pytest.mark.parametrize("time", [1_600_000_000_000_000, 1_600_000_000_000_001, 4 * 10**15])
def test_narrow_storage_loses_nothing(value, time):
    columns = {"user": "u", "item": ["a", "b"], "rating": [1.0, value], "time": [-(1000**2), time]}
    frame = pl.DataFrame(columns, strict=False).cast({"time": pl.Datetime("us")})
    held, given = suchlike.fit(frame).events(), read_events(frame)
    assert (list(held.value), list(held.time)) == (list(given.value), list(given.time))


def test_it_holds_the_whole_catalogue(model):
    held, given = model.catalog(), read_catalog(CATALOG)
    assert held.table.equals(CATALOG)
    assert held.items.equals(given.items)
    assert held.titles.equals(given.titles)


def test_a_column_of_python_objects_is_left_out():
    catalog = CATALOG.with_columns(handle=pl.Series([object()] * 3, dtype=pl.Object))
    assert suchlike.fit(EVENTS, catalog=catalog).catalog().table.columns == CATALOG.columns
