"""Measures on the graph of users and items."""

from suchlike.measures.measure import Measure, Parameter

_EXPONENT = {"least": -4, "most": 4}

MEASURES = [
    Measure(
        "p3alpha",
        "co_x / p^alpha",
        "A short random walk; favours bestsellers (Cooper et al. 2014).",
        {"alpha": Parameter(1, **_EXPONENT)},
        weight="df^-alpha",
    ),
    Measure(
        "rp3beta",
        "co_x / p^alpha / q^beta",
        "Recommendations from sparse clicks; beta discounts popularity (Paudel et al. 2016).",
        {"alpha": Parameter(1, **_EXPONENT), "beta": Parameter(0.5, **_EXPONENT)},
        weight="df^-alpha",
    ),
    Measure(
        "walk",
        "co_x / p^alpha / q^beta",
        "RP3beta with its own exponent for the people between: often the best recommender.",
        {
            "alpha": Parameter(0.7, **_EXPONENT),
            "beta": Parameter(0.25, **_EXPONENT),
            "gamma": Parameter(1, **_EXPONENT),
        },
        weight="df^-gamma",
    ),
    Measure(
        "adamic_adar",
        "co_x",
        "Link prediction: a shared user says more the less they hold (Adamic & Adar 2003).",
        weight="1/ln(max(df, 2))",
    ),
    Measure(
        "resource_allocation",
        "co_x",
        "Adamic-Adar with a steeper discount (Zhou, Lu & Zhang 2009).",
        weight="1/df",
    ),
]
