"""A fit's inputs in the forms that the learners take. A fit and a loaded model both use these."""

from typing import TYPE_CHECKING

import polars as pl

from suchlike.core.errors import InputError, suggestion
from suchlike.data.dataset import UNKNOWN, Dataset
from suchlike.data.interactions import Interactions
from suchlike.engine import Signal
from suchlike.measures import KNNConfig, MeasureConfig, lin
from suchlike.model.options import FitOptions

if TYPE_CHECKING:
    from suchlike.blending import Evidence
    from suchlike.content import CatalogSignals
    from suchlike.personal import Log


def evidence_of(
    inputs: Dataset,
    matrices: Interactions,
    similarity: MeasureConfig,
    columns: "CatalogSignals | None",
) -> "Evidence":
    from suchlike.blending import Evidence

    rows, owners = matrices.groups if len(inputs.events) else (None, None)
    return Evidence(
        size=len(inputs.items),
        rows=rows,
        owners=owners,
        are_ratings=matrices.are_ratings,
        similarity=None if rows is None else similarity,
        columns=columns,
        catalog_row=inputs.catalog_row,
        labels=inputs.grades,
    )


def log_of(
    inputs: Dataset, matrices: Interactions, recipe: KNNConfig, columns: "CatalogSignals | None"
) -> "Log":
    from suchlike.personal import Log

    return Log(
        histories=matrices.users.rows,
        times=matrices.times(),
        first_stage=recipe,
        columns=columns,
        catalog_row=inputs.catalog_row,
    )


def signal_of_column(inputs: Dataset, request: FitOptions) -> Signal:
    """For the measures that compare one value per item."""
    if inputs.catalog is None or inputs.catalog_row is None:
        raise InputError(
            f"{request.measure} compares a column of a catalogue. Give one with --catalog."
        )
    table, name = inputs.catalog.table, str(request.column)
    if name not in table.columns:
        raise InputError(f"The catalogue has no column {name!r}.{suggestion(name, table.columns)}")
    cells = table[name].gather(pl.Series(inputs.catalog_row).replace(UNKNOWN, None))
    if (
        request.measure == "lin_ordinal"
        and (numbers := cells.cast(pl.Float64, strict=False)).count()
    ):
        cells = numbers
    users = inputs.events.by_user().with_width(len(cells)).column_sizes()
    return lin.BY_NAME[str(request.measure)](cells.to_list(), users)
