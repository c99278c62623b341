"""Every declared measure, by name."""

import functools
import re

from suchlike.core.errors import InputError, suggestion
from suchlike.measures import lin
from suchlike.measures.custom import custom_measure
from suchlike.measures.declared import association, binary, valued, walks
from suchlike.measures.measure import Measure

FAMILIES = {
    "valued": valued.MEASURES,
    "binary": binary.MEASURES,
    "association": association.MEASURES,
    "graph": walks.MEASURES,
}
# These compare one value per object, not rows of a matrix.
OF_VALUES = {measure.name: measure for measure in lin.MEASURES}
MEASURES = {measure.name: measure for family in FAMILIES.values() for measure in family}

# Two letters or more at its start, which tells a mistyped name from the formula `a-b`.
_NAME = re.compile(r"([^\W\d_]{2}|p3)\w*")
_custom = functools.lru_cache(custom_measure)


def find(measure: str) -> Measure:
    """The measure with this name, in any letter case, or the one with this formula."""
    if not isinstance(measure, str):
        raise InputError(f"A measure is a name or a formula, as text, not {measure!r}.")
    name = re.sub("[- ]", "_", measure.strip().lower())
    if name in MEASURES:
        return MEASURES[name]
    if name in OF_VALUES:
        raise InputError(
            f"{name} compares one value per item, not events. Give `suchlike.neighbors` a list of "
            "the values, or give `fit` a --catalog: it compares paths and grades this way."
        )
    if _NAME.fullmatch(name):
        raise InputError(
            f"No measure is named {measure!r}.{suggestion(name, MEASURES | OF_VALUES)} "
            "`suchlike measures` lists them all."
        )
    return _custom(measure)
