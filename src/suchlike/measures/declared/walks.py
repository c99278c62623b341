"""Measures on the graph of users and items."""

from suchlike.measures.graph import ease, factors, pagerank, simrank, swing
from suchlike.measures.measure import Measure, Parameter

_EXPONENT = {"least": -4, "most": 4}
_DECAY = {"decay": Parameter(0.8, 0.01, 0.99)}
_STEPS = {"steps": Parameter(10, 1, 200)}
_SIMRANK = "decay * the mean similarity of the two's neighbours; 1 for a node and itself"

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
    Measure(
        "simrank",
        _SIMRANK,
        "Alike if their users are alike, even with none in common (Jeh & Widom 2002). It favours "
        "rare items, so add --shrink 100 or so to recommend. It is simrank_exact where that is "
        "estimated at under 30 s and 1 GB, else simrank_linear, and says which.",
        _DECAY | _STEPS,
        disjoint=True,
        positive=True,
        build=simrank.SIMRANK,
    ),
    Measure(
        "simrank_exact",
        _SIMRANK,
        f"SimRank to within {simrank.TOLERANCE:f}. Needs 8 bytes for each pair of objects, and is "
        "refused if they do not fit.",
        _DECAY,
        disjoint=True,
        positive=True,
        build=simrank.EXACT,
    ),
    Measure(
        "simrank_linear",
        "the sum of decay^r * Q^r D Q'^r for r up to steps, where Q is a step of a random walk",
        "SimRank in memory that grows with the events (Kusumoto, Maehara & Kawarabayashi 2014). "
        "Cutting the sum lowers a score by at most decay^(steps+1). On all but tiny data the "
        "diagonal D is sampled, with a standard error of at most "
        f"decay/{2 * simrank.SAMPLES**0.5:g}. "
        "An error e in D moves a score by at most e/(1-decay).",
        _DECAY | _STEPS,
        disjoint=True,
        positive=True,
        build=simrank.LINEAR,
    ),
    Measure(
        "pagerank",
        "the share of its time that a walk spends at the candidate, if it restarts at the query",
        "Personalised PageRank: reaches past shared users on sparse data; favours bestsellers "
        f"(Haveliwala 2002). A score is within {pagerank.TOLERANCE:f} * sqrt(q/p) of the limit.",
        {"restart": Parameter(0.15, 0.001, 0.999)},
        disjoint=True,
        positive=True,
        build=pagerank.PAGERANK,
    ),
    Measure(
        "swing",
        "the sum over pairs of shared users u, v of (|u|*|v|)^-beta / (alpha + items they share)",
        "Noisy clicks: two users who share little else are strong evidence (Yang et al. 2020). "
        "Exact, in time that is quadratic in an item's users. A pair needs two shared users.",
        {"alpha": Parameter(1, 0, 1e6), "beta": Parameter(0.5, 0, 2)},
        positive=True,
        build=swing.SWING,
    ),
    Measure(
        "ease",
        "-P(query, candidate) / P(candidate, candidate), where P is the inverse of X'X + l2*I",
        "Often the best recommender for up to some 20,000 items (Steck 2019). Exact. With n the "
        "items or the users, whichever costs less, time grows as n³ and memory is 4n² bytes (8n² "
        "if l2 is small); it is refused if that does not fit.",
        {"l2": Parameter(250, 0.001, 1e9)},
        disjoint=True,
        positive=True,
        build=ease.EASE,
    ),
    Measure(
        "factors",
        "the cosine of the vectors of a factorisation machine, trained with sampled negatives",
        "Links objects of like taste even with nobody in common. Alone it is usually a little "
        "weaker than cosine; the blend uses it beside that. Above about 88,000 objects its "
        "lists are approximate, and it reports their recall.",
        {"seed": Parameter(0, 0, 2**32)},
        disjoint=True,
        positive=True,
        build=factors.FACTORS,
    ),
]
