"""An answer, and its entries."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    import polars as pl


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
    noun = "item"  # or "user"
    title_of: Callable[[str], str | None] | None = None

    def titles(self) -> list[str | None]:
        """Each match's title, or None."""
        return [self.title_of(match.id) if self.title_of else None for match in self]

    def to_frame(self) -> "pl.DataFrame":
        """`rank`, `item` and `title` (or `user`), `score`; with reasons, `source` and `reason`."""
        import polars as pl

        columns = self._columns()
        types = dict.fromkeys(columns, pl.String) | {"rank": pl.Int32, "score": pl.Float32}
        return pl.DataFrame(columns, types)

    def _repr_html_(self) -> str:
        from suchlike.model.notebook import table

        columns = {name: cells for name, cells in self._columns().items() if {*cells} != {None}}
        caption = f"Unknown to the model: {', '.join(self.unknown)}" * bool(self.unknown)
        return table(caption, [*columns], [*zip(*columns.values(), strict=True)])

    def _columns(self) -> dict[str, list[Any]]:
        columns: dict[str, list[Any]] = {"rank": [*range(1, len(self) + 1)]}
        columns[self.noun] = [match.id for match in self]
        if self.noun == "item":
            columns["title"] = self.titles()
        columns["score"] = [match.score for match in self]
        if any(reasons := [match.reason for match in self]):
            columns["source"] = [reason and reason.source for reason in reasons]
            columns["reason"] = [reason and reason.text for reason in reasons]
        return columns

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps its titles, but not the model that they came from."""
        titles = dict(zip((match.id for match in self), self.titles(), strict=True))
        return vars(self) | {"title_of": titles.get}
