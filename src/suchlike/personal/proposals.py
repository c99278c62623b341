"""Each person's candidates: the items that several models agree on."""

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats
from suchlike.personal.loops.products import band_products
from suchlike.personal.loops.ranks import ranks
from suchlike.personal.loops.sums import Vector, best_sums, sums_at
from suchlike.personal.people import People
from suchlike.personal.tables import Tables

CANDIDATES = 150
_DEPTH = 150  # of each model's list
_DAMPING = 20  # in reciprocal rank fusion


def propose(tables: Tables, people: People, allowed: NDArray[np.bool_] | None) -> CSR:
    """With the fused score as values, and columns ascending."""
    width, own = tables.taken.width, people.own.with_values(None)
    scale = np.ones(width, np.float32) if allowed is None else allowed[:width].astype(np.float32)
    neighbours = people.neighbours.with_values(people.neighbours.values_or_ones() ** 2)
    sources = [first_stage(tables, people), (neighbours, tables.taken)]
    sources += [(own, table) for table in tables.of_items.values()]
    lists = [best_sums(*source, scale, _DEPTH, people.has) for source in sources]

    keys = [each.row_of_entries() * np.int64(width) + each.indices for each in lists]
    distinct, places = np.unique(np.concatenate(keys), return_inverse=True)
    votes = np.concatenate([1 / (_DAMPING + 1 + each.position_of_entries()) for each in lists])
    sizes = np.bincount(distinct // width, minlength=len(own))
    totals = np.bincount(places, votes).astype(np.float32)
    pool = CSR.from_sizes(sizes, distinct % width, totals, width)
    if (people.users < 0).any():
        # One person's history must not show through: the mutual table's pairs rest on two.
        is_shared = sums_at(own, [], tables.nearest["mutual"], pool).counts > 0
        pool = pool.where(is_shared | (people.users >= 0).repeat(pool.sizes()))

    # Scoring every item by the low-rank model would take longer than all the rest together.
    filtered = low_rank(tables, own, pool)[-1]
    fused = pool.values_or_ones() + 1 / (_DAMPING + ranks(pool, [filtered])[0])
    return pool.with_values(fused).where(ranks(pool, [fused])[0] <= CANDIDATES)


def first_stage(tables: Tables, people: People) -> tuple[CSR, CSR]:
    """The two factors of its scores. By users, a basket needs neighbours found anew."""
    stored, users = tables.nearest["first"], people.users
    if tables.log.first_stage.by == "items":
        return people.own, stored
    both = CSR.stacked([stored.take(users.clip(min=0)), people.neighbours])
    return both.take(np.arange(len(users)) + len(users) * ~people.is_on_record), tables.weights


def low_rank(tables: Tables, own: CSR, pairs: CSR, counts: Floats | None = None) -> Vector:
    """The history after a low-pass filter, at half the rank and at all of it."""
    degrees = tables.item_degrees
    weights = degrees[own.indices] ** -0.5 * (1 if counts is None else counts)
    bands = band_products(own.with_values(weights), tables.vectors, pairs)
    scores: Vector = bands.cumsum(axis=0) * np.sqrt(degrees[pairs.indices])
    return scores
