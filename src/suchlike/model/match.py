"""One entry of an answer."""

from typing import NamedTuple


class Match(NamedTuple):
    """An item or a user, and its score. Larger is closer."""

    id: str
    score: float

    @property
    def fallback(self) -> bool:
        """Whether this is only a popular item, offered because the user is new."""
        return isinstance(self, Fallback)


class Fallback(Match):
    """A popular item. Its score is the number of people who took it."""

    __slots__ = ()
