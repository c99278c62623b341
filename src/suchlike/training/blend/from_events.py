"""Learns a blend with no labels: the right answers are the neighbours among held-out people.

Such answers flatter the events, and a learner that saw those would all but ignore the catalogue.
So the learner sees only the columns, and the events are added afterwards.
"""

from dataclasses import replace

import numpy as np

from suchlike.core.csr import Integers
from suchlike.data.matrices.interactions import Interactions
from suchlike.evaluation.significance import paired
from suchlike.ranking import OnlineSimListMKL, learner_named
from suchlike.recommenders.blend import Blend
from suchlike.recommenders.features.events import EventFeatures
from suchlike.recommenders.features.names import EVENTS, FACTORS, NOT_COLUMNS, VALUE
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.examples import RankingExamples
from suchlike.recommenders.two_stage.recommender import spread
from suchlike.recommenders.two_stage.scorer import Scorer
from suchlike.training.blend.default_weights import EVENTS_ALONE, with_events
from suchlike.training.blend.learning import learn
from suchlike.training.blend.validation import MIN_QUERIES, K, Validated, validated
from suchlike.training.tuning.tasks import Shelves

_MAX_QUERIES = 2000
_HELD_OUT = 0.35
_SOURCE = "held-out people"
_FACTOR_WEIGHTS = (0.2, 0.35, 0.5, 0.65)
# The catalogue's share is its NDCG over the events', with an allowance for the test's bias.
_ALLOWANCE, _MIN_SHARE, _MAX_SHARE = 1.25, 0.02, 0.8
_NEW = 1 / 3  # of the items lose their events in the second test
_MADE_NEW = (
    "In that test a third of the items had no events, like new ones. With all events, a test that "
    "favours them, P@10 is {:.3f} against {:.3f}."
)


def from_events(
    blend: Blend, interactions: Interactions, k: int, learner: str | None, threads: int
) -> Validated | None:
    """None if there are too few events, or neither a catalogue nor vectors to add to them."""
    assert blend.events is not None
    seed, size = blend.seed, len(blend.popularity)
    task = Shelves.from_behaviour(*interactions.groups, interactions.are_ratings, seed, threads)
    if len(task) < MIN_QUERIES:
        return None

    def examples(events: EventFeatures, places: Integers) -> RankingExamples:
        recommender = replace(blend, events=events).recommender()
        query = Query.of_items(task.queries[places], size)
        pairs = recommender.candidates(query, k, None, threads)
        # An item with no events is never a right answer here, however alike it is.
        pairs = pairs.where(blend.popularity[pairs.indices] > 0)
        return RankingExamples.of(recommender, query, pairs, task.relevant.take(places), threads)

    events = EventFeatures(task.items, blend.events.measure, size, threads)
    events.learn_vectors(seed)
    places = np.arange(min(len(task), _MAX_QUERIES))
    held, rest = np.split(places, [int(len(places) * _HELD_OUT)])
    training, test = examples(events, rest), examples(events, held)
    scorer = by_events = _with_factors(training)
    if blend.columns:
        by_catalog = _from_columns(blend, training, learner, threads)
        ours, theirs = (training.judge(s, K)["ndcg"].mean() for s in (by_catalog, by_events))
        share = float(np.clip(_ALLOWANCE * ours / (theirs + 1e-9), _MIN_SHARE, _MAX_SHARE))
        scorer = with_events(by_catalog, by_events, training, 1 - share)
    elif by_events is EVENTS_ALONE:
        return None
    outcome = validated(scorer, test, test.judge(scorer, K), _SOURCE)
    first, lead = outcome.result.comparison, outcome.scorer.lead
    if not (first and lead and blend.columns and lead[0] in NOT_COLUMNS):
        return outcome

    # The events are hard to beat at predicting events, so try again with some items made new.
    test = examples(
        events.without(np.random.default_rng(seed).random(len(task.items)) < _NEW), held
    )
    second = validated(scorer, test, test.judge(scorer, K), _SOURCE)
    if second.scorer.lead:
        return outcome
    notes, single = [*second.result.notes], first.baselines[first.best_baseline]
    notes.insert(2, _MADE_NEW.format(first.ranker["precision"], single["precision"]))
    return Validated(scorer, replace(second.result, notes=notes))


def _with_factors(training: RankingExamples) -> Scorer:
    """The measure on events, with the factor vectors if they surely add to it."""
    mixes = [Scorer(weights={(EVENTS, VALUE): 1 - w, (FACTORS, VALUE): w}) for w in _FACTOR_WEIGHTS]
    results = {mix: training.judge(mix, K)["ndcg"] for mix in mixes}
    best = max(results, key=lambda mix: results[mix].mean())
    gain = paired(results[best], training.judge(EVENTS_ALONE, K)["ndcg"])
    return best if gain.low > 0 else EVENTS_ALONE


def _from_columns(
    blend: Blend, training: RankingExamples, learner: str | None, threads: int
) -> Scorer:
    """What is learned and the default weights, in equal parts: they err in different ways."""
    assert blend.columns is not None
    default = Scorer(weights=blend.columns.default_weights())
    # A pair outside the catalogue is here only because the events like it, which would mislead.
    listed = np.isfinite([training.features[key] for key in default.weights]).sum(axis=0) > 0
    # By default no trees, which learn more of what is peculiar to the events.
    kind = learner_named(learner) if learner else OnlineSimListMKL
    inputs = [*default.weights]
    learned = learn(blend, [training.where(listed)], inputs, kind, threads, monotone=True)
    if learned is None:
        return default
    of_learned, of_default = (
        spread(each.total(training.features, 1), training.pairs) for each in (learned, default)
    )
    factor = of_learned / of_default if of_learned and of_default else 1.0
    return replace(learned, weights={key: w * factor for key, w in default.weights.items()})
