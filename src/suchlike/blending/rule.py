"""The general rule, which needs no learning: the catalogue and the events together."""

from dataclasses import replace

import numpy as np

from suchlike.blending.events import SCARCITY
from suchlike.blending.evidence import EVENTS, VALUE, Features
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import Signals
from suchlike.rows import Floats, Rows

_QUERIES = 500
_EVENTS = EVENTS, VALUE


def general_rule(signals: Signals, pool: Rows, seed: int) -> Scorer:
    """`pool` holds every item's candidates."""
    if signals.columns is None:
        return Scorer(weights={_EVENTS: 1.0} if signals.events else {})
    prior = Scorer(weights=signals.columns.prior())
    if signals.events is None:
        return prior
    sample = np.random.default_rng(seed).permutation(len(pool))[:_QUERIES]
    queries = signals.evidence.queries(sample)
    return with_events(prior, *signals.features(queries, pool.take(sample), aspects=False), 0.4)


def with_events(catalogue: Scorer, pool: Rows, features: Features, say: float) -> Scorer:
    """Adds the events to a score from the columns, so that they cause `say` of its spread."""
    content, events = catalogue.total(features, 1), np.nan_to_num(features[_EVENTS])
    of_content = (1 - say) / (spread(content, pool) or 1)
    of_events = say / (spread(events, pool) or 1)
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
        weights=weights | {_EVENTS: of_events},
        scale=of_content,
        usual=usual * of_content,
        stand_in=float(foretold * of_events / of_content),
    )


def spread(values: Floats, pool: Rows) -> float:
    """The standard deviation within a query's candidates."""
    rows = pool.row_of_entries()
    means = np.bincount(rows, values, len(pool)) / pool.sizes().clip(min=1)
    return float(np.sqrt(np.sum((values - means[rows]) ** 2) / max(len(values), 1)))
