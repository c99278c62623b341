"""The people who ask: what they have, how much each item counts, and who is like them."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, rows_of, union
from suchlike.engine.lists import look_up
from suchlike.personal.loops.sums import Vector, best_sums
from suchlike.personal.tables import Tables

NEIGHBOURS = 300
_MAX_ITEMS = 1000  # of a longer history, only the newest speak for the person


@dataclass(frozen=True, eq=False)
class People:
    users: Integers  # -1 for an anonymous basket
    is_on_record: NDArray[np.bool_]  # a user who brings no item beyond their history
    has: CSR
    own: CSR  # the items that speak for them, newest first, with the first stage's weights
    values: Vector  # of each of those: its rating or quantity, against the person's mean
    newer: Vector  # for each of those, how many they took later
    neighbours: CSR

    @classmethod
    def of(cls, tables: Tables, has: CSR, users: Integers) -> Self:
        log, width = tables.log, tables.taken.width
        has = has.where(has.indices < width)
        has = union([CSR(has.indptr, has.indices, None, width)])
        rows, entries = has.row_of_entries(), _entries(tables.taken, has, users)
        known = entries >= 0

        def recorded(values: Vector | None, otherwise: float) -> Vector:
            found = np.full(len(entries), otherwise, np.float32)
            if values is not None:
                found[known] = values[entries[known]]
            return found

        # What the log does not hold is in the basket now, and so the newest of all.
        ages = np.full(len(entries), -(1 << 62))
        ages[known] = 0 if log.times is None else -log.times[entries[known]]
        order = np.lexsort((tables.item_degrees[has.indices], ages, rows))
        places, ages = has.position_of_entries(), ages[order]
        is_later = (places == 0) | (np.diff(ages, prepend=0) != 0)
        newer = places[np.maximum.accumulate(np.arange(len(ages)) * is_later)]
        kept = places < _MAX_ITEMS
        order = order[kept]
        weights = recorded(tables.weights.values, 1)[order]
        own = CSR.from_sizes(has.sizes().clip(max=_MAX_ITEMS), has.indices[order], weights, width)

        values = recorded(log.histories.values, 0)
        values = np.sign(values) * np.log1p(np.abs(values))
        means = np.bincount(rows, values, len(has)) / np.bincount(rows, known, len(has)).clip(min=1)
        values = np.where(known, values - means[rows], 0).astype(np.float32)[order]
        later = newer[kept].astype(np.float32)
        is_on_record = (users >= 0) & (has.where(~known).sizes() == 0)
        return cls(users, is_on_record, has, own, values, later, _neighbours(tables, own, users))


def _entries(histories: CSR, has: CSR, users: Integers) -> Integers:
    """Where in the histories each entry of `has` lies, or -1."""
    theirs = rows_of(histories, users)
    theirs = theirs.with_values(theirs.position_of_entries().astype(np.float32))
    places = look_up(theirs, has, -1, 1).astype(np.int64)
    return np.where(places >= 0, places + histories.indptr[users].repeat(has.sizes()), -1)


def _neighbours(tables: Tables, own: CSR, users: Integers) -> CSR:
    """By a cosine in which rare items count more. They are sought anew, so a basket has some."""
    weights = (tables.item_degrees[own.indices] * own.sizes().repeat(own.sizes())) ** -0.5
    selves = CSR.from_sizes(1 * (users >= 0), users[users >= 0], None, len(tables.taken))
    return best_sums(own.with_values(weights), tables.takers, tables.user_scale, NEIGHBOURS, selves)
