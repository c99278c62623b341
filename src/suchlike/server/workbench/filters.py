"""What the page's filter controls offer: a column's values, and the nearest to a wrong guess."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import chain, islice

from rapidfuzz import fuzz, process, utils

from suchlike.core.errors import InputError
from suchlike.data.conditions import Condition
from suchlike.data.facets import Facets
from suchlike.server.workbench.schemas import Refusal, ValueCount

_MAX_SUGGESTIONS = 3
_NEAR = 75  # of 100


class Filters:
    def __init__(self, facets: Facets) -> None:
        self._facets = facets
        self._counts = lru_cache(16)(self._count)

    def values(self, column: str, part: str, n: int) -> list[ValueCount]:
        """The commonest values that contain `part`."""
        part = part.strip().casefold()
        found = (each for each in self._counts(column).items() if part in each[0].casefold())
        return [{"value": value, "items": items} for value, items in islice(found, n)]

    def refusals(self, conditions: Iterable[str]) -> list[Refusal]:
        """For those conditions that are malformed, or that no item meets."""
        return [
            {"condition": text, "error": error, "nearest": self._nearest(text)}
            for text in conditions
            if (error := self._fault(text))
        ]

    def _fault(self, text: str) -> str | None:
        try:
            condition = Condition.parse(text)
            facet = self._facets[condition.column]
            if condition.symbol in ("=", "!="):
                if not condition._replace(symbol="=").holds(facet).any():
                    return f"No item has the {facet.name} {condition.wanted!r}."
            elif not condition.holds(facet).any():
                return f"No item meets {text}."
        except InputError as error:
            return str(error)
        return None

    def _nearest(self, text: str) -> list[str]:
        valid = (guess for guess in self._guesses(text) if not self._fault(guess))
        return list(islice(valid, _MAX_SUGGESTIONS))

    def _guesses(self, text: str) -> Iterator[str]:
        try:
            name, symbol, wanted = Condition.parse(text.replace("=>", ">=").replace("=<", "<="))
        except InputError:
            return
        for column in _closest(name, self._facets.table.columns)[:1]:
            if not self._fault(guess := f"{column}{symbol}{wanted}"):
                yield guess
            elif symbol in ("=", "!="):
                values = _closest(wanted, list(self._counts(column)))
                yield from (f"{column}{symbol}{value}" for value in values)

    def _count(self, column: str) -> dict[str, int]:
        facet = self._facets[column]
        counts = Counter(chain.from_iterable(facet.codes))
        return {facet.spellings[code]: count for code, count in counts.most_common()}


def _closest(text: str, choices: Sequence[str]) -> list[str]:
    """Those that are about as close as the best. A part counts, as a surname does for a name."""
    found = process.extract(
        text, choices, scorer=fuzz.WRatio, processor=utils.default_process, score_cutoff=_NEAR
    )
    return [choice for choice, score, _ in found if score >= found[0][1] - 3]
