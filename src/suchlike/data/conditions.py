"""Conditions on a column, such as brand=Acme, price<20 or title~wool, for rules and for logs."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

import numpy as np

from suchlike.core.errors import InputError, suggestion
from suchlike.data.facets import Facet, Mask

_GRAMMAR = re.compile(r"(.+?)(!=|!~|<=|>=|<|>|~|==?)(.*)", re.DOTALL)
_RANGE = re.compile(r"(\S??-?\d.*?)\s*\.\.\s*(\S??-?\d.*)")
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    column: str
    symbol: str
    wanted: str

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (found := _GRAMMAR.fullmatch(text)):
            raise InputError(
                f"{text!r} is no condition. Write brand=Acme, 'colour=red|blue', brand!=Acme, "
                "'price<20', price=10..20, or title~wool for a title that contains wool."
            )
        return cls(found[1].rstrip(), found[2].replace("==", "="), found[3].strip())

    def holds(self, facet: Facet) -> Mask:
        """Which rows meet it. A blank cell meets only != and !~."""
        if self.symbol in _COMPARISONS:
            return np.asarray(_COMPARISONS[self.symbol](*facet.on_one_scale(self.wanted)))
        if self.symbol.endswith("~"):
            found = facet.containing([part for part in self._alternatives() if part])
        elif bounds := _RANGE.fullmatch(self.wanted):
            found = operator.ge(*facet.on_one_scale(bounds[1]))
            found &= operator.le(*facet.on_one_scale(bounds[2]))
        else:
            found = facet.matching(self._alternatives())
        return ~found if self.symbol.startswith("!") else found

    def unmatched(self, facet: Facet) -> Iterator[str]:
        """A line on each value that it asks for and no row has."""
        for value in self._alternatives() if self.symbol == "=" else ():
            if not self._replace(wanted=value).holds(facet).any():
                yield f"No item has the {facet.name} {value!r}.{suggestion(value, facet.spellings)}"

    def _alternatives(self) -> list[str]:
        return [part.strip() for part in self.wanted.split("|")]


def meeting(conditions: Iterable[Condition], facet_of: Callable[[str], Facet]) -> Mask:
    """The rows that meet all the conditions. Several with = on one column mean any of those."""
    masks: dict[object, Mask] = {}
    for condition in conditions:
        facet = facet_of(condition.column)
        key = facet.name if condition.symbol == "=" else condition
        masks[key] = condition.holds(facet) | masks.get(key, False)
    return np.asarray(np.all(list(masks.values()), axis=0))
