"""What every database writer is given."""

from collections.abc import Sequence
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
