"""Each measure beside the peers that have it, and the binary ones beside our own cosine.

uv run --group peers python benchmarks/measures.py DATA_FOLDER --on ml-1m
"""

import argparse
import tempfile
import warnings
from functools import partial

import matrices
import numpy as np
from harness import best_time, print_header, print_row
from scipy import sparse

import suchlike
from suchlike.measures.registry import FAMILIES

K, THREADS = 100, 2
_SURPRISE_ITEMS = 5000  # it holds several dense items × items arrays


def similaripy(name, matrix, **settings):
    import similaripy

    options = {"k": K + 1, "verbose": False, "format_output": "csr", "num_threads": THREADS}
    return getattr(similaripy, name)(matrix, **options, **settings)


def similaripy_weighted(weighting, name, matrix):
    import similaripy as library

    return similaripy(name, getattr(library, weighting)(matrix))


def implicit(name, matrix):
    from implicit import nearest_neighbours

    model = getattr(nearest_neighbours, name)(K=K + 1, num_threads=THREADS)
    model.fit(sparse.csr_matrix(matrix.T), show_progress=False)


def surprise(name, ratings_by_user, items):
    from surprise import similarities

    scores = getattr(similarities, name)(items, ratings_by_user, 1)
    return np.argpartition(-scores, K, axis=1)[:, :K]


def peers_by_measure(matrix):
    """Our measure, and what the peers call it. Set measures and walks get 0/1 data."""
    ones = matrix.copy()
    ones.data[:] = 1
    on_values, on_sets = partial(similaripy, matrix=matrix), partial(similaripy, matrix=ones)
    peers = {
        "cosine": [partial(on_values, "cosine"), partial(implicit, "CosineRecommender", matrix)],
        "shrunk_cosine": [partial(on_values, "cosine", shrink=10)],
        "asymmetric_cosine": [partial(on_values, "asymmetric_cosine")],
        "dot_product": [partial(on_values, "dot_product")],
        "tanimoto": [partial(on_values, "jaccard")],
        "tfidf": [
            partial(implicit, "TFIDFRecommender", matrix),
            partial(similaripy_weighted, "tfidf", "cosine", matrix),
        ],
        "bm25": [
            partial(implicit, "BM25Recommender", matrix),
            partial(similaripy_weighted, "bm25", "dot_product", matrix),
        ],
        "rp3beta": [partial(on_sets, "rp3beta", beta=0.5)],
    }
    peers |= {name: [partial(on_sets, name)] for name in ("jaccard", "dice", "tversky", "p3alpha")}
    if matrix.shape[0] <= _SURPRISE_ITEMS:
        by_user = matrix.T.tocsr()
        parts = (np.split(part, by_user.indptr[1:-1]) for part in (by_user.indices, by_user.data))
        ratings = {
            user: list(zip(items.tolist(), values.tolist(), strict=True))
            for user, (items, values) in enumerate(zip(*parts, strict=True))
        }
        for name in "cosine", "pearson", "msd":
            peers[f"corated_{name}"] = [partial(surprise, name, ratings, matrix.shape[0])]
    return peers


def seconds(matrix, measure, most):
    work = partial(suchlike.neighbors, matrix, K, measure, threads=THREADS)
    return best_time(work, budget=1.5, most=most)[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder that holds the public data sets")
    parser.add_argument("--on", choices=matrices.NAMES, default="ml-1m")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        matrix = sparse.load_npz(matrices.save(options.on, options.data, folder))
    suchlike.neighbors(matrix[:50])

    if not options.no_peers:
        print_header("Measure", "suchlike", "Fastest peer", "Speed-up")
        for name, peers in peers_by_measure(matrix).items():
            own = seconds(matrix, name, 5)
            theirs = min(best_time(peer, budget=0.8, most=3)[0] for peer in peers)
            print_row(name, f"{own:.3f} s", f"{theirs:.3f} s", f"{theirs / own:.1f}x")

    matrix.data[:] = 1
    names = [measure.name for measure in FAMILIES["binary"] + FAMILIES["association"]]
    names.append("a/(a+0.3*b+0.7*c)")
    cosine = seconds(matrix, "cosine", 9)
    ratios = {name: seconds(matrix, name, 3 if cosine < 0.1 else 1) / cosine for name in names}
    slowest = sorted(ratios, key=ratios.get, reverse=True)
    print(
        f"\nCosine on presence: {cosine:.3f} s. Of {len(names)} others, the median takes", end=" "
    )
    print(
        f"{np.median([*ratios.values()]):.2f}x that, and a user's formula {ratios[names[-1]]:.2f}x."
    )
    print(f"Over 2x: {sum(ratio > 2 for ratio in ratios.values())}. Slowest:", end=" ")
    print(", ".join(f"{name} {ratios[name]:.1f}x" for name in slowest[:12]))


if __name__ == "__main__":
    main()
