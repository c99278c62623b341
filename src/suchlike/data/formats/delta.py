"""Delta tables. Their folders keep deleted rows, so only the log says which rows are live."""

from pathlib import Path

import polars as pl

from suchlike.core.extras import require_extra
from suchlike.data import connections
from suchlike.data.formats.frames import lazy_table
from suchlike.data.reading.table import Table

LOG = "_delta_log"


def is_delta(path: Path) -> bool:
    return (path / LOG).is_dir()


def delta_table(place: str, storage: dict[str, str] | None = None) -> Table:
    """The latest version. `storage` says how to reach an object store."""
    require_extra("delta", f"{place} is a Delta table, which", "deltalake")
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    with connections.explained(f"read the Delta table {place}", DeltaError, OSError):
        frame = pl.scan_delta(DeltaTable(place, storage_options=storage), credential_provider=None)
        return lazy_table(place, frame)
