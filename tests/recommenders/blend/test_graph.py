import numpy as np
import pytest

from suchlike.recommenders.features.combined import CombinedFeatures
from suchlike.recommenders.features.labels import LabelFeatures
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.training.blend.from_labels import LabelTrainer

SIZE = 30


def features_of(shop, links, near, query):
    graph = LabelFeatures(shop.rows(links), CombinedFeatures(None, near))
    asked, pairs = Query.of_items(np.array([query]), SIZE), shop.rows([np.arange(SIZE) != query])
    return {name: each for (_, name), each in graph.features(asked, pairs, {}, 1).items()}


@pytest.mark.parametrize("query", range(5))
def test_paths_match_dense_products_without_the_querys_own_list(shop, query):
    rng = np.random.default_rng(query)
    links, near = (rng.random((2, SIZE, SIZE)) < 0.15) * (1 - np.eye(SIZE))
    found = features_of(shop, links, shop.rows(near), query)
    own, links[query] = links[query].copy(), 0
    expected = {
        "own": own,
        "lists it": links.T[query],
        "beside": links.T[query] @ links,
        "upstream": links.T[query] @ links.T,
        "near a lister": links.T[query] @ near,
        "mentions": np.log1p(links.sum(axis=0)),
    }
    for name, values in expected.items():
        assert found[name] == pytest.approx(np.delete(values, query)), name
    without = features_of(shop, links, shop.rows(near), query)
    for name in found.keys() - {"own"}:
        assert found[name] == pytest.approx(without[name]), name


def test_held_out_lists_play_no_part_in_training(shop):
    trained, held_out = np.arange(0, 5), np.arange(5, 10)  # their lists name different items
    known, everyone = shop.rows(shop.lists_of(trained)), shop.rows(1 - np.eye(shop.size))

    def candidates(labelled):
        dataset = shop.dataset(catalog=True, labels=shop.lists_of(labelled))
        blend = shop.untrained(dataset)[0].with_labels(dataset.grades, Scorer(), everyone.head(3))
        trainer = LabelTrainer(blend, blend.labels, dataset.grades, 10, 1)
        folds, random = np.arange(shop.size) % 18, np.random.default_rng(0)
        parts = trainer._training(trained, known, folds, random)
        return [part.pairs.indices.tolist() for part in parts]

    assert candidates([*trained, *held_out]) == candidates(trained)
