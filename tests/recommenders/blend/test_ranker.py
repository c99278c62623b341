import json

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.csr import CSR
from suchlike.core.storage.sections import Arrays
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.query import Query

QUERIES = Query.of_items(np.array([359, 3, 17, 3, 340]), 360)
ONE = QUERIES.take(np.array([1]))


@pytest.fixture(scope="module", params=["catalogue", "events", "labels"])
def fitted(request, shop):
    """The stored shelves, and the recommender as a loaded model has it."""
    labels = shop.lists_of(np.arange(0, 300, 3)) if request.param == "labels" else None
    dataset = shop.dataset(catalog=True, events=request.param != "catalogue", labels=labels)
    blend, shelves, *_ = shop.fit(dataset, k=10)
    meta, arrays = blend.pack()
    assert all(array.ndim == 1 for array in arrays.values())
    context = shop.untrained(dataset)[0], dataset.grades
    return shelves, Blend.unpack(
        json.loads(json.dumps(meta)), Arrays(arrays), *context
    ).recommender()


def test_longer_lists_have_the_scores_of_their_pairs(fitted):
    _, recommender = fitted
    longer = recommender.top_k(QUERIES, 150)
    assert longer.sizes().min() > 30
    assert not longer.also_in(QUERIES.context).any()
    assert recommender.score(QUERIES, longer) == pytest.approx(longer.values)


def test_the_unpacked_blend_gives_the_stored_shelves(fitted):
    shelves, recommender = fitted
    again, stored = recommender.top_k(QUERIES, 10), shelves.take(QUERIES.items)
    assert again.indices.tolist() == stored.indices.tolist()
    assert again.values == pytest.approx(stored.values, abs=1e-6)


def test_a_narrow_filter_gives_the_best_of_the_allowed(fitted, shop):
    _, recommender = fitted
    allowed = np.arange(shop.size) % 23 == 3
    others = CSR.of_row(np.flatnonzero(allowed)[1:], None, shop.size)  # the first is the query
    found = recommender.top_k(ONE, 5, allowed)
    assert allowed[found.indices].all()
    assert found.values == pytest.approx(-np.sort(-recommender.score(ONE, others))[:5])
    assert len(recommender.top_k(QUERIES, 5, np.zeros(shop.size, bool)).indices) == 0


def test_records_get_shelves(fitted, shop):
    _, recommender = fitted
    texts = [{"text": " ".join(shop.words[topic]) + " unheard"} for topic in (4, 7)]
    records = Query.of_records(texts, shop.size)
    assert shop.topic[recommender.top_k(records, 5).indices].tolist() == [4] * 5 + [7] * 5
    assert (shop.style[recommender.top_k(records, 5, shop.style == 1).indices] == 1).all()


def test_shares_add_up(fitted):
    shelves, recommender = fitted
    shares = recommender.explain(ONE, shelves.take(ONE.items))
    assert sum(shares.values()) == pytest.approx(np.ones(10), abs=1e-5)
    assert shares["text"].mean() > shares["noise"].mean()


def test_longer_lists_begin_with_the_stored_shelf(store_model):
    longer = store_model.similar("0042", 250)
    assert longer[:100] == store_model.similar("0042", 100)
    assert [match.score for match in longer] == sorted((m.score for m in longer), reverse=True)


def test_a_record_with_an_unseen_tag():
    catalog = pl.DataFrame({"item": ["A", "B"], "tags": [["red", "wool"], ["red", "silk"]]})
    found = suchlike.fit(catalog=catalog).similar({"tags": ["red", "wool", "zip"]})
    assert [match.id for match in found] == ["A", "B"]


def test_a_record_needs_a_catalogue(ratings, write_log):
    labels = pl.DataFrame({"item": ["A"], "similar_item": ["B"]})
    with pytest.raises(suchlike.InputError, match="not learned from a catalogue"):
        suchlike.fit(write_log(ratings), labels=labels).similar({"title": "hat"})
