"""The profile of each query: its items, how much each counts, and its nearest users."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, rows_of
from suchlike.engine.lists import look_up
from suchlike.recommenders.features.history.kernels.sums import Vector, best_sums
from suchlike.recommenders.features.history.tables import HistoryTables
from suchlike.recommenders.query import ANONYMOUS, Query

NEIGHBORS = 300
_MAX_ITEMS = 1000  # of a longer history, only the newest count


@dataclass(frozen=True, eq=False)
class Profiles:
    users: Integers  # -1 for an anonymous basket
    is_on_record: NDArray[np.bool_]  # a user who brings no item beyond their history
    has: CSR
    own: CSR  # the items that count, newest first, with the first stage's weights
    values: Vector  # of each of those: its rating or quantity, against the person's mean
    newer: Vector  # for each of those, how many they took later
    neighbors: CSR

    @classmethod
    def of(cls, tables: HistoryTables, query: Query) -> Self:
        return query.cached(tables, lambda: cls._find(tables, query))

    @classmethod
    def _find(cls, tables: HistoryTables, query: Query) -> Self:
        histories, width = tables.histories, tables.taken.width
        # With a cart, even a known user gets only what an anonymous one may see.
        users = np.where(query.context.sizes() > 0, ANONYMOUS, query.users)
        has = query.seen.where(query.seen.indices < width).with_values(None).with_width(width)
        rows, entries = has.row_of_entries(), _entries(tables.taken, has, users)
        known = entries >= 0

        def recorded(values: Vector | None, otherwise: float) -> Vector:
            found = np.full(len(entries), otherwise, np.float32)
            if values is not None:
                found[known] = values[entries[known]]
            return found

        # What the log does not hold is in the basket now, and so the newest of all.
        ages = np.full(len(entries), -(1 << 62))
        ages[known] = 0 if histories.times is None else -histories.times[entries[known]]
        order = np.lexsort((tables.item_degrees[has.indices], ages, rows))
        places, ages = has.position_of_entries(), ages[order]
        is_later = (places == 0) | (np.diff(ages, prepend=0) != 0)
        newer = places[np.maximum.accumulate(np.arange(len(ages)) * is_later)]
        kept = places < _MAX_ITEMS
        order = order[kept]
        weights = recorded(tables.weights.values, 1)[order]
        own = CSR.from_sizes(has.sizes().clip(max=_MAX_ITEMS), has.indices[order], weights, width)

        values = recorded(histories.rows.values, 0)
        values = np.sign(values) * np.log1p(np.abs(values))
        means = np.bincount(rows, values, len(has)) / np.bincount(rows, known, len(has)).clip(min=1)
        values = np.where(known, values - means[rows], 0).astype(np.float32)[order]
        later = newer[kept].astype(np.float32)
        is_on_record = (users >= 0) & (has.where(~known).sizes() == 0)
        return cls(users, is_on_record, has, own, values, later, _neighbors(tables, own, users))


def _entries(histories: CSR, has: CSR, users: Integers) -> Integers:
    """Where in the histories each entry of `has` lies, or -1."""
    theirs = rows_of(histories, users)
    theirs = theirs.with_values(theirs.position_of_entries().astype(np.float32))
    places = look_up(theirs, has, -1, 1).astype(np.int64)
    return np.where(places >= 0, places + histories.indptr[users].repeat(has.sizes()), -1)


def _neighbors(tables: HistoryTables, own: CSR, users: Integers) -> CSR:
    """By a cosine in which rare items count more. They are found per query, so a cart has some."""
    weights = (tables.item_degrees[own.indices] * own.sizes().repeat(own.sizes())) ** -0.5
    selves = CSR.from_sizes(1 * (users >= 0), users[users >= 0], None, len(tables.taken))
    return best_sums(
        own.with_values(weights), tables.item_users, tables.user_scale, NEIGHBORS, selves
    )
