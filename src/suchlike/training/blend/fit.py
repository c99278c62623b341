"""Picks the way to learn a blend that the data allows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import logit

from suchlike.core.csr import CSR, Integers
from suchlike.data.dataset import alike
from suchlike.data.matrices.interactions import Interactions
from suchlike.evaluation.validation import ValidationResult
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.features.combined import NEAREST
from suchlike.recommenders.features.names import FACTORS
from suchlike.recommenders.query import Query
from suchlike.recommenders.shared_neighbors import NEIGHBORS, SharedNeighbors
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.recommender import MIN_DEPTH, spread
from suchlike.training.blend.default_weights import EVENTS_ALONE, default_weights, sample_of
from suchlike.training.blend.validation import MIN_QUERIES, Validated, untested

_FEW_LABELS = 1000  # pairs, which must beat the blend that is learned without them
# Marks are under three for an item, and nearly all among the first twelve of its shelf.
_MARKS_PER_ITEM, _SHOWN, _CONFIRMED = 3, 12, 0.95
# The spread that shared neighbours cause in a shelf's scores, against that of the first ranking.
_SHARED_WITH_LABELS, _SHARED_WITHOUT = 0.25, 0.6
_SHARED_IF_NAMED = 0.3  # of that, for a query whose paths through labels already tell much the same
_MAX_SHARED = 5.0  # a greater weight would round the best scores to 1
_UNTAUGHT = "The labels bind their own items' shelves. They are too few to improve the others."
_SMALL = 10**7  # items × depth × columns, below which candidates' scores fit in about 120 MB
_RELEARN = 0.2  # an update learns anew once this share of the labelled items have new labels


@dataclass(frozen=True, eq=False)
class WarmStart:
    """A blend from before an update, and the items whose labels have changed since."""

    blend: Blend
    result: ValidationResult
    relabelled: Integers

    def suits(self, new: Blend) -> bool:
        """Whether it has the same columns and events."""
        old = self.blend
        names = [[*blend.columns.signals] if blend.columns else [] for blend in (old, new)]
        return not old.is_outdated and names[0] == names[1] and bool(old.events) == bool(new.events)

    @property
    def outcome(self) -> Validated:
        return Validated(self.blend.scorer, self.result)


def fit_blend(
    blend: Blend,
    interactions: Interactions,
    labels: CSR | None,
    *,
    k: int,
    learner: str | None = None,
    threads: int = 1,
    earlier: WarmStart | None = None,
    needs_labels: bool = False,
) -> tuple[Blend, CSR, ValidationResult] | None:
    """Trains an untrained blend; gives it with every item's shelf and how it did on validation.

    None if there are only events, and their own measure is best; or if it `needs_labels`, and they
    teach nothing. Any other blend that loses to one signal is still returned: that signal then
    ranks, and the blend fills what it leaves short.
    """
    if blend.columns:
        blend.columns.precompute(max(k, MIN_DEPTH), threads)
    earlier = earlier if earlier and earlier.suits(blend) else None
    training = _Training(blend, interactions, k, learner, threads, earlier, needs_labels)
    if taught := labels is not None and training.with_labels(labels):
        blend, outcome = taught
    elif plain := training.without_labels:
        notes = [note for note in plain.result.notes if note != _UNTAUGHT]
        notes += [_UNTAUGHT] * (labels is not None)
        outcome = plain._replace(result=replace(plain.result, notes=notes))
    else:
        return None
    blend = replace(blend, scorer=outcome.scorer)
    if outcome.scorer.lead or not outcome.scorer.learners:
        return blend, blend.recommender().top_k(training.everyone, k, None, threads), outcome.result
    return *_reranked(blend, training.everyone, k, threads), outcome.result


def _reranked(blend: Blend, everyone: Query, k: int, threads: int) -> tuple[Blend, CSR]:
    """The blend with shared neighbours, and its shelves."""
    first = blend.recommender().top_k(everyone, max(k, MIN_DEPTH), None, threads)
    shared = SharedNeighbors(first.head(NEIGHBORS), 0)
    scores, cosines = first.values_or_ones(), shared.cosines(everyone, first)
    share = _SHARED_WITH_LABELS if blend.labels else _SHARED_WITHOUT
    ours, theirs = spread(logit(scores.clip(1e-6, 1 - 1e-6)), first), spread(cosines, first)
    shared = replace(shared, weight=min(share * ours / theirs, _MAX_SHARED) if theirs else 0)
    if blend.labels:
        is_named = blend.labels.links.column_sizes() > 0
        discounts = np.where(is_named, np.float32(_SHARED_IF_NAMED), np.float32(1))
        shared, cosines = (
            replace(shared, discounts=discounts),
            cosines * discounts.repeat(first.sizes()),
        )
    lists = first.with_values(shared.mixed(scores, cosines))
    return replace(blend, shared=shared), best_of(lists, k, blend.popularity)


@dataclass(frozen=True, eq=False)
class _Training:
    blend: Blend
    interactions: Interactions
    k: int
    learner: str | None
    threads: int
    earlier: WarmStart | None
    needs_labels: bool

    @property
    def everyone(self) -> Query:
        size = len(self.blend.popularity)
        return Query.of_items(np.arange(size), size)

    @cached_property
    def without_labels(self) -> Validated | None:
        blend, k, threads, outcome = self.blend, self.k, self.threads, None
        if self.earlier and not self.earlier.blend.labels:
            outcome = self.earlier.outcome
        elif blend.events and not self.needs_labels:
            from suchlike.training.blend.from_events import from_events  # loads scikit-learn

            outcome = from_events(blend, self.interactions, k, self.learner, threads)
        if not blend.columns and (outcome is None or outcome.scorer.lead):
            return None
        if outcome is None:
            why = f"there are too few {'events' if blend.events else 'labels'} to learn from"
            return untested(default_weights(blend, k, threads), sample_of(blend, k, threads), why)
        if blend.events and outcome.scorer.uses(FACTORS):
            blend.events.learn_vectors(blend.seed)
        return outcome

    def with_labels(self, labels: CSR) -> tuple[Blend, Validated] | None:
        """None if the labels are too few to learn from, or teach nothing new."""
        blend, k, threads, earlier = self.blend, self.k, self.threads, self.earlier
        sizes = alike(labels).sizes()
        listers, was_plain = np.count_nonzero(sizes), earlier and not earlier.blend.labels
        if listers < (MIN_QUERIES if blend.columns or blend.events else 1):
            return None
        if earlier and was_plain and not len(earlier.relabelled):
            return None
        are_few = bool(blend.columns or blend.events) and sizes.sum() < _FEW_LABELS
        if are_few and (was_plain or not earlier) and self._only_confirm(alike(labels)):
            return None
        from suchlike.training.blend.from_labels import LabelTrainer  # loads scikit-learn

        # Vectors add too little to labels for their time, so only other scorers bring them.
        plain = self.without_labels if was_plain or are_few else None
        if blend.events and earlier and earlier.blend.scorer.uses(FACTORS):
            blend.events.learn_vectors(blend.seed)
        if blend.columns and len(labels) * max(k, MIN_DEPTH) * len(blend.columns.signals) < _SMALL:
            pairs = blend.recommender().candidates(self.everyone, k, None, threads)
            blend.columns.remember(pairs, threads)
        default, nearest = default_weights(blend, k, threads), CSR.blank(len(labels), len(labels))
        if default.weights:
            nearest = blend.recommender(default).top_k(
                self.everyone, max(k, NEAREST), None, threads
            )
        blend = blend.with_labels(labels, default, nearest.head(NEAREST))
        assert blend.labels is not None
        trainer = LabelTrainer(blend, blend.labels, labels, k, threads)
        if earlier and not was_plain:
            scorer, relabelled = earlier.blend.scorer, earlier.relabelled
            if len(relabelled) and any(learner.is_online for learner in scorer.learners):
                return blend, Validated(trainer.continued(scorer, relabelled), earlier.result)
            if len(relabelled) < _RELEARN * listers:
                return blend, earlier.outcome
        rival = None
        if default.weights and (was_plain or are_few):
            rival = plain.scorer if plain else default
        outcome = trainer.fit(self.learner, rival)
        return outcome and (blend, outcome)

    def _only_confirm(self, links: CSR) -> bool:
        """Whether the labels pick among what shelves already show, as marks do.

        A learner would find out which places on a shelf were marked, and its test would agree.
        """
        listers = np.flatnonzero(links.sizes())
        if len(links.indices) >= _MARKS_PER_ITEM * len(listers):
            return False
        plain = self.without_labels
        recommender = self.blend.recommender(plain.scorer if plain else EVENTS_ALONE)
        shown = recommender.top_k(Query.of_items(listers, len(links)), _SHOWN, None, self.threads)
        return bool(links.take(listers).also_in(shown).mean() >= _CONFIRMED)
