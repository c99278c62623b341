"""What a model is fitted on, joined by item."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.csr import CSR
from suchlike.data.buffer import gather
from suchlike.data.catalog import Catalog
from suchlike.data.events import GUEST, MARKS, NUMBERED, Events
from suchlike.data.labels import Labels

UNKNOWN = -1


@dataclass(frozen=True, eq=False)
class Dataset:
    """Items with events are numbered first, then those that only the catalogue names."""

    events: Events
    catalog: Catalog | None = None
    labels: Labels | None = None
    # Digests of the ids of the "users" and "items" that were removed, and must stay out.
    removed: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def items(self) -> pl.DataFrame:
        """`item` and `title`. The catalogue's titles come before those in the events."""
        items = titled(self.events)
        if self.catalog is None:
            return items
        listed = titled(self.catalog)
        both = [items, listed.join(items, on="item", how="anti", maintain_order="left")]
        return pl.concat(both).update(listed, on="item")

    @cached_property
    def catalog_row(self) -> NDArray[np.int32] | None:
        return None if self.catalog is None else positions(self.items["item"], self.catalog.items)

    @cached_property
    def grades(self) -> CSR | None:
        return None if self.labels is None else grades_of(self.labels, self.items["item"])


def no_events() -> Events:
    ids, numbers = pl.Series(dtype=pl.String), np.empty(0, np.int32)
    return Events(users=ids, items=ids, user=numbers, item=numbers)


def some_events(events: Events, keep: NDArray[np.bool_]) -> Events:
    """The events as if read from a file with only those rows: ids that none names are gone."""
    return without_unused(events.take(keep))


def without_unused(events: Events) -> Events:
    """Without the ids and the marks that no row has."""
    changed: dict[str, Any] = {name: None for name in MARKS if not np.any(getattr(events, name))}
    for name in NUMBERED:
        if (numbers := getattr(events, name)) is None:
            continue
        ids = getattr(events, f"{name}s")
        if not (used := named_by(numbers, len(ids))[:-1]).all():
            changed[name] = gather(np.append(used.cumsum() - 1, GUEST).astype(np.int32), numbers)
            changed[f"{name}s"] = ids.filter(used)
            if name == "item" and events.titles is not None:
                changed["titles"] = events.titles.filter(used)
    return replace(events, **changed)


def named_by(numbers: NDArray[np.int32], count: int) -> NDArray[np.bool_]:
    """Whether each of `count` ids is among the numbers. A last entry tells that of GUEST."""
    is_named = np.zeros(count + 1, np.bool_)
    is_named[numbers] = True
    return is_named


def events_frame(events: Events) -> pl.DataFrame:
    """The events with their ids, under column names that read back as the same."""
    user = pl.Series(events.user).replace(GUEST, None)
    columns = {"user": events.users.gather(user), "item": events.items.gather(events.item)}
    if events.value is not None:
        columns[events.kind] = pl.Series(events.value)
    if events.time is not None:
        columns["time"] = pl.Series(events.time).cast(pl.Datetime("us"))
    if events.basket is not None and events.baskets is not None:
        columns["basket"] = events.baskets.gather(events.basket)
    if events.order is not None and events.orders is not None:
        order = events.orders.gather(pl.Series(events.order).replace(GUEST, None))
        columns["session_id" if events.has_guests_on_shelves() else "order_id"] = order
    if events.cancelled is not None:
        columns["cancelled"] = pl.Series(events.cancelled)
    if events.refund is not None:
        columns["price"] = pl.Series(np.where(events.refund, -1, 1))
    if events.type is not None and events.types is not None:
        columns["event_type"] = events.types.gather(events.type)
    return pl.DataFrame(columns)


def joined_devices(parts: Sequence[pl.DataFrame | None]) -> pl.DataFrame | None:
    """The distinct rows of some `Events.devices`."""
    filled = [part for part in parts if part is not None and len(part)]
    return pl.concat(filled).unique().sort(pl.all()) if filled else None


def labels_frame(labels: Labels) -> pl.DataFrame:
    return pl.DataFrame({name: s for name, s in vars(labels).items() if isinstance(s, pl.Series)})


def positions(ids: pl.Series, among: pl.Series) -> NDArray[np.int32]:
    """Where each id stands among distinct ones, or UNKNOWN."""
    known = among.to_frame("id").with_row_index()
    found = ids.to_frame("id").join(known, on="id", how="left", maintain_order="left")["index"]
    return found.cast(pl.Int32).fill_null(UNKNOWN).to_numpy()


def sorted_positions(ids: pl.Series, among: pl.Series) -> NDArray[np.int32]:
    """Like `positions`, for a few ids among many that are sorted."""
    if among.is_empty():
        return np.full(len(ids), UNKNOWN, np.int32)
    at = among.search_sorted(ids).clip(upper_bound=len(among) - 1)
    return np.where((among.gather(at) == ids).to_numpy(), at.cast(pl.Int32), np.int32(UNKNOWN))


def grades_of(labels: Labels, items: pl.Series) -> CSR:
    """Items × items: above 0 is alike, 0 is judged not alike. Of repeats, the highest counts."""
    query = positions(labels.item, items)
    grade = 1.0 if labels.label is None else labels.label.fill_nan(None).fill_null(1).clip(0)
    pairs = pl.DataFrame({"query": query, "other": positions(labels.similar_item, items)})
    pairs = pairs.with_columns(grade=pl.lit(grade).cast(pl.Float32))
    if labels.less_similar_item is not None:
        less = positions(labels.less_similar_item, items)
        pairs = pairs.vstack(pairs.with_columns(other=less, grade=pl.lit(0, pl.Float32)))
    known = pl.min_horizontal("query", "other") != UNKNOWN
    pairs = pairs.filter(known, pl.col("query") != pl.col("other"))
    pairs = pairs.group_by("query", "other").max().sort("query", "other")
    sizes = np.bincount(pairs["query"].to_numpy(), minlength=len(items))
    return CSR.from_sizes(sizes, pairs["other"].to_numpy(), pairs["grade"].to_numpy(), len(items))


def alike(grades: CSR, size: int | None = None) -> CSR:
    """The pairs that are graded above 0, among the first `size` items or all."""
    size = len(grades) if size is None else size
    kept = grades.where((grades.values_or_ones() > 0) & (grades.indices < size))
    first = kept.take(np.arange(size))
    return CSR(first.indptr, first.indices, first.values, size)


def columns_holding(catalog: Catalog, cells: pl.Series | None) -> list[str]:
    """The columns that a catalogue's `items` or `titles` may have come from."""
    texts = catalog.table.select(pl.col(pl.String))
    return [column.name for column in texts if cells is not None and column.equals(cells)]


def titled(source: Events | Catalog) -> pl.DataFrame:
    """`item` and `title`, which is null where there is none."""
    titles = pl.lit(None, pl.String) if source.titles is None else source.titles
    return source.items.to_frame("item").with_columns(title=titles)
