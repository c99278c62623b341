"""Exact top-k cosine beside five other libraries: time, memory and agreement.

    uv run --group peers --with lenskit python benchmarks/engine.py DATA_FOLDER

LensKit is in no dependency group, since it would hold the whole project at pandas 2.

Each contender gets a fresh process and the matrix in the form that it takes, and is timed from
there up to its own sparse result. Allow 7 minutes, a third of it for LensKit;
`--only`, `--peers` and `-k` choose a part.
"""

import argparse
import os
import statistics
import tempfile
import warnings
from functools import partial

import numpy as np
from harness import best_time, in_fresh_process, print_header, print_row
from plots import plot_speed_ups
from scipy import sparse

THREADS = 2
_SECONDS = 1.0  # after which a contender's run is not repeated
_SAMPLED_ROWS = 2000


# Each contender prepares its input, and returns the work to time.
def ours(matrix, k):
    import suchlike

    return partial(suchlike.neighbors, matrix, k, "cosine", threads=THREADS)


# The first three count each row among its own neighbours, so they are asked for one more.
def with_similaripy(matrix, k):
    import similaripy

    options = {"k": k + 1, "verbose": False, "format_output": "csr", "num_threads": THREADS}
    return partial(similaripy.cosine, matrix, **options)


def with_implicit(matrix, k):
    from implicit.nearest_neighbours import CosineRecommender

    by_user = sparse.csr_matrix(matrix.T)

    def work():
        model = CosineRecommender(K=k + 1, num_threads=THREADS)
        model.fit(by_user, show_progress=False)
        return model.similarity

    return work


def with_sparse_dot_topn(matrix, k):
    from sparse_dot_topn import sp_matmul_topn

    def work():
        norms = np.sqrt(matrix.multiply(matrix).sum(axis=1))
        unit = sparse.csr_matrix(matrix)
        unit.data = unit.data / norms.repeat(np.diff(unit.indptr))
        return sp_matmul_topn(unit, unit.T.tocsr(), k + 1, n_threads=THREADS)

    return work


def with_rusket(matrix, k):
    """It scales each user to length 1, not each item: other scores, from the same sums and cut."""
    os.environ["RAYON_NUM_THREADS"] = str(THREADS)
    from rusket import ItemKNN

    by_user = sparse.csr_matrix(matrix.T)

    def work():
        model = ItemKNN(method="cosine", k=k).fit(by_user)
        lists = model.w_data, model.w_indices, model.w_indptr
        return lambda: sparse.csr_array(lists)

    return work


def with_lenskit(matrix, k):
    """It either centres the values or, as here, ignores them: again the same sums and cut."""
    os.environ["LK_NUM_THREADS"] = str(THREADS)
    import pandas as pd
    from lenskit.data import from_interactions_df
    from lenskit.knn import ItemKNNScorer

    entries = matrix.tocoo()
    frame = pd.DataFrame({"user_id": entries.col, "item_id": entries.row})
    data = from_interactions_df(frame, items=np.arange(matrix.shape[0], dtype=entries.row.dtype))

    def work():
        model = ItemKNNScorer(save_nbrs=k, feedback="implicit")
        model.train(data)
        return model.sim_matrix.to_scipy

    return work


PEERS = {
    "similaripy": with_similaripy,
    "implicit": with_implicit,
    "sparse_dot_topn": with_sparse_dot_topn,
    "rusket": with_rusket,
    "lenskit": with_lenskit,
}


def measure(contender, path, ks):
    """For each k, the seconds, and the k best scores of a sample of rows."""
    warnings.simplefilter("ignore")
    matrix = sparse.load_npz(path)
    contender(matrix[:50], 10)()  # imports, and loading compiled code
    return [_timed(contender(matrix, k), k) for k in ks]


def _timed(work, k):
    seconds, result = best_time(work, _SECONDS)
    return seconds, best_scores(result() if callable(result) else result, k)


def best_scores(lists, k):
    sample = np.unique(np.linspace(0, lists.shape[0] - 1, _SAMPLED_ROWS).astype(int))
    scores = np.zeros((len(sample), k))
    for line, row in zip(scores, sample, strict=True):
        entries = slice(*lists.indptr[row : row + 2])
        best = -np.sort(-lists.data[entries][lists.indices[entries] != row])[:k]
        line[: len(best)] = best
    return scores


def our_answer_to(peer, matrix, k):
    """Our scores for the measure that a peer computes, where that is not the plain cosine."""
    import suchlike

    if peer == "lenskit":
        return best_scores(suchlike.neighbors(matrix, k, binary=True), k)
    lengths = np.sqrt(np.bincount(matrix.indices, matrix.data.astype(float) ** 2))
    scaled = matrix.copy()
    scaled.data = matrix.data / lengths[matrix.indices]
    return best_scores(suchlike.neighbors(scaled, k, "dot_product"), k)


def compare(path, ks, peers):
    """Each contender's seconds by k and peak megabytes, ours first; and the largest difference."""
    runs = [in_fresh_process(measure, each, path, ks) for each in (ours, *map(PEERS.get, peers))]
    difference = 0
    for peer, (by_k, _) in zip(peers, runs[1:], strict=True):
        wanted = runs[0][0][-1][1]
        if peer in ("rusket", "lenskit"):
            wanted = our_answer_to(peer, sparse.load_npz(path), ks[-1])
        for k, (_, scores) in zip(ks, by_k, strict=True):
            difference = max(
                difference, (abs(wanted[:, :k] - scores) / np.maximum(scores, 1)).max()
            )
        assert difference < 1e-3, f"{peer}'s answers differ from ours by {difference}."
    return [([seconds for seconds, _ in by_k], peak) for by_k, peak in runs], difference


def main():
    import matrices

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the public data sets")
    parser.add_argument("--only", nargs="+", choices=matrices.NAMES, default=matrices.NAMES)
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=list(PEERS))
    parser.add_argument("-k", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--binary", action="store_true")
    parser.add_argument("--plot", metavar="FILE", help="also draw the speed-ups")
    options = parser.parse_args()

    print_header("Data", "k", "suchlike", *options.peers, "Speed-up")
    ks, largest_difference = sorted(options.k), 0
    ratios = {k: {} for k in ks}
    for name in options.only:
        for users in (False, True) if name in matrices.PUBLIC else (False,):
            label = f"{name}, {'users' if users else 'items'}"
            with tempfile.TemporaryDirectory() as folder:
                path = matrices.save(name, options.data, folder, users=users, binary=options.binary)
                runs, difference = compare(path, ks, options.peers)
            largest_difference = max(largest_difference, difference)
            for turn, k in enumerate(ks):
                own, *theirs = (seconds[turn] for seconds, _ in runs)
                ratio = ratios[k][label] = min(theirs) / own
                cells = [
                    f"{seconds[turn]:.3g} s" + f", {peak:.0f} MB" * (k == ks[-1])
                    for seconds, peak in runs
                ]
                print_row(label, k, *cells, f"{ratio:.1f}x")
    every = [ratio for by_label in ratios.values() for ratio in by_label.values()]
    print(f"\nGeometric mean: {statistics.geometric_mean(every):.1f}x; lowest: {min(every):.1f}x")
    print(f"Largest difference in a score: {largest_difference:.0e}")
    if options.plot:
        plot_speed_ups({f"k = {k}": each for k, each in ratios.items()}, options.plot)


if __name__ == "__main__":
    main()
