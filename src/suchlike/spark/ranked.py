"""One block's lists, and how partial lists become the whole log's."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from suchlike.core.csr import CSR, Integers, running_total
from suchlike.engine.lists import rerank
from suchlike.recommenders.protocols import Mask
from suchlike.spark.cluster import cores


class Ranked(NamedTuple):
    """The queries and the candidates are labelled as a block's rows are."""

    queries: pl.DataFrame
    candidates: pl.DataFrame
    lists: CSR

    @classmethod
    def of(cls, queries: pl.DataFrame, candidates: pl.DataFrame, lists: CSR) -> "Ranked":
        """Keeps only the candidates that are listed."""
        lists, listed = lists.compacted()
        return cls(queries, candidates[listed], lists)

    def by_item_number(self, items: int) -> CSR:
        """The lists, if their candidates are items."""
        numbers = self.candidates["key"].to_numpy().astype(np.int32)
        return replace(self.lists, indices=numbers[self.lists.indices], width=items)

    def precedence(self) -> Integers:
        """Of equal scores, the candidate with the larger of these wins, as on one machine."""
        last_first = pl.arg_sort_by("popularity", "key", descending=[False, True])
        precedence = np.empty(len(self.candidates), np.int64)
        precedence[self.candidates.select(last_first).to_series()] = np.arange(len(precedence))
        return precedence


def best_of(parts: Iterable[Ranked], k: int) -> Ranked:
    """Merges the same queries' lists among different candidates, holding only a few at once."""
    held: list[Ranked] = []
    for part in parts:
        held.append(part)
        if sum(len(each.lists.indices) for each in held) > 2 * k * len(part.queries):
            held = [_merged(held, k)]
    return held[0] if len(held) == 1 else _merged(held, k)


def table_of(blocks: Iterable[Ranked], size: int, wanted: Mask | None = None) -> CSR:
    """Items' lists, with a row for each of `size` items. Those not `wanted` are empty."""
    parts, sizes = [], np.zeros(size, np.int64)
    for block in blocks:
        items, lists = block.queries["key"].to_numpy(), block.by_item_number(size)
        if wanted is not None:
            rows = np.flatnonzero(wanted[items])
            items, lists = items[rows], lists.take(rows)
        parts.append((items, lists))
        sizes[items] = lists.sizes()
    # Filled block by block. Stacking them and then ordering the rows takes 2.5 times the memory.
    indptr = running_total(sizes)
    indices, values = np.empty(indptr[-1], np.int32), np.empty(indptr[-1], np.float32)
    for items, lists in parts:
        places = indptr[items].repeat(lists.sizes()) + lists.position_of_entries()
        indices[places], values[places] = lists.indices, lists.values_or_ones()
    return CSR(indptr, indices, values, size)


def _merged(parts: list[Ranked], k: int) -> Ranked:
    queries, candidates, lists = zip(*parts, strict=True)
    joined = Ranked(queries[0], pl.concat(candidates), CSR.side_by_side(lists))
    best = rerank(joined.lists, k, joined.precedence(), cores())
    return Ranked.of(joined.queries, joined.candidates, best)
