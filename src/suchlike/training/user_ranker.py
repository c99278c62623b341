"""Refreshes the ranker of a model that release 0.2 fitted with --thorough."""

from dataclasses import replace

from suchlike.recommenders.features.columns import ColumnFeatures
from suchlike.recommenders.features.history.tables import (
    Histories,
    HistoryTables,
    catalog_neighbors,
)
from suchlike.recommenders.user_ranker import UserRanker


def refit_user_ranker(
    ranker: UserRanker,
    histories: Histories,
    columns: ColumnFeatures | None,
    size: int,
    *,
    seed: int = 0,
    threads: int = 1,
) -> UserRanker:
    """With tables from newer histories, and the same scorer."""
    catalog = None
    if columns and "catalog" in ranker.tables.nearest:
        catalog = catalog_neighbors(columns, histories.rows.column_sizes(), 50, threads)
    tables = HistoryTables.fit(histories, histories.neighbors(threads), catalog, seed, threads)
    return replace(ranker, tables=tables, size=size)
