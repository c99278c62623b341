import json
from collections import Counter

import numpy as np
import polars as pl
import pytest

from benchmarks.catalogs import niches, shop_catalog
from suchlike.content import ALL_TEXT, CatalogSignals, fit_signals, registry, tfidf
from suchlike.core.errors import InputError
from suchlike.core.storage import Archive
from suchlike.data import read_catalog
from suchlike.measures import vector_index
from tests.content.helpers import fit, matrix

N = 60


@pytest.fixture(scope="module")
def shop():
    """A shop's export: every cell is text, and the last product is nearly blank."""
    rng = np.random.default_rng(0)
    base = shop_catalog(N)

    def pick(*values):
        return rng.choice(values, N).tolist()

    columns = {
        "title": base["title"],
        "body": "<p class='x'>" + base["description"] + "&nbsp;</p>",
        "tags": base["tags"].str.replace_all("|", ", ", literal=True),
        "brand": pick("Acme, Inc.", "Bolt", "Crane", "Dune"),
        "section": pick("Home > Kitchen > Pots", "Home > Kitchen", "Home > Bath", "Toys > Cars"),
        "size": pick("S", "M", "L", "XL"),
        "price": [f"{price:.2f} €".replace(".", ",") for price in base["price"]],
        "added": [f"{day % 28 + 1}/{day % 12 + 1}/2023" for day in range(N)],
        "votes": [str(row) for row in rng.integers(1, 30, (N, 5)).tolist()],
        "embedding": [str(row) for row in rng.normal(size=(N, 11)).tolist()],
        "EAN": [str(4006381333931 + 17 * row) for row in range(N)],
        "link": [f"https://shop.example/p/{row}" for row in range(N)],
        "currency": ["EUR"] * N,
    }
    frame = pl.DataFrame(columns).head(N - 1)
    frame.extend(frame.clear(1))
    return frame, fit(frame)


def test_kinds_of_a_shops_export(shop):
    _, signals = shop
    assert {name: signal.kind for name, signal in signals.items() if name != ALL_TEXT} == {
        **{"title": "short-text", "body": "long-text", "tags": "tags", "brand": "category"},
        **{"section": "path", "size": "ordinal", "price": "number", "added": "date"},
        **{"votes": "histogram", "embedding": "vector"},
    }
    assert "'EAN' (ids or codes); 'link' (links); 'currency' (constant)" in signals.notes[1]


def test_kinds_of_the_demo(store):
    signals = fit_signals(read_catalog(store / "catalog.csv"))
    assert [signals[name].kind for name in ("title", "category", "developer", "size_mb")] == [
        *("short-text", "category", "category", "number")
    ]


@pytest.mark.parametrize("allowed", [None, np.arange(N) % 3 > 0])
def test_lists_match_a_full_sort_and_missing_is_no_match(shop, allowed):
    for name, signal in shop[1].items():
        scores, lists = matrix(signal), signal.top_k(5, allowed=allowed)
        assert np.isnan(scores[-1]).all() and np.isnan(scores[:, -1]).all(), name
        np.fill_diagonal(scores, np.nan)
        scores *= 1 if allowed is None else allowed
        assert scores[lists.row_of_entries(), lists.indices] == pytest.approx(
            lists.values, abs=1e-5
        )
        best = [score for row in scores for score in sorted(row[row > 0], reverse=True)[:5]]
        assert lists.values == pytest.approx(best, abs=1e-5), name


def test_a_few_pairs_score_as_many_do_and_a_field_left_out_as_a_blank_one(shop):
    frame, signals = shop
    few = np.array([0, 3, N - 1])
    blank, absent = signals.for_records(frame.clear(1)), signals.for_records({})
    for name, signal in signals.items():
        np.testing.assert_array_equal(signal.score(few, few[::-1]), matrix(signal)[few, few[::-1]])
        np.testing.assert_array_equal(matrix(absent[name], 1), matrix(blank[name], 1))
        assert absent[name].top_k(3).sizes() == blank[name].top_k(3).sizes() == [0]


def test_stored_signals_score_records_as_they_did_the_items(shop, tmp_path):
    frame, signals = shop
    facts, arrays = signals.pack()
    Archive(json.loads(json.dumps(facts, allow_nan=False)), arrays).save(tmp_path / "model")
    archive = Archive.open(tmp_path / "model")
    loaded = CatalogSignals.unpack(archive.facts, archive.arrays)
    assert loaded.prior_weights() == signals.prior_weights()
    for each in (loaded, loaded.for_records(frame), loaded.for_records(frame.to_dicts())):
        for name, signal in signals.items():
            np.testing.assert_allclose(matrix(each[name]), matrix(signal), atol=1e-6)
    assert loaded.for_records({"title": None})["body"].top_k(3).sizes().tolist() == [0]
    with pytest.raises(InputError, match="Did you mean 'price'"):
        loaded.for_records([{"prize": 3}])


