"""Google Analytics 4's export to BigQuery, nested or flat."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from suchlike.data.parsing.cells import read_ids
from suchlike.data.platforms.reshaping import derived
from suchlike.data.reading.names import find
from suchlike.data.reading.table import Batch, Table

_FLAT = {
    "event_name": "event_name",
    "user_id": "user_id",
    "user_pseudo_id": "user_pseudo_id",
    "item_id": "item_id|items.item_id",
    "item_name": "item_name|items.item_name",
    "transaction_id": "transaction_id|ecommerce.transaction_id",
    "ga_session_id": "ga_session_id|session_id",
}
_NESTED = {
    "items": pl.List(pl.Struct({"item_id": pl.String, "item_name": pl.String})),
    "ecommerce": pl.Struct({"transaction_id": pl.String}),
    "event_params": pl.List(
        pl.Struct({"key": pl.String, "value": pl.Struct({"int_value": pl.String})})
    ),
}
_IMPRESSIONS = ["view_item_list", "view_promotion", "view_search_results"]


def flatten(table: Table) -> Table:
    """One row for each item of an event, with the same columns whatever the export's form."""
    own = {name: find(table.columns, _FLAT.get(name, name)) for name in (*_FLAT, *_NESTED)}
    if table.has_optional_keys:  # BigQuery's JSON omits what is null
        own = {name: column or name for name, column in own.items()}
    flat = derived(table, [*filter(None, own.values())], partial(_flattened, own))

    def read(columns: Sequence[str], rest: bool) -> Iterator[pl.DataFrame]:
        has_item, type = pl.coalesce("item_id", "item_name").is_not_null(), pl.col("event_name")
        purchases, refunded = [], set()
        signed_in = None
        if own["user_id"] and len(sign_ins := _sign_ins(flat)):
            table.devices.append(sign_ins.select(user="user_id", device="user_pseudo_id"))
            # Where a session names just one user, its events before signing in are theirs too.
            signed_in = sign_ins.drop("user_pseudo_id").drop_nulls()
            signed_in = signed_in.unique("ga_session_id", keep="none")
        for frame in flat.read(list(dict.fromkeys([*columns, *_FLAT])), rest):
            if signed_in is not None:
                sessions = frame.select("ga_session_id")
                users = sessions.join(
                    signed_in, on="ga_session_id", how="left", maintain_order="left"
                )
                frame = frame.with_columns(users["user_id"].fill_null(frame["user_id"]))
            purchases.append(frame.filter(has_item, type == "purchase"))
            refunded |= set(
                frame.filter(~has_item, type == "refund")["transaction_id"].drop_nulls()
            )
            yield frame.filter(has_item)
        if refunded:  # a refund that lists no items is of its whole transaction
            lines = pl.concat(purchases).filter(pl.col("transaction_id").is_in(refunded))
            yield lines.with_columns(event_name=pl.lit("refund"))

    return replace(flat, read=read)


def _sign_ins(flat: Table) -> pl.DataFrame:
    """Each session that names a user, with that user and its device."""
    columns = ["ga_session_id", "user_id", "user_pseudo_id"]
    is_named = pl.col("user_id") != pl.col("user_pseudo_id")
    parts = [frame.filter(is_named).select(columns).unique() for frame in flat.read(columns, False)]
    return pl.concat(parts).unique() if parts else pl.DataFrame()


def _flattened(own: dict[str, str | None], batch: Batch) -> pl.DataFrame:
    """`own` has the export's name for each column, if it has that column."""
    nothing = pl.Series(dtype=pl.String).clear(len(batch.frame))
    frame = batch.frame.with_columns(
        *((read_ids(batch, c) if (c := own[name]) else nothing).alias(name) for name in _FLAT),
        *(_typed(batch.frame[c] if (c := own[name]) else nothing, name) for name in _NESTED),
    )
    frame = frame.filter(~pl.col("event_name").is_in(_IMPRESSIONS).fill_null(False))
    param = pl.element().filter(pl.element().struct["key"] == "ga_session_id")
    session = pl.col("event_params").list.eval(param.struct["value"].struct["int_value"])
    frame = frame.with_columns(pl.col("ga_session_id").fill_null(session.list.first()))
    frame = (
        frame.drop("event_params")
        .explode("items", empty_as_null=True)
        .with_columns(
            _if_set("item_id", pl.col("items").struct["item_id"]),
            _if_set("item_name", pl.col("items").struct["item_name"]),
            _if_set("transaction_id", pl.col("ecommerce").struct["transaction_id"]),
            user_id=pl.coalesce(_if_set("user_id"), "user_pseudo_id"),
            # A session's id is the second at which it began, and so is unique only to its device.
            ga_session_id=pl.concat_str("user_pseudo_id", "ga_session_id", separator="."),
        )
    )
    return frame.drop("items", "ecommerce", *{c for name, c in own.items() if c and c != name})


def _typed(cells: pl.Series, name: str) -> pl.Series:
    """A nested column with just the fields that we read, whether it is typed or JSON text."""
    if cells.dtype == pl.String:
        return cells.replace("", None).str.json_decode(_NESTED[name]).alias(name)
    return cells.cast(_NESTED[name], strict=False).alias(name)


def _if_set(column: str, *others: pl.Expr) -> pl.Expr:
    return pl.coalesce(column, *others).replace(["(not set)", ""], None)
