"""Lin's similarity (1998) of strings, places in a taxonomy and ordinal values.

Each is the information that two values share, over the information in both. Probabilities are
shares of the values that are not missing, and a pair with a missing value scores NaN.
"""

from collections.abc import Callable

from suchlike.measures.lin.features import Features, Strings, Taxonomy
from suchlike.measures.lin.ordinal import Ordinal
from suchlike.measures.measure import Measure

__all__ = ["BY_NAME", "MEASURES", "Lin", "Ordinal", "Strings", "Taxonomy"]

# Each follows `engine.Signal`, and `for_values` gives one whose queries are other values.
Lin = Features | Ordinal

BY_NAME: dict[str, Callable[..., Lin]] = {
    "lin_ordinal": Ordinal.of,
    "lin_strings": Strings.of,
    "lin_taxonomy": Taxonomy.of,
}

MEASURES = [
    Measure(
        "lin_ordinal",
        "2*ln P(x to y) / (ln P(x) + ln P(y))",
        "Grades, sizes or prices: two values are close if few others lie between them (Lin 1998).",
        positive=True,
    ),
    Measure(
        "lin_strings",
        "2*I(shared trigrams) / (I(x) + I(y)), where I sums -ln P(trigram)",
        "Names and codes, where sharing a rare run of three letters says more. Ignores case and "
        "adds no padding (Lin 1998).",
        positive=True,
    ),
    Measure(
        "lin_taxonomy",
        "2*ln P(lowest common ancestor) / (ln P(x) + ln P(y))",
        "Category paths such as `a > b > c`: sharing a small category says more (Lin 1998).",
        positive=True,
    ),
]
