"""Every object's nearest: the engine on each pair of blocks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from suchlike.core.csr import CSR, Integers
from suchlike.data.matrices.interaction_matrix import shared_owners
from suchlike.engine import Search, Sum
from suchlike.engine.lists import rerank
from suchlike.engine.postings import transpose
from suchlike.measures import MeasureConfig, mutual
from suchlike.measures.summed import exclude_self
from suchlike.measures.vocabulary import scope_of, span_of
from suchlike.spark.blocks import Block, in_blocks
from suchlike.spark.cluster import cores
from suchlike.spark.distributed import Distributed
from suchlike.spark.distributed_matrix import DistributedMatrix
from suchlike.spark.ranked import Ranked, best_of


class _Job(NamedTuple):
    similarity: MeasureConfig
    k: int
    dimensions: int
    span: float


def nearest(matrix: DistributedMatrix, similarity: MeasureConfig, k: int) -> Distributed[Ranked]:
    matrix = matrix.normalized(similarity.normalize).weighted(similarity)
    depth = max(k, mutual.DEPTH) if similarity.mutual else k
    depth = min(depth, matrix.shape[0])
    span = np.nan
    if "span" in similarity.declaration.formula:  # which takes a pass of its own
        overall = matrix.by_item.overall()
        span = span_of(np.append(overall.min, overall.max))
    blocks = in_blocks(matrix, depth)
    job = _Job(similarity, depth, matrix.shape[1], span)
    ranked = blocks.against(blocks, partial(_search_block, job))
    if not similarity.mutual:
        return ranked
    return ranked.exchange(blocks.count, _send_ranks).map(partial(_by_mutual_rank, k))


def _search_block(job: _Job, queries: Block, others: Iterator[Block]) -> Ranked:
    count, similarity = Sum(), job.similarity

    @cache
    def people() -> Sum:
        return count if queries.owners is None else shared_owners(queries.rows, queries.owners)

    def among(candidates: Block) -> Ranked:
        is_own = candidates.labels["block"][0] == queries.labels["block"][0]
        x, y = (queries.rows, queries.rows) if is_own else _aligned(queries, candidates)
        scope = scope_of(
            x,
            y,
            count,
            n=job.dimensions,
            span=lambda: job.span,
            precise=similarity.declaration.precise,
            by_column=queries.by_column,
        )
        score = similarity.score(scope, count, people, not (x.sizes().all() and y.sizes().all()))
        exclude = exclude_self(x, None) if is_own else None
        lists = Search(x, y, [score]).top_k(job.k, exclude=exclude, threads=cores())[0]
        return Ranked.of(queries.labels, candidates.labels, lists)

    return best_of(map(among, others), job.k)


def _aligned(first: Block, second: Block) -> tuple[CSR, CSR]:
    """Both on the columns that they share, so that the log's width plays no part.

    Each one's other entries go to a spare column of its own: they meet nothing, but still count
    in their row's statistics. Only there may a row name a column twice.
    """
    shared, *places = np.intersect1d(first.columns, second.columns, True, return_indices=True)

    def renumbered(rows: CSR, at: Integers, spare: int) -> CSR:
        numbers = np.full(rows.width, len(shared) + spare, np.int32)
        numbers[at] = np.arange(len(shared))
        return replace(rows, indices=numbers.take(rows.indices), width=len(shared) + 2)

    return renumbered(first.rows, places[0], 0), renumbered(second.rows, places[1], 1)


class _RemoteRanks(NamedTuple):
    """The ranks of some of a block's rows on the lists of another block."""

    rows: Integers
    listers: pl.DataFrame
    ranks: CSR


def _send_ranks(own: int, ranked: Ranked) -> Iterator[tuple[int, Ranked | _RemoteRanks]]:
    yield own, ranked
    ranks = transpose(mutual.ranks_in(ranked.lists.head(mutual.DEPTH)), cores())
    for (block,), listed in ranked.candidates.with_row_index("at").group_by("block"):
        theirs, listers = ranks.take(listed["at"].cast(pl.Int64).to_numpy()).compacted()
        yield block, _RemoteRanks(listed["row"].to_numpy(), ranked.queries[listers], theirs)


def _by_mutual_rank(k: int, received: list[Ranked | _RemoteRanks]) -> Ranked:
    from scipy import sparse  # slow to import, and each worker would

    (ranked,) = (each for each in received if isinstance(each, Ranked))
    lists, known = ranked.lists, ranked.candidates.select("block", "row").with_row_index("at")
    entries = [np.empty((3, 0), np.int32)]
    for remote in received:
        if isinstance(remote, _RemoteRanks):
            at = remote.listers.join(known, on=["block", "row"], how="left", maintain_order="left")
            columns = at["at"].cast(pl.Int32).fill_null(-1).to_numpy()[remote.ranks.indices]
            rows = remote.rows.repeat(remote.ranks.sizes())
            found = np.array([remote.ranks.values_or_ones(), rows, columns], np.int32)
            entries.append(found[:, columns >= 0])
    ranks, *where = np.hstack(entries)
    returned = CSR.from_scipy(sparse.csr_array((ranks, where), (len(lists), lists.width)))
    scored = mutual.mutual_ranks(lists.head(mutual.DEPTH), cores(), returned)
    best = rerank(scored, k, ranked.precedence(), cores())
    if k > mutual.DEPTH:
        best = mutual.filled(best, np.arange(len(best)), lists)
    return Ranked.of(ranked.queries, ranked.candidates, best)
