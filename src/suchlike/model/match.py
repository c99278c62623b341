"""An answer, and its entries."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple, Self


@dataclass(frozen=True)
class Reason:
    text: str
    source: str  # where it mostly comes from: events, catalogue, labels, popularity or rule
    shares: dict[str, float] = field(default_factory=dict)  # of the score, by signal
    because: tuple[str, ...] = ()  # the ids of the user's own items that led to it
    people: int | None = None  # who took both, if two or more did


class _Pair(NamedTuple):
    id: str
    score: float


class Match(_Pair):
    """An item or a user, and its score; larger is closer. It unpacks as `id, score`."""

    fallback: bool = False  # it is only a popular item, offered because the user is new
    reason: Reason | None = None  # why it is listed, if the query asked with `explain=True`

    def __new__(
        cls, id: str, score: float, fallback: bool = False, reason: Reason | None = None
    ) -> Self:
        match = super().__new__(cls, id, score)
        match.fallback, match.reason = fallback, reason
        return match

    def __repr__(self) -> str:
        more = ", fallback=True" * self.fallback + f", reason={self.reason!r}" * bool(self.reason)
        return f"Match(id={self.id!r}, score={self.score!r}{more})"

    def extras(self) -> dict[str, Any]:
        """`fallback` and `reason`, where they are set, as JSON holds them."""
        extras: dict[str, Any] = {"fallback": True} if self.fallback else {}
        return extras if self.reason is None else extras | {"reason": asdict(self.reason)}


class Matches(list[Match]):
    """A list of matches, best first."""

    unknown: tuple[str, ...] = ()  # ids in the query that the model lacks, and so passed over
    pinned: int = 0  # how many of the first are there by a rule
    ranks: list[int] | None = None  # each one's place, from 0, before clicks reordered them
