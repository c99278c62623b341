"""FM and FFM against xLearn, DeepFM against PyTorch, the cost of the "+" forms, and memory.

    python benchmarks/factorization.py ratings|clicks|deep|plus RATINGS_FILE --peers PEERS_PYTHON
    python benchmarks/factorization.py memory

The peers live in an environment of their own; docs/benchmarks.md says how to make it. A speed
is rows per second in the epochs alone: the difference between a long run and a short one, so that
nobody is charged for reading or compiling. Nobody stops early in a timed run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import best_time, in_fresh_process, print_header, print_row

FACTORS, HIDDEN = 8, (16, 8)
CLICK_FIELDS = 39


def ratings_split(path):
    """User and item numbers, whether the rating is above 2.5, and a 70/30 split per user."""
    from suchlike.data import read_events
    from suchlike.evaluation.splits import per_user

    events = read_events(path)
    ids, liked = np.column_stack([events.user, events.item]), events.value > 2.5
    is_test = per_user(events.user, events.item, 0.3, seed=0)
    return ids, liked, is_test


def clicks_split(rows=150_000, seed=0):
    """Fields of 4 to 30,000 Zipf categories. Clicks follow each field and 60 pairs of fields."""
    rng = np.random.default_rng(seed)
    sizes = rng.permutation(np.geomspace(4, 30_000, CLICK_FIELDS)).astype(int)
    ids = np.column_stack([(size ** rng.random(rows)).astype(int) - 1 for size in sizes])
    scores = sum(rng.normal(0, 0.15, size)[ids[:, at]] for at, size in enumerate(sizes))
    for _ in range(60):
        pair = rng.choice(CLICK_FIELDS, 2, replace=False)
        first, second = (rng.normal(0, 0.3, (sizes[at], 4))[ids[:, at]] for at in pair)
        scores += (first * second).sum(axis=1)
    clicked = rng.logistic(size=rows) < scores - scores.mean() - 1.4
    return ids, clicked, np.arange(rows) >= 0.8 * rows


def shortest(work):
    return best_time(work, budget=2.0, most=5)[0]


def rate(seconds_for, rows, short, long):
    """Rows per second, given the best time for a number of epochs."""
    return rows * (long - short) / (seconds_for(long) - seconds_for(short))


def our_rate(model, ids, y, long):
    def seconds_for(epochs):
        return shortest(lambda: model.set_params(epochs=epochs).fit(ids, y))

    model.set_params(validation=0, epochs=1).fit(ids, y)  # compiles
    return rate(seconds_for, len(y), 1, long)


def our_auc(model, ids, y, is_test):
    return auc(y[is_test], model.fit(ids[~is_test], y[~is_test]).decision_function(ids[is_test]))


def auc(y, scores):
    from sklearn.metrics import roc_auc_score

    return f"{roc_auc_score(y, scores):.4f}"


def ask_peer(python, folder, *question):
    command = [python, __file__, "--as-peer", folder, json.dumps(question)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads((folder / "answer.json").read_text())


def write_for_peers(folder, ids, y, is_test):
    """The same rows, shuffled. xLearn stops early on 5 % of them, as we do."""
    import polars as pl

    features = ids + np.cumsum([0, *(ids.max(axis=0)[:-1] + 1)])
    train = np.random.default_rng(0).permutation(np.flatnonzero(~is_test))
    np.savez(folder / "rows.npz", features=features, y=y, train=train, test=is_test)
    entries = [
        pl.format(f"{at}:{{}}:1", f"column_{at}").alias(f"{at}") for at in range(ids.shape[1])
    ]
    lines = pl.DataFrame(features).select(pl.Series("y", y.astype(int)), *entries)
    held = len(train) // 20
    parts = {
        "all": train,
        "fit": train[held:],
        "held": train[:held],
        "test": np.flatnonzero(is_test),
    }
    for name, rows in parts.items():
        lines[rows].write_csv(folder / name, separator=" ", include_header=False)


def against_xlearn(split, python, folder, epochs):
    from suchlike.factorization import FFM, FM

    ids, y, is_test = split
    write_for_peers(folder, *split)
    print_header("Model", "M rows/s", "AUC", "xLearn, 1 thread", "2 threads", "AUC", "Lead")
    for kind, long in zip((FM, FFM), epochs, strict=True):
        ours = our_rate(kind(FACTORS), ids[~is_test], y[~is_test], long)
        *theirs, scores = ask_peer(python, folder, "xlearn", kind.__name__.lower(), long)
        print_row(
            kind.__name__,
            f"{ours / 1e6:.3g}",
            our_auc(kind(FACTORS), *split),
            *(f"{speed / 1e6:.3g}" for speed in theirs),
            auc(y[is_test], scores),
            ", ".join(f"{ours / speed:.1f}x" for speed in theirs),
        )


def against_torch(split, python, folder):
    from suchlike.factorization import DeepFM

    ids, y, is_test = split
    write_for_peers(folder, *split)
    print_header("Batch", "M rows/s", "PyTorch", "Lead")
    for batch in (100, 4096):
        model = DeepFM(FACTORS, hidden=HIDDEN, batch_size=batch)
        ours = our_rate(model, ids[~is_test], y[~is_test], 5)
        theirs = ask_peer(python, folder, "torch", batch)
        print_row(batch, f"{ours / 1e6:.3g}", f"{theirs / 1e6:.3g}", f"{ours / theirs:.1f}x")
    print("\nAUC of DeepFM with its defaults:", our_auc(DeepFM(FACTORS), *split))


def cost_of_plus(split):
    from suchlike.factorization import FFM, FM, DeepFM

    ids, y, is_test = split
    print_header("Model", "M rows/s", 'As "+"', "Extra time", 'AUC as "+"')
    for kind, long in (FM, 21), (FFM, 11), (DeepFM, 5):
        plain, plus = (
            our_rate(kind(FACTORS, plus=weight), ids[~is_test], y[~is_test], long)
            for weight in (0, 1e-4)
        )
        speeds = f"{plain / 1e6:.3g}", f"{plus / 1e6:.3g}", f"{plain / plus - 1:+.0%}"
        print_row(kind.__name__, *speeds, our_auc(kind(FACTORS, plus=1e-4), *split))


def fit_ten_million(name):
    import polars as pl

    from suchlike import factorization

    rng, rows = np.random.default_rng(0), 10_000_000
    frame = pl.DataFrame(
        {"user": rng.integers(69_878, size=rows), "item": rng.integers(10_677, size=rows)}
    )
    model, liked = getattr(factorization, name)(FACTORS, epochs=2), rng.random(rows) < 0.8
    return best_time(lambda: model.fit(frame, liked), most=1)[0]


def memory():
    print_header("10 M ratings, 2 epochs", "Seconds", "Peak MB")
    for name in ("FM", "FFM", "DeepFM"):
        seconds, peak = in_fresh_process(fit_ten_million, name)
        print_row(name, f"{seconds:.1f}", f"{peak:.0f}")


def xlearn_peer(folder, kind, long):
    """Its speed on one thread and on two, and its scores with its defaults."""
    import xlearn

    os.environ.setdefault("USER", "nobody")  # it aborts without one

    def fit(rows, **settings):
        machine = getattr(xlearn, f"create_{kind}")()
        machine.setTrain(str(folder / rows))
        machine.setValidate(str(folder / "held")) if rows == "fit" else machine.setQuiet()
        output = str(folder / "model") if rows == "fit" else "none"
        machine.fit({"task": "binary", "k": FACTORS, **settings}, output)
        return machine

    machine = fit("fit", nthread=2)
    machine.setTest(str(folder / "test"))
    machine.predict(str(folder / "model"), str(folder / "scores"))
    fit("all", epoch=1, nthread=2)  # caches the parsed file
    rows = len(np.load(folder / "rows.npz")["train"])

    def speed(threads):
        def seconds_for(epochs):
            return shortest(lambda: fit("all", epoch=epochs, nthread=threads))

        return rate(seconds_for, rows, 1, long)

    return speed(1), speed(2), np.loadtxt(folder / "scores").tolist()


def torch_peer(folder, batch):
    """The same network and optimisers, fed from tensors in memory; its best number of threads."""
    import torch
    from torch import nn

    rows = np.load(folder / "rows.npz")
    features = torch.from_numpy(rows["features"][rows["train"]]).long()
    y = torch.from_numpy(rows["y"][rows["train"]]).float()
    count, fields = int(features.max()) + 1, features.shape[1]
    vectors, linear = nn.Embedding(count, FACTORS), nn.Embedding(count, 1)
    layers = nn.Sequential(
        *(nn.Linear(fields * FACTORS, HIDDEN[0]), nn.ReLU(), nn.Linear(*HIDDEN), nn.ReLU()),
        nn.Linear(HIDDEN[1], 1),
    )
    nn.init.normal_(vectors.weight, std=0.05)
    nn.init.zeros_(linear.weight)
    optimisers = (
        torch.optim.Adagrad([vectors.weight, linear.weight], lr=0.1, fused=True),
        torch.optim.Adam(layers.parameters(), fused=True),
    )

    steps = range(0, min(len(y), 500 * batch) - batch, batch)

    def epoch():
        for first in steps:
            ids = features[first : first + batch]
            terms = vectors(ids)
            pairs = (terms.sum(1) ** 2 - (terms**2).sum(1)).sum(1) / 2
            scores = linear(ids).sum((1, 2)) + pairs + layers(terms.flatten(1))[:, 0]
            nn.functional.binary_cross_entropy_with_logits(
                scores, y[first : first + batch]
            ).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()

    def speed(threads):
        torch.set_num_threads(threads)
        return len(steps) * batch / shortest(epoch)

    return max(speed(threads + 1) for threads in range(len(os.sched_getaffinity(0))))


def main():
    if sys.argv[1:2] == ["--as-peer"]:
        folder, (name, *arguments) = Path(sys.argv[2]), json.loads(sys.argv[3])
        answer = {"xlearn": xlearn_peer, "torch": torch_peer}[name](folder, *arguments)
        (folder / "answer.json").write_text(json.dumps(answer))
        return
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["ratings", "clicks", "deep", "plus", "memory"])
    parser.add_argument("ratings", nargs="?", help="a ratings file, such as MovieLens-1M's")
    parser.add_argument("--peers", default=sys.executable, help="a Python with xlearn and torch")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if given.part == "memory":
            memory()
        elif given.part == "clicks":
            against_xlearn(clicks_split(), given.peers, folder, epochs=(11, 3))
        elif given.part == "ratings":
            against_xlearn(ratings_split(given.ratings), given.peers, folder, epochs=(11, 11))
        elif given.part == "deep":
            against_torch(ratings_split(given.ratings), given.peers, folder)
        else:
            cost_of_plus(ratings_split(given.ratings))


if __name__ == "__main__":
    main()
