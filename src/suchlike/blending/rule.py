"""The general rule, which needs no learning: the catalogue and the events together."""

from dataclasses import replace

import numpy as np

from suchlike.blending.events import SCARCITY
from suchlike.blending.evidence import EVENTS, VALUE, Features
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals
from suchlike.core.csr import CSR, Floats

_QUERIES = 500
EVENTS_ALONE = Scorer(weights={(EVENTS, VALUE): 1.0})
_EVENTS_SHARE = 0.4


def general_rule(signals: Signals, pool: CSR, seed: int) -> Scorer:
    """`pool` holds every item's candidates."""
    if signals.columns is None:
        return EVENTS_ALONE if signals.events else Scorer()
    prior = Scorer(weights=signals.columns.prior())
    if signals.events is None:
        return prior
    return with_events(prior, EVENTS_ALONE, *sampled(signals, pool, seed), _EVENTS_SHARE)


def sampled(signals: Signals, pool: CSR, seed: int) -> tuple[CSR, Features]:
    """The candidates of some random items, and their features."""
    items = np.random.default_rng(seed).permutation(len(pool))[:_QUERIES]
    return signals.features(signals.evidence.queries(items), pool.take(items), aspects=False)


def with_events(
    catalogue: Scorer, behaviour: Scorer, pool: CSR, features: Features, share: float
) -> Scorer:
    """Adds the events' score to the columns', so that the former causes `share` of the spread."""
    content, events = catalogue.total(features, 1), behaviour.total(features, 1)
    of_content = (1 - share) / (spread(content, pool) or 1)
    of_events = share / (spread(events, pool) or 1)
    # A learner's total goes through a sigmoid, and any other lies between 0 and 1.
    total = 3 if catalogue.learner else of_content + of_events
    of_content, of_events = of_content / total, of_events / total

    # Where events are plenty, see how much of their score a high content score foretells.
    usual = float(content.mean()) if len(content) else 0.0
    above = (content - usual).clip(min=0) * np.sqrt(1 - features[SCARCITY])
    foretold = np.sum(above * events * np.sqrt(1 - features[SCARCITY])) / (np.sum(above**2) or 1)
    weights = {key: weight * of_content for key, weight in catalogue.weights.items()}
    return replace(
        catalogue,
        weights=weights | {key: weight * of_events for key, weight in behaviour.weights.items()},
        scale=of_content,
        usual=usual * of_content,
        stand_in=float(foretold * of_events / of_content),
    )


def spread(values: Floats, pool: CSR) -> float:
    """The standard deviation within a query's candidates."""
    rows = pool.row_of_entries()
    means = np.bincount(rows, values, len(pool)) / pool.sizes().clip(min=1)
    return float(np.sqrt(np.sum((values - means[rows]) ** 2) / max(len(values), 1)))
