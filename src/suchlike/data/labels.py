"""Reads labels: which items someone has judged to be alike."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.data.cells import read_ids, read_numbers
from suchlike.data.columns import label_roles
from suchlike.data.layout import LabelsLayout, Source
from suchlike.data.sources import open_tables, own_names
from suchlike.data.table import Batch, counted

_IDS = ("item", "similar_item", "less_similar_item")


@dataclass(frozen=True, eq=False)
class Labels:
    """Pairs or triplets, in the order of the file."""

    item: pl.Series
    similar_item: pl.Series
    rank: pl.Series | None = None  # Float32; lower is more alike
    label: pl.Series | None = None  # Float32; higher is more alike
    less_similar_item: pl.Series | None = None  # null in a row that is only a pair
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.item)


def read_labels(source: Source, **overrides: Any) -> Labels:
    """Reads files, a folder, "-" or a frame. `overrides` are LabelsLayout's fields."""
    layout = LabelsLayout.of(**overrides)
    tables = open_tables(source, layout)
    roles = label_roles(tables[0], layout)
    frames, skipped = [], 0
    for table in tables:
        columns = dict(zip(roles.chosen, own_names(table, roles.chosen.values()), strict=True))
        for batch in table.batches(list(columns.values())):
            ids = pl.DataFrame({r: read_ids(batch, c) for r, c in columns.items() if r in _IDS})
            has_item, has_similar = ids["item"].is_not_null(), ids["similar_item"].is_not_null()
            skipped += int((has_item ^ has_similar).sum())
            pairs = Batch(table, batch.frame.filter(has_item & has_similar))
            grades = [
                pl.Series(role, read_numbers(pairs, column, None, "Correct it or remove the row."))
                for role, column in columns.items()
                if role not in _IDS
            ]
            frames.append(ids.filter(has_item & has_similar).with_columns(grades))
    if not any(map(len, frames)):
        raise InputError(f"{tables[0].name} holds no pairs of items.")

    labels = pl.concat(frames, rechunk=True)
    notes = [f"Read {counted(len(labels), 'label')}."]
    notes += dict.fromkeys(note for table in tables for note in table.notes)
    notes += [roles.note(), *roles.unused_note()]
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'row')} with an empty id.")
    return Labels(**labels.to_dict(), notes=tuple(notes))
