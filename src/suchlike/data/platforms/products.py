"""Reshapes platforms' catalogues, in which a product and its variants have several rows."""

import re

import polars as pl

from suchlike.data.platforms.reshaping import derived
from suchlike.data.reading.layout import FileLayout
from suchlike.data.reading.names import find
from suchlike.data.reading.table import Table, distinct_names

HANDLE, SKU = "Handle|URL handle", "Variant SKU|SKU"
OPTION = r"(?i)option\d value"
_STOCK = r"(?i)(variant )?inventory (qty|quantity)"
# What a variant that leaves it empty does not take from its product.
_OWN = r"(?i)variant|.*(sku|barcode|gtin|sale|compare|stock|inventory)|id$|option\d value"
_FIELD_TYPE = r":(token|float)(_seq)?$"


def shopify_products(rows: pl.DataFrame, item: str) -> pl.DataFrame:
    """One row for each product or, if the ids are not handles, for each variant."""
    handle, sku = find(rows.columns, HANDLE) or "", find(rows.columns, SKU)
    options = (name for name in rows.columns if re.fullmatch(r"(?i)option\d (name|value)", name))
    rows = rows.with_columns(
        # Shopify's words for a product that has no options, and its guard against spreadsheets.
        *(_text(rows[name]).replace(["Title", "Default Title"], None) for name in options),
        *(_text(rows[name]).str.strip_prefix("'") for name in [sku] if name),
    )
    if item != handle:
        has_no_id = pl.col(item).is_null().all().over(handle) & pl.col(handle).is_first_distinct()
        rows = rows.with_columns(pl.when(has_no_id).then(handle).otherwise(item).alias(item))
        return _inherited(rows, rows.unique(handle, keep="first"), handle, item)

    def merged(name: str) -> pl.Expr:
        cells = pl.col(name).drop_nulls()
        if name == sku or re.fullmatch(OPTION, name):
            return cells.unique(maintain_order=True).str.join("|").replace("", None)
        if re.fullmatch(_STOCK, name):
            stock = cells.cast(pl.Int64, strict=False).clip(0)
            return pl.when(stock.count() > 0).then(stock.sum().cast(rows.schema[name]))
        return cells.first()

    others = (merged(name).alias(name) for name in rows.columns if name != handle)
    return rows.group_by(handle, maintain_order=True).agg(others)[rows.columns]


def woocommerce_products(rows: pl.DataFrame, item: str) -> pl.DataFrame:
    """Gives variations their parent's values, and a whole family one cell under Parent."""
    id, sku, parent = (find(rows.columns, name) or "" for name in ("ID", "SKU", "Parent"))
    rows = rows.with_columns(_text(rows[sku]).fill_null(_text(rows[id])))
    if not parent:
        return rows
    # A parent is named by its SKU, or as "id:100" if it has none.
    sku_of = {f"id:{a}": b for a, b in zip(_text(rows[id]), rows[sku], strict=True)}
    parents = _text(rows[parent]).replace(sku_of).str.strip_prefix("id:")
    is_parent = rows[sku].is_in(parents.drop_nulls().implode()).fill_null(False)
    rows = rows.with_columns(parents.fill_null(rows[sku].set(~is_parent, None)))
    return _inherited(rows, rows.filter(is_parent).unique(parent, keep="last"), parent, item)


def _inherited(rows: pl.DataFrame, products: pl.DataFrame, key: str, item: str) -> pl.DataFrame:
    """Fills each row's empty cells from the product that has the same `key`."""
    own = rows.select(key).join(products, on=key, how="left", maintain_order="left")
    shared = (name for name in rows.columns if name != item and not re.match(_OWN, name))
    return rows.with_columns(rows[name].fill_null(own[name]) for name in shared)


def _text(cells: pl.Series) -> pl.Series:
    """A column as text. A frame may hold whole numbers as floats."""
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def has_typed_names(table: Table, _: FileLayout) -> bool:
    return all(re.search(_FIELD_TYPE, column) for column in table.columns)


def untyped_names(table: Table) -> Table:
    """Renames RecBole's "genre:token_seq" to "genre"."""
    bare = distinct_names(re.sub(_FIELD_TYPE, "", column) for column in table.columns)
    new = dict(zip(table.columns, bare, strict=True))
    return derived(table, table.columns, lambda batch: batch.frame.rename(new))
