"""Joins two sets of events, two catalogues or two sets of labels, and takes ids out of them."""

from dataclasses import replace
from os import PathLike
from typing import Any

import numpy as np
import polars as pl

from suchlike.core.errors import InputError
from suchlike.data import Catalog, Events, Labels, Layout, Source
from suchlike.data.dataset import UNKNOWN, columns_holding, labels_frame, positions
from suchlike.data.event_log import read_tables
from suchlike.data.events import COLUMNS, GUEST, NUMBERED
from suchlike.data.names import plain
from suchlike.data.sources import open_tables
from suchlike.data.table import listed


def read_export(source: Source, old: Events, **overrides: Any) -> Events:
    """Events to merge. A row with no time gets the one that it has if `old` holds it already."""
    layout = Layout.of(**overrides)
    return read_tables(open_tables(source, layout), layout, old if len(old) else None)


def merge_events(old: Events, new: Events) -> Events:
    """The old rows, then the new ones that they lack.

    A row that one export has m times and the other n times counts max(m, n) times.
    """
    if not len(old):
        return new
    _check_alike(old, new)
    names = [name for name in COLUMNS if getattr(old, name) is not None]
    before, after = ({name: getattr(events, name) for name in names} for events in (old, new))
    changed: dict[str, Any] = {}
    for name in set(names) & set(NUMBERED):
        tables = getattr(old, f"{name}s"), getattr(new, f"{name}s")
        ids = changed[f"{name}s"] = pl.concat(tables).unique().sort()
        for columns, table in zip((before, after), tables, strict=True):
            columns[name] = np.append(positions(table, ids), np.int32(GUEST))[columns[name]]

    incoming, repeat = pl.DataFrame(after), pl.int_range(pl.len()).over(names).alias("repeat")
    # Most old rows cannot be among the new, and joining them all would take much memory.
    near = np.isin(before["user"], after["user"], kind="table")
    if "time" in names:
        near &= before["time"] >= after["time"].min()
    known = pl.DataFrame({name: column[near] for name, column in before.items()})
    known = known.join(incoming, on=names, how="semi").with_columns(repeat)
    fresh = incoming.with_columns(repeat).join(
        known, on=[*names, "repeat"], how="anti", maintain_order="left"
    )
    changed |= {name: np.concatenate([before[name], fresh[name].to_numpy()]) for name in names}
    titled = [
        pl.DataFrame({"item": e.items, "title": e.titles})
        for e in (old, new)
        if e.titles is not None
    ]
    if titled:
        titles = pl.concat(titled).drop_nulls().unique("item", keep="last", maintain_order=True)
        changed["titles"] = (
            changed["items"]
            .to_frame("item")
            .join(titles, on="item", how="left", maintain_order="left")["title"]
        )
    return replace(old, **changed)


def _check_alike(old: Events, new: Events) -> None:
    for name in COLUMNS:
        had, has = (getattr(events, name) is not None for events in (old, new))
        flag = "--event-type" if name == "type" else f"--{name}"
        if had and not has:
            raise InputError(
                f"The model's events have a {name}, and the new ones none. Name it with {flag}."
            )
        if has and not had:
            raise InputError(
                f"The new events have a {name}, and the model's none. Pass {flag} none."
            )
    if old.kind != new.kind:
        raise InputError(
            f"The model's values are of another kind. If these are alike, pass "
            f"--value-kind {old.kind}."
        )


def merge_catalogs(old: Catalog | None, new: Catalog, source: Source) -> Catalog:
    if old is None:
        return new
    new = replace(new, table=new.table.rename(_respelt(new.table.columns, old.table.columns)))
    new = _completed(new, old, str(source) if isinstance(source, (str, PathLike)) else "The table")
    kept = some_of_catalog(old, ~old.items.is_in(new.items.implode()))
    items = pl.concat([kept.items, new.items])
    try:
        table = pl.concat([kept.table, new.table.select(old.table.columns)], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(
            f"The new catalogue rows hold other types than the model's: {error}"
        ) from None
    titles = pl.concat(
        [
            pl.Series(dtype=pl.String).clear(len(c)) if c.titles is None else c.titles
            for c in (kept, new)
        ]
    )
    order = items.arg_sort()
    return Catalog(items.gather(order), table[order], titles.gather(order))


def _completed(new: Catalog, old: Catalog, name: str) -> Catalog:
    """With the columns that it lacks: the old cells of a listed item, and none for a new one."""
    if extra := [column for column in new.table.columns if column not in old.table.columns]:
        raise InputError(
            f"{name} has columns that the model's catalogue lacks: {listed(extra, len(extra))}. "
            "Leave them out, or run `suchlike fit` again."
        )
    absent = [column for column in old.table.columns if column not in new.table.columns]
    if not absent:
        return new
    ids = columns_holding(old, old.items)
    is_by_position = all(column.isdigit() for column in old.table.columns)
    if is_by_position or (ids and set(ids) <= set(absent)):  # the cells could land anywhere
        needed = absent if is_by_position else ids
        raise InputError(f"{name} needs these columns of the model's catalogue: {listed(needed)}.")
    rows = pl.Series(positions(new.items, old.items)).replace(UNKNOWN, None)
    titles, titled = new.titles, set(columns_holding(old, old.titles))
    # Without the column of titles, the reader may have taken another for it, such as a description.
    if old.titles is not None and (titles is None or (titled and titled <= set(absent))):
        titles = old.titles.gather(rows)
    cells = [old.table[column].gather(rows) for column in absent]
    return replace(new, table=new.table.hstack(cells), titles=titles)


def _respelt(names: list[str], known: list[str]) -> dict[str, str]:
    """The known names for those that differ from them only in case, spaces or punctuation."""
    theirs, ours = (
        {plain(n): n for n in a if n not in b} for a, b in ((names, known), (known, names))
    )
    return {theirs[key]: ours[key] for key in theirs.keys() & ours}


def merge_labels(old: Labels | None, new: Labels) -> Labels:
    """A new judgement of a pair replaces the old one."""
    frame = pl.concat(
        [labels_frame(each) for each in (old, new) if each is not None], how="diagonal"
    )
    pair = [name for name in frame.columns if name.endswith("item")]
    columns: dict[str, Any] = frame.unique(pair, keep="last", maintain_order=True).to_dict()
    return Labels(**columns)


def some_of_catalog(catalog: Catalog, keep: pl.Series) -> Catalog:
    titles = None if catalog.titles is None else catalog.titles.filter(keep)
    return Catalog(catalog.items.filter(keep), catalog.table.filter(keep), titles)
