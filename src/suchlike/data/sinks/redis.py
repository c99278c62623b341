"""One hash in Redis: a field for each query, which holds its list as JSON.

The hash is filled under another name and then renamed, so readers see all of the old one or all
of the new one.
"""

import os
from contextlib import suppress
from typing import Any

import polars as pl

from suchlike.core.errors import InputError
from suchlike.core.urls import Url
from suchlike.data import connections
from suchlike.data.sinks.rows import Rows

_ONLY_FIELD = "all"  # of a table with one list, such as what is trending
_FIELDS_AT_ONCE = 1000
_DRAFT_SECONDS = 3600  # after which the draft of an export that was killed goes away


def check(url: Url, table: str | None) -> None:
    with connections.redis(url, f"write to {url}"):
        pass


def write(rows: Rows, url: Url) -> None:
    lists, action = _lists(rows), f"write {rows.table!r} in {url}"
    draft = f"{rows.table}:draft:{os.urandom(4).hex()}"
    with connections.redis(url, action) as client:
        rows.check_replaces(_count_rows(client, rows))
        try:
            for part in lists.iter_slices(_FIELDS_AT_ONCE):
                client.hset(draft, mapping=dict(part.iter_rows()))
                client.expire(draft, _DRAFT_SECONDS)
            with client.pipeline() as swap:
                swap.watch(draft)
                if swap.hlen(draft) != len(lists):
                    raise InputError(f"Cannot {action}: Redis evicted it. Allow more memory.")
                swap.multi()
                swap.unlink(rows.table)  # which frees it in the background, unlike a rename
                if len(lists):
                    swap.rename(draft, rows.table).persist(rows.table)
                swap.execute()
        finally:
            with suppress(Exception):  # the first fault is the one to report
                client.unlink(draft)


def _lists(rows: Rows) -> pl.DataFrame:
    """Each field and its value."""
    query = list(rows.key[:-1])
    field = pl.concat_str(query, separator=":") if query else pl.lit(_ONLY_FIELD)
    entries = rows.frame.with_columns(entry=pl.struct(pl.exclude(query)).struct.json_encode())
    lists = entries.group_by(field.alias("field")).agg(pl.col("entry").str.join(","))
    return lists.with_columns(pl.format("[{}]", "entry").alias("entry"))


def _count_rows(client: Any, rows: Rows) -> int:
    """The entries in all of the old lists, each of which has one rank."""
    if client.type(rows.table) not in (b"hash", b"none"):
        raise rows.holds_other_data()
    rank, total = f'"{rows.key[-1]}":'.encode(), 0
    for _, entries in client.hscan_iter(rows.table, count=_FIELDS_AT_ONCE):
        if rank not in entries:
            raise rows.holds_other_data()
        total += entries.count(rank)
    return total
