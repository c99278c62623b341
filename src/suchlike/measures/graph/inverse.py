"""The inverse of a positive definite matrix, in place and the same on any number of threads.

LAPACK's rounding depends on its thread count, and it neither reports progress nor stops for
Ctrl-C. This makes the same n³ operations in one sweep over fixed tiles, which fuses Cholesky's
factorisation with the inversion (Bientinesi, Gunter & van de Geijn 2008).
"""

import numpy as np

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import Floats

TILE = 384
_STRIP = 8  # tiles updated by one product


def invert_in_place(matrix: Floats, threads: int) -> None:
    tiles = [slice(first, first + TILE) for first in range(0, len(matrix), TILE)]
    with progress.task("Inverting the matrix", len(tiles)) as advance:
        for pivot in tiles:
            _sweep(matrix, pivot, tiles, threads)
            advance(1)

    def mirror(tile: slice) -> None:
        matrix[tile, : tile.stop] *= -1  # the sweeps leave the negative, in the lower triangle
        matrix[: tile.start, tile] = matrix[tile, : tile.start].T

    pool.run(mirror, tiles, threads)


def _sweep(matrix: Floats, pivot: slice, tiles: list[slice], threads: int) -> None:
    factor = np.linalg.cholesky(matrix[pivot, pivot].astype(np.float64))
    root = np.tril(np.linalg.inv(factor)).astype(matrix.dtype)
    column = np.empty((len(matrix), len(root)), matrix.dtype)

    def scale(tile: slice) -> None:
        cells = matrix[pivot, tile].T if tile.start < pivot.start else matrix[tile, pivot]
        column[tile] = cells @ root.T

    def update(tile: slice) -> None:
        for low, high in (0, min(tile.stop, pivot.start)), (pivot.stop, tile.stop):
            for first in range(low, high, _STRIP * TILE):
                strip = slice(first, min(first + _STRIP * TILE, high))
                matrix[tile, strip] -= column[tile] @ column[strip].T
        cells = matrix[pivot, tile].T if tile.start < pivot.start else matrix[tile, pivot]
        cells[:] = column[tile] @ root

    others = [tile for tile in reversed(tiles) if tile != pivot]  # the longest rows first
    pool.run(scale, others, threads)
    pool.run(update, others, threads)
    matrix[pivot, pivot] = -root.T @ root
