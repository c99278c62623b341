"""One clause of a reason."""

from collections.abc import Iterable
from typing import NamedTuple

MAX_NAMED = 3  # values in a statement, and statements from the catalogue in a reason


class Statement(NamedTuple):
    # How telling it is: about the negative log of the share of items for which it would hold.
    weight: float
    text: str


def most_telling_first(statements: Iterable[Statement]) -> list[Statement]:
    return sorted(statements, key=lambda statement: -statement.weight)
