"""Every user's recommendations: each block of users against the table of neighbours, in strips.

A strip holds all the table's entries for some candidates, so their scores come out whole.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl
from pyspark import RDD, Broadcast

from suchlike.core.csr import CSR, Integers, union
from suchlike.engine import top_products
from suchlike.spark.blocks import Block, in_blocks
from suchlike.spark.distributed_matrix import DistributedMatrix
from suchlike.spark.ranked import Ranked, best_of, in_item_order
from suchlike.spark.shuffle import block_size, cores, exchange, stream_against


class _Strip(NamedTuple):
    """Its candidates are the items whose number leaves this remainder."""

    remainder: int
    table: CSR


def recommend(
    histories: DistributedMatrix, neighbors: "RDD[Ranked]", k: int, popularity: Integers, n: int
) -> "RDD[Ranked]":
    context, items = neighbors.context, len(popularity)
    count, n = min(math.ceil(items * min(k, items) / block_size()), items), min(n, items)
    strips = exchange(neighbors, count, partial(_cut, count, items)).map(_strip)
    work = partial(_for_block, context.broadcast(popularity), count, n)
    return stream_against(in_blocks(histories, n), strips, work)


def _cut(
    count: int, items: int, _: int, ranked: Ranked
) -> Iterator[tuple[int, tuple[Integers, _Strip]]]:
    lists = ranked.by_item_number(items)
    for remainder in range(count):
        strip = _Strip(remainder, _in_strip(lists, remainder, count))
        yield remainder, (ranked.queries["key"].to_numpy(), strip)


def _strip(pieces: list[tuple[Integers, _Strip]]) -> _Strip:
    table = in_item_order([(queries, strip.table) for queries, strip in pieces])
    return pieces[0][1]._replace(table=table)


def _in_strip(rows: CSR, remainder: int, count: int) -> CSR:
    rows = rows.where(rows.indices % count == remainder)
    return replace(
        rows, indices=rows.indices // count, width=len(range(remainder, rows.width, count))
    )


def _for_block(
    popularity: "Broadcast[Integers]", count: int, n: int, users: Block, strips: Iterator[_Strip]
) -> Ranked:
    everyone = pl.DataFrame({"popularity": popularity.value}).with_row_index("key")
    items = users.columns.astype(np.int32)[users.rows.indices]
    own = replace(users.rows, indices=items, width=len(everyone))
    seen = own if users.not_liked is None else union([own, users.not_liked])

    def among(strip: _Strip) -> Ranked:
        candidates = everyone.gather_every(count, strip.remainder)
        lists = top_products(
            own,
            strip.table,
            n,
            exclude=_in_strip(seen, strip.remainder, count),
            popularity=candidates["popularity"].to_numpy(),
            threads=cores(),
        )
        return Ranked.of(users.labels, candidates, lists)

    return best_of(map(among, strips), n)
