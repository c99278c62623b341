"""The interface of every source of similarity."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers


class Signal(Protocol):
    """Says how alike the objects numbered 0, 1, … are. Larger is closer."""

    def top_k(
        self,
        k: int,
        queries: Integers | None = None,
        allowed: NDArray[np.bool_] | None = None,
        threads: int | None = None,
    ) -> CSR:
        """For each query (or every object), up to k others among those allowed, best first."""

    def score(
        self, queries: Integers, candidates: Integers, threads: int | None = None
    ) -> NDArray[np.float32]:
        """The score of each (query, candidate) pair; NaN where it is undefined."""
