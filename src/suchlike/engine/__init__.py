"""Exact top-k over sparse rows: accumulate sums, score them, select the best."""

from suchlike.engine.products import top_products
from suchlike.engine.search import Search
from suchlike.engine.signal import Signal
from suchlike.engine.terms import Combine, Op, PerCandidate, PerQuery, Score, Sum, Term, apply

__all__ = [
    "Combine",
    "Op",
    "PerCandidate",
    "PerQuery",
    "Score",
    "Search",
    "Signal",
    "Sum",
    "Term",
    "apply",
    "top_products",
]
