"""Learns a blend with no labels: the right answers are the neighbours among held-out people.

Such answers flatter the events, and a learner that saw those would all but ignore the catalogue.
So the learner sees only the columns, and the events are added afterwards.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from suchlike.blending.events import Events
from suchlike.blending.evidence import EVENTS, POPULARITY
from suchlike.blending.learning import learn
from suchlike.blending.rule import with_events
from suchlike.blending.scorer import Scorer
from suchlike.blending.signals import DEPTH, Signals, measure_of
from suchlike.blending.verdict import FEWEST_QUERIES, Trial, verdict
from suchlike.choosing.tasks import Shelves
from suchlike.rows import Integers

_MOST_QUERIES = 2500
_HELD_OUT = 0.3
_SAYS = (0.5, 0.6, 0.7, 0.8, 0.9)  # of the events


def from_behaviour(
    signals: Signals, learner: str | None, seed: int
) -> tuple[Scorer, dict[str, Any]] | None:
    """None if there are too few events."""
    evidence, threads = signals.evidence, signals.threads
    assert evidence.rows is not None and signals.columns is not None
    task = Shelves.from_behaviour(
        evidence.rows, evidence.owners, evidence.are_ratings, seed, threads
    )
    if len(task) < FEWEST_QUERIES:
        return None
    known = replace(
        signals, events=Events(task.items, measure_of(evidence), evidence.size, threads)
    )
    has_events = evidence.popularity > 0

    def trial(places: Integers) -> Trial:
        queries = evidence.queries(task.queries[places])
        pool = known.propose(queries, DEPTH)
        # An item with no events is never a right answer here, however alike it is.
        pool, features = known.features(queries, pool.where(has_events[pool.indices]))
        return Trial(known, pool, features, task._relevant.take(places))

    places = np.arange(min(len(task), _MOST_QUERIES))
    test, training = map(trial, np.split(places, [int(len(places) * _HELD_OUT)]))
    inputs = [key for key in test.features if key[0] not in (EVENTS, POPULARITY)]
    catalogue = learn([training], inputs, learner, seed) or Scorer(weights=signals.columns.prior())
    alone = max(each["ndcg"].mean() for each in test.singles().values())
    for say in _SAYS:
        blend = with_events(catalogue, training.pool, training.features, say)
        if test.of(blend)["ndcg"].mean() > alone:
            break
    return verdict(blend, test, "held-out people")
