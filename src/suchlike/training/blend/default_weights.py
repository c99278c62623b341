"""The blend's default weights, which need no learning: the catalogue and the events together."""

from dataclasses import replace

import numpy as np

from suchlike.core.csr import CSR
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.features.names import EVENTS, SCARCITY, VALUE
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.recommender import spread
from suchlike.recommenders.two_stage.scorer import Scorer

EVENTS_ALONE = Scorer(weights={(EVENTS, VALUE): 1.0})
_EVENTS_SHARE = 0.4
_QUERIES = 500


def default_weights(blend: Blend, k: int, threads: int) -> Scorer:
    if blend.columns is None:
        return EVENTS_ALONE if blend.events else Scorer()
    catalog = Scorer(weights=blend.columns.default_weights())
    if blend.events is None:
        return catalog
    return with_events(catalog, EVENTS_ALONE, sample_of(blend, k, threads), _EVENTS_SHARE)


def sample_of(blend: Blend, k: int, threads: int) -> RankingExamples:
    """The candidates of some random items, with no right answers."""
    size, recommender = len(blend.popularity), blend.recommender()
    query = Query.of_items(np.random.default_rng(blend.seed).permutation(size)[:_QUERIES], size)
    pairs = recommender.candidates(query, k, None, threads)
    return RankingExamples.of(recommender, query, pairs, CSR.blank(len(query), size), threads)


def with_events(catalog: Scorer, events: Scorer, sample: RankingExamples, share: float) -> Scorer:
    """Adds the events' score to the columns', so that the former causes `share` of the spread."""
    by_catalog, by_events = (each.total(sample.features, 1) for each in (catalog, events))
    of_catalog = (1 - share) / (spread(by_catalog, sample.pairs) or 1)
    of_events = share / (spread(by_events, sample.pairs) or 1)
    # A learner's total goes through a sigmoid, and any other lies between 0 and 1.
    total = 3 if catalog.learners else of_catalog + of_events
    of_catalog, of_events = of_catalog / total, of_events / total

    # Where events are plenty, regress their score on the catalogue's above its mean.
    usual = float(by_catalog.mean()) if len(by_catalog) else 0.0
    plenty = np.sqrt(1 - sample.features[SCARCITY])
    above = (by_catalog - usual).clip(min=0) * plenty
    slope = np.sum(above * by_events * plenty) / (np.sum(above**2) or 1)
    weights = {key: weight * of_catalog for key, weight in catalog.weights.items()}
    return replace(
        catalog,
        weights=weights | {key: weight * of_events for key, weight in events.weights.items()},
        scale=of_catalog,
        usual=usual * of_catalog,
        stand_in=float(slope * of_events / of_catalog),
    )
