import json

import numpy as np
import pytest

from suchlike.blending import Evidence, fit_blend, unpack
from suchlike.core.errors import InputError

QUERIES = np.array([359, 3, 17, 3, 340])


@pytest.fixture(scope="module", params=["catalogue", "behaviour", "labels"])
def fitted(request, shop):
    labels = shop.lists_of(np.arange(0, 300, 3)) if request.param == "labels" else None
    evidence = shop.evidence(catalog=True, events=request.param != "catalogue", labels=labels)
    blend = fit_blend(evidence, k=10)
    facts, arrays = blend.pack()
    assert all(array.ndim == 1 for array in arrays.values())
    return blend, unpack(json.loads(json.dumps(facts)), arrays, evidence, blend.shelves)


def test_longer_lists_begin_with_the_shelves(fitted):
    blend, ranker = fitted
    longer, stored = ranker.top_k(150, QUERIES), blend.shelves.take(QUERIES)
    assert longer.sizes().min() > 30
    assert longer.head(10).indices.tolist() == stored.indices.tolist()
    asked = QUERIES[longer.row_of_entries()]
    assert (asked != longer.indices).all()
    assert ranker.score(asked[::-1], longer.indices[::-1]) == pytest.approx(longer.values[::-1])


def test_the_unpacked_blend_gives_the_stored_scores(fitted):
    blend, ranker = fitted
    signals, stored = ranker.signals, blend.shelves.take(QUERIES)
    again = signals.ranked(ranker.scorer, signals.evidence.queries(QUERIES), stored, 10, grow=False)
    assert again.values == pytest.approx(stored.values, abs=1e-6)


def test_a_narrow_filter_gives_the_best_of_the_allowed(fitted, shop):
    _, ranker = fitted
    allowed = np.arange(shop.size) % 23 == 3
    others = np.flatnonzero(allowed)[1:]  # the first is the query
    scores = ranker.score(np.full(len(others), 3), others)
    found = ranker.top_k(5, np.array([3]), allowed)
    assert allowed[found.indices].all()
    assert found.values == pytest.approx(-np.sort(-scores)[:5])
    assert len(ranker.top_k(5, QUERIES, np.zeros(shop.size, bool)).indices) == 0


def test_records_get_shelves(fitted, shop):
    _, ranker = fitted
    records = [{"text": " ".join(shop.words[topic]) + " unheard"} for topic in (4, 7)]
    assert shop.topic[ranker.for_records(records, 5).indices].tolist() == [4] * 5 + [7] * 5
    assert (shop.style[ranker.for_records(records, 5, shop.style == 1).indices] == 1).all()


def test_shares_add_up(fitted):
    blend, ranker = fitted
    shelf = blend.shelves.take(np.array([3])).indices
    shares = ranker.shares(3, shelf)
    assert sum(share for _, share in shares.values()) == pytest.approx(np.ones(10), abs=1e-5)
    text = ranker.signals.evidence.columns["text"].score(np.full(10, 3), shelf)
    assert shares["text"][0] == pytest.approx(text)


def test_a_record_with_an_unseen_tag(shop):
    columns = shop.columns({"tags": [["red", "wool"], ["red", "silk"]]})
    evidence = Evidence(size=2, columns=columns, catalog_row=np.arange(2, dtype=np.int32))
    found = fit_blend(evidence, k=5).ranker.for_records([{"tags": ["red", "wool", "zip"]}], 5)
    assert found.indices.tolist() == [0, 1]


def test_a_record_needs_a_catalogue(shop):
    ranker = fit_blend(Evidence(size=2, labels=shop.rows([[0, 1], [0, 0]])), k=5).ranker
    with pytest.raises(InputError, match="no catalogue"):
        ranker.for_records([{"title": "hat"}], 5)
