"""The names that a measure's formula may use, and how each is found from the rows."""

from collections.abc import Callable
from functools import cache

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats
from suchlike.engine import Combine, Op, PerCandidate, PerQuery, Sum, Term, apply
from suchlike.engine.statistics import row_products
from suchlike.engine.terms import Values
from suchlike.measures.formula import Definition, Scope

GLOSSARY = {
    "a": "dimensions that both have",
    "b, c": "dimensions that only the query has, and only the candidate",
    "d": "dimensions that neither has",
    "n": "all dimensions: a + b + c + d",
    "p, q": "the query's size a + b, and the candidate's a + c",
    "dot, xx, yy": "Σxy, Σx² and Σy² of the query's values x and the candidate's y",
    "sum_x, abs_x": "Σx and Σ|x|; likewise for y",
    "sum_min": "Σ min(|x|, |y|) where x and y have the same sign",
    "co_x, co_xx": "Σx and Σx² over the dimensions that both have; likewise for y",
    "span": "the largest value less the smallest, counting 0",
}
SHORTHAND = {
    "t": "n*a - p*q",
    "m": "p*(n-p) * (q*(n-q))",
    "phi": "t/sqrt(m)",
    "g": "max(a,b) + max(c,d) + max(a,c) + max(b,d)",
    "h": "max(p,n-p) + max(q,n-q)",
}
_CELLS = {"b": "p - a", "c": "q - a", "d": "n - p - c"}


def of_counts(a: Term, p: Term, q: Term, n: float) -> dict[str, Definition]:
    """The names of the 2 × 2 contingency table, given the overlap and the two sizes."""
    return {"a": a, **_CELLS, "n": n, "p": p, "q": q, **SHORTHAND}


def scope_of(
    queries: CSR,
    candidates: CSR,
    count: Sum,
    *,
    n: int,
    span: Callable[[], float],
    precise: bool,
    by_column: bool,
) -> Scope:
    """The scope of a formula over these rows. Each name is computed on first use."""
    p, q = (rows.sizes().astype(np.float64) for rows in (queries, candidates))
    definitions = of_counts(count, PerQuery(p), PerCandidate(q), float(n))
    x, y = queries.values, candidates.values
    if x is None or y is None:
        definitions |= dict.fromkeys(["dot", "sum_min", "co_x", "co_y", "co_xx", "co_yy"], "a")
        definitions |= dict.fromkeys(["xx", "sum_x", "abs_x"], "p")
        return Scope(definitions | dict.fromkeys(["yy", "sum_y", "abs_y"], "q") | {"span": 1.0})

    def both_sides(query: str, candidate: str, find: Callable[[CSR], Values]) -> None:
        once = cache(find)
        definitions[query] = lambda: PerQuery(once(queries))
        definitions[candidate] = lambda: PerCandidate(once(candidates))

    def shared_squares(values: NDArray[np.float32], side: str) -> Term:
        # A square needs twice the digits of its root, so it may take two float32 parts.
        exact = values.astype(np.float64) ** 2
        high = exact.astype(np.float32)
        low = (exact - high).astype(np.float32)
        sums = [
            Sum(part, None, precise=precise) if side == "x" else Sum(None, part, precise=precise)
            for part in (high, low)
        ]
        return apply(Op.ADD, *sums) if low.any() else sums[0]

    both_sides("xx", "yy", lambda rows: row_products(rows, rows.values, rows.values))
    both_sides("sum_x", "sum_y", lambda rows: row_products(rows, rows.values))
    both_sides("abs_x", "abs_y", lambda rows: row_products(rows, np.abs(rows.values_or_ones())))
    definitions |= {
        "dot": Sum(x, y, precise=precise),
        "sum_min": Sum(x, y, Combine.MINIMUM),
        "co_x": Sum(x, None, precise=precise),
        "co_y": Sum(None, y, precise=precise),
        "co_xx": lambda: shared_squares(x, "x"),
        "co_yy": lambda: shared_squares(y, "y"),
        "span": span,
    }
    if by_column:  # x equals y, so the candidates' values need not be read
        definitions["co_x"] = Sum(x, precise=precise, by_column=True)
        definitions["dot"] = lambda: Sum(x * x, precise=precise, by_column=True)
    return Scope(definitions)


def span_of(values: Floats) -> float:
    return float(values.max(initial=0)) - float(values.min(initial=0))
