"""Reads a file of item ids, such as what is in stock."""

from pathlib import Path

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import read_catalog
from suchlike.data.table import listed
from suchlike.errors import InputError


def listed_in(path: Path, items: pl.Series, *, allows: bool) -> NDArray[np.bool_]:
    """Which items a file names: one id a line, or any table that a catalogue can be.

    Ids that the model does not know are passed over, since stock is newer than a fit.
    """
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        ids = pl.Series([line.strip() for line in file if line.strip()], dtype=pl.String)
    if len(ids) and not ids.is_in(items.implode()).any():
        try:
            table = read_catalog(path)
            ids = table.items.append(pl.Series(table.table.columns[:1]))  # the header may be an id
        except InputError:
            ids = read_catalog(path, header=False).items
    found = items.is_in(ids.implode()).to_numpy()
    if allows and not found.any():
        theirs, ours = (listed(some.head(3).to_list()) for some in (ids, items))
        examples = f" It has {theirs}, and the model {ours}."
        raise InputError(f"{path} allows no item that the model knows.{examples * bool(len(ids))}")
    return found
