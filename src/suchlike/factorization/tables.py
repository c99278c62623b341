"""Reads the files of `suchlike fm`: ratings joined to user and item tables, or sparse lines."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.csr import CSR
from suchlike.core.errors import InputError
from suchlike.data.formats.files import find_files
from suchlike.data.parsing.cells import read_ids, read_numbers, read_text
from suchlike.data.reading import names
from suchlike.data.reading.layout import FileLayout, Layout
from suchlike.data.reading.roles import Roles
from suchlike.data.reading.sources import open_tables, own_names
from suchlike.data.reading.table import Batch, Table, counted, listed
from suchlike.data.sparse_files import SparseFile, read_sparse
from suchlike.factorization.frames import kind_of

_SPARSE_LINE = re.compile(rb"(?m)^(\xef\xbb\xbf)?\s*[-+.\d]+[ \t]+(qid|\d+)(:\d+)?:[-+.\deE]+\s")
_TARGET = (names.RATING | {"label", "target", "y", "click", "clicked", "liked"}, *names.VALUE)
_MAX_CODES = 32  # a column of integers with more values than this, and no id's name, is a number
_ID_NAME = r"(?i).*(id|code|key|zip|sku|no|nr)"


@dataclass(frozen=True, eq=False)
class Sample:
    X: pl.DataFrame | SparseFile
    y: NDArray[np.float32] | None

    def take(self, rows: NDArray[np.bool_]) -> Self:
        y = None if self.y is None else self.y[rows]
        if isinstance(self.X, pl.DataFrame):
            return replace(self, X=self.X.filter(rows), y=y)
        matrix, fields = self.X.X, self.X.fields
        kept = CSR.from_scipy(matrix).take(np.flatnonzero(rows)).to_scipy()
        fields = None if fields is None else fields[np.repeat(rows, np.diff(matrix.indptr))]
        return replace(self, X=SparseFile(kept, self.X.y[rows], fields), y=y)


@dataclass(frozen=True, kw_only=True)
class _SideLayout(FileLayout):
    """A table of users or of items."""

    role: str
    user: str | None = None
    item: str | None = None

    def columns(self) -> dict[str, Any]:
        return {self.role: self.user or self.item}

    def flag(self, setting: str) -> str:
        return f"--{self.role}s-{'id' if setting == self.role else setting}"


def read_sample(
    files: Sequence[str],
    *,
    users: str | None = None,
    items: str | None = None,
    wanted: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    **overrides: Any,
) -> Sample:
    """Read rows and targets from files.

    `wanted` names the columns of a trained model. Without it, all are read and y is required.
    """
    if _is_sparse(files):
        if users or items:
            raise InputError("libsvm and libffm lines have no ids to join --users or --items on.")
        read = read_sparse(files)
        return Sample(read, read.y)
    sides = {
        role: (path, _side_layout(role, overrides))
        for role, path in (("user", users), ("item", items))
    }
    layout = Layout.of(**overrides)
    tables = open_tables(list(files), layout)
    roles = _roles(tables[0], layout, is_training=wanted is None)
    frame, y = _read(tables, roles, layout.decimal, is_training=wanted is None)
    for role, (path, side_layout) in sides.items():
        if path:
            roles.require(role)
            frame = _joined(frame, open_tables(path, side_layout), side_layout)
    if wanted is not None:
        if missing := [name for name in wanted if name not in frame.columns]:
            raise InputError(
                f"The model was trained with {listed(missing)}, which these files lack. "
                "Pass --users and --items as you did to train it."
            )
        return Sample(frame.select(wanted), y)
    if unknown := [name for name in ignore if name not in frame.columns]:
        raise InputError(
            f"--ignore names {listed(unknown)}. The fields are {listed(frame.columns)}."
        )
    return Sample(frame.drop(ignore), y)


def guess_kinds(frame: pl.DataFrame, given: Mapping[str, str]) -> dict[str, str]:
    """Guess each column's kind from its cells, since text files do not mark numbers."""
    kinds = {}
    for cells in frame:
        is_id = cells.name in ("user", "item")
        kinds[cells.name] = "category" if is_id else kind_of(cells)
        if kinds[cells.name] == "category" and not is_id and not cells.dtype.is_nested():
            values = cells.drop_nulls().unique()
            numbers = values.cast(pl.String).cast(pl.Float64, strict=False)
            is_measured = len(values) > _MAX_CODES or (numbers % 1 != 0).any()
            # Most, so that one bad cell is reported and does not turn its column into categories.
            is_numeric = numbers.null_count() * 3 <= len(values)
            if is_numeric and is_measured and not re.fullmatch(_ID_NAME, cells.name):
                kinds[cells.name] = "number"
    return kinds | dict(given)


