"""Finds the items of a history or a cart that led to a recommendation."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.model.reasons.people import People
from suchlike.model.reasons.statement import MAX_NAMED
from suchlike.model.recommenders import Recommenders
from suchlike.recommenders.query import ANONYMOUS, Query

_COUNTED = 2 * MAX_NAMED  # of the strongest pulls on an item, since counting people is slow


class Cause(NamedTuple):
    item: int
    people: int  # who have both; 0 if that cannot be told
    by_events: bool  # or else the recommended item is on its shelf


def causes(
    recommenders: Recommenders, people: People, query: Query, row: int, items: Integers
) -> list[list[Cause]]:
    """For each of one query's items, its strongest causes."""
    file, knn, own = recommenders.file, recommenders.knn, query.seen.row(row)[0]
    may_cite = own != items[:, np.newaxis]
    if (user := int(query.users[row])) != ANONYMOUS and file.disliked is not None:
        may_cite &= ~np.isin(own, file.disliked.row(user)[0])
    pulls, counts = np.zeros(may_cite.shape), np.zeros(may_cite.shape, np.int64)
    table, rows, weights = knn.terms(query, row)
    if table is not knn.histories and file.counts.items_with_events:
        pulls = _table_scores(table.take(rows), items) * weights * may_cite

    def count(wanted: NDArray[np.bool_]) -> None:
        at, of = wanted.nonzero()
        counts[at, of] = people.sharing(own[of], items[at])

    # Without the events there are no counts, but the table may hold only shared pairs.
    if not (file.shelves_only and file.metadata.measures["baskets"].settings["min_overlap"] >= 2):
        count((pulls > 0) & (pulls >= np.sort(pulls)[:, -_COUNTED:][:, :1]))
        # Where no stored neighbour says which of their items led here, cosine does.
        unexplained = ~counts.any(axis=1, keepdims=True)
        count(may_cite & unexplained)
        cosines = counts / np.sqrt(np.maximum(file.popularity[own], 1))
        pulls = np.where(unexplained, cosines, pulls * (counts > 0))
    by_events = pulls.max(axis=1) > 0
    if not by_events.all() and (file.has_blend or not file.counts.items_with_events):
        alike = _table_scores(file.shelves.take(own), items) * may_cite
        pulls = np.where(by_events[:, np.newaxis], pulls, alike)
    leading = np.argsort(-pulls, kind="stable")[:, :MAX_NAMED].tolist()
    return [
        [
            Cause(int(own[of]), int(counts[at, of]), by_events[at])
            for of in best
            if pulls[at, of] > 0
        ]
        for at, best in enumerate(leading)
    ]


def _table_scores(rows: CSR, items: Integers) -> NDArray[np.float64]:
    """Items × rows: the score that each row gives each item, or 0."""
    scores, order = np.zeros((len(items), len(rows))), np.argsort(items)
    rows = rows.where(np.isin(rows.indices, items))
    places = order[items[order].searchsorted(rows.indices)]
    scores[places, rows.row_of_entries()] = rows.values_or_ones()
    return scores
