"""Learns a blend from labels.

A query is met twice in training. Once the graph lacks only some lists, the query's among them.
Once a third of the items are hidden from it, the query among them: that teaches the blend what to
do with items that no label names, as queries and as candidates.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.blending.evidence import LABELS, VALUE, Mask, among
from suchlike.blending.graph import LabelGraph
from suchlike.blending.learning import examples, learn
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals
from suchlike.blending.verdict import MIN_QUERIES, Trial, Verdict, unjudged, verdict
from suchlike.core.csr import CSR, Integers, union
from suchlike.core.storage.estimators import pack_estimator, unpack_estimator
from suchlike.engine.lists import look_up
from suchlike.ranking import LEARNERS

_MAX_QUERIES = 3000
_WARM_FOLDS, _COLD_FOLDS = 6, 3
_PARTS = 5  # of the queries, of which one at a time is held out
_ENOUGH_HELD_OUT = 90
_UNJUDGED_KEPT = 0.4
_OWN = LABELS, "own"


def from_labels(signals: Signals, pool: CSR, learner: str | None, seed: int) -> Verdict:
    """`pool` holds every item's candidates from the columns and the events."""
    assert signals.labelled is not None
    rule, _, graph = signals.labelled
    random = np.random.default_rng(seed)
    listers = random.permutation(graph.listers())[:_MAX_QUERIES]
    plain = replace(rule, weights=rule.weights | {(LABELS, VALUE): 1.0})
    if len(listers) < MIN_QUERIES:
        plain = replace(plain, weights=plain.weights | {_OWN: 2.0})
        trial = _trial(signals, graph.links, pool, random.permutation(len(pool))[:200])
        why = f"learning needs the lists of {MIN_QUERIES} items, and there are {len(listers)}"
        return unjudged(plain, trial.pool, trial.features, why)

    folds = random.integers(_WARM_FOLDS * _COLD_FOLDS, size=len(pool))

    def trained(items: Integers, links: CSR) -> Scorer:
        trials = list(_training_trials(signals, pool, items, links, folds, random))
        inputs = [key for key in trials[0].features if key != _OWN]
        return learn(trials, inputs, learner, seed) or plain

    # With few queries several parts are held out in turn, and the blend then learns from them all.
    tests, scores = [], []
    for held in np.array_split(listers, _PARTS)[: -(-_ENOUGH_HELD_OUT * _PARTS // len(listers))]:
        known = graph.links.where(~np.isin(graph.links.row_of_entries(), held))
        learned = trained(listers[~np.isin(listers, held)], known)
        tests.append(_trial(signals, known, pool, held))
        scores.append(learned(tests[-1].features, signals.threads))
    test = Trial.joined(tests)
    by_learning, by_rule = test.judge(np.concatenate(scores)), test.of(plain)
    if by_rule["ndcg"].mean() >= by_learning["ndcg"].mean():
        return verdict(plain, test, by_rule, LABELS)
    final = trained(listers, graph.links) if len(tests) > 1 else learned
    return verdict(final, test, by_learning, LABELS)


def continued(scorer: Scorer, signals: Signals, pool: CSR, items: Integers, seed: int) -> Scorer:
    """After an online learner's pass over the lists of these items."""
    assert signals.labelled is not None
    random, links = np.random.default_rng(seed), signals.labelled.graph.links
    folds = random.integers(_WARM_FOLDS * _COLD_FOLDS, size=len(pool))
    trials = list(_training_trials(signals, pool, items, links, folds, random))
    # A stored learner only scores, so it is read again as one that learns.
    assert scorer.learner is not None
    stored = pack_estimator("learner", scorer.learner)
    learner: Any = unpack_estimator(stored, "learner", LEARNERS.values())
    return replace(scorer, learner=learner.partial_fit(*examples(trials, scorer)))


def _training_trials(
    signals: Signals,
    pool: CSR,
    items: Integers,
    links: CSR,
    folds: Integers,
    random: np.random.Generator,
) -> Iterator[Trial]:
    owners, named = links.row_of_entries(), links.sizes() + links.column_sizes() > 0
    # Whole folds lose their lists. If each query lost only its own, a count of one less than
    # usual would give away the items on it.
    for fold in range(_WARM_FOLDS):
        out = folds % _WARM_FOLDS == fold
        yield _trial(signals, links.where(~out[owners]), pool, items[out[items]], random)
    for fold in range(_COLD_FOLDS):
        out = folds // _WARM_FOLDS == fold
        seen = links.where(~out[owners] & ~out[links.indices])
        # An item that no label names is no wrong answer here: perhaps no editor has met it.
        yield _trial(signals, seen, pool, items[out[items]], random, named)


def _trial(
    signals: Signals,
    links: CSR,
    pool: CSR,
    items: Integers,
    draw: np.random.Generator | None = None,
    allowed: Mask | None = None,
) -> Trial:
    """The items as queries on a graph of only these links. `draw` samples the unjudged pairs."""
    assert signals.labelled is not None and signals.evidence.labels is not None
    graph, judged = LabelGraph(links, signals.labelled.near), signals.evidence.labels.take(items)
    signals = replace(signals, labelled=signals.labelled._replace(graph=graph))

    def edit(pool: CSR, paths: dict[str, CSR]) -> CSR:
        pool = among(union([pool, *graph.propose(paths, None)]), allowed)
        if draw is None:
            return pool
        is_judged = np.isfinite(look_up(judged, pool, np.nan, signals.threads))
        return pool.where(is_judged | (draw.random(len(is_judged)) < _UNJUDGED_KEPT))

    queries = signals.evidence.queries(items)
    return Trial(
        signals, *signals.features(queries, pool.take(items), aspects=True, edit=edit), judged
    )
