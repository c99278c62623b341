"""Personalised PageRank, by a Chebyshev series that needs a third of the usual steps.

With Q the step that averages neighbours and c = 1 - restart, a query's scores on its own side
are restart / (1 - c²Q²) applied to its indicator, times the ratio of degrees. The eigenvalues
of Q lie in [-1, 1], where that function is a geometric series of even Chebyshev polynomials.
"""

import math

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.dense import Dense
from suchlike.measures.graph.method import Cost, Method
from suchlike.measures.graph.steps import LANES, cells, cost_of_steps, sides

TOLERANCE = 1e-6


def _series(restart: float) -> list[float]:
    """The coefficients of T₀, T₂, T₄, … until the rest add up to less than the tolerance."""
    root = math.sqrt(restart * (2 - restart))
    ratio = (1 - root) / (1 + root)
    terms = [restart / root, 2 * restart / root * ratio]
    while terms[-1] * ratio / (1 - ratio) > TOLERANCE:
        terms.append(terms[-1] * ratio)
    return terms


def _signal(rows: CSR, restart: float) -> Dense:
    objects, dimensions = sides(rows)
    series, degrees = _series(restart), objects.degrees.astype(np.float32)

    def block(queries: Integers) -> Floats:
        even, odd = objects.panel(), dimensions.panel()
        even[cells(queries)] = series[-1] * objects.shares[queries]
        for term in reversed(range(len(series) - 1)):  # Clenshaw's recurrence
            dimensions.average(even, odd, gain=2, keep=-1)
            objects.average(odd, even, gain=2 if term else 1, keep=-1)
            even[cells(queries)] += series[term] * objects.shares[queries]
        return np.multiply(even.T[: len(queries)], degrees, order="C").clip(min=0)

    return Dense(block, objects.degrees, positive=True, batch=LANES)


def _cost(rows: CSR, restart: float) -> Cost:
    return cost_of_steps(rows, steps=2 * len(_series(restart)), panels=3)


PAGERANK = Method("PageRank", _signal, _cost)
