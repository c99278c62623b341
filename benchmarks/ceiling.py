"""How far the engine's two inner loops are from what one core of this machine can do.

    uv run python benchmarks/ceiling.py DATA_FOLDER

Each ceiling is the loop's own arithmetic with nothing else, on data that stays in the first cache.
"""

import argparse
import tempfile
import time

import matrices
import numba
import numpy as np
from harness import best_time, print_header, print_row
from scipy import sparse

import suchlike
from suchlike.core.compiled import simd
from suchlike.core.compiled.kernel import aligned_zeros
from suchlike.engine import dense_blocks, execution
from suchlike.engine.head import BLOCK


@numba.njit
def bare_counts(places, counts, rounds):
    members, tallies = simd.at(places, 0), simd.at(counts, 0)
    for _ in range(rounds):
        for i in range(len(places)):
            tallies[members[i]] += 1


def bare_panel(mode):
    shape, counts = dense_blocks.SHAPES[mode], mode == dense_blocks.Mode.COUNT
    total, lanes, tiny = shape.total, shape.lanes, shape.line_bytes < shape.lanes

    @numba.njit
    def add(columns, panel, sums, rounds):
        lines, running = simd.at(panel, 0), simd.filled(0, total, lanes)
        for _ in range(rounds):
            for column in columns:
                if tiny:
                    line = simd.shifted_copies(simd.load(lines, column * 32, 32), 4)
                else:
                    line = simd.convert(simd.load(lines, column * lanes, lanes), total)
                running = running + (line if counts else line * column)
        simd.store(simd.at(sums, 0), 0, running)

    return add


def counting_ceiling():
    places = np.random.default_rng(0).integers(8192, size=2048, dtype=np.int32)
    given = places, np.zeros(8192, np.uint8)
    bare_counts(*given, 1)
    return len(places) * 50_000 / best_time(lambda: bare_counts(*given, 50_000))[0]


def panel_ceiling(mode):
    shape = dense_blocks.SHAPES[mode]
    columns = np.random.default_rng(0).integers(64, size=1024, dtype=np.int32)
    given = columns, aligned_zeros(64 * shape.lanes, shape.cell), np.zeros(shape.lanes, shape.total)
    add = bare_panel(mode)
    add(*given, 1)
    return len(columns) * shape.lanes * 20_000 / best_time(lambda: add(*given, 20_000))[0]


def watched(matrix):
    """The whole call's seconds, and each kernel's seconds and arguments."""
    calls = {"add_up": [], "sweep": []}

    def timed(module, name):
        kernel = getattr(module, name)

        def call(*arguments):
            start = time.perf_counter()
            kernel(*arguments)
            calls[name].append((time.perf_counter() - start, arguments))

        setattr(module, name, call)
        return module, name, kernel

    originals = timed(dense_blocks, "add_up"), timed(execution, "sweep")
    seconds, _ = best_time(lambda: suchlike.neighbors(matrix, 10, threads=1), most=1)
    for original in originals:
        setattr(*original)
    return seconds, calls


def cells_added(
    first_block, last_block, start, stop, _, encoding, queries, candidates, blank, head
):
    sizes = np.diff(queries.indptr)[queries.order]
    firsts = (max(start, b * BLOCK * head.mirrored) for b in range(first_block, last_block))
    return BLOCK * sum(sizes[first:stop].sum() for first in firsts)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the public data sets")
    data = parser.parse_args().data
    print_header("Data", "Loop", "Share of the call", "Billions a second", "Ceiling", "Reached")
    for name in matrices.NAMES:
        with tempfile.TemporaryDirectory() as folder:
            matrix = sparse.load_npz(matrices.save(name, data, folder))
        whole, calls = min((watched(matrix) for _ in range(4)), key=lambda run: run[0])
        if work := sum(cells_added(*arguments) for _, arguments in calls["add_up"]):
            mode = dense_blocks.Mode(calls["add_up"][0][1][5].mode)
            loop, ceiling = f"panel cells, {mode.name.lower()}", panel_ceiling(mode)
            seconds = sum(seconds for seconds, _ in calls["add_up"])
        else:
            work = (np.bincount(matrix.indices).astype(float) ** 2).sum()
            loop, ceiling = "postings, scored and selected", counting_ceiling()
            seconds = sum(seconds for seconds, _ in calls["sweep"])
        rates = f"{work / seconds / 1e9:.3g}", f"{ceiling / 1e9:.3g}"
        print_row(name, loop, f"{seconds / whole:.0%}", *rates, f"{work / seconds / ceiling:.0%}")


if __name__ == "__main__":
    main()
