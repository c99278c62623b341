"""Parts of the product `weights @ table`: the best of each row, or the entries asked for."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, load, store
from suchlike.core.csr import CSR, Floats
from suchlike.engine.results import Lists
from suchlike.engine.select import LANES, Scratch, select

Vector = NDArray[np.float32]

_WAYS = 8  # of weighing the same rows, which fill one vector
_LEAST_POSITIVE = float(np.finfo(np.float32).tiny)


class Sparse(NamedTuple):
    """`CSR` as a kernel takes them. Where every value is 1, the step through `values` is 0."""

    indptr: NDArray[np.int64]
    indices: NDArray[np.int32]
    values: Vector
    step: int

    @classmethod
    def of(cls, rows: CSR) -> "Sparse":
        if rows.values is None:
            return cls(rows.indptr, rows.indices, np.ones(1, np.float32), 0)
        return cls(rows.indptr, rows.indices, rows.values, 1)


class Terms(NamedTuple):
    """For each pair asked for, what the table's rows gave it."""

    sums: Vector  # a row for each way of weighing
    largest: Vector  # of the table's values, unweighted
    counts: Vector


def best_sums(weights: CSR, table: CSR, scale: Vector, k: int, exclude: CSR) -> CSR:
    """The k largest positive entries in each row of `weights @ table * scale`, best first."""
    k, room = min(k, table.width), table.width + LANES
    lists = Lists.of(np.full(len(weights), k), 1)
    totals, seen = np.zeros(room, np.float32), np.zeros(room, np.uint8)
    (columns, numbers), scores = np.empty((2, room), np.int32), np.empty(room, np.float32)
    scratch = Scratch.for_lists_of(k)
    given = Sparse.of(weights), Sparse.of(table), Sparse.of(exclude)
    _best_sums(*given, scale, k, totals, seen, columns, numbers, scores, scratch, lists)
    return lists.packed(0, table.width)


def sums_at(members: CSR, ways: list[Floats], table: CSR, pairs: CSR) -> Terms:
    """The product at `pairs`, for up to 8 ways to weigh the entries of `members`."""
    weights = np.zeros((len(members.indices), _WAYS), np.float32)
    for lane, way in enumerate(ways):
        weights[:, lane] = way
    sums = np.zeros((len(pairs.indices), _WAYS), np.float32)
    largest, count = np.zeros((2, len(sums)), np.float32)
    given = Sparse.of(members), Sparse.of(table), Sparse.of(pairs)
    _sums_at(*given, weights, np.zeros(table.width, np.int32), sums, largest, count)
    return Terms(sums.T[: len(ways)], largest, count)


def neighbour_means(marks: CSR, table: CSR, depth: int, pairs: CSR) -> Vector:
    """For each pair, the row's mean mark over the column's first neighbours, by similarity."""
    means = np.empty(len(pairs.indices), np.float32)
    given = Sparse.of(marks), Sparse.of(table), Sparse.of(pairs)
    _neighbour_means(*given, depth, np.zeros(table.width, np.float32), means)
    return means


@kernel
def _best_sums(
    weights: Sparse,
    table: Sparse,
    exclude: Sparse,
    scale: Vector,
    k: int,
    dense_totals: Vector,
    dense_seen: NDArray[Any],
    found_columns: NDArray[Any],
    found_numbers: NDArray[Any],
    found_scores: Vector,
    scratch: Scratch,
    lists: Lists,
) -> None:
    totals, seen = at(dense_totals, 0), at(dense_seen, 0)
    found, numbers, scores = at(found_columns, 0), at(found_numbers, 0), at(found_scores, 0)
    columns, values = at(table.indices, 0), at(table.values, 0)
    for row in range(len(weights.indptr) - 1):
        excluded, count = exclude.indices[exclude.indptr[row] : exclude.indptr[row + 1]], 0
        for column in excluded:
            seen[column] = 1
        for entry in range(weights.indptr[row], weights.indptr[row + 1]):
            member, weight = weights.indices[entry], weights.values[entry * weights.step]
            for i in range(table.indptr[member], table.indptr[member + 1]):
                column = columns[i]
                totals[column] += weight * values[i * table.step]
                found[count] = column
                count += seen[column] == 0
                seen[column] = 1
        for column in excluded:
            totals[column], seen[column] = 0, 0
        for i in range(count):
            column = found[i]
            numbers[i], scores[i] = i, totals[column] * at(scale, 0)[column]
            totals[column], seen[column] = 0, 0
        for i in range(count, count + LANES):
            scores[i] = np.nan
        into = found, at(lists.candidates, row * k), at(lists.scores, row * k)
        at(lists.sizes, 0)[row] = select(scores, numbers, count, _LEAST_POSITIVE, k, scratch, *into)


@kernel
def _sums_at(
    members: Sparse,
    table: Sparse,
    pairs: Sparse,
    weights: Vector,
    dense_places: NDArray[Any],
    sums: Vector,
    largest: Vector,
    count: Vector,
) -> None:
    place_of, columns = at(dense_places, 0), at(table.indices, 0)
    for row in range(len(members.indptr) - 1):
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            place_of[pairs.indices[pair]] = pair + 1
        for entry in range(members.indptr[row], members.indptr[row + 1]):
            member, ways = members.indices[entry], load(at(weights, 0), entry * _WAYS, _WAYS)
            for i in range(table.indptr[member], table.indptr[member + 1]):
                pair = place_of[columns[i]] - 1
                if pair >= 0:
                    value, own = at(table.values, 0)[i * table.step], at(sums, pair * _WAYS)
                    store(own, 0, load(own, 0, _WAYS) + ways * value)
                    at(largest, pair)[0] = max(at(largest, pair)[0], value)
                    at(count, pair)[0] += 1
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            place_of[pairs.indices[pair]] = 0


@kernel
def _neighbour_means(
    marks: Sparse, table: Sparse, pairs: Sparse, depth: int, dense_marks: Vector, means: Vector
) -> None:
    mark_of, columns, values = at(dense_marks, 0), at(table.indices, 0), at(table.values, 0)
    for row in range(len(marks.indptr) - 1):
        for entry in range(marks.indptr[row], marks.indptr[row + 1]):
            mark_of[marks.indices[entry]] = marks.values[entry * marks.step]
        for pair in range(pairs.indptr[row], pairs.indptr[row + 1]):
            column, total, weight = pairs.indices[pair], np.float32(0), np.float32(1e-30)
            first = table.indptr[column]
            for i in range(first, min(first + depth, table.indptr[column + 1])):
                total += values[i * table.step] * mark_of[columns[i]]
                weight += values[i * table.step]
            at(means, 0)[pair] = total / weight
        for entry in range(marks.indptr[row], marks.indptr[row + 1]):
            mark_of[marks.indices[entry]] = 0
