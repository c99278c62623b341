"""Tests the audience shelf on the latest events, against a list of the most active users."""

from typing import TYPE_CHECKING

import numpy as np

from suchlike.core.csr import CSR, union
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.evaluation import metrics, splits
from suchlike.evaluation.validation import ValidationResult
from suchlike.measures import MeasureConfig
from suchlike.model.audience import AUDIENCE
from suchlike.recommenders.audience import NEIGHBORS, Audience
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.validation import compare

if TYPE_CHECKING:
    from suchlike.training.learning import Learning

_MAX_EVENTS = 500_000  # the latest
_LATER = 0.1  # of those
_ITEMS, _MIN_ITEMS = 300, 30
_SHOWN = 10
_MOST_ACTIVE = "the most active users"
# The model's own shelves have seen the later events, so the test finds neighbours anew.
_MEASURE = MeasureConfig("cosine", binary=True, shrink=5, min_overlap=2)


def learn(learning: "Learning") -> None:
    """Nothing is stored but the result, which an update keeps."""
    events, options, earlier = learning.dataset.events, learning.options, learning.earlier
    if earlier is not None:
        result = earlier.file.metadata.validation.get(AUDIENCE)
    elif options.measure is None and not options.shelves_only and len(events.users):
        if events.time is None and len(events) > _MAX_EVENTS:
            return
        sequences = Sequences.of(learning.interactions, len(events.items), _MAX_EVENTS)
        result = _validated(sequences.without_outsized(), len(events.users), options.seed)
    else:
        return
    if result:
        learning.validation[AUDIENCE] = result


def _validated(sequences: Sequences, users: int, seed: int) -> ValidationResult | None:
    rows, size = sequences.events, sequences.events.width
    is_later = splits.by_time(-sequences.ages.astype(np.int64), _LATER)
    if sequences.clock is Clock.NONE:
        is_later = splits.per_user(rows.row_of_entries(), rows.indices, _LATER, seed)
    if is_later.all():
        return None
    known = sequences.where(~is_later)
    taken, later = (union([r.take(np.arange(users))]) for r in (known.events, rows.where(is_later)))
    wanted = later.where((taken.sizes() > 0).repeat(later.sizes())).transposed()
    if len(items := splits.some_of(np.flatnonzero(wanted.sizes()), _ITEMS, seed)) < _MIN_ITEMS:
        return None
    near = _MEASURE.fit(InteractionMatrix.from_columns(taken, threads=1)).top_k(
        NEIGHBORS, items, threads=1
    )
    audience, query = Audience.of(known, users, lambda _: near), Query.of_items(items, size)

    def judged(lists: CSR) -> metrics.PerQuery:
        return metrics.of_lists(lists.with_values(None), wanted.take(items), _SHOWN)

    baseline = judged(audience.by_activity_alone().top_k(query, _SHOWN))
    comparison = compare(
        judged(audience.top_k(query, _SHOWN)), {_MOST_ACTIVE: baseline}, _SHOWN, "items"
    )
    ours, theirs = comparison.ranker["precision"], comparison.baselines[_MOST_ACTIVE]["precision"]
    served = f"users' recent events; P@{_SHOWN} {ours:.3f} ({_MOST_ACTIVE} {theirs:.3f})"
    if comparison.gain[2] < 0:
        served = f"{_MOST_ACTIVE}; P@{_SHOWN} {theirs:.3f} (users' recent events {ours:.3f})"
    return ValidationResult(notes=[f"Audience: {served}."], comparison=comparison)
