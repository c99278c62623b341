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


def main():
    import matrices

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the public data sets")
    parser.add_argument("--only", nargs="+", choices=matrices.NAMES, default=matrices.NAMES)
    parser.add_argument("-k", type=int, default=100)
    parser.add_argument("--users", action="store_true", help="compare users, not items")
    parser.add_argument("--binary", action="store_true")
    options = parser.parse_args()

    print_header("Data", "suchlike", *PEERS, "Speed-up", "Largest difference")
    ratios = []
    for name in options.only:
        with tempfile.TemporaryDirectory() as folder:
            path = matrices.save(
                name, options.data, folder, users=options.users, binary=options.binary
            )
            runs = [
                in_fresh_process(measure, each, path, options.k) for each in (ours, *PEERS.values())
            ]
        (seconds, scores), *others = (result for result, _ in runs)
        difference = max(abs(scores - theirs).max() for _, theirs in others)
        assert difference < 1e-3, f"The answers differ by {difference} on {name}."
        ratios.append(min(theirs for theirs, _ in others) / seconds)
        cells = [f"{seconds:.3g} s, {peak:.0f} MB" for (seconds, _), peak in runs]
        print_row(name, *cells, f"{ratios[-1]:.1f}x", f"{difference:.0e}")
    print(f"\nGeometric mean: {statistics.geometric_mean(ratios):.1f}x")


if __name__ == "__main__":
    main()
