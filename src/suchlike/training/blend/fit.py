"""Picks the way to learn a blend that the data allows."""

from dataclasses import dataclass, replace

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.data.interactions import Interactions
from suchlike.evaluation.validation import ValidationResult
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.features.combined import NEAREST
from suchlike.recommenders.features.names import FACTORS
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.recommender import MIN_DEPTH
from suchlike.training.blend.default_weights import default_weights, sample_of
from suchlike.training.blend.validation import Validated, untested


@dataclass(frozen=True, eq=False)
class WarmStart:
    """A blend from before an update, and the items whose labels have changed since."""

    blend: Blend
    result: ValidationResult
    relabelled: Integers

    def suits(self, new: Blend, has_labels: bool) -> bool:
        """Whether it has the same signals, and can take in the new labels if there are any."""
        old = self.blend
        names = [[*blend.columns.signals] if blend.columns else [] for blend in (old, new)]
        is_online = any(learner.is_online for learner in old.scorer.learners)
        return (
            not old.is_outdated
            and (is_online or not len(self.relabelled))
            and names[0] == names[1]
            and (bool(old.events), bool(old.labels)) == (bool(new.events), has_labels)
        )


def fit_blend(
    blend: Blend,
    interactions: Interactions,
    labels: CSR | None,
    *,
    k: int,
    learner: str | None = None,
    threads: int = 1,
    earlier: WarmStart | None = None,
) -> tuple[Blend, CSR, ValidationResult] | None:
    """Trains an untrained blend; gives it with every item's shelf and how it did on validation.

    None if there are only events, and their own measure is best. Any other blend that loses to one
    signal is still returned: that signal then ranks, and the blend fills what it leaves short.
    """
    size, outcome = len(blend.popularity), None
    everyone = Query.of_items(np.arange(size), size)
    labels = labels if labels is not None and (labels.values_or_ones() > 0).any() else None
    if blend.columns:
        blend.columns.precompute(max(k, MIN_DEPTH), threads)
    if earlier is not None and earlier.suits(blend, labels is not None):
        outcome = Validated(earlier.blend.scorer, earlier.result)
    elif blend.events and labels is None:
        from suchlike.training.blend.from_events import from_events  # loads scikit-learn

        outcome = from_events(blend, interactions, k, learner, threads)
    if labels is None and not (blend.columns or (outcome and not outcome.scorer.lead)):
        return None

    if blend.events and (labels is not None or (outcome and outcome.scorer.uses(FACTORS))):
        blend.events.learn_vectors(blend.seed)
    if labels is not None:
        from suchlike.training.blend.from_labels import LabelTrainer

        default = default_weights(blend, k, threads)
        nearest = CSR.blank(size, size)
        if default.weights:
            nearest = blend.recommender(default).top_k(everyone, max(k, NEAREST), None, threads)
            nearest = nearest.head(NEAREST)
        blend = blend.with_labels(labels, default, nearest)
        assert blend.labels is not None
        trainer = LabelTrainer(blend, blend.labels, labels, k, threads)
        if outcome is None:
            outcome = trainer.fit(learner)
        elif earlier is not None and len(earlier.relabelled):
            outcome = outcome._replace(scorer=trainer.continued(outcome.scorer, earlier.relabelled))
    if outcome is None:
        why = (
            f"there are {'too few events' if blend.events else 'no labels or events'} to learn from"
        )
        outcome = untested(default_weights(blend, k, threads), sample_of(blend, k, threads), why)
    blend = replace(blend, scorer=outcome.scorer)
    return blend, blend.recommender().top_k(everyone, k, None, threads), outcome.result
