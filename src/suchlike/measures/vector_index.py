"""Approximate search among unit vectors, for when comparing every pair would take too long."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers

Matrix = NDArray[np.float32]

MAX_EXACT = 10**12  # multiplications in an exact search for every object
FEW_QUERIES = 64  # are searched exactly, sooner than build an index
_PROBES = 32
_BATCH = 512


def are_too_many(count: int, dimensions: int) -> bool:
    """Whether an exact search costs too much. Selecting costs about 64 more dimensions."""
    return count**2 * (dimensions + 64) > MAX_EXACT


def is_small_job(queries: Integers, allowed: NDArray[np.bool_] | None) -> bool:
    """Whether there are too few queries or allowed objects for an index to pay."""
    return len(queries) <= FEW_QUERIES or (allowed is not None and bool(allowed.mean() < 0.5))


class VectorIndex:
    """Clusters the vectors, and compares a query only with those of its nearest clusters.

    faiss runs on one thread at a time, since its rounding depends on how many it has.
    """

    def __init__(self, vectors: Matrix, listed: NDArray[np.bool_], seed: int) -> None:
        faiss, numbers = _serial_faiss(), np.flatnonzero(listed)
        clusters = int(min(2 * len(numbers) ** 0.5, len(numbers) / 40)) or 1
        index = faiss.index_factory(
            vectors.shape[1], f"IVF{clusters},Flat", faiss.METRIC_INNER_PRODUCT
        )
        index.cp.seed, index.cp.max_points_per_centroid = seed % 2**31, 64
        index.train(members := vectors[numbers])
        index.add_with_ids(members, numbers)
        index.nprobe = _PROBES
        self._index, self._size = index, len(vectors)

    def nearest(self, queries: Matrix, k: int, threads: int) -> CSR:
        def search(first: int) -> CSR:
            _serial_faiss()
            cosines, numbers = self._index.search(queries[first : first + _BATCH], k)
            found = numbers >= 0
            return CSR.from_sizes(found.sum(axis=1), numbers[found], cosines[found], self._size)

        return CSR.stacked([*pool.each(search, range(0, len(queries), _BATCH), threads)])


def _serial_faiss() -> Any:
    import faiss

    faiss.omp_set_num_threads(1)  # for the calling thread
    return faiss
