"""The two steps after a blend's ranking: shared neighbours, and the limit on hubs."""

import numpy as np
import polars as pl
import pytest

import suchlike
from suchlike.core.csr import CSR
from suchlike.recommenders.query import Query
from suchlike.recommenders.shared_neighbors import SharedNeighbors
from suchlike.training.hubs import without_hubs

SIZE = 300


def ranked(scores, k):
    np.fill_diagonal(scores, -1)
    best = np.argsort(-scores, axis=1)[:, :k]
    values = np.take_along_axis(scores, best, 1).ravel()
    return CSR.from_sizes(np.full(len(scores), k), best.ravel(), values, len(scores))


def test_shared_neighbours_are_the_cosine_of_weighted_lists():
    table, weights = (
        ranked(np.random.default_rng(0).random((SIZE, SIZE)), 8),
        np.zeros((SIZE, SIZE)),
    )
    for item in range(SIZE):
        weights[item, table.row(item)[0]] = 1 / np.arange(3, 11)
    weights += weights.T
    weights /= np.linalg.norm(weights, axis=1, keepdims=True)
    pairs = CSR.of_row(np.arange(SIZE), None, SIZE).take(np.zeros(SIZE, int))
    found = SharedNeighbors(table, 1).cosines(Query.of_items(np.arange(SIZE), SIZE), pairs)
    assert found == pytest.approx((weights @ weights.T).ravel(), abs=1e-6)


def test_a_search_scores_as_the_reranked_shelves_do(shop):
    fitted = shop.fit(shop.dataset(events=True, catalog=True), k=10)
    query = Query.of_items(np.arange(shop.size), shop.size)
    assert fitted.blend.shared.weight > 0
    scores = fitted.blend.recommender().score(query, fitted.shelves.with_values(None))
    assert scores == pytest.approx(fitted.shelves.values, abs=1e-6)


@pytest.fixture
def shelves():
    scores = np.random.default_rng(0).random((SIZE, SIZE))
    scores[:, :3] += 0.2
    return ranked(scores, 25)


def test_a_hub_keeps_its_best_places_and_no_shelf_loses_an_item(shelves):
    limited = without_hubs(shelves, CSR.blank(SIZE, SIZE))
    assert shelves.head(10).column_sizes().max() > 60
    assert limited.head(10).column_sizes()[:3].tolist() == [30] * 3
    assert limited.head(10).column_sizes().max() == 30
    assert limited.also_in(shelves).all() and len(limited.indices) == len(shelves.indices)
    assert (np.diff(limited.values.reshape(SIZE, -1)) <= 0).all()
    kept = shelves.head(10).also_in(limited.head(10)).reshape(SIZE, 10)
    assert kept[shelves.head(10).indices.reshape(SIZE, 10) >= 3].all()
    places = [
        np.nonzero((shelves.indices.reshape(SIZE, -1)[:, :10] == 0) & k)[1] for k in (kept, ~kept)
    ]
    assert places[0].max() <= places[1].min()


def test_labelled_pairs_stay_and_a_favourite_of_the_labels_has_no_limit(shelves):
    top = shelves.head(10)
    last = np.flatnonzero(top.indices == 1)[np.argsort(top.values[top.indices == 1])[:2]]
    links = top.where((top.indices == 0) | np.isin(np.arange(len(top.indices)), last))
    limited = without_hubs(shelves, links).head(10)
    assert links.also_in(limited).all()
    assert limited.column_sizes()[0] >= top.column_sizes()[0] and limited.column_sizes()[1] == 30


def test_hubs_are_limited_as_if_shelves_asked_one_by_one(shelves):
    shelves = shelves.where(shelves.position_of_entries() < 5 + 40 * (shelves.row_of_entries() % 9))
    offers = [
        [
            (place * (len(items) > 10), -score, row, item)
            for place, (item, score) in enumerate(zip(items, scores, strict=True), 1)
        ]
        for row, (items, scores) in enumerate(map(shelves.row, range(SIZE)))
    ]
    held, asking = [[] for _ in range(SIZE)], [row for row in range(SIZE) for _ in offers[row][:10]]
    while asking:
        offer = offers[asking.pop()].pop(0)
        kept = held[offer[3]] = sorted([*held[offer[3]], offer])
        if len(kept) > 30:
            asking.append(kept.pop()[2])
    top = without_hubs(shelves, CSR.blank(SIZE, SIZE)).head(10)
    assert {*zip(top.row_of_entries(), top.indices, strict=True)} == {
        offer[2:] for kept in held for offer in kept
    }


def test_events_alone_have_no_hubs_unless_a_measure_is_named():
    taken = np.random.default_rng(0).random((300, 60)) < np.r_[0.9, [0.15] * 59]
    events = pl.DataFrame(np.argwhere(taken), ["user", "item"], orient="row")

    def most_shelves(**options):
        shelves = suchlike.fit(events, shelves_only=True, **options).to_frame(n=10)
        return shelves["similar_item"].value_counts()["count"].max()

    assert most_shelves() <= 30 < most_shelves(measure="cosine")


def test_items_without_shelves_do_not_raise_the_limit(shelves):
    padded = shelves.with_width(5000).padded(5000)
    assert without_hubs(padded, CSR.blank(5000, 5000)).head(10).column_sizes().max() == 30
