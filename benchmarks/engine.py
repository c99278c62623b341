"""Exact top-k cosine beside similaripy, implicit and sparse_dot_topn: time, memory, agreement.

    uv run --group peers python benchmarks/engine.py DATA_FOLDER

Each contender gets a fresh process and the same CSR matrix, and is timed up to its CSR result.
"""

import argparse
import statistics
import tempfile
import warnings

import numpy as np
from harness import best_time, in_fresh_process, print_header, print_row
from plots import plot_speed_ups
from scipy import sparse

THREADS = 2


def ours(matrix, k):
    import suchlike

    return suchlike.neighbors(matrix, k, "cosine", threads=THREADS)


# The peers count each row among its own neighbours, so they are asked for one more.
def with_similaripy(matrix, k):
    import similaripy

    return similaripy.cosine(
        matrix, k=k + 1, verbose=False, format_output="csr", num_threads=THREADS
    )


def with_implicit(matrix, k):
    from implicit.nearest_neighbours import CosineRecommender

    model = CosineRecommender(K=k + 1, num_threads=THREADS)
    model.fit(sparse.csr_matrix(matrix.T), show_progress=False)
    return model.similarity


def with_sparse_dot_topn(matrix, k):
    from sparse_dot_topn import sp_matmul_topn

    norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
    unit = sparse.csr_matrix(matrix)
    unit.data = unit.data / norms.repeat(np.diff(unit.indptr))
    return sp_matmul_topn(unit, unit.T.tocsr(), k + 1, n_threads=THREADS)


PEERS = {
    "similaripy": with_similaripy,
    "implicit": with_implicit,
    "sparse_dot_topn": with_sparse_dot_topn,
}


def measure(contender, path, k, *arguments):
    """Seconds, and the k best scores of a sample of rows."""
    warnings.simplefilter("ignore")
    matrix = sparse.load_npz(path)
    contender(matrix[:50], k, *arguments)  # imports, and loading compiled code
    seconds, result = best_time(lambda: contender(matrix, k, *arguments))
    sample = np.unique(np.linspace(0, matrix.shape[0] - 1, 2000).astype(int))
    scores = np.zeros((len(sample), k))
    for line, row in zip(scores, sample, strict=True):
        entries = slice(*result.indptr[row : row + 2])
        best = -np.sort(-result.data[entries][result.indices[entries] != row])[:k]
        line[: len(best)] = best
    return seconds, scores


def compare(path, k):
    """Each contender's seconds and peak megabytes, ours first; and the largest difference."""
    runs = [in_fresh_process(measure, each, path, k) for each in (ours, *PEERS.values())]
    (_, scores), *others = (result for result, _ in runs)
    difference = max(abs(scores - theirs).max() for _, theirs in others)
    assert difference < 1e-3, f"The answers differ by {difference}."
    return [(seconds, peak) for (seconds, _), peak in runs], difference


def main():
    import matrices

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the public data sets")
    parser.add_argument("--only", nargs="+", choices=matrices.NAMES, default=matrices.NAMES)
    parser.add_argument("-k", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--binary", action="store_true")
    parser.add_argument("--plot", metavar="FILE", help="also draw the speed-ups")
    options = parser.parse_args()

    print_header("Data", "k", "suchlike", *PEERS, "Speed-up", "Largest difference")
    ratios = {k: {} for k in options.k}
    for name in options.only:
        for users in (False, True) if name in matrices.PUBLIC else (False,):
            label = f"{name}, {'users' if users else 'items'}"
            with tempfile.TemporaryDirectory() as folder:
                path = matrices.save(name, options.data, folder, users=users, binary=options.binary)
                for k in options.k:
                    runs, difference = compare(path, k)
                    ratio = ratios[k][label] = min(runs[1:])[0] / runs[0][0]
                    cells = [f"{seconds:.3g} s, {peak:.0f} MB" for seconds, peak in runs]
                    print_row(label, k, *cells, f"{ratio:.1f}x", f"{difference:.0e}")
    every = [ratio for by_label in ratios.values() for ratio in by_label.values()]
    print(f"\nGeometric mean: {statistics.geometric_mean(every):.1f}x; lowest: {min(every):.1f}x")
    if options.plot:
        plot_speed_ups({f"k = {k}": each for k, each in ratios.items()}, options.plot)


if __name__ == "__main__":
    main()
