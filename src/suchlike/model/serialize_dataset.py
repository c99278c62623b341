"""The dataset, kept whole inside a model so that it needs no other file."""

import io
import json
from functools import partial
from operator import call
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.storage import Array, Texts, pack_texts
from suchlike.core.storage.narrowed import Narrowed
from suchlike.core.storage.sections import INTEGERS, Arrays
from suchlike.data import Catalog, Events, Labels
from suchlike.data.dataset import labels_frame
from suchlike.data.events import GUEST, Kind

_EVENT_COLUMNS = {
    "user": np.int32,
    "item": np.int32,
    "basket": np.int32,
    "order": np.int32,
    "type": np.int32,
    "value": np.float32,
    "time": np.int64,
    "cancelled": np.bool_,
    "refund": np.bool_,
    "origin": np.int8,
}
_STEPS = {"value": 0.5, "time": 1_000_000}  # half stars and whole seconds


def pack_events(events: Events) -> dict[str, Array]:
    arrays: dict[str, Array] = {}
    names = [name for name in _EVENT_COLUMNS if getattr(events, name) is not None]
    parts: list[Any] = [partial(pack_texts, "users", events.users)]
    parts += [partial(_pack_column, events, name) for name in names]
    for part in pool.each(call, parts, pool.thread_count(None)):
        arrays |= part
    for name in "baskets", "orders", "types", "titles":
        if (texts := getattr(events, name)) is not None:
            arrays |= pack_texts(f"events.{name}", texts)
    for cells in () if events.devices is None else events.devices:
        arrays |= pack_texts(f"devices.{cells.name}", cells)
    if reading := events.reading | ({"guest_orders": True} if events.guest_orders else {}):
        arrays["events.reading"] = np.frombuffer(json.dumps(reading).encode(), np.uint8)
    return arrays


def unpack_events(arrays: Arrays, count: int, users: int, items: int, kind: Kind) -> Events:
    """Of a model with that many events, users and items with events."""
    texts, bounds = {"user": "users", "item": "items"}, {"user": (GUEST, users), "item": (0, items)}
    for name in "basket", "order", "type":
        if f"events.{name}" in arrays:
            texts[name] = f"events.{name}s"
            bounds[name] = GUEST if name == "order" else 0, arrays.lazy_texts(texts[name])

    def unpack(name: str) -> dict[str, Any]:
        dtype, key = np.dtype(_EVENT_COLUMNS[name]), f"events.{name}"
        column = arrays.lazy(key, f"{dtype.str[1:]} {INTEGERS}", count, bounds.get(name))
        fields: dict[str, Any] = {name: column.astype(dtype)}
        if f"{key}.step" in arrays:
            fields[name] *= arrays.read(f"{key}.step", dtype.str[1:], 1)
        if name in texts:
            fields[f"{name}s"] = Texts(arrays, texts[name]).to_series(name).head(bounds[name][1])
        return fields

    columns: dict[str, Any] = {}
    names = [name for name in _EVENT_COLUMNS if name in texts or f"events.{name}" in arrays]
    for fields in pool.each(unpack, names, pool.thread_count(None)):
        columns |= fields
    if "events.titles.starts" in arrays:
        arrays.lazy_texts("events.titles", items)
        columns["titles"] = Texts(arrays, "events.titles").to_series("title").replace("", None)
    if "events.reading" in arrays:
        columns["reading"] = json.loads(arrays["events.reading"][:].tobytes())
        columns["guest_orders"] = bool(columns["reading"].pop("guest_orders", False))
    if "devices.user.starts" in arrays:
        arrays.lazy_texts("devices.device", arrays.lazy_texts("devices.user"))
        sides = (Texts(arrays, f"devices.{name}").to_series(name) for name in ("user", "device"))
        columns["devices"] = pl.DataFrame([*sides])
    return Events(kind=kind, **columns)


def pack_catalog(catalog: Catalog) -> dict[str, NDArray[Any]]:
    storable = catalog.table.select(pl.exclude(pl.Object))  # Only a pickle could hold those.
    # The user's columns go in a struct, where their names cannot clash with ours.
    frame = pl.DataFrame({"item": catalog.items, "row": storable.to_struct()})
    if catalog.titles is not None:
        frame = frame.with_columns(title=catalog.titles)
    file = io.BytesIO()
    frame.write_ipc(file, compression="zstd", compat_level=pl.CompatLevel.oldest())
    return {"catalog": np.frombuffer(file.getvalue(), np.uint8)}


def unpack_catalog(arrays: Arrays) -> Catalog | None:
    if "catalog" not in arrays:
        return None
    frame = pl.read_ipc(arrays["catalog"][:].tobytes())
    titles = frame.get_column("title", default=None)
    return Catalog(frame["item"], frame["row"].struct.unnest(), titles)


def pack_labels(labels: Labels) -> dict[str, NDArray[np.uint8]]:
    file = labels_frame(labels).write_ipc(None, compression="zstd")
    return {"labels": np.frombuffer(file.getvalue(), np.uint8)}


def unpack_labels(arrays: Arrays) -> Labels | None:
    if "labels" not in arrays:
        return None
    columns: dict[str, Any] = pl.read_ipc(arrays["labels"][:].tobytes()).to_dict()
    return Labels(**columns)


def _pack_column(events: Events, name: str) -> dict[str, Array]:
    """In the smallest type that loses nothing, since the disk sets the time that saving takes."""
    column, key = getattr(events, name), f"events.{name}"
    if column.dtype == np.bool_:
        return {key: column.view(np.uint8)}
    if (narrowed := Narrowed.of(column, _STEPS.get(name, 1))) is None:
        return {key: column}
    return {key: narrowed} | ({f"{key}.step": np.array([narrowed.step])} if name in _STEPS else {})
