"""Learns a blend from labels.

A query is met twice in training. Once the graph is whole, but for the query's own list. Once a
third of the items are hidden from it, the query among them: that teaches the blend what to do
with items that no label names, as queries and as candidates.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.blending.evidence import LABELS, VALUE, Mask
from suchlike.blending.graph import Graph
from suchlike.blending.learning import learn
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals
from suchlike.blending.verdict import FEWEST_QUERIES, Trial, unjudged, verdict
from suchlike.rows import Integers, Rows

_MOST_QUERIES = 3000
_WARM_FOLDS, _COLD_FOLDS = 6, 3
_HELD_OUT = 0.2
_FEWEST_HELD_OUT = 20
_REFIT_BELOW = 1000  # queries; with more, the held-out ones would add little


def from_labels(
    signals: Signals, pool: Rows, learner: str | None, seed: int
) -> tuple[Scorer, dict[str, Any]]:
    """`pool` holds every item's candidates from the columns and the events."""
    assert signals.graph and signals.rule and signals.near
    rule, links, named = signals.rule, signals.graph.links, signals.graph.named()
    random = np.random.default_rng(seed)
    askers = random.permutation(signals.graph.askers())[:_MOST_QUERIES]
    plain = replace(rule, weights=rule.weights | {(LABELS, VALUE): 1.0})
    if len(askers) < FEWEST_QUERIES:
        plain = replace(plain, weights=plain.weights | {(LABELS, "own"): 1.0})
        trial = _trial(signals, pool, random.permutation(len(pool))[:200])
        why = f"learning needs the lists of {FEWEST_QUERIES} items, and there are {len(askers)}"
        return plain, unjudged(plain, trial.pool, trial.features, why)

    draws = random.integers(_WARM_FOLDS * _COLD_FOLDS, size=len(pool))

    def lessons(items: Integers, links: Rows) -> list[Trial]:
        trials = []
        for fold in range(_WARM_FOLDS):
            out = draws % _WARM_FOLDS == fold
            view = _seeing(signals, links.where(~out[links.row_of_entries()]))
            trials.append(_trial(view, pool, items[out[items]]))
        for fold in range(_COLD_FOLDS):
            out = draws // _WARM_FOLDS == fold
            view = _seeing(signals, links.where(~out[links.row_of_entries()] & ~out[links.indices]))
            # That an item is never named may mean only that no editor has met it.
            trials.append(_trial(view, pool, items[out[items]], named))
        return trials

    held, taught = np.split(askers, [max(int(len(askers) * _HELD_OUT), _FEWEST_HELD_OUT)])
    known = links.where(~np.isin(links.row_of_entries(), held))
    test, training = _trial(_seeing(signals, known), pool, held), lessons(taught, known)
    inputs = [key for key in test.features if key != (LABELS, "own")]
    learned = learn(training, inputs, learner, seed)
    blend = max([learned or plain, plain], key=lambda each: test.of(each)["ndcg"].mean())
    scorer, facts = verdict(blend, test, LABELS)
    if blend.learner and len(askers) < _REFIT_BELOW:
        again = learn(lessons(askers, links), inputs, learner, seed) or blend
        scorer = replace(again, lead=scorer.lead)
    return scorer, facts


def _seeing(signals: Signals, links: Rows) -> Signals:
    assert signals.near is not None
    return replace(signals, graph=Graph(links, signals.near))


def _trial(signals: Signals, pool: Rows, items: Integers, among: Mask | None = None) -> Trial:
    assert signals.evidence.labels is not None
    pairs, features = signals.features(
        signals.evidence.queries(items),
        pool.take(items),
        grow=lambda graph, paths: graph.propose(paths, None),
    )
    if among is not None:
        keep = among[pairs.indices]
        pairs, features = pairs.where(keep), {key: each[keep] for key, each in features.items()}
    return Trial(signals, pairs, features, signals.evidence.labels.take(items))
