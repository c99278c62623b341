"""Measures that read the values: ratings, quantities or coordinates."""

from functools import partial

from suchlike.measures.measure import Measure, Parameter

_valued = partial(Measure, valued=True)
_cosine_kin = partial(_valued, positive=True)
_COSINE = "dot / sqrt(xx) / sqrt(yy)"
_EUCLIDEAN = "sqrt(max(xx + yy - 2*dot, 0))"

MEASURES = [
    _cosine_kin("cosine", _COSINE, "The place to start, on presence or on values."),
    _cosine_kin(
        "shrunk_cosine",
        "dot / (sqrt(xx)*sqrt(yy) + h)",
        "Cosine that distrusts rare items; raise h to distrust them more.",
        {"h": Parameter(10, least=0)},
    ),
    _cosine_kin(
        "asymmetric_cosine",
        "dot / xx^alpha / yy^(1-alpha)",
        "Tunes popularity: alpha above 0.5 favours popular candidates (Aiolli 2013).",
        {"alpha": Parameter(0.5, 0, 1)},
    ),
    _cosine_kin(
        "tfidf",
        _COSINE,
        "Play or view counts, where people who take everything should count for less.",
        weight="sqrt(r) * ln(N/(1+df))",
        needs_nonnegative=True,
    ),
    _cosine_kin(
        "bm25",
        "dot",
        "Counts with a long tail: repeats saturate, and b discounts popular items.",
        {"k1": Parameter(1.2, least=0), "b": Parameter(0.75, 0, 1)},
        weight="if(r > 0, ln(N/(1+df)) * (k1+1) * r / (r + k1*(1 - b + b*L/mean_L)), 0)",
        needs_nonnegative=True,
    ),
    _cosine_kin("dot_product", "dot", "Vectors whose length carries meaning, such as factors."),
    _cosine_kin(
        "tanimoto",
        "dot / (xx + yy - dot)",
        "Jaccard carried over to values.",
        ranks_like="jaccard",
    ),
    _cosine_kin(
        "weighted_jaccard",
        "sum_min / (sum_x + sum_y - sum_min)",
        "Amounts or histograms: Σmin / Σmax.",
        needs_nonnegative=True,
        ranks_like="jaccard",
    ),
    _cosine_kin(
        "adjusted_cosine",
        _COSINE,
        "Ratings from people who differ in strictness.",
        weight="r - user_mean",
    ),
    _cosine_kin(
        "adjusted_cosine_item",
        _COSINE,
        "Ratings, judged against each item's usual rating.",
        weight="r - item_mean",
    ),
    _cosine_kin(
        "adjusted_cosine_overall",
        _COSINE,
        "Ratings, as likes and dislikes on one common scale (Li & Deng 2020).",
        weight="r - overall_mean",
    ),
    _cosine_kin(
        "corated_cosine",
        "dot / sqrt(co_xx*co_yy)",
        "Dense ratings, where not rated means unknown. Use with shrinkage.",
    ),
    _cosine_kin(
        "corated_pearson",
        # The margin keeps rounding from passing for variance.
        "(a*dot - co_x*co_y) / sqrt(if(a*co_xx > co_x^2*(1+1e-12), a*co_xx - co_x^2, 0/0)"
        " * if(a*co_yy > co_y^2*(1+1e-12), a*co_yy - co_y^2, 0/0))",
        "Dense ratings from people who differ in strictness. Use with shrinkage.",
        precise=True,
    ),
    _valued(
        "corated_msd",
        "max(co_xx + co_yy - 2*dot, 0) / a",
        "Dense ratings on a common scale: the mean squared difference. Use with shrinkage.",
        distance=True,
        precise=True,
    ),
    _valued(
        "pearson",
        "(n*dot - sum_x*sum_y) / sqrt(if(n*xx > sum_x^2*(1+1e-12), n*xx - sum_x^2, 0/0))"
        " / sqrt(if(n*yy > sum_y^2*(1+1e-12), n*yy - sum_y^2, 0/0))",
        "Correlation over all dimensions, a missing value being 0; for small, dense data.",
        disjoint=True,
        trend="sum_y / sqrt(if(n*yy > sum_y^2*(1+1e-12), n*yy - sum_y^2, 0/0))",
        precise=True,
        ranks_like="pearson_heron_1",
    ),
    _valued(
        "euclidean",
        _EUCLIDEAN,
        "Dense coordinates. On sparse data it mostly reflects length.",
        distance=True,
        disjoint=True,
        trend="yy",
        precise=True,
        ranks_like="sokal_michener",
    ),
    _valued(
        "euclidean_smax",
        f"span*sqrt(n) - {_EUCLIDEAN}",
        "The Euclidean distance, taken from the largest that is possible.",
        disjoint=True,
        trend="yy",
        precise=True,
        ranks_like="sokal_michener",
    ),
    _valued(
        "manhattan",
        "max(abs_x + abs_y - 2*sum_min, 0)",
        "Σ|x − y|: dense coordinates with outliers.",
        distance=True,
        disjoint=True,
        trend="abs_y",
        ranks_like="sokal_michener",
    ),
]
