"""Formulas that replace each entry's value, and the statistics that they may use."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.engine import PerCandidate, PerQuery, Sum, Term
from suchlike.engine.statistics import column_sizes, row_products
from suchlike.engine.terms import Values, evaluate
from suchlike.measures.formula import Definition, Scope
from suchlike.measures.measure import Measure
from suchlike.measures.totals import Grouped, Statistics, Totals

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

_BATCH = 1 << 16  # entries worked out at once, so that intermediate results stay in the cache


class LogTotals(NamedTuple):
    """Statistics of the whole log, for weighting a partition that has only some of its users."""

    objects: int
    by_item: Totals


def normalized(rows: CSR, how: str | None, are_users: bool, whole: LogTotals | None = None) -> CSR:
    return (
        rows if how is None else _apply_weight(rows, NORMALIZATIONS[how], {}, are_users, whole)[0]
    )


def needs_weighting(measure: Measure) -> bool:
    """Whether the measure has values to replace, or to check."""
    return measure.weight != "r" or measure.needs_nonnegative


def weighted(
    rows: CSR,
    measure: Measure,
    parameters: Mapping[str, float],
    are_users: bool,
    whole: LogTotals | None = None,
) -> tuple[CSR, bool]:
    """The rows with the measure's weights as values, and whether the column alone sets those."""
    if not needs_weighting(measure):
        return rows, False
    if measure.needs_nonnegative and rows.values is not None and rows.values.min(initial=0) < 0:
        raise InputError(
            f"{measure.name} needs values of 0 or more, and some are negative. "
            "Use --binary, or a measure such as cosine."
        )
    rows, by_column = _apply_weight(rows, measure.weight, parameters, are_users, whole)
    if not np.isfinite(rows.values_or_ones()).all():
        raise InputError(
            f"{measure.name}'s weight, {measure.weight}, is undefined or too large for "
            "some of these values. Use --binary, or other parameters."
        )
    return rows, by_column


def _apply_weight(
    rows: CSR,
    formula: str,
    parameters: Mapping[str, float],
    are_users: bool,
    whole: LogTotals | None,
) -> tuple[CSR, bool]:
    if formula == "r":
        return rows, False
    # To the formula's evaluator a row is a query, a column a candidate, and a value their sum.
    row_of, values = rows.row_of_entries(), rows.values_or_ones()
    by_row: Statistics = Grouped(values, row_of, len(rows))
    by_column: Statistics = Grouped(values, rows.indices, rows.width)
    overall: Statistics = Grouped(values, np.broadcast_to(0, len(values)), 1)
    objects = len(rows) if whole is None else whole.objects
    definitions: dict[str, Definition] = {
        "r": 1.0 if rows.values is None else Sum(),
        "N": float(objects),
        "df": lambda: PerCandidate(column_sizes(rows).astype(np.float64)),
        "L": lambda: PerQuery(row_products(rows, rows.values)),
        "mean_L": lambda: float(values.sum(dtype=np.float64) / max(objects, 1)),
    }
    if whole is not None:
        overall = whole.by_item.overall()
        definitions["mean_L"] = float(overall.total[0] / max(objects, 1))
        if are_users:
            by_column = whole.by_item
            definitions["df"] = PerCandidate(by_column.count.astype(np.float64))
        else:
            by_row, definitions["L"] = whole.by_item, PerQuery(whole.by_item.total)
    row_noun, column_noun = ("user", "item") if are_users else ("item", "user")
    for name in "mean", "sd", "min", "max":
        definitions[f"{row_noun}_{name}"] = partial(_term, PerQuery, by_row, name)
        definitions[f"{column_noun}_{name}"] = partial(_term, PerCandidate, by_column, name)
        definitions[f"overall_{name}"] = partial(_term, lambda one: float(one[0]), overall, name)

    term = Scope(definitions).read(formula, parameters)
    if isinstance(term, PerCandidate):
        with np.errstate(over="ignore"):
            return rows.with_values(term.values.astype(np.float32)[rows.indices]), True
    weights = np.empty_like(values)
    for start in range(0, len(values), _BATCH):
        part = slice(start, start + _BATCH)
        given = values[part].astype(np.float64)
        weights[part] = evaluate(term, lambda _, r=given: r, row_of[part], rows.indices[part])  # type: ignore[misc]
    return rows.with_values(weights), False


def _term(kind: Callable[[Values], Term], statistics: Statistics, name: str) -> Term:
    return kind(getattr(statistics, name))
