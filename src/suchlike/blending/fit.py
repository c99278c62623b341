"""Picks the way to learn that the evidence allows, and ranks every item's shelf."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from suchlike.blending.evidence import FACTORS, Evidence
from suchlike.blending.ranker import BlendRanker
from suchlike.blending.rule import general_rule, sampled
from suchlike.blending.signals import DEPTH, NEAR, Signals
from suchlike.blending.verdict import Verdict, unjudged
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers


@dataclass(frozen=True, eq=False)
class Blend:
    shelves: CSR  # items by items, best first
    facts: dict[str, Any]  # as in a `Verdict`
    ranker: BlendRanker

    def pack(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """What `unpack` needs besides the evidence and the shelves."""
        return self.ranker.pack()


@dataclass(frozen=True, eq=False)
class Earlier:
    """A blend from before an update, and the items whose labels have changed since."""

    ranker: BlendRanker
    facts: dict[str, Any]
    relabelled: Integers

    def suits(self, evidence: Evidence) -> bool:
        """Whether it has the same signals, and can take in the new labels if there are any."""

        def sources(given: Evidence) -> tuple[object, ...]:
            return [*(given.columns or ())], given.rows is None, given.has_labels

        scorer = self.ranker.scorer
        if scorer.learner and evidence.columns and not scorer.blanks:
            return False  # it would put a new item with missing columns on many shelves
        can_learn = bool(scorer.learner and scorer.learner.is_online) or not len(self.relabelled)
        return can_learn and sources(evidence) == sources(self.ranker.signals.evidence)


def fit_blend(
    evidence: Evidence,
    *,
    k: int,
    learner: str | None = None,
    seed: int = 0,
    threads: int | None = None,
    earlier: Earlier | None = None,
) -> Blend | None:
    """None if there are only events, and their own measure is best.

    Any other blend that loses to one signal is still returned, with `facts["kept"]` false: that
    signal then ranks the shelves, and the blend fills those that it leaves short.
    """
    if learner is not None:
        from suchlike.ranking import learner_named

        learner_named(learner)  # a wrong name is refused before the long work
    signals, everyone = Signals.of(evidence, seed, thread_count(threads)), evidence.queries()
    has_labels, depth, learned = evidence.has_labels, max(k, DEPTH), None
    pool = signals.column_candidates(everyone, depth)
    if earlier is not None and earlier.suits(evidence):
        learned = Verdict(earlier.ranker.scorer, earlier.facts)
    elif signals.events and not has_labels:
        from suchlike.blending.from_behaviour import from_behaviour  # loads scikit-learn

        learned = from_behaviour(signals, pool, learner, seed)
    if not (has_labels or signals.columns or (learned and learned.facts["kept"])):
        return None

    if signals.events and (has_labels or (learned and learned.scorer.uses(FACTORS))):
        signals.events.learn_vectors(seed)
    pool = signals.with_event_candidates(everyone, pool, depth)
    if has_labels:
        from suchlike.blending.from_labels import continued, from_labels

        rule = general_rule(signals, pool, seed)
        signals = signals.with_labels(rule, signals.ranked(rule, everyone, pool, NEAR))
        if learned is None:
            learned = from_labels(signals, pool, learner, seed)
        elif earlier is not None and len(earlier.relabelled):
            scorer = continued(learned.scorer, signals, pool, earlier.relabelled, seed)
            learned = Verdict(scorer, learned.facts)
    scorer, facts = learned or _by_rule(signals, pool, seed)
    shelves = signals.ranked(scorer, everyone, pool, k)
    return Blend(shelves, facts, BlendRanker(signals, scorer, shelves, seed))


def _by_rule(signals: Signals, pool: CSR, seed: int) -> Verdict:
    rule = general_rule(signals, pool, seed)
    why = "too few events" if signals.events else "no labels or events"
    return unjudged(rule, *sampled(signals, pool, seed), f"there are {why} to learn from")
