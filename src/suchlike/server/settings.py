"""What the parent process hands to its workers."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

POLL_SECONDS = 0.1


@dataclass(frozen=True)
class Versus:
    """Arm B of an experiment: another model, a file of shelves, or else the bestsellers."""

    experiment: str  # its name, which seeds the split
    is_model: bool = False
    shelves: Path | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    folder: Path  # private to this run
    token: str
    page_token: str  # made for this run. It shows private columns, but nothing about users.
    public_columns: tuple[str, ...]  # beside those that are public by their names
    is_exposed: bool  # beyond loopback, where all routes with data need the token
    hosts: frozenset[str]  # the names that a Host header may give; if empty, any
    rules: dict[str, Path]  # the server's own, as keywords of a query
    journal: str | None = field(default=None, repr=False)  # a path, or a URL with its password
    explore: float = 0  # the share of answers
    versus: Versus | None = None

    @property
    def of_other_model(self) -> Self | None:
        """Those by which arm B is served, if it is a model."""
        if self.versus is None or not self.versus.is_model:
            return None
        return replace(self, folder=self.folder / "versus", journal=None, versus=None)

    @property
    def refuses_a_file(self) -> bool:
        other = self.of_other_model
        return self.refusal.exists() or (other is not None and other.refuses_a_file)

    @property
    def model(self) -> Path | None:
        """The newest copy of the model that has passed its checks, and so has a mark beside it."""
        marks = self.folder.glob("*.checked")
        return max((mark.with_suffix(".model") for mark in marks), default=None)

    @property
    def refusal(self) -> Path:
        """Exists while the user's file is one that cannot be served."""
        return self.folder / "refused"
