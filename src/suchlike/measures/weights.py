"""Formulas that replace each entry's value, and the statistics that they may use."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
from numpy.typing import NDArray

from suchlike.engine import PerCandidate, PerQuery, Sum, Term
from suchlike.engine.statistics import column_sizes, row_products
from suchlike.engine.terms import evaluate
from suchlike.measures.formula import Meaning, Scope
from suchlike.rows import Rows

GLOSSARY = {
    "r": "the entry's value",
    "N": "the number of objects compared",
    "df": "how many objects have the entry's dimension",
    "L, mean_L": "the sum of the object's values, and its mean over objects",
    "user_mean, item_mean, overall_mean": "the mean of the user's, the item's or all stored values",
}

# The standard deviation divides by the count. With no spread, every value becomes 0.
NORMALIZATIONS = {"log": "sign(r) * ln(1 + abs(r))", "centered": "r - user_mean"} | {
    f"{scope}{name}": formula.format(scope or "overall_")
    for name, formula in {
        "zscore": "if({0}max > {0}min, (r - {0}mean) / {0}sd, 0)",
        "minmax": "if({0}max > {0}min, (r - {0}min) / ({0}max - {0}min), 0)",
    }.items()
    for scope in ("", "user_", "item_")
}

_SLAB = 1 << 16  # entries worked out at once, so that intermediate results stay in the cache


def weigh(
    rows: Rows, formula: str, parameters: Mapping[str, float], rows_are_users: bool
) -> tuple[Rows, bool]:
    """The rows with each value replaced by the formula's, and whether the column alone sets it."""
    if formula == "r":
        return rows, False
    # To the formula's evaluator a row is a query, a column a candidate, and a value their sum.
    row_of, values = rows.row_of_entries(), rows.values_or_ones()
    meanings: dict[str, Meaning] = {
        "r": 1.0 if rows.values is None else Sum(),
        "N": float(len(rows)),
        "df": lambda: PerCandidate(column_sizes(rows).astype(np.float64)),
        "L": lambda: PerQuery(row_products(rows, rows.values)),
        "mean_L": lambda: float(values.sum(dtype=np.float64) / max(len(rows), 1)),
    }
    row_prefix, column_prefix = ("user_", "item_") if rows_are_users else ("item_", "user_")
    for name in "mean", "sd", "min", "max":
        of = partial(_statistic, name, values)
        meanings[row_prefix + name] = partial(of, row_of, len(rows), PerQuery)
        meanings[column_prefix + name] = partial(of, rows.indices, rows.width, PerCandidate)
        meanings["overall_" + name] = partial(
            of, np.broadcast_to(0, len(values)), 1, lambda x: float(x[0])
        )
    term = Scope(meanings).read(formula, parameters)
    if isinstance(term, PerCandidate):
        with np.errstate(over="ignore"):
            return rows.with_values(term.values.astype(np.float32)[rows.indices]), True
    weights = np.empty_like(values)
    for start in range(0, len(values), _SLAB):
        part = slice(start, start + _SLAB)
        given = values[part].astype(np.float64)
        weights[part] = evaluate(term, lambda _, r=given: r, row_of[part], rows.indices[part])  # type: ignore[misc]
    return rows.with_values(weights), False


def _statistic(
    name: str,
    values: NDArray[np.float32],
    groups: NDArray[np.int32],
    size: int,
    as_term: Callable[[NDArray[np.float64]], Term],
) -> Term:
    if name in ("min", "max"):
        extremes = np.full(size, np.inf if name == "min" else -np.inf, np.float32)
        (np.minimum if name == "min" else np.maximum).at(extremes, groups, values)
        return as_term(extremes.astype(np.float64))
    counts = np.maximum(np.bincount(groups, minlength=size), 1)
    means = np.bincount(groups, values, size) / counts
    if name == "mean":
        return as_term(means)
    return as_term(np.sqrt(np.bincount(groups, (values - means[groups]) ** 2, size) / counts))
