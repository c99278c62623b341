"""Reads labels: which items someone has judged to be alike."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data.labels import Labels
from suchlike.data.parsing.cells import read_ids, read_numbers, read_text
from suchlike.data.reading.columns import label_roles
from suchlike.data.reading.layout import LabelsLayout, Source
from suchlike.data.reading.sources import open_tables, own_names
from suchlike.data.reading.table import Batch, counted

_IDS = ("item", "similar_item", "less_similar_item")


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
                pl.Series(role, _grades(pairs, column, may_be_empty=role == "label"))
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
    if "label" in labels and (empty := int(labels["label"].is_nan().sum())):
        notes.append(
            f"An empty label withdraws any earlier one of its pair: {counted(empty, 'row')}."
        )
    if skipped:
        notes.append(f"Skipped {counted(skipped, 'row')} with an empty id.")
    return Labels(**labels.to_dict(), notes=tuple(notes))


def _grades(batch: Batch, column: str, *, may_be_empty: bool) -> NDArray[np.float32]:
    is_read = read_text(batch, column).is_not_null() | (not may_be_empty)
    grades = np.full(len(is_read), np.nan, np.float32)
    if is_read.any():
        filled = Batch(batch.table, batch.frame.filter(is_read))
        grades[is_read.to_numpy()] = read_numbers(
            filled, column, None, "Correct it or remove the row."
        )
    return grades
