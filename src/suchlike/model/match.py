"""One entry of an answer."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Reason:
    text: str
    source: str  # where it mostly comes from: events, catalogue, labels, popularity or rule
    shares: dict[str, float] = field(default_factory=dict)  # of the score, by signal
    because: tuple[str, ...] = ()  # the ids of the user's own items that led to it
    people: int | None = None  # who took both, if two or more did


class Match(NamedTuple):
    """An item or a user, and its score. Larger is closer."""

    id: str
    score: float

    @property
    def fallback(self) -> bool:
        """Whether this is only a popular item, offered because the user is new."""
        return bool(getattr(self, "__dict__", {}).get("fallback"))

    @property
    def reason(self) -> Reason | None:
        """Why it is listed, if the query asked with `explain=True`."""
        reason: Reason | None = getattr(self, "__dict__", {}).get("reason")
        return reason

    @property
    def notes(self) -> dict[str, Any]:
        """`fallback` and `reason`, where they are set, as JSON holds them."""
        notes: dict[str, Any] = {"fallback": True} if self.fallback else {}
        return notes if self.reason is None else notes | {"reason": asdict(self.reason)}


class NotedMatch(Match):
    """Still a pair, but with room for `fallback` and `reason` in its `__dict__`."""

    def __repr__(self) -> str:
        notes = ", fallback=True" * self.fallback
        notes += f", reason={self.reason!r}" if self.reason else ""
        return f"Match(id={self.id!r}, score={self.score!r}{notes})"
