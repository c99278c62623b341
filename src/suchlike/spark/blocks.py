"""Cuts a matrix into blocks of whole rows, each about the same work."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from suchlike.core.compiled.pool import split
from suchlike.core.csr import CSR, Integers, running_total
from suchlike.engine.search import tie_order
from suchlike.spark.distributed import Distributed
from suchlike.spark.distributed_matrix import DistributedMatrix, Part


@dataclass(frozen=True, eq=False)
class Block:
    """Items or users, in the order of their ids."""

    # For each row: its `key`, which is an item's number or a user's id; its `popularity`; and
    # the `block` and `row` where it lives.
    labels: pl.DataFrame
    rows: CSR
    columns: Integers  # ascending: what the whole log calls each column
    owners: Integers | None  # of the columns, if they are baskets
    by_column: bool


def in_blocks(matrix: DistributedMatrix, depth: int) -> Distributed[Block]:
    """Small enough for lists of that length, too."""
    cluster, summary = matrix.parts.cluster, matrix.summary
    if matrix.are_users:
        largest = max(e + depth * n for e, n in zip(summary.entries, summary.people, strict=True))
        cuts = math.ceil(largest / cluster.block_size)
        count, send = cuts * matrix.parts.count, partial(_users, cuts, depth)
    else:
        popularity = summary.by_item.count
        count = min(cluster.parts_for(popularity.sum() + depth * len(popularity)), len(popularity))
        send = partial(_items, _partitioned(popularity, count))
    return matrix.parts.exchange(count, send).map_numbered(_joined).kept()


def _partitioned(popularity: Integers, count: int) -> list[Integers]:
    """Each block's items, in snake order of popularity, so that all have about the same work."""
    order, turn = tie_order(popularity), 2 * count
    return [np.sort(np.append(order[b::turn], order[turn - 1 - b :: turn])) for b in range(count)]


def _items(members: list[Integers], shard: int, part: Part) -> Iterator[tuple[int, Block]]:
    first = np.int64(shard) << 32  # which keeps each shard's people apart from all others'
    for block, items in enumerate(members):
        rows, used = part.rows.take(items).compacted()
        owners = None if part.owners is None else first + part.owners[used]
        yield block, Block(pl.DataFrame({"key": items}), rows, first + used, owners, part.by_column)


def _users(cuts: int, depth: int, shard: int, part: Part) -> Iterator[tuple[int, Block]]:
    assert part.users is not None
    for cut, (start, stop) in enumerate(split(running_total(part.rows.sizes() + depth), cuts)):
        rows, used = part.rows.take(np.arange(start, stop)).compacted()
        labels = part.users[start:stop].to_frame("key")
        yield shard * cuts + cut, Block(labels, rows, used, None, part.by_column)


def _joined(number: int, pieces: list[Block]) -> Block:
    rows = CSR.side_by_side([piece.rows for piece in pieces])
    owners = [piece.owners for piece in pieces if piece.owners is not None]
    labels = pieces[0].labels.with_row_index("row")
    return replace(
        pieces[0],
        labels=labels.with_columns(popularity=rows.sizes(), block=number),
        rows=rows,
        columns=np.concatenate([piece.columns for piece in pieces]),
        owners=np.concatenate(owners) if owners else None,
    )
