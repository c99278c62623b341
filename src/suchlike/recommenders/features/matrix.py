"""Features that lie side by side in one matrix, which a learner then takes with no copy."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from suchlike.recommenders.protocols import FeatureKey, Scores


class FeatureMatrix(Mapping[FeatureKey, Scores]):
    def __init__(self, columns: Sequence[FeatureKey], matrix: NDArray[np.float32]) -> None:
        self.columns, self.matrix = columns, matrix

    def __getitem__(self, key: FeatureKey) -> Scores:
        if key not in self.columns:
            raise KeyError(key)
        return self.matrix[:, self.columns.index(key)]

    def __iter__(self) -> Iterator[FeatureKey]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)
