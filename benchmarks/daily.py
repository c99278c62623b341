"""What a shop does every day: one user's list, every user's, and an update with 1 % more events.

uv run --group peers python benchmarks/daily.py EVENTS
"""

import argparse
import tempfile
import warnings
from pathlib import Path

import numpy as np
from harness import best_time, command_seconds, print_header, print_row
from scipy import sparse

import suchlike
from suchlike.data import read_events
from suchlike.data.dataset import events_frame
from suchlike.model.shelves import SHELVES


def one_user(model):
    users = np.random.default_rng(0).choice(model.events().users, 1000).tolist()
    return best_time(lambda: [model.recommend(user) for user in users])[0] / len(users)


def every_user(model):
    """Top-20 from the same neighbours, on two threads where the library has them."""
    import similaripy
    from implicit.nearest_neighbours import ItemItemRecommender, NearestNeighboursScorer

    file = model.file
    own, table = (
        sparse.csr_matrix(rows.whole.to_scipy(), copy=True)
        for rows in (file.weights, file.recommendations)
    )
    table.sort_indices()
    peer = ItemItemRecommender(num_threads=2)
    peer.similarity = table.astype(np.float64)
    peer.scorer, doubles = NearestNeighboursScorer(peer.similarity), own.astype(np.float64)
    options = {
        "k": 20,
        "filter_cols": own,
        "verbose": False,
        "format_output": "csr",
        "num_threads": 2,
    }
    return {
        "suchlike": best_time(lambda: model.all_lists(SHELVES["recommend"], 20, {}, 2)[1]),
        "similaripy": best_time(lambda: similaripy.dot_product(own, table, **options)),
        "implicit": best_time(lambda: peer.recommend(np.arange(own.shape[0]), doubles, N=20)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    events = parser.parse_args().events
    warnings.simplefilter("ignore")
    plain = suchlike.fit(events, measure="cosine")
    runs = every_user(plain)
    ours, theirs = (runs[name][1] for name in ("suchlike", "similaripy"))
    assert np.allclose(ours.to_scipy().sum(axis=1), theirs.sum(axis=1).ravel(), rtol=1e-4)

    print_header("Task", "Time")
    for name, (seconds, _) in runs.items():
        print_row(
            f"Top-20 for every user: {name}",
            f"{seconds:.3f} s ({seconds / runs['suchlike'][0]:.1f}x)",
        )
    print_row("`model.recommend`, cosine", f"{one_user(plain) * 1e3:.2f} ms")
    with tempfile.TemporaryDirectory() as folder:
        log = events_frame(read_events(events)).sample(fraction=1, shuffle=True, seed=0)
        log[len(log) // 101 :].write_csv(f"{folder}/old.csv")
        log[: len(log) // 101].write_csv(f"{folder}/new.csv")
        fit = command_seconds("fit", f"{folder}/old.csv", "-o", f"{folder}/model", most=1)
        print_row(
            "`model.recommend`, default fit",
            f"{one_user(suchlike.load(f'{folder}/model')) * 1e3:.2f} ms",
        )
        update = command_seconds("update", f"{folder}/model", f"{folder}/new.csv", most=1)
    print_row("`suchlike fit`", f"{fit:.1f} s")
    print_row("`suchlike update`", f"{update:.1f} s ({update / fit:.0%} of that)")


if __name__ == "__main__":
    main()
