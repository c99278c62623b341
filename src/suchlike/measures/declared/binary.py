"""Measures on sets: those surveyed by Choi, Cha & Tappert (2010), and a few with parameters.

Three of the survey's 76 (cosine, manhattan and tanimoto) also read values, and are declared
with the valued measures.
"""

from functools import partial

from suchlike.measures.measure import Measure, Parameter

_Z, _D, _DZ = {"disjoint": True}, {"distance": True}, {"distance": True, "disjoint": True}


def _alike(
    use: str, *members: tuple[str, str] | tuple[str, str, dict[str, bool]], like: str | None = None
) -> list[Measure]:
    """Measures that put every list in the same order, and so suit the same data."""
    first = like or members[0][0]
    return [
        Measure(name, formula, use, ranks_like=None if name == first else first, **dict(*kind))
        for name, formula, *kind in members
    ]


_disjoint = partial(Measure, disjoint=True)
_RARE = "Favours rarities, so set a minimum overlap."

MEASURES = [
    *_alike(
        "The plain choice for clicks and purchases; favours items of like popularity.",
        ("jaccard", "a/(p+q-a)"),
        ("dice", "2*a/(p+q)"),
        ("czekanowski", "2*a/(p+q)"),
        ("nei_li", "2*a/(p+q)"),
        ("jaccard_3w", "3*a/(3*a+b+c)"),
        ("sokal_sneath_1", "a/(a+2*(b+c))"),
        ("kulczynski_1", "a/(b+c)"),
        ("lance_williams", "(b+c)/(p+q)", _D),
        ("bray_curtis", "(b+c)/(p+q)", _D),
    ),
    Measure(
        "tversky",
        "a/(a+alpha*b+beta*c)",
        "Jaccard with a direction: a small beta lets popular candidates in.",
        {"alpha": Parameter(1, least=0), "beta": Parameter(1, least=0)},
    ),
    *_alike(
        "Cosine on presence.",
        ("ochiai_1", "a/sqrt(p)/sqrt(q)"),
        ("otsuka", "a/sqrt(p)/sqrt(q)"),
        ("sorgenfrei", "a^2/p/q"),
        ("hellinger", "2*sqrt(1-a/sqrt(p*q))", _D),
        ("chord", "sqrt(2-2*a/sqrt(p*q))", _D),
        like="cosine",
    ),
    *_alike(
        "Only where people saw nearly every option; otherwise it lists the smallest sets.",
        ("sokal_michener", "(a+d)/n", _Z),
        ("sokal_sneath_2", "2*(a+d)/(n+a+d)", _Z),
        ("sokal_sneath_3", "(a+d)/(b+c)", _Z),
        ("rogers_tanimoto", "(a+d)/(n+b+c)", _Z),
        ("gower_legendre", "(a+d)/(a+d+(b+c)/2)", _Z),
        ("inner_product", "a+d", _Z),
        ("hamann", "(a+d-b-c)/n", _Z),
        ("hamming", "b+c", _DZ),
        ("euclid", "sqrt(b+c)", _DZ),
        ("squared_euclid", "b+c", _DZ),
        ("canberra", "b+c", _DZ),
        ("cityblock", "b+c", _DZ),
        ("minkowski", "b+c", _DZ),
        ("mean_manhattan", "(b+c)/n", _DZ),
        ("vari", "(b+c)/(4*n)", _DZ),
        ("size_difference", "(b+c)^2/n^2", _DZ),
    ),
    _disjoint("faith", "(a+d/2)/n", "A shared absence is half as good as a shared presence."),
    _disjoint(
        "weighted_matches",
        "(a+w*d)/(a+b+c+w*d)",
        "From Jaccard (w = 0) to simple matching (w = 1): the worth of a shared absence.",
        {"w": Parameter(0.1, 0, 1)},
    ),
    _disjoint(
        "sqrt_damped_matches",
        "(a+sqrt(d))/(a+b+c+sqrt(d))",
        "Shared absences count, but cannot drown what is shared.",
    ),
    _disjoint(
        "log_damped_matches",
        "(a+ln(1+d))/(a+b+c+ln(1+d))",
        "Shared absences count a little, even in a large catalogue.",
    ),
    *_alike(
        "Raw co-occurrence: favours bestsellers.", ("intersection", "a"), ("russell_rao", "a/n")
    ),
    *_alike(
        f"Overlap against what chance would give. {_RARE}",
        ("gilbert_wells", "ln(n*a/(p*q))"),
        ("forbes_1", "n*a/p/q"),
        ("tarwid", "(n*a-p*q)/(n*a+p*q)"),
        ("tarantula", "(n-p)/p*a/c"),
        ("ample", "abs((n-p)/p*a/c)"),
    ),
    *_alike(
        "The mean of the two conditional probabilities: lists both hits and rarities.",
        ("kulczynski_2", "(a/p+a/q)/2"),
        ("driver_kroeber", "(a/p+a/q)/2"),
        ("johnson", "a/p+a/q"),
        ("mcconnaughey", "(a^2-b*c)/p/q"),
    ),
    *_alike(
        f"The odds ratio. {_RARE}",
        ("yule_q", "t/(a*d+b*c)"),
        ("yule_w", "(sqrt(a*d)-sqrt(b*c))/(sqrt(a*d)+sqrt(b*c))"),
        ("pearson_heron_2", "cos(pi*sqrt(b*c)/(sqrt(a*d)+sqrt(b*c)))"),
        ("yule_q_distance", "2*b*c/(a*d+b*c)", _D),
    ),
    *_alike(
        "Correlation of presence: cosine, less what popularity explains.",
        ("pearson_heron_1", "t/sqrt(p*(n-p))/sqrt(q*(n-q))", _Z),
        ("pearson_3", "sqrt(max(phi,0)/(n+phi))"),
    ),
    *_alike(
        "Chi-squared: the strength of a link, be it attraction or avoidance.",
        ("pearson_1", "n*t^2/m", _Z),
        ("pearson_2", "sqrt(t^2/(m+t^2))", _Z),
    ),
    *_alike(
        "Cosine of the presences times cosine of the absences.",
        ("ochiai_2", "a*d/sqrt(m)"),
        ("sokal_sneath_5", "a*d/sqrt(m)"),
    ),
    *_alike(
        "Shared absences count only beside shared presences.",
        ("baroni_urbani_buser_1", "(sqrt(a*d)+a)/(sqrt(a*d)+a+b+c)"),
        ("baroni_urbani_buser_2", "(sqrt(a*d)+a-b-c)/(sqrt(a*d)+a+b+c)"),
    ),
    Measure("simpson", "a/min(p,q)", f"Whether one set lies within the other. {_RARE}"),
    Measure("braun_blanquet", "a/max(p,q)", "Strict: both must owe much to the overlap."),
    Measure("mountford", "a/(a*(b+c)/2+b*c)", f"From ecology, for unequal samples. {_RARE}"),
    Measure(
        "cole",
        "t/if(t<0, min(p*q, (n-p)*(n-q)), p*(n-q))",
        "Association as a share of the most that the sizes allow.",
    ),
    _disjoint("fossum", "n*(a-0.5)^2/p/q", "Cosine that discounts very small overlaps."),
    _disjoint(
        "fager_mcgowan",
        "a/sqrt(p*q)-0.5/sqrt(max(p,q))",
        "Cosine with a penalty on pairs of small sets.",
    ),
    _disjoint("dennis", "t/sqrt(n*p)/sqrt(q)", "Excess overlap in standard deviations."),
    _disjoint("dispersion", "t/n^2", "Covariance of presence; favours bestsellers."),
    _disjoint("michael", "4*t/((a+d)^2+(b+c)^2)", "Near to covariance on sparse data."),
    _disjoint("forbes_2", "t/(n*min(p,q)-p*q)", f"Simpson, less chance overlap. {_RARE}"),
    _disjoint("eyraud", "n^2*t/m", f"Near to lift on sparse data. {_RARE}"),
    _disjoint(
        "sokal_sneath_4",
        "(a/p+a/q+d/(b+d)+d/(c+d))/4",
        "The mean of all four conditional probabilities of agreeing.",
    ),
    _disjoint(
        "gower", "(a+d)/sqrt(m)", "Balanced data; on sparse data it lists the smallest sets."
    ),
    _disjoint(
        "shape_difference",
        "(n*(b+c)-(b-c)^2)/n^2",
        "Balanced data: mismatch, less the part due to size.",
        distance=True,
    ),
    _disjoint(
        "pattern_difference",
        "4*b*c/n^2",
        "Balanced data: 0 when one set lies within the other.",
        distance=True,
    ),
    _disjoint(
        "stiles",
        "log10(n*(abs(t)-n/2)^2/m)",
        "Chi-squared with Yates's correction; rewards avoidance too.",
    ),
    _disjoint(
        "goodman_kruskal",
        "(g-h)/(2*n-h)",
        "Balanced data: how well one predicts the other, avoidance included.",
    ),
    _disjoint("anderberg", "(g-h)/(2*n)", "Balanced data: Goodman-Kruskal, not rescaled."),
    _disjoint(
        "peirce",
        "(a*b+b*c)/(a*b+2*b*c+c*d)",
        "For comparison with the literature only: it is no measure of closeness.",
    ),
]
