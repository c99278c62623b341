"""What every database writer is given."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import polars as pl

from suchlike.core.errors import InputError


@dataclass(frozen=True, eq=False)
class Rows:
    """The new contents of one table."""

    frame: pl.DataFrame
    table: str
    key: Sequence[str]
    force: bool

    def check_replaces(self, old_rows: int) -> None:
        """Refuse to shrink a table by more than half, which usually means incomplete input."""
        if 2 * self.frame.height < old_rows and not self.force:
            raise InputError(
                f"{self.table!r} has {old_rows:,} rows, and this export has only "
                f"{self.frame.height:,}, so nothing was written. Check the events and the rules, "
                "or pass --force to replace it."
            )

    def holds_other_data(self) -> InputError:
        return InputError(
            f"{self.table!r} holds something other than these lists, so it stays. "
            "Name another with --table."
        )

    def missing_from(self, columns: Collection[str]) -> list[pl.Series]:
        """The columns to add to an existing table, such as titles. It must have the key."""
        if not set(self.key) <= set(columns):
            raise self.holds_other_data()
        return [cells for cells in self.frame if cells.name not in columns]


def quoted(name: str) -> str:
    """A name as SQL takes it literally."""
    return '"' + name.replace('"', '""') + '"'


def declared(cells: pl.Series) -> str:
    """A column's name and type, for PostgreSQL and SQLite alike."""
    kind = "integer" if cells.dtype.is_integer() else "real" if cells.dtype.is_float() else "text"
    return f"{quoted(cells.name)} {kind}"
