"""Picks the way to learn that the evidence allows, and ranks every item's shelf."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.evidence import Evidence
from suchlike.blending.ranker import Ranker
from suchlike.blending.rule import general_rule
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import DEPTH, NEAR, Signals
from suchlike.blending.verdict import unjudged
from suchlike.compiled.pool import thread_count
from suchlike.rows import Rows


@dataclass(frozen=True, eq=False)
class Blend:
    shelves: Rows  # items by items, best first
    facts: dict[str, Any]  # for JSON; docs/blend.md lists them
    ranker: Ranker

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What `unpack` needs besides the evidence and the shelves."""
        return self.ranker.pack()


def fit_blend(
    evidence: Evidence,
    *,
    k: int,
    learner: str | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Blend | None:
    """None if there is nothing to blend the events with.

    A blend that loses to one signal is still returned, with `facts["kept"]` false: that signal
    then ranks the shelves, and the blend fills those that it leaves short.
    """
    labels = evidence.labels
    has_labels = labels is not None and bool((labels.values_or_ones() > 0).any())
    if not has_labels and not evidence.columns:
        return None
    signals, everyone = Signals.of(evidence, seed, thread_count(threads)), evidence.queries()
    by_columns = signals.by_columns(everyone, max(k, DEPTH))
    pool = signals.and_by_events(everyone, by_columns, max(k, DEPTH))
    rule = general_rule(signals, pool, seed)
    if has_labels:
        from suchlike.blending.from_labels import from_labels  # loads scikit-learn

        signals = signals.with_labels(rule, signals.ranked(rule, everyone, pool, NEAR))
        scorer, facts = from_labels(signals, pool, learner, seed)
    else:
        scorer, facts = _without_labels(signals, by_columns, pool, rule, learner, seed)

    shelves = signals.ranked(scorer, everyone, pool, k)
    return Blend(shelves, facts, Ranker(signals, scorer, shelves, seed))


def _without_labels(
    signals: Signals, by_columns: Rows, pool: Rows, rule: Scorer, learner: str | None, seed: int
) -> tuple[Scorer, dict[str, Any]]:
    why = "there are no labels or events to learn from"
    if signals.events:
        from suchlike.blending.from_behaviour import from_behaviour

        if learned := from_behaviour(signals, by_columns, learner, seed):
            return learned
        why = "there are too few events to learn from"
    sample = np.random.default_rng(seed).permutation(len(pool))[:200]
    queries = signals.evidence.queries(sample)
    return rule, unjudged(rule, *signals.features(queries, pool.take(sample), aspects=False), why)