def _is_sparse(files: Sequence[str]) -> bool:
    if not all(Path(name).is_file() or Path(name).is_dir() for name in files):
        return False  # a pipe can be read only once, so it is taken for a table
    first = next(find_files([Path(name) for name in files]))
    return bool(_SPARSE_LINE.search(next(first.blocks(), b"")[: 1 << 16] + b"\n"))


def _side_layout(role: str, overrides: dict[str, Any]) -> _SideLayout:
    settings = ("header", "separator", "encoding", "sheet")
    given = {name: overrides.pop(f"{role}s_{name}", None) for name in settings}
    given[role] = overrides.pop(f"{role}s_id", None)
    return _SideLayout(role=role, **given)


def _roles(table: Table, layout: Layout, *, is_training: bool) -> Roles:
    roles = Roles(table, layout)
    if table.has_header:
        for role, tiers in ("user", names.USER), ("item", names.ITEM), ("value", _TARGET):
            roles.guess(role, tiers)
        roles.guess("time", names.TIME, ask=False)
    else:
        for role in ("user", "item", "value", "time")[: 4 if len(table.columns) == 4 else 3]:
            roles.take_next(role)
    if is_training:
        roles.require("value")
    if roles.chosen:
        progress.note(roles.note())
    return roles


def _read(
    tables: list[Table], roles: Roles, decimal: str | None, *, is_training: bool
) -> tuple[pl.DataFrame, Any]:
    """The user, the item and the other columns; the target and the time are no fields."""
    ids: list[str] = [role for role in ("user", "item") if role in roles.chosen]
    fields: dict[str, str] = {role: roles.chosen[role] for role in ids}
    fields |= {f"{name}_" if name in ids else name: name for name in roles.free()}
    target = [roles.chosen["value"]] if "value" in roles.chosen else []
    frames, targets, skipped = [], [], 0
    for table in tables:
        own = own_names(table, [*fields.values(), *target])
        for whole in table.batches(own):
            kept = filled = whole.frame.filter(
                pl.any_horizontal(*(_is_filled(whole.frame[c]) for c in own))
            )
            for column in own[: len(ids) * is_training]:
                kept = kept.filter(_is_filled(kept[column]))
            batch, skipped = Batch(table, kept), skipped + len(filled) - len(kept)
            frames.append(_cells(batch, dict(zip(fields, own, strict=False)), ids, decimal))
            if target:
                targets.append(read_numbers(batch, own[-1], decimal, "Correct or remove that row."))
    if not sum(map(len, frames)):
        raise InputError(f"{tables[0].name} has no rows with fields.")
    for note in dict.fromkeys(note for table in tables for note in table.notes):
        progress.note(note)
    if skipped:
        progress.note(f"Skipped {counted(skipped, 'row')} with an empty id.")
    return pl.concat(frames, how="vertical_relaxed"), np.concatenate(targets) if target else None


def _is_filled(cells: pl.Series) -> pl.Series:
    is_text = cells.dtype == pl.String
    return cells.str.contains(r"\S").fill_null(False) if is_text else cells.is_not_null()


def _cells(
    batch: Batch, columns: dict[str, str], ids: Sequence[str], decimal: str | None = None
) -> pl.DataFrame:
    """A column as polars should hold it: text as categories, in four bytes a cell."""
    read = {}
    for name, column in columns.items():
        cells = batch.frame[column]
        if name in ids:
            cells = read_ids(batch, column)
        elif cells.dtype == pl.String:
            cells = read_text(batch, column)
            if decimal == "," or (decimal is None and batch.table.may_group_with_points):
                cells = cells.str.replace(r"^([-+]?\d*),(\d+)$", "${1}.${2}")
        read[name] = cells.cast(pl.Categorical) if cells.dtype == pl.String else cells
    return pl.DataFrame(read)


def _joined(frame: pl.DataFrame, tables: list[Table], layout: _SideLayout) -> pl.DataFrame:
    role, roles = layout.role, Roles(tables[0], layout)
    if tables[0].has_header:
        roles.guess(role, (*(names.USER if role == "user" else names.ITEM), frozenset({"id"})))
    roles.take_next(role)
    columns = {role: roles.chosen[role]} | {f"{role}.{name}": name for name in roles.free()}
    parts = []
    for table in tables:
        own = own_names(table, columns.values())
        parts += [
            _cells(b, dict(zip(columns, own, strict=True)), [role]) for b in table.batches(own)
        ]
    if not parts:
        raise InputError(f"{tables[0].name} has no rows.")
    side = pl.concat(parts, how="vertical_relaxed").unique(role, keep="last", maintain_order=True)
    matched = int(frame[role].is_in(side[role].implode()).sum())
    progress.note(
        f"{tables[0].name} describes the {role} of {matched:,} of {counted(len(frame), 'row')}."
    )
    return frame.join(side, on=role, how="left", maintain_order="left")
