"""Puts a short log below a long one, in one pass over the long one."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.data import Events
from suchlike.data.buffer import gather
from suchlike.data.dataset import UNKNOWN, joined_devices, sorted_positions, titled
from suchlike.data.events import COLUMNS, GUEST, MARKS, NUMBERED, Origin

# The columns that a log may lack, and their values where it does.
OPTIONAL: dict[str, Any] = {"order": GUEST, "origin": Origin.EXPORT, **dict.fromkeys(MARKS, False)}


def stacked(old: Events, new: Events) -> Events:
    """All the rows of both, in new arrays, with common tables of ids. The new titles win."""
    changed: dict[str, Any] = {"devices": joined_devices([old.devices, new.devices])}
    for fields in pool.each(partial(_stacked_column, old, new), COLUMNS, pool.thread_count(None)):
        changed |= fields
    if old.titles is not None or new.titles is not None:
        titles = pl.concat([titled(old), titled(new)]).drop_nulls().unique("item", keep="last")
        items = changed["items"].to_frame("item")
        changed["titles"] = items.join(titles, on="item", how="left", maintain_order="left")[
            "title"
        ]
    return replace(old, **changed)


def _stacked_column(old: Events, new: Events, name: str) -> dict[str, Any]:
    """The fields of `Events` that hold this column."""
    upper, lower = getattr(old, name), getattr(new, name)
    if upper is None and lower is None:
        return {}
    column = np.empty(len(old) + len(new), (lower if upper is None else upper).dtype)
    fields: dict[str, Any] = {name: column}
    renumberings: list[NDArray[np.int32] | None] = [None, None]
    if name in NUMBERED:
        known, ids = getattr(old, f"{name}s"), getattr(new, f"{name}s")
        known, ids = ids.clear() if known is None else known, known.clear() if ids is None else ids
        fields[f"{name}s"], *renumberings = _union(known, ids)
    places = column[: len(old)], column[len(old) :]
    for place, cells, numbers in zip(places, (upper, lower), renumberings, strict=True):
        if cells is None or numbers is None:
            place[:] = OPTIONAL[name] if cells is None else cells
        else:
            gather(np.append(numbers, np.int32(GUEST)), cells, out=place)
    return fields


def _union(
    known: pl.Series, ids: pl.Series
) -> tuple[pl.Series, NDArray[np.int32] | None, NDArray[np.int32]]:
    """The sorted ids of both, and where each one's are; None if the `known` have not moved."""
    numbers = sorted_positions(ids, known)
    if not (is_new := numbers == UNKNOWN).any():
        return known, None, numbers
    new = ids.filter(is_new).unique().sort()
    places = known.search_sorted(new).to_numpy().astype(np.intp)
    order = np.insert(np.arange(len(known)), places, len(known) + np.arange(len(new)))
    union = pl.concat([known, new], rechunk=True).gather(order)
    return union, np.flatnonzero(order < len(known)).astype(np.int32), sorted_positions(ids, union)
