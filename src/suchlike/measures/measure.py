"""The record that declares a measure."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Parameter:
    default: float
    least: float = -math.inf
    most: float = math.inf


@dataclass(frozen=True)
class Measure:
    """One similarity measure. Look-up, the engine, the docs and the tests all read this.

    `formula` uses the names in `vocabulary`, and `weight` those in `weights`.
    """

    name: str
    formula: str
    use: str  # when to choose it
    parameters: Mapping[str, Parameter] = field(default_factory=dict)
    valued: bool = False  # reads the values; otherwise only whether an entry is there
    weight: str = "r"  # replaces each entry's value r before anything is summed
    distance: bool = False  # a score is then 1/(1+formula)
    disjoint: bool = False  # a pair with nothing in common can be among the best
    positive: bool = False  # scores of 0 or less are not listed
    precise: bool = False  # the formula takes differences of large sums
    needs_nonnegative: bool = False
    # For a valued measure that is `disjoint`: a formula in the candidate's statistics, along
    # which the score of a pair with nothing in common only rises or only falls.
    trend: str | None = None
    # The first measure of those that put every list in the same order on 0/1 data.
    ranks_like: str | None = None
    # For a measure that is no formula of sums: builds its signal from the objects and the
    # parameters. `formula` is then only a description.
    build: Callable[..., Any] | None = None

    def settings(self, given: Mapping[str, Any]) -> dict[str, float]:
        return {name: float(given.get(name, p.default)) for name, p in self.parameters.items()}
