"""A measure with all its settings: what a user asks for and a model records."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.errors import InputError, finite, suggestion, whole_number
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.engine import PerCandidate, Score, Signal, Sum
from suchlike.engine.terms import leaves
from suchlike.measures.formula import Scope
from suchlike.measures.measure import Measure
from suchlike.measures.mutual import MutualRank
from suchlike.measures.registry import find
from suchlike.measures.scopes import scope_for, values_as
from suchlike.measures.summed import FormulaSignal
from suchlike.measures.weights import NORMALIZATIONS


@dataclass(frozen=True)
class MeasureConfig:
    """A measure and its settings, validated. `fit` turns it into a signal over a matrix."""

    measure: str = "cosine"  # a name, or a formula in a, b, c, d and n
    params: Mapping[str, float] = field(default_factory=dict, hash=False)
    binary: bool = False  # set every value to 1
    normalize: str | None = None
    shrink: float = 0.0  # multiply each score by a/(a+shrink)
    min_overlap: int = 0  # the fewest people (for users: items) that a listed pair shares
    mutual: bool = False  # re-score by mutual rank

    def __post_init__(self) -> None:
        declared = self.declaration
        for name, value in self.params.items():
            if name not in declared.parameters:
                takes = ", ".join(declared.parameters) or "none"
                raise InputError(
                    f"{declared.name} has no parameter {name!r}."
                    f"{suggestion(name, declared.parameters)} It takes: {takes}."
                )
            _check_number(
                name, value, declared.parameters[name].least, declared.parameters[name].most
            )
        _check_number("shrink", self.shrink, 0, math.inf)
        whole_number(self.min_overlap, name="min_overlap", least=0)
        if self.normalize is not None:
            self._check_normalize(str(self.normalize))
        for name in "binary", "mutual":
            if (value := getattr(self, name)) not in (True, False, None):  # "no" would count as yes
                raise InputError(f"{name} must be true or false, not {value!r}.")
        # NumPy's numbers become Python's, which JSON can hold.
        plain = {"binary": bool, "shrink": float, "min_overlap": int, "mutual": bool}
        for name, kind in plain.items():
            object.__setattr__(self, name, kind(getattr(self, name)))
        object.__setattr__(self, "params", declared.settings(self.params))
        object.__setattr__(self, "measure", declared.name)

    def _check_normalize(self, name: str) -> None:
        if name not in NORMALIZATIONS:
            raise InputError(
                f"No normalisation is named {name!r}.{suggestion(name, NORMALIZATIONS)} "
                f"Use one of: {', '.join(NORMALIZATIONS)}."
            )
        if self.counts_presence:
            reason = "--binary" if self.binary else self.measure
            raise InputError(f"{reason} ignores the values, so there is nothing to normalise.")

    @property
    def declaration(self) -> Measure:
        return find(self.measure)

    @property
    def counts_presence(self) -> bool:
        return self.binary or not self.declaration.valued

    def __str__(self) -> str:
        name = self.measure
        if self.params:
            name += f"({', '.join(f'{key}={value:g}' for key, value in self.params.items())})"
        values = "presence" if self.counts_presence else f"{self.normalize or 'raw'} values"
        extras = [f"shrink {self.shrink:g}"] * (self.shrink > 0)
        extras += [f"overlap of {self.min_overlap} or more"] * (self.min_overlap > 1)
        extras += ["by mutual rank"] * self.mutual
        return ", ".join([f"{name} on {values}", *extras])

    def values_of(self, objects: InteractionMatrix) -> CSR:
        """The objects' rows, with the values as these settings count them."""
        return values_as(objects, self.normalize, present=self.counts_presence)

    def fit(self, objects: InteractionMatrix) -> Signal:
        signal: Signal
        if build := self.declaration.build:
            built = build(objects, self.values_of(objects), **self.params)
            if self.shrink or self.min_overlap:
                factor = MeasureConfig(f"a/(a+{self.shrink})", min_overlap=max(self.min_overlap, 1))
                built = built.adjusted(partial(_multiply, factor.fit(objects)))
            signal = built
        else:
            scope = scope_for(
                objects, self.declaration, self.params, self.normalize, self.counts_presence
            )
            hides_empty = not objects.lists_empty and not objects.rows.sizes().all()
            score = self.score(scope, objects.count, lambda: objects.people, hides_empty)
            signal = FormulaSignal(objects.rows, score)
        return MutualRank(signal, objects.rows.sizes()) if self.mutual else signal

    def score(
        self, scope: Scope, count: Sum, people: Callable[[], Sum], hides_empty: bool
    ) -> Score:
        """Build the engine's `Score`, given the sums that count shared columns and people."""
        measure = self.declaration
        term = scope.read(measure.formula, self.params)
        if measure.distance:
            term = scope.read("1/(1+x)", {"x": term})
        if self.shrink:
            term = scope.read("x * (a/(a+shrink))", {"x": term, "shrink": float(self.shrink)})
        sums = leaves(Sum, term)
        # A signed sum can cancel to 0, which is as good as disjoint where 0 is never listed.
        overlap = sums[0] if sums and count not in sums else count
        score = Score(term=term, overlap=overlap, positive=measure.positive)
        if self.min_overlap:
            overlap = people() if self.min_overlap > 1 else count
            return replace(score, overlap=overlap, least=float(self.min_overlap))
        if not measure.disjoint or self.shrink:
            return score
        trend = None
        if measure.trend and scope.read("dot") is not count:
            trend = scope.read(measure.trend)
        if hides_empty:
            # Undefined for an item whose every sale was returned, or it would be near to all.
            term = scope.read("x * (p/p) * (q/q)", {"x": term})
            trend = trend and scope.read("x * (q/q)", {"x": trend})
        values = trend.values if isinstance(trend, PerCandidate) else None
        return replace(score, term=term, least=0.0, disjoint_trend=values)


def _multiply(factor: Signal, queries: Integers, scores: Floats) -> None:
    """Scale a dense block of scores in place; a pair that `factor` does not list is dropped."""
    found = factor.top_k(scores.shape[1], queries, threads=1)
    factors = np.full_like(scores, np.nan)
    factors[found.row_of_entries(), found.indices] = found.values_or_ones()
    scores *= factors


def _check_number(name: str, value: object, least: float, most: float) -> None:
    if not least <= finite(value) <= most:
        limits = [f" from {least:g}"] * math.isfinite(least)
        limits += [f" up to {most:g}"] * math.isfinite(most)
        raise InputError(f"{name} must be a number{''.join(limits)}, not {value!r}.")
