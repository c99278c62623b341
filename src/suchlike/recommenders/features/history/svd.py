"""The low-rank model: leading singular vectors of the log, with degrees divided out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.csr import CSR
from suchlike.engine.dense import serial_blas
from suchlike.recommenders.features.history.kernels.products import BANDS, LANES

Matrix = NDArray[np.float32]

MAX_RANK = 256
_MAX_CELLS = 1 << 25  # 134 MB of vectors
_OBJECTS_PER_DIMENSION = 64
_ROUNDS, _DEGREE = 3, 3
_BLOCK = 4096


def rank_for(users: int, items: int) -> int:
    step = BANDS * LANES
    wanted = min(min(users, items) // _OBJECTS_PER_DIMENSION + step // 2, _MAX_CELLS // items)
    return min(max(wanted // step, 1) * step, MAX_RANK)


def item_vectors(histories: CSR, rank: int, seed: int, threads: int) -> Matrix:
    """The right singular vectors of X / √(user's degree × item's degree), the strongest first.

    Each is scaled by its singular value. The leading values lie close together, so plain powers
    would part them slowly; Chebyshev's polynomials do it in a few products.
    """
    users, items = len(histories), histories.width
    degrees = histories.sizes().repeat(histories.sizes())
    degrees = degrees * histories.column_sizes()[histories.indices]
    matrix = histories.with_values(degrees**-0.5).to_scipy()
    size = min(rank + LANES, users, items)
    basis = np.random.default_rng(seed).standard_normal((items, size), np.float32)

    def filtered(floor: float, degree: int) -> None:
        """Damps the eigenvalues below `floor`; 0 gives a plain product."""

        def work(first: int) -> None:
            before = np.ascontiguousarray(basis[:, first : first + LANES])
            now = matrix.T @ (matrix @ before)
            now = now * (2 / floor) - before if floor else now
            for _ in range(degree - 1):
                before, now = now, matrix.T @ (matrix @ now) * (4 / floor) - 2 * now - before
            basis[:, first : first + LANES] = now

        pool.run(work, range(0, basis.shape[1], LANES), threads)

    with serial_blas():
        for _ in range(2):
            filtered(0, 1)
        for _ in range(_ROUNDS):
            basis = _orthonormal(basis, threads)
            weakest = matrix @ basis[:, :LANES]
            filtered(max(float(np.square(weakest).sum(axis=0).mean()), 0.02), _DEGREE)
        basis = _orthonormal(basis, threads)
        squares, turn = np.linalg.eigh(sum(_grams(matrix, basis, threads)))
        turn = (turn * np.sqrt(squares.clip(min=0)))[:, ::-1][:, :rank]
        return _times(basis, np.pad(turn, ((0, 0), (0, rank - turn.shape[1]))), threads)


def _orthonormal(basis: Matrix, threads: int) -> Matrix:
    """The same span, weakest direction first, less any that rounding has wiped out."""
    squares, turn = np.linalg.eigh(sum(_grams(basis, None, threads)))
    kept = squares > squares[-1] * 1e-12
    return _times(basis, turn[:, kept] / np.sqrt(squares[kept]), threads)


def _grams(left: Any, right: Matrix | None, threads: int) -> Any:
    """B'B for each block B of the rows of `left @ right`, or of `left` alone."""

    def work(first: int) -> Any:
        block = left[first : first + _BLOCK]
        block = (block if right is None else block @ right).astype(np.float64)
        return block.T @ block

    return pool.each(work, range(0, left.shape[0], _BLOCK), threads)


def _times(basis: Matrix, turn: NDArray[Any], threads: int) -> Matrix:
    result, turn = np.empty((len(basis), turn.shape[1]), np.float32), turn.astype(np.float32)
    blocks = [slice(first, first + _BLOCK) for first in range(0, len(basis), _BLOCK)]
    pool.run(lambda block: np.matmul(basis[block], turn, out=result[block]), blocks, threads)
    return result


def halved(values: NDArray[np.float32]) -> NDArray[np.uint16]:
    """As bfloat16, which unlike float16 holds a score of any size."""
    return (values.view(np.uint32) >> 16).astype(np.uint16)


def restored(halves: NDArray[np.uint16]) -> NDArray[np.float32]:
    return (halves.astype(np.uint32) << 16).view(np.float32)
