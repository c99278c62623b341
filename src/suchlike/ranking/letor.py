"""LETOR files as lists of candidates."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import vstack

from suchlike import progress
from suchlike.core import memory
from suchlike.core.errors import InputError
from suchlike.data.sparse_files import read_sparse
from suchlike.ranking.lists import Matrix, Positions, Vector

_MAX_FEATURES = 10_000


@dataclass(frozen=True, eq=False)
class Letor:
    """Rows gathered by query. Feature n is column n, and one that a line leaves out is 0."""

    X: Matrix
    y: Vector
    sizes: Positions
    sources: Positions  # for each list, which of the paths it came from
    lines: Positions  # for each row, its place in the input

    @classmethod
    def read(cls, paths: Sequence[str | Path], width: int | None = None) -> Self:
        """Each path numbers its own queries. `width` is that of the data a learner was fit on."""
        files = [read_sparse(path) for path in paths]
        queries = []
        for path, file in zip(paths, files, strict=True):
            if file.queries is None or file.fields is not None:
                raise InputError(
                    f"{path} is not in LETOR form. Lines look like '1 qid:7 1:0.5 2:0.1': "
                    "a grade, the query's number, then feature:value."
                )
            if file.X.shape[1] > _MAX_FEATURES + 1:
                raise InputError(
                    f"{path} has feature {file.X.shape[1] - 1:,}, and the limit is "
                    f"{_MAX_FEATURES:,}. These learners are for dense signals; number them from 1."
                )
            queries.append(np.unique(file.queries, return_inverse=True)[1])
        widest = max(file.X.shape[1] for file in files)
        if width and widest > width:
            progress.note(f"Ignoring the features after {width - 1}: training had none of them.")
        sources = np.repeat(np.arange(len(files)), [numbers.max() + 1 for numbers in queries])
        owners = np.concatenate([q + sources.searchsorted(i) for i, q in enumerate(queries)])
        lines = np.argsort(owners, kind="stable")
        shape = len(lines), width or widest
        memory.require(
            4 * shape[0] * shape[1],
            f"A table of {shape[0]:,} rows and {shape[1] - 1:,} features",
            "These learners are for dense signals; number them from 1, with no gaps.",
        )
        for file in files:
            file.X.resize(len(file.y), shape[1])
        X = vstack([file.X for file in files], format="csr")[lines].toarray()
        y = np.concatenate([file.y for file in files])[lines]
        return cls(X, y, np.bincount(owners), sources, lines)

    def labelled(self, lists: NDArray[np.bool_] | None = None) -> tuple[Matrix, Vector, Positions]:
        """The (X, y, group) of some of the lists, or of all."""
        if lists is None:
            return self.X, self.y, self.sizes
        rows = np.repeat(lists, self.sizes)
        return self.X[rows], self.y[rows], self.sizes[lists]
