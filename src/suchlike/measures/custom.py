"""A user's own formula in a, b, c, d and n, as a measure."""

import numpy as np

from suchlike.engine import PerCandidate, PerQuery, Sum
from suchlike.engine.terms import evaluate
from suchlike.measures.formula import Scope
from suchlike.measures.measure import Measure
from suchlike.measures.vocabulary import of_counts


def custom_measure(formula: str) -> Measure:
    return Measure(formula, formula, "Your own formula.", disjoint=ranks_disjoint_pairs(formula))


def ranks_disjoint_pairs(formula: str) -> bool:
    """Whether a formula ranks pairs that share nothing, or gives them all one lowest score.

    Judged on a grid of sizes and overlaps, from tiny to a billion dimensions.
    """
    apart, together = [], []
    for n in 12, 40, 10**3, 10**5, 10**7, 10**9:
        sizes = np.unique(np.geomspace(1, n - 1, 24).round())
        p, q = sizes[:, np.newaxis], sizes
        shares = np.array([0, 1e-9, 0.1, 0.5, 0.9, 1]).reshape(-1, 1, 1)
        a = np.ceil(shares * np.minimum(p, q))
        term = Scope(of_counts(Sum(), PerQuery(sizes), PerCandidate(sizes), float(n))).read(formula)
        _, queries, candidates = np.indices(a.shape)
        scores = evaluate(term, lambda _, a=a: a, queries, candidates)  # type: ignore[misc]
        possible = (p + q - a < n) & ~np.isnan(scores)
        apart.append(scores[possible & (a == 0)])
        together.append(scores[possible & (a > 0)])
    lowest = np.concatenate(apart + together).min(initial=np.inf)
    return bool((np.concatenate(apart) > lowest).any())
