"""Learns a blend with no labels: the right answers are the neighbours among held-out people.

Such answers flatter the events, and a learner that saw those would all but ignore the catalogue.
So the learner sees only the columns, and the events are added afterwards.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.blending.events import Events
from suchlike.blending.evidence import EVENTS, VALUE, Key, among, union
from suchlike.blending.learning import learn
from suchlike.blending.rule import spread, with_events
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import DEPTH, Signals, measure_of
from suchlike.blending.verdict import FEWEST_QUERIES, Trial, verdict
from suchlike.choosing.tasks import Shelves
from suchlike.measures import Objects
from suchlike.ranking import OnlineSimListMKL
from suchlike.rows import Integers, Rows

_MOST_QUERIES = 2000
_HELD_OUT = 0.35
_NEW = 1 / 3  # of the items lose their events in the test
# The catalogue's say is its NDCG as a share of the events', times this, since the answers are events.
_ALLOWANCE, _LEAST_SAY, _MOST_SAY = 1.25, 0.02, 0.65
_ALONE = Scorer(weights={(EVENTS, VALUE): 1.0})
_SOURCE = "held-out people"
_MADE_NEW = (
    "In that test a third of the items had no events, like new ones. With all events, a test that "
    "favours them, P@10 is {:.3f} against {:.3f}."
)
_LEARNER = OnlineSimListMKL.__name__  # trees learn more of what is peculiar to the events


def from_behaviour(
    signals: Signals, pool: Rows, learner: str | None, seed: int
) -> tuple[Scorer, dict[str, Any]] | None:
    """`pool` holds every item's candidates from the columns. None if there are too few events."""
    evidence, threads = signals.evidence, signals.threads
    assert evidence.rows is not None and signals.columns is not None
    people = evidence.rows, evidence.owners, evidence.are_ratings
    task = Shelves.from_behaviour(*people, seed, threads)
    if len(task) < FEWEST_QUERIES:
        return None

    def trial(items: Objects, places: Integers) -> Trial:
        events = Events(items, measure_of(evidence), evidence.size, threads)
        known, queries = replace(signals, events=events), evidence.queries(task.queries[places])
        proposed = events.propose(queries, DEPTH, None, threads)
        # An item with no events is never a right answer here, however alike it is.
        pairs = among(union([pool.take(queries.items), proposed]), evidence.popularity > 0)
        return Trial(
            known, *known.features(queries, pairs, aspects=False), task._relevant.take(places)
        )

    places = np.arange(min(len(task), _MOST_QUERIES))
    held, taught = np.split(places, [int(len(places) * _HELD_OUT)])
    training, whole = trial(task.items, taught), trial(task.items, held)
    catalogue = _from_columns(signals.columns.prior(), training, learner or _LEARNER, seed)
    merit = training.of(catalogue)["ndcg"].mean() / (training.of(_ALONE)["ndcg"].mean() + 1e-9)
    say = float(np.clip(_ALLOWANCE * merit, _LEAST_SAY, _MOST_SAY))
    blend = with_events(catalogue, training.pool, training.features, 1 - say)

    scorer, facts = verdict(blend, whole, whole.of(blend), _SOURCE)
    if facts["kept"] or facts["best_single"] != EVENTS:
        return scorer, facts

    # The events are hard to beat at foretelling events, so try again with some items made new.
    is_new, rows = np.random.default_rng(seed).random(len(task.items)) < _NEW, task.items.rows
    older = Objects(rows.where(~is_new[rows.row_of_entries()]), owners=task.items._owners)
    test = trial(older, held)
    _, second = verdict(blend, test, test.of(blend), _SOURCE)
    if not second["kept"]:
        return scorer, facts
    first = {"blend": facts["blend"], EVENTS: facts["singles"][EVENTS]}
    second["notes"].insert(2, _MADE_NEW.format(*(each["precision"] for each in first.values())))
    return blend, second | {"without_new_items": first}


def _from_columns(prior: dict[Key, float], training: Trial, learner: str, seed: int) -> Scorer:
    """What is learned and the catalogue's own rule, in equal parts: they err in different ways."""
    rule, learned = (
        Scorer(weights=prior),
        learn([training], list(prior), learner, seed, rising=True),
    )
    if learned is None:
        return rule
    of_learned, of_rule = (
        spread(each.total(training.features, 1), training.pool) for each in (learned, rule)
    )
    factor = of_learned / of_rule if of_learned and of_rule else 1.0
    return replace(learned, weights={key: weight * factor for key, weight in prior.items()})
