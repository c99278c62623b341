"""Time the learners on seeded lists, against XGBoost's rank:map.

    python benchmarks/ranking.py [--lists 10400] [--size 20] [--signals 10] [--threads 2]

The default shape is one training fold of Bu et al. XGBoost comes with the `peers` group.
"""

import argparse
import time
from functools import partial

import numpy as np
import xgboost
from harness import best_time, print_header, print_row

from suchlike.evaluation.metrics import of_groups
from suchlike.ranking import LEARNERS


def seeded_lists(lists, size, signals, seed):
    """Up to ten candidates of each list are similar, by a noisy, curved mix of the signals."""
    random = np.random.default_rng(seed)
    X = random.random((lists * size, signals), dtype=np.float32)
    merit = X**2 @ np.linspace(0, 1, signals) + X[:, 0] * X[:, 1] + random.normal(0, 0.4, len(X))
    y = (-merit).reshape(lists, size).argsort().argsort() < min(size // 2, 10)
    return X, y.ravel().astype(np.float32), np.full(lists, size)


def xgboost_ranker(threads):
    """The same 100 trees of 10 leaves. Its other settings are its defaults."""
    return xgboost.XGBRanker(
        objective="rank:map",
        n_estimators=100,
        learning_rate=0.1,
        max_leaves=10,
        max_depth=0,
        grow_policy="lossguide",
        n_jobs=threads,
    )


def processor_time(work, *arguments, **keywords):
    start = time.process_time()
    work(*arguments, **keywords)
    return time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name, default in {"lists": 10_400, "size": 20, "signals": 10, "threads": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    X, y, sizes = seeded_lists(options.lists, options.size, options.signals, seed=0)
    test_X, test_y, _ = seeded_lists(options.lists, options.size, options.signals, seed=1)

    print_header("Learner", "Training, s", "CPU s", "Scoring, M rows/s", "Test MAP")
    for name, make in {"XGBoost `rank:map`": xgboost_ranker, **LEARNERS}.items():
        learner, few = make(threads=options.threads), 10 * options.size
        learner.fit(X[:few], y[:few], group=sizes[:10]).predict(X[:few])  # loads the kernels
        fit = partial(processor_time, learner.fit, X, y, group=sizes)
        training, cpu = best_time(fit, 10, options.runs)
        scoring, scores = best_time(partial(learner.predict, test_X), 1, options.runs)
        quality = of_groups(scores, test_y, sizes)["map"].mean()
        speed = len(X) / scoring / 1e6
        print_row(name, f"{training:.2f}", f"{cpu:.2f}", f"{speed:.1f}", f"{quality:.4f}")


if __name__ == "__main__":
    main()
