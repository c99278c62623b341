"""How a score is described to the engine: a formula over sums and precomputed statistics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
Leaf = TypeVar("Leaf")


class Combine(IntEnum):
    """What a shared column adds to a sum, given the query's value x and the candidate's y."""

    PRODUCT = 0
    MINIMUM = 1  # the smaller of |x| and |y|, or 0 if their signs differ
    # Counts groups of adjacent columns that are shared: x is 1 at the query's first entry in
    # each group and 0 at the rest. It counts people where the columns are their baskets.
    GROUPS = 2


@dataclass(frozen=True, eq=False)
class Sum:
    """A sum over the columns that a query and a candidate share.

    Values are aligned with the entries of the rows; None is all ones, so `Sum()` counts.
    """

    query_values: NDArray[np.float32] | None = None
    candidate_values: NDArray[np.float32] | None = None
    combine: Combine = Combine.PRODUCT
    precise: bool = False  # never add in float32: the formula takes differences of large sums
    by_column: bool = False  # each side's values depend on the column alone

    @property
    def symmetric(self) -> bool:
        """Whether x against y equals y against x, when the queries are the candidates."""
        return self.by_column or self.query_values is self.candidate_values


@dataclass(frozen=True, eq=False)
class PerQuery:
    values: Values


@dataclass(frozen=True, eq=False)
class PerCandidate:
    values: Values


@dataclass(frozen=True, eq=False)
class Table:
    values: Values


class Op(IntEnum):
    ADD = 0
    SUBTRACT = 1
    MULTIPLY = 2
    DIVIDE = 3
    MIN = 4
    MAX = 5
    LESS = 6  # 1 or 0
    KEEP = 7  # the left operand, or 0 where the right one is 0
    POWER = 8
    SQRT = 9
    ABS = 10
    LOG = 11
    EXP = 12
    COS = 13
    LOOK_UP = 14  # the entry of a `Table` at a whole number


@dataclass(frozen=True, eq=False)
class Step:
    op: Op
    operands: tuple["Term", ...]


Term = float | Sum | PerQuery | PerCandidate | Table | Step


@dataclass(frozen=True, eq=False, kw_only=True)
class Score:
    """A formula, and which pairs it may list."""

    term: Term
    # A pair is listed only if this sum is at least `least` in size. At 0, pairs that share
    # nothing are ranked too.
    overlap: Sum
    least: float = float(np.finfo(np.float64).tiny)
    positive: bool = False  # list only scores above 0
    # With `least` at 0: one number per candidate in which the score of a pair that shares
    # nothing only rises or only falls. Without it, the statistics must take few distinct values.
    disjoint_trend: Values | None = None


_IN_NUMPY: dict[Op, Callable[..., Any]] = {
    Op.ADD: np.add,
    Op.SUBTRACT: np.subtract,
    Op.MULTIPLY: np.multiply,
    Op.DIVIDE: np.divide,
    Op.MIN: np.minimum,
    Op.MAX: np.maximum,
    Op.LESS: lambda left, right: np.less(left, right) * 1.0,
    Op.KEEP: lambda left, right: np.where(right == 0, 0.0, left),
    Op.POWER: np.power,
    Op.SQRT: np.sqrt,
    Op.ABS: np.abs,
    Op.LOG: np.log,
    Op.EXP: np.exp,
    Op.COS: np.cos,
    Op.LOOK_UP: lambda at, table: table.take(np.asarray(at, np.int64), mode="clip"),
}


def apply(op: Op, *operands: Term) -> Term:
    """The term for an operation. What depends on one side alone is worked out here, once."""
    kinds = {type(operand) for operand in operands} - {float}
    if kinds <= {PerQuery} or kinds == {PerCandidate}:
        with np.errstate(all="ignore"):
            result = _IN_NUMPY[op](*(getattr(operand, "values", operand) for operand in operands))
        side: type[Any] = kinds.pop() if kinds else float
        term: Term = side(result)
        return term
    if op == Op.POWER and operands[1] in (0.5, 1.0, 2.0):
        base, exponent = operands
        if exponent == 2.0:
            return Step(Op.MULTIPLY, (base, base))
        return base if exponent == 1.0 else Step(Op.SQRT, (base,))
    return Step(op, operands)


def parts(*terms: Term) -> Iterator[Term]:
    """Every distinct part of the terms, each after the parts that it is made from."""
    return _unseen_parts(terms, set())


def _unseen_parts(terms: tuple[Term, ...], seen: set[Term]) -> Iterator[Term]:
    # A closure that calls itself is a cycle, and would hold the terms' arrays until a collection.
    for term in terms:
        if term not in seen:
            seen.add(term)
            yield from _unseen_parts(getattr(term, "operands", ()), seen)
            yield term


def leaves(kind: type[Leaf], *terms: Term) -> list[Leaf]:
    return [part for part in parts(*terms) if isinstance(part, kind)]


def evaluate(
    term: Term, sums: Callable[[Sum], Any], queries: NDArray[Any], candidates: NDArray[Any]
) -> NDArray[np.float32]:
    """The scores of given pairs, in NumPy. Queries and candidates broadcast together."""
    known: dict[Term, Any] = {}
    with np.errstate(all="ignore"):
        for part in parts(term):
            match part:
                case Step(op, operands):
                    known[part] = _IN_NUMPY[op](*(known[operand] for operand in operands))
                case PerQuery(values):
                    known[part] = values[queries]
                case PerCandidate(values):
                    known[part] = values[candidates]
                case Table(values):
                    known[part] = values
                case Sum():
                    known[part] = sums(part)
                case _:
                    known[part] = part
        scores = np.empty(np.broadcast_shapes(queries.shape, candidates.shape), np.float32)
        scores[...] = known[term]
    return scores
