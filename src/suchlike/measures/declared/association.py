"""Measures of how much more often two objects meet than chance would have it."""

from suchlike.measures.measure import Measure

_LLR = (
    "2 * (xlnx(a) + xlnx(b) + xlnx(c) + xlnx(d)"
    " - (xlnx(p) + xlnx(n-p) - xlnx(n)) - (xlnx(q) + xlnx(n-q)))"
)

MEASURES = [
    Measure(
        "conditional_probability",
        "a/p",
        "“Of those who took this, so many took that.” Favours bestsellers.",
        ranks_like="intersection",
    ),
    Measure(
        "lift",
        "n*a/p/q",
        "Basket analysis. Favours rarities, so set a minimum overlap.",
        ranks_like="gilbert_wells",
    ),
    Measure("pmi", "ln(n*a/(p*q))", "Lift on a log scale.", ranks_like="gilbert_wells"),
    Measure(
        "npmi",
        "if(a < n, (ln(n/p) + ln(n/q)) / (ln(n) - ln(a)) - 1, 1)",
        "PMI between −1 and 1, less taken with rarities (Bouma 2009).",
    ),
    Measure(
        "llr",
        _LLR,
        "How surprising the overlap is, be it large or small (Dunning 1993).",
        disjoint=True,
    ),
    Measure(
        "signed_llr",
        f"{_LLR} * sign(t)",
        "The log-likelihood ratio with avoidance below 0: sound on thin counts.",
        disjoint=True,
    ),
    Measure(
        "lin",
        "2*co_x / (sum_x + sum_y)",
        "Features or tags, where sharing a rare one says more (Lin 1998).",
        weight="ln(N/df)",
        positive=True,
    ),
]
