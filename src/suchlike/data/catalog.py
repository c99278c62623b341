"""A catalogue: one row for each item."""

from dataclasses import dataclass

import polars as pl

from suchlike.data.platforms.registry import catalog_platform
from suchlike.data.reading import names
from suchlike.data.reading.names import find


@dataclass(frozen=True, eq=False)
class Catalog:
    items: pl.Series  # distinct ids, sorted as text
    table: pl.DataFrame  # every column, aligned with items
    titles: pl.Series | None = None
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.items)

    @property
    def variant_of(self) -> str | None:
        """The column in which a product's variants share a cell, if some product has several."""
        column = grouping(self.table.columns)
        has_variants = column and self.table[column].drop_nulls().is_duplicated().any()
        return column if has_variants else None


def grouping(columns: list[str]) -> str | None:
    """The column that a platform or a usual name marks as grouping variants."""
    if (platform := catalog_platform(columns)) and platform.variant_of:
        return find(columns, platform.variant_of)
    return next((column for column in columns if names.plain(column) in names.VARIANT_OF), None)