def test_each_encoder_refuses_arrays_that_disagree(shop):
    metadata, arrays = shop[1].pack()
    registry.validate(metadata, arrays, N)
    for name, array in arrays.items():
        wrong = [array[: len(array) // 8], array.astype(np.float64)]
        if name.endswith(("indptr", "indices", "codes", "holders")):
            wrong.append(np.full_like(array, np.iinfo(array.dtype).max))
        for each in wrong:
            with pytest.raises(ValueError):
                registry.validate(metadata, arrays | {name: each}, N)


def test_text_is_the_cosine_of_tf_idf():
    texts = ["Red wool <b>hat</b> red", "rêd silk", "股票直播 wool", "股票", "red"]
    bags = ["red wool hat red", "red silk", "股 票 直 播 股票 票直 直播 wool", "股 票 股票", "red"]
    counts = np.array([[Counter(b.split())[t] for t in {*" ".join(bags).split()}] for b in bags])
    weights = (counts > 0) * (1 + np.log(counts.clip(1))) * np.log(7 / ((counts > 0).sum(0) + 1))
    lengths = np.linalg.norm(weights, axis=1, keepdims=True)
    asked, offered = weights / lengths, weights / lengths.clip(min=0.75 * np.median(lengths))
    signal = fit({"about": texts}, kinds={"about": "long text"})["about"]
    np.testing.assert_allclose(matrix(signal), asked @ offered.T, atol=1e-6)


def test_a_new_item_with_an_unseen_tag():
    signals = fit({"tags": [["red", "wool"], ["red", "silk"]]})
    new = signals.for_records([{"tags": ["red", "wool", "zip"]}, {"tags": "zip"}])["tags"]
    assert new.top_k(5).indices.tolist() == [0, 1]
    assert matrix(new, 2)[1].tolist() == [0, 0]


def test_columns_whose_only_words_are_markup():
    marks = ["<a>", "<b>", "<i>"] * 4
    signals = fit({"one": marks, "two": marks}, kinds={"one": "category", "two": "category"})
    assert signals.prior_weights() == pytest.approx({"one": 0.5, "two": 0.5}, abs=0.1)


def test_kinds_can_be_overridden():
    columns = {"grade": ["mint", "worn", "used", "odd"], "weight": [1, 2, 3, 4]}
    signals = fit(columns, kinds={"grade": "ordinal:worn,used,mint", "2": "ignore"})
    assert list(signals) == ["grade"] and "1 value not read as ordinal" in signals.notes[-1]
    assert signals["grade"].top_k(1, np.array([0])).indices.tolist() == [2]
    with pytest.raises(InputError, match="Did you mean 'tags'"):
        fit(columns, kinds={"grade": "tag"})


@pytest.mark.parametrize("name", ["description", "vector"])
def test_approximate_lists_are_close_and_repeatable(name, monkeypatch):
    monkeypatch.setattr(tfidf, "TOTAL_BUDGET", 0)
    monkeypatch.setattr(tfidf, "MIN_BUDGET", 1000)
    monkeypatch.setattr(vector_index, "MAX_EXACT", 0)
    points = np.random.default_rng(0).normal(size=(2000, 8))
    signals = fit({"description": shop_catalog(2000)["description"], "vector": points})
    lists = (signal := signals[name]).top_k(10, threads=1)
    assert lists.also_in(signals.rough()[name].top_k(30)).mean() > 0.99
    assert signal.encoder.approximate() and signal.recall(lists) > 0.9
    assert lists.indices.tolist() == signal.top_k(10, threads=2).indices.tolist()


def test_noise_columns_do_not_drown_the_text():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(400, 30)))
    signals, niche = fit(shop_catalog(400).select("title", "tags").hstack(noise)), niches(400)

    def precision(scores):
        return (niche[np.argsort(np.eye(400) * 9 - scores)[:, :10]] == niche[:, None]).mean()

    blend = sum(weight * matrix(signals[name]) for name, weight in signals.prior_weights().items())
    assert precision(blend) > precision(matrix(signals[ALL_TEXT])) - 0.02
