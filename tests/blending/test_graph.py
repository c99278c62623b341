import numpy as np
import pytest

from suchlike.blending import Evidence
from suchlike.blending.from_labels import _training_trials
from suchlike.blending.graph import LabelGraph
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals

SIZE = 30


def features_of(shop, links, near, query):
    graph = LabelGraph(shop.rows(links), near)
    asked = Evidence(size=SIZE).queries(np.array([query]))
    pool = shop.rows([np.arange(SIZE) != query])
    values = graph.values(asked, graph.paths(asked, near.take(asked.items), 1), pool, 1)
    return {name: each for (_, name), each in values.items()}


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
        signals = Signals.of(shop.evidence(labels=shop.lists_of(labelled)), 0, 1)
        signals = signals.with_labels(Scorer(), everyone.head(3))
        folds, random = np.arange(shop.size) % 18, np.random.default_rng(0)
        trials = _training_trials(signals, everyone, trained, known, folds, random)
        return [trial.pool.indices.tolist() for trial in trials]

    assert candidates([*trained, *held_out]) == candidates(trained)
