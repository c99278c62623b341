"""Holds the sums of a band of queries with the head: the most popular candidates.

They lie as sum × block of candidates × query × candidate. When the queries are the candidates
and the sums are symmetric, the head is *mirrored*: a block holds only the queries from its own
first candidate on, and a popular query reads the rest of its sums from the other side of the
diagonal. Each pair is then added up once, and over the entries of its less popular member.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned, inner
from suchlike.core.compiled.simd import (
    Pointer,
    at,
    convert,
    load,
    prefetch,
    reinterpret,
    store,
)

BLOCK = 128  # a multiple of every panel's width
MIRRORED_AT_ONCE = 16  # queries: one cache line of each row


class Head(NamedTuple):
    memory: NDArray[np.float32]
    offsets: NDArray[np.int64]  # sum × block: where the query of turn 0 would begin
    wide: bool  # the memory holds float64; never so when mirrored
    mirrored: bool
    queries: int

    @classmethod
    def of(cls, sums: int, blocks: int, band: int, wide: bool, mirrored: bool) -> "Head":
        """Allocate memory for the queries of turns 0 to `band`."""
        if not blocks:
            return cls(np.empty(0, np.float32), np.empty((sums, 0), np.int64), wide, mirrored, band)
        firsts = np.tile(np.arange(blocks) * BLOCK * mirrored, sums)
        ends = (band - firsts).cumsum()
        lines = int((band - firsts).sum()) + 8  # a mirror reads them in eights
        memory = aligned(np.empty, lines * BLOCK * (1 + wide), np.float32)
        return cls(memory, ((ends - band) * BLOCK).reshape(sums, blocks), wide, mirrored, band)

    def from_turn(self, turn: int) -> "Head":
        """The same memory, for the band that begins there."""
        return self._replace(offsets=self.offsets - turn * BLOCK)


@inner
def write(head: Head, index: int, sums: Pointer, count: int, factor: float) -> None:
    """Move float64 sums into the head, and leave zeros."""
    narrow = at(head.memory, 0)
    wide = reinterpret(narrow, np.float64)
    for i in range(0, count, 16):
        some = load(sums, i, 16) * factor
        store(sums, i, simd.filled(0, np.float64, 16))
        if head.wide:
            store(wide, index + i, some)
        else:
            store(narrow, index + i, convert(some, np.float32))


@inner
def read(
    head: Head, turn: int, fresh: bool, mirror: NDArray[Any], cells: Pointer, stride: int
) -> bool:
    """Copy a query's sums from the head into the cells, and return whether they are complete.

    `mirror` keeps the next few queries' sums between calls; it is refilled if `fresh`.
    """
    simd.never_inline()
    memory, (n_sums, blocks) = at(head.memory, 0), head.offsets.shape
    complete = head.mirrored and turn < blocks * BLOCK
    direct = turn // BLOCK + 1 if complete else blocks
    for total in range(n_sums):
        row = at(cells, total * stride)
        for block in range(direct):
            index = head.offsets[total, block] + turn * BLOCK
            for lane in range(0, BLOCK, 16):
                if head.wide:
                    sums = load(reinterpret(memory, np.float64), index + lane, 16)
                else:
                    prefetch(at(memory, index + BLOCK + lane))
                    sums = convert(load(memory, index + lane, 16), np.float64)
                store(row, block * BLOCK + lane, sums)
        if not complete:
            for place in range(direct * BLOCK, stride, 16):
                store(row, place, simd.filled(0, np.float64, 16))
            continue
        kept, own = at(mirror, total * MIRRORED_AT_ONCE * stride), turn % MIRRORED_AT_ONCE
        if fresh or own == 0:
            source = at(memory, head.offsets[total, direct - 1] + turn % BLOCK - own)
            for place in range(direct * BLOCK, head.queries, 8):
                for coming in range(place + 32, place + 40):
                    prefetch(at(source, coming * BLOCK))
                for query in range(0, MIRRORED_AT_ONCE, 8):
                    tile = at(source, place * BLOCK + query)
                    simd.transpose_tile(tile, BLOCK, at(kept, query * stride + place), stride)
        for place in range(direct * BLOCK, stride, 16):
            store(row, place, convert(load(kept, own * stride + place, 16), np.float64))
    return complete
