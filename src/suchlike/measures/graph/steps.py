"""Steps of a random walk between objects and their dimensions, for a batch of queries at once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros, kernel
from suchlike.core.compiled.simd import at, load, prefetch, store
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.engine.postings import transpose
from suchlike.measures.graph.method import Cost

LANES = 32
Panel = NDArray[np.float32]  # a row for each node of one side, and a lane for each query

_AHEAD = 12  # entries between a prefetch and its use


class Side:
    """The nodes on one side of the graph, each with its neighbours on the other."""

    def __init__(self, rows: CSR) -> None:
        self.rows, self.degrees = rows, rows.sizes()
        self.shares = (1 / np.maximum(self.degrees, 1)).astype(np.float32)

    def __len__(self) -> int:
        return len(self.rows)

    def panel(self) -> Panel:
        return aligned_zeros(len(self) * LANES, np.float32).reshape(-1, LANES)

    def average(
        self, others: Panel, own: Panel, gain: float = 1, keep: float | Floats = 0
    ) -> Panel:
        """Set each row of `own` to gain × the mean of its neighbours' rows + keep × itself."""
        keeps = np.full(len(self), keep, np.float32)
        _add_up(self.rows.indptr, self.rows.indices, self.shares * gain, others, keeps, own)
        return own


def sides(rows: CSR) -> tuple[Side, Side]:
    """The two sides of the bipartite graph: the rows, and the columns."""
    return Side(rows), Side(transpose(rows, 1))


def cells(queries: Integers) -> tuple[Integers, Integers]:
    """Where in a panel each query meets its own lane."""
    return queries, np.arange(len(queries))


def cost_of_steps(rows: CSR, steps: float, panels: float) -> Cost:
    """The cost of that many steps from every object, with that many panels on each side."""
    nodes, entries = len(rows) + rows.width, len(rows.indices)
    seconds = len(rows) / LANES * steps * (1.5e-9 * entries + 1e-8 * nodes)
    return Cost(seconds, panels * nodes * LANES * 4 + entries * 8)


@kernel
def _add_up(
    indptr: NDArray[Any],
    indices: NDArray[Any],
    gains: NDArray[Any],
    others: NDArray[Any],
    keeps: NDArray[Any],
    own: NDArray[Any],
) -> None:
    neighbours, source, target = at(indices, 0), at(others, 0), at(own, 0)
    for node in range(len(gains)):
        total = simd.filled(0, np.float32, LANES)
        for entry in range(indptr[node], indptr[node + 1]):
            soon = at(source, neighbours[min(entry + _AHEAD, len(indices) - 1)] * LANES)
            prefetch(soon)
            prefetch(at(soon, LANES // 2))
            total = total + load(source, neighbours[entry] * LANES, LANES)
        kept = load(target, node * LANES, LANES) * keeps[node]
        store(target, node * LANES, total * gains[node] + kept)
