"""Encoded rows with their targets, in the form that the kernels read."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at, prefetch
from suchlike.core.csr import CSR, running_total
from suchlike.factorization.weights import Singles

# Stands for an array of ones. Kernels index it through a mask of 0, which costs no branch.
ONES = np.ones(1, np.float32)


class Examples(NamedTuple):
    starts: NDArray[np.int64]
    features: NDArray[np.int32]
    values: Singles  # or ONES
    targets: Singles
    importance: Singles  # or ONES
    field_of: NDArray[np.int32]  # by feature

    @classmethod
    def of(
        cls,
        rows: CSR,
        field_of: NDArray[np.int32],
        targets: Singles = ONES,
        importance: Singles = ONES,
    ) -> Self:
        values = ONES if rows.values is None or not len(rows.values) else rows.values
        return cls(rows.indptr, rows.indices, values, targets, importance, field_of)

    @property
    def rows(self) -> int:
        return len(self.starts) - 1

    def shuffled(self, rng: np.random.Generator) -> Self:
        """The examples in random order. Moving them once lets every epoch read memory in order."""
        order = np.arange(self.rows, dtype=np.int32)
        rng.shuffle(order)
        moved = self._replace(
            starts=running_total(np.diff(self.starts).astype(np.int32)[order]),
            features=np.empty_like(self.features),
            values=np.empty_like(self.values),
            targets=self.targets[order],
            importance=self.importance if len(self.importance) == 1 else self.importance[order],
        )
        _move_entries(self, order, moved)
        return moved


@kernel
def _move_entries(source: Examples, order: NDArray[np.int32], moved: Examples) -> None:
    starts, features, values = at(source.starts, 0), at(source.features, 0), at(source.values, 0)
    mask = -(len(source.values) > 1)
    at(moved.values, 0)[0] = values[0]
    for row in range(len(order)):
        prefetch(at(starts, order[min(row + 32, len(order) - 1)]))
        prefetch(at(features, starts[order[min(row + 16, len(order) - 1)]]))
        shift = starts[order[row]] - moved.starts[row]
        for entry in range(moved.starts[row], moved.starts[row + 1]):
            at(moved.features, 0)[entry] = features[entry + shift]
            at(moved.values, 0)[entry & mask] = values[(entry + shift) & mask]
