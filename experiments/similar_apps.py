"""The experiment of Bu, Niu, Ma and Long (2016), on any LETOR folds or labelled catalogue.

    python experiments/similar_apps.py FOLDER [-o docs/figures] [--leaves N ...] [--threads N]

FOLDER holds either LETOR folds (S1.txt.gz, S2.txt.gz, ...), or a catalogue (*.jsonl.gz) and
similar.csv. The script writes similar-apps-FOLDER.md and .png. It needs the `experiments` group.
"""

import argparse
import time
from collections import Counter
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from suchlike import content, ranking
from suchlike.data import read_catalog, read_labels
from suchlike.evaluation.metrics import of_groups
from suchlike.evaluation.significance import paired
from suchlike.evaluation.splits import query_folds
from suchlike.ranking.cross_validation import cross_validate
from suchlike.ranking.letor import Letor

LIST_SIZE = 20
DEPTHS = range(1, 11)
SHARES = (0.1, 0.2, 0.3, 0.4, 0.5)
RATES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)


def grids(leaves):
    """The paper's four learners on its grids, then those that it does not run, untuned."""
    return {
        "SimListMKL": [{"trees": 100, "rate": r, "leaves": n} for r in RATES for n in leaves],
        "SimTripletSVM": [{"iterations": 100, "C": 10.0**power} for power in range(3, -6, -1)],
        "SimTripletBoost": [{"iterations": 100}],
        "SimTripletNet": [{"iterations": 100, "rate": rate} for rate in RATES],
        "OKWL": [{}],
        "OASIS": [{}],
        "OnlineSimListMKL": [{}],
    }


def catalog_lists(folder, threads):
    """For each labelled item, up to ten of its similar items, and random others to make twenty."""
    catalog = read_catalog(next(folder.glob("*.jsonl.gz")))
    labels = read_labels(folder / "similar.csv")
    numbers = {item: number for number, item in enumerate(catalog.items)}
    listed = {}
    for item, similar in zip(labels.item, labels.similar_item, strict=True):
        if item != similar and item in numbers and similar in numbers:
            listed.setdefault(numbers[item], []).append(numbers[similar])
    random, candidates, y = np.random.default_rng(0), [], []
    for query, similar in listed.items():
        kept = similar[: LIST_SIZE // 2]
        drawn = random.choice(len(catalog), LIST_SIZE + len(similar) + 1, replace=False)
        candidates += [*kept, *drawn[~np.isin(drawn, [query, *similar])]][:LIST_SIZE]
        y += [position < len(kept) for position in range(LIST_SIZE)]
    pairs = np.repeat(list(listed), LIST_SIZE), np.array(candidates)
    signals = content.fit_signals(catalog, image_folder=folder, threads=threads)
    X = np.column_stack([signal.score(*pairs, threads) for signal in signals.values()])
    sizes = np.full(len(listed), LIST_SIZE)
    return Letor(X, np.float32(y), sizes, query_folds(len(sizes), 5, seed=0), np.arange(len(y)))


def measured(scores, data):
    """Each query's AP, and its precision at each depth."""
    precisions = {f"P@{k}": of_groups(scores, data.y, data.sizes, k)["precision"] for k in DEPTHS}
    return {"MAP": of_groups(scores, data.y, data.sizes)["map"], **precisions}


def subsets(data):
    """The queries that have positives, but a smaller share of them than each bound."""
    positives = np.add.reduceat(data.y > 0, np.cumsum(data.sizes) - data.sizes, dtype=int)
    return {bound: (positives > 0) & (positives / data.sizes < bound) for bound in SHARES}


def usual_choice(outcome, grid):
    tuned = [name for name in grid[0] if len({point[name] for point in grid}) > 1]
    choices = Counter(
        ", ".join(f"{name} {getattr(learner, name):g}" for name in tuned)
        for learner in outcome.chosen
    )
    return choices.most_common(1)[0][0]


def table(title, header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return f"## {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def tables(data, results, costs):
    def lead(name, metric):
        gain = paired(results["SimListMKL"][metric], results[name][metric])
        return [f"{gain.mean / results[name][metric].mean():+.1%}", f"{gain.p:.2g}"]

    def sensitivity(name):
        maps = [results[name]["MAP"][subset].mean() for subset in groups.values()]
        return [*(f"{value:.4f}" for value in maps), f"{np.ptp(maps) / max(maps):.1%}"]

    groups = subsets(data)
    yield table(
        "Quality on the test folds",
        ["Learner", *results["SimListMKL"]],
        [[name, *(f"{v.mean():.4f}" for v in result.values())] for name, result in results.items()],
    )
    yield table(
        "SimListMKL's relative lead, and the p-value of a paired t-test",
        ["Over", "MAP", "p", "P@5", "p"],
        [[name, *lead(name, "MAP"), *lead(name, "P@5")] for name in list(results)[1:]],
    )
    yield table(
        "MAP by the share of positives in a list",
        ["Learner", *(f"< {b} ({g.sum():,} lists)" for b, g in groups.items()), "Change"],
        [[name, *sensitivity(name)] for name in results],
    )
    yield table("Training", ["Learner", "CPU seconds a fold", "Most often chosen"], costs)


def plot(title, data, results, path):
    figure = Figure(figsize=(10, 3.6), layout="constrained")
    depth, share = figure.subplots(1, 2)
    for name, result in results.items():
        gaps = [(result[f"P@{k}"] - results["SimListMKL"][f"P@{k}"]).mean() for k in DEPTHS]
        depth.plot(DEPTHS, gaps, marker=".", label=name)
        share.plot(SHARES, [result["MAP"][s].mean() for s in subsets(data).values()], marker=".")
    depth.set(xlabel="k", ylabel="P@k less SimListMKL's", xticks=DEPTHS)
    share.set(xlabel="Lists whose share of positives is below", ylabel="MAP", xticks=SHARES)
    figure.suptitle(title)
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, dpi=80)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("docs/figures"))
    parser.add_argument("--leaves", type=int, nargs="+", default=range(2, 21))
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    name, folds = options.folder.resolve().name, sorted(options.folder.glob("S[0-9].txt*"))
    data = Letor.read(folds) if folds else catalog_lists(options.folder, options.threads)

    results, costs = {}, []
    for learner, grid in grids(options.leaves).items():
        candidates = [ranking.LEARNERS[learner](**p, threads=options.threads) for p in grid]
        outcome = cross_validate(candidates, data, data.sources, time.process_time)
        results[learner] = measured(outcome.scores, data)
        costs.append([learner, f"{outcome.seconds:.2f}", usual_choice(outcome, grid)])
        print(f"{learner}: MAP {results[learner]['MAP'].mean():.4f}", flush=True)

    stem = f"similar-apps-{name}"
    opening = (
        f"# The learners on {name}\n\n{len(data.sizes):,} queries, {len(data.y):,} candidates "
        f"({(data.y > 0).mean():.0%} positive) and {(data.X != 0).any(axis=0).sum()} signals. "
        f"Written by `experiments/similar_apps.py`; see [the method](../papers.md#simlistmkl).\n\n"
        f"![Precision by depth, and MAP by the share of positives]({stem}.png)\n"
    )
    options.output.mkdir(parents=True, exist_ok=True)
    page = "\n".join([opening, *tables(data, results, costs)])
    (options.output / f"{stem}.md").write_text(page, encoding="utf-8")
    plot(name, data, results, options.output / f"{stem}.png")


if __name__ == "__main__":
    main()
