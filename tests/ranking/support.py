"""Seeded lists, and the obvious way to work out what the kernels do."""

import numpy as np


def planted(lists=200, size=20, seed=0):
    """Signal 0 matters most and 1 a little; 2 and 3 are noise. Their scales differ widely."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(lists * size, 4))
    y = 2 * X[:, 0] - X[:, 1] + random.normal(0, 0.5, len(X)) > 1
    return (X * [0.01, 1000, 1, 50] + 3).astype(np.float32), y.astype(int), np.full(lists, size)


def ragged(grades=3, seed=0, signals=5):
    random = np.random.default_rng(seed)
    sizes = np.array([1, 2, 0, 7, 8, 9, 17, 33, 3, 16])
    y = random.integers(grades, size=sizes.sum()).astype(np.float32)
    return (random.normal(size=(len(y), signals)) + y[:, None] / 3).astype(np.float32), y, sizes


def triplets(y, sizes):
    """The better and the worse row of every triplet."""
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return np.nonzero((owners[:, None] == owners) & (y[:, None] > y))


def average_precision(relevant):
    ranks = np.flatnonzero(relevant) + 1
    return np.mean(np.arange(1, len(ranks) + 1) / ranks) if len(ranks) else 1.0


def lambdas_by_swapping(scores, y, cuts):
    """λ and h of one list. Of equal scores the earlier ranks higher."""
    order = np.argsort(-scores, kind="stable")
    lambdas, hessians = np.zeros((2, len(y)))
    for i, j in zip(*triplets(y, [len(y)]), strict=True):
        swapped = np.where(order == i, j, np.where(order == j, i, order))
        change = np.mean(
            [abs(average_precision(y[order] > c) - average_precision(y[swapped] > c)) for c in cuts]
        )
        wrong = 1 / (1 + np.exp(scores[i] - scores[j]))
        lambdas[[i, j]] += wrong * change * np.array([1, -1])
        hessians[[i, j]] += wrong * (1 - wrong) * change
    return lambdas, hessians
