"""The events and the catalogue, kept whole inside a model so that it needs no other file."""

import io
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import Catalog, Events
from suchlike.storage import Archive, Texts, pack_texts

_EVENT_COLUMNS = {
    "user": np.int32,
    "item": np.int32,
    "basket": np.int32,
    "value": np.float32,
    "time": np.int64,
}


def pack_events(events: Events) -> dict[str, NDArray[Any]]:
    arrays = pack_texts("users", events.users)
    for name in _EVENT_COLUMNS:
        if (column := getattr(events, name)) is not None:
            arrays[f"events.{name}"] = _narrowed(column)
    if events.titles is not None:
        arrays |= pack_texts("events.titles", events.titles)
    return arrays


def unpack_events(archive: Archive) -> Events:
    arrays, width = archive.arrays, archive.facts["counts"]["items_with_events"]
    columns: dict[str, Any] = {
        name: arrays[f"events.{name}"][:].astype(dtype)
        for name, dtype in _EVENT_COLUMNS.items()
        if f"events.{name}" in arrays
    }
    if "events.titles.starts" in arrays:
        columns["titles"] = Texts(arrays, "events.titles").to_series("title").replace("", None)
    return Events(
        users=Texts(arrays, "users").to_series("user"),
        items=Texts(arrays, "items").to_series("item").head(width),
        kind=archive.facts["values"],
        **columns,
    )


def pack_catalog(catalog: Catalog) -> dict[str, NDArray[Any]]:
    storable = catalog.table.select(pl.exclude(pl.Object))  # Only a pickle could hold those.
    # The user's columns go in a struct, where their names cannot clash with ours.
    frame = pl.DataFrame({"item": catalog.items, "row": storable.to_struct()})
    if catalog.titles is not None:
        frame = frame.with_columns(title=catalog.titles)
    file = io.BytesIO()
    frame.write_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return {"catalog": np.frombuffer(file.getvalue(), np.uint8)}


def unpack_catalog(archive: Archive) -> Catalog | None:
    if "catalog" not in archive.arrays:
        return None
    frame = pl.read_ipc(archive.arrays["catalog"][:].tobytes())
    titles = frame.get_column("title", default=None)
    return Catalog(frame["item"], frame["row"].struct.unnest(), titles)


def _narrowed(column: NDArray[Any]) -> NDArray[Any]:
    """In the smallest type that loses nothing, since the disk sets the time that saving takes."""
    low, high = column.min(), column.max()
    for dtype in (np.int8, np.int16):
        if np.iinfo(dtype).min <= low and high <= np.iinfo(dtype).max:
            narrow = column.astype(dtype)
            return narrow if np.array_equal(narrow, column) else column
    return column
