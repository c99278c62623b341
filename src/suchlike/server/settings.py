"""What the parent process hands to its workers."""

from dataclasses import dataclass
from pathlib import Path

POLL_SECONDS = 0.1


@dataclass(frozen=True, kw_only=True)
class Settings:
    folder: Path  # private to this run
    token: str
    page_token: str  # made for this run. It shows private columns, but nothing about users.
    public_columns: tuple[str, ...]  # beside those that are public by their names
    is_exposed: bool  # beyond loopback, where all routes with data need the token
    hosts: frozenset[str]  # the names that a Host header may give; if empty, any
    rules: dict[str, Path]  # the server's own, as keywords of a query

    @property
    def model(self) -> Path:
        """The last valid copy of the model or, until one is made, a link to the original."""
        return self.folder / "current.model"

    @property
    def refusal(self) -> Path:
        """Exists while the user's file is one that cannot be served."""
        return self.folder / "refused"
