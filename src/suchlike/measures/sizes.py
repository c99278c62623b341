"""Builds a table of neighbours, after checking that it will fit in memory."""

from dataclasses import replace

import numpy as np

from suchlike.core import memory
from suchlike.core.csr import CSR
from suchlike.data.matrices.interaction_matrix import InteractionMatrix
from suchlike.engine import Signal
from suchlike.evaluation.significance import estimate
from suchlike.measures.config import MeasureConfig
from suchlike.measures.mutual import DEPTH, MutualRank

_ENTRY_BYTES = 8
_MUTUAL_ENTRY_BYTES = 24  # the lists, their ranks, those transposed, and the new scores
_SMALL = 32 << 20  # bytes, for which asking what is free would slow the search
_SAMPLED_LISTS, _SAMPLED_ENTRIES = 2000, 2_000_000


def all_nearest(
    similarity: MeasureConfig, objects: InteractionMatrix, k: int, threads: int | None
) -> CSR:
    """Every object's k nearest neighbours. Raises before the search if they will not fit."""
    objects = objects.twin()
    plain = replace(similarity, mutual=False).fit(objects)
    depth, size = (DEPTH, _MUTUAL_ENTRY_BYTES) if similarity.mutual else (k, _ENTRY_BYTES)
    count = len(objects)
    most = size * count * min(depth, count)
    if most > _SMALL and most > memory.available():  # but many a list is short
        remedy = "--no-mutual" if similarity.mutual else "a smaller -k"
        memory.require(
            size * fewest_entries(plain, count, depth, threads),
            f"Keeping {depth:,} neighbours for each of {count:,} "
            f"{'users' if objects.are_users else 'items'}",
            f"Use {remedy}, a higher --min-overlap or fewer events, or fit on a cluster (--spark).",
        )
    signal = MutualRank(plain, objects.rows.sizes()) if similarity.mutual else plain
    return signal.top_k(k, threads=threads)


def fewest_entries(signal: Signal, count: int, k: int, threads: int | None) -> float:
    """A lower bound on the entries in all `count` lists, estimated from a fixed sample."""
    lists = np.clip(_SAMPLED_ENTRIES // k, 10, _SAMPLED_LISTS)
    sample = np.random.default_rng(0).integers(count, size=lists)
    return count * estimate(signal.top_k(k, sample, threads=threads).sizes() * 1.0).low
