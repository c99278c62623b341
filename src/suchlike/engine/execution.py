"""Executes a plan: cuts the work into chunks and gives each thread its own memory."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import aligned_zeros
from suchlike.core.csr import running_total
from suchlike.engine import dense_blocks
from suchlike.engine.dense_blocks import TOTALS_BYTES, Encoding, Side
from suchlike.engine.disjoint import Orderings
from suchlike.engine.head import BLOCK, Head
from suchlike.engine.plan import PANEL_BYTES, Job, Plan
from suchlike.engine.postings import Postings
from suchlike.engine.program import Program
from suchlike.engine.pruning import Pruning
from suchlike.engine.results import Lists
from suchlike.engine.sweep import Queries, Sums, Workspace, sweep
from suchlike.engine.terms import Sum

_MIN_CHUNK, _MAX_CHUNK = 5e5, 2e8  # nanoseconds
_BAND_ENTRIES = 1 << 24  # of the lists that are written before their gaps are closed


@dataclass(frozen=True)
class Execution:
    job: Job
    plan: Plan
    queries: Queries
    sums: Sums
    postings: Postings
    orderings: Orderings
    pruning: Pruning
    program: Program
    k: int
    lists: Lists
    workspaces: pool.Spares[Workspace]
    threads: int

    def run(self) -> None:
        plan, count = self.plan, len(self.queries.order)
        wide = any(encoding.wide for encoding in self._encodings)
        first_band = Head.of(len(self.job.sums), plan.blocks, plan.band, wide, plan.mirrored)
        band = plan.band if plan.blocks else _BAND_ENTRIES // max(self.k, 1) + 1
        with progress.task("Finding neighbours", plan.cost) as advance:
            for start in range(0, count, band):
                stop, head = min(start + band, count), first_band.from_turn(start)
                for share in (
                    self._add_up_head(start, stop, head) if plan.blocks or count > 1 else ()
                ):
                    advance(share * plan.panel_cost * (stop - start) / count)
                for cost in self._sweep(start, stop, head):
                    advance(cost)
                self.lists.compact(start, stop)

    @cached_property
    def _encodings(self) -> Sequence[Encoding]:
        # With no head the panel kernel still runs, on nothing, so that the first run compiles
        # all that later ones need.
        return (
            self.job.encodings()
            if self.plan.blocks and self.job.encodings
            else [Encoding.of(Sum(), 0)]
        )

    @cached_property
    def _panel_bytes(self) -> int:
        line = max(encoding.line_bytes for encoding in self._encodings)
        return self.job.candidates.width * line if self.plan.blocks else 1

    @cached_property
    def _blank_panels(self) -> pool.Spares[NDArray[np.uint8]]:
        return pool.Spares(partial(aligned_zeros, self._panel_bytes + TOTALS_BYTES, np.uint8))

    def _add_up_head(self, start: int, stop: int, head: Head) -> Iterator[float]:
        """Yields the share of the band's panel work that each chunk did."""
        job, blanks = self.job, self._blank_panels
        before = running_total(job.queries.sizes()[self.queries.order[start:stop]] + 1)
        firsts = np.arange(self.plan.blocks) * BLOCK * self.plan.mirrored
        work = running_total(before[-1] - before[firsts])
        parts = self._parts(self.plan.panel_cost * (stop - start) / len(job.queries), 8)
        chunks = []
        for low, high in pool.split(work, parts):
            share, first = (work[high] - work[low]) / work[-1], int(firsts[low])
            pieces = pool.split(before[first:] - before[first], math.floor(share * parts))
            first += start
            chunks += [(low, high, first + a, first + b, share / len(pieces)) for a, b in pieces]

        def add_up(chunk: tuple[int, int, int, int, float]) -> float:
            with blanks.borrow() as blank:
                for row, (total, encoding) in enumerate(
                    zip(job.sums, self._encodings, strict=False)
                ):
                    queries = Side.of(self.queries.order, job.queries, total.query_values)
                    candidates = Side.of(job.order, job.candidates, total.candidate_values)
                    dense_blocks.add_up(*chunk[:4], row, encoding, queries, candidates, blank, head)
            return chunk[4]

        threads = min(self.threads, PANEL_BYTES // self._panel_bytes)
        return pool.as_done(add_up, chunks or [(0, 0, 0, 0, 0.0)], threads)

    def _sweep(self, start: int, stop: int, head: Head) -> Iterator[float]:
        """Yields the planned cost of each chunk."""
        before = running_total(self.plan.costs[self.queries.order[start:stop]])
        given = (
            self.queries,
            self.sums,
            head,
            self.postings,
            self.orderings,
            self.pruning,
            self.program,
            self.job.order,
        )

        def work(chunk: tuple[int, int]) -> float:
            with self.workspaces.borrow() as space:
                sweep(start + chunk[0], start + chunk[1], self.plan.scan, *given, space, self.lists)
            return float(before[chunk[1]] - before[chunk[0]])

        return pool.as_done(work, pool.split(before, self._parts(before[-1], 32)), self.threads)

    def _parts(self, cost: float, per_thread: int) -> int:
        """Enough chunks to share evenly and to stop soon on Ctrl-C, each worth handing over."""
        return round(cost / min(max(cost / (per_thread * self.threads), _MIN_CHUNK), _MAX_CHUNK))
