"""Learns a blend with no labels: the right answers are the neighbours among held-out people.

Such answers flatter the events, and a learner that saw those would all but ignore the catalogue.
So the learner sees only the columns, and the events are added afterwards.
"""

from dataclasses import replace

import numpy as np

from suchlike.blending.events import EventFeatures
from suchlike.blending.evidence import EVENTS, FACTORS, NOT_COLUMNS, VALUE, Key, among
from suchlike.blending.learning import learn
from suchlike.blending.rule import EVENTS_ALONE, spread, with_events
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import DEPTH, Signals, measure_of
from suchlike.blending.verdict import MIN_QUERIES, Trial, Verdict, verdict
from suchlike.core.csr import CSR, Integers
from suchlike.evaluation.significance import paired
from suchlike.ranking import OnlineSimListMKL
from suchlike.training.tuning.tasks import Shelves

_MAX_QUERIES = 2000
_HELD_OUT = 0.35
_SOURCE = "held-out people"
_FACTOR_WEIGHTS = (0.2, 0.35, 0.5, 0.65)
_LEARNER = OnlineSimListMKL.__name__  # trees learn more of what is peculiar to the events
# The catalogue's share is its NDCG over the events', with an allowance for the test's bias.
_ALLOWANCE, _LEAST_SHARE, _MAX_SHARE = 1.25, 0.02, 0.65
_NEW = 1 / 3  # of the items lose their events in the second test
_MADE_NEW = (
    "In that test a third of the items had no events, like new ones. With all events, a test that "
    "favours them, P@10 is {:.3f} against {:.3f}."
)


def from_behaviour(signals: Signals, pool: CSR, learner: str | None, seed: int) -> Verdict | None:
    """`pool` holds every item's candidates from the columns.

    None if there are too few events, or neither a catalogue nor vectors to add to them.
    """
    evidence, threads = signals.evidence, signals.threads
    assert evidence.rows is not None
    people = evidence.rows, evidence.owners, evidence.are_ratings
    task = Shelves.from_behaviour(*people, seed, threads)
    if len(task) < MIN_QUERIES:
        return None

    def trial(events: EventFeatures, places: Integers) -> Trial:
        known, queries = replace(signals, events=events), evidence.queries(task.queries[places])
        # An item with no events is never a right answer here, however alike it is.
        pairs = among(pool.take(queries.items), evidence.popularity > 0)
        pairs = known.with_event_candidates(queries, pairs, DEPTH)
        relevant = task.relevant.take(places)
        return Trial(known, *known.features(queries, pairs, aspects=False), relevant)

    events = EventFeatures(task.items, measure_of(evidence), evidence.size, threads)
    events.learn_vectors(seed)
    places = np.arange(min(len(task), _MAX_QUERIES))
    held, rest = np.split(places, [int(len(places) * _HELD_OUT)])
    training, test = trial(events, rest), trial(events, held)
    blend = behaviour = _from_events(training)
    if signals.columns:
        catalogue = _from_columns(signals.columns.prior(), training, learner or _LEARNER, seed)
        ours, theirs = (training.of(each)["ndcg"].mean() for each in (catalogue, behaviour))
        share = float(np.clip(_ALLOWANCE * ours / (theirs + 1e-9), _LEAST_SHARE, _MAX_SHARE))
        blend = with_events(catalogue, behaviour, training.pool, training.features, 1 - share)
    elif behaviour is EVENTS_ALONE:
        return None
    judged = verdict(blend, test, test.of(blend), _SOURCE)
    facts = judged.facts
    if facts["kept"] or not signals.columns or facts["best_single"] not in NOT_COLUMNS:
        return judged

    # The events are hard to beat at foretelling events, so try again with some items made new.
    is_new = np.random.default_rng(seed).random(len(task.items)) < _NEW
    test = trial(events.without(is_new), held)
    _, second = verdict(blend, test, test.of(blend), _SOURCE)
    if not second["kept"]:
        return judged
    first = {"blend": facts["blend"], "best_single": facts["singles"][facts["best_single"]]}
    second["notes"].insert(2, _MADE_NEW.format(*(each["precision"] for each in first.values())))
    return Verdict(blend, second | {"without_new_items": first})


def _from_events(training: Trial) -> Scorer:
    """The measure, with the factor vectors if they surely add to it."""
    mixes = [Scorer(weights={(EVENTS, VALUE): 1 - w, (FACTORS, VALUE): w}) for w in _FACTOR_WEIGHTS]
    results = {mix: training.of(mix)["ndcg"] for mix in mixes}
    best = max(results, key=lambda mix: results[mix].mean())
    gain = paired(results[best], training.of(EVENTS_ALONE)["ndcg"])
    return best if gain.low > 0 else EVENTS_ALONE


def _from_columns(prior: dict[Key, float], training: Trial, learner: str, seed: int) -> Scorer:
    """What is learned and the catalogue's own rule, in equal parts: they err in different ways."""
    rule = Scorer(weights=prior)
    # A pair outside the catalogue is here only because the events like it, which would mislead.
    known = np.isfinite([training.features[key] for key in prior]).sum(axis=0)
    learned = learn([training.where(known > 0)], list(prior), learner, seed, rising=True)
    if learned is None:
        return rule
    of_learned, of_rule = (
        spread(each.total(training.features, 1), training.pool) for each in (learned, rule)
    )
    factor = of_learned / of_rule if of_learned and of_rule else 1.0
    return replace(learned, weights={key: weight * factor for key, weight in prior.items()})
