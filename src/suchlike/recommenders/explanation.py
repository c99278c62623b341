"""How a recommender gives reasons in its own words."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from suchlike.core.csr import CSR
from suchlike.recommenders.features.names import EVENTS
from suchlike.recommenders.query import Query


class Explanation(NamedTuple):
    """It must be true, name no user, and rest on no pair that only one person has."""

    text: str  # "{because}" in it stands for the titles of those items
    source: str = EVENTS
    because: tuple[int, ...] = ()  # the query's own items that led here
    people: int | None = None
    columns: tuple[str, ...] = ()  # that the text quotes; a view that hides one drops the text


@runtime_checkable
class SelfExplaining(Protocol):
    def describe(self, query: Query, pairs: CSR) -> Sequence[Explanation | None]:
        """One for each pair. None leaves it to the shelf's next step, or to the general reasons."""
