"""Slow, obvious top-k, and ways to make the engine take each of its paths."""

import numpy as np
from scipy import sparse

from suchlike.engine import plan

LARGEST = np.finfo(np.float32).max
STRATEGIES = ["track", "scan", "panels", "bands", "mirrored"]


def force(monkeypatch, strategy):
    """Make the engine use a strategy wherever it is possible, with a head that leaves a tail."""

    def choose(job):
        track, scan, *with_head = plan.options(job, every=True)
        if strategy in ("track", "scan") or not with_head:
            return track if strategy == "track" else scan
        chosen = with_head[-1 if strategy == "mirrored" else 0]
        blocks = min(2, -(-len(job.order) // plan.BLOCK))
        band = 37 if strategy == "bands" else max(len(job.queries), 1)
        return plan.Plan(chosen.costs * 1e3, True, blocks, band, chosen.mirrored, 1e9)

    def in_many_chunks(job):
        chosen = choose(job)
        return plan.Plan(**vars(chosen) | {"costs": chosen.costs * 100})

    monkeypatch.setattr(plan, "choose", in_many_chunks)


def random_matrix(seed, rows, columns, values=None, density=0.15):
    """Skewed sizes, with an empty row and two equal ones. Values are drawn from `values`."""
    rng = np.random.default_rng(seed)
    chances = density * rng.lognormal(-0.5, 1, (rows, 1)) * rng.lognormal(-0.1, 0.5, columns)
    present = rng.random((rows, columns)) < chances
    dense = np.ones(present.shape) if values is None else rng.choice(values, present.shape)
    if rows > 3:
        present[1], present[3], dense[3] = False, present[2], dense[2]
    return sparse.csr_array((dense[present].astype(np.float32), present.nonzero()), present.shape)


def presence(matrix):
    ones = sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape)
    return ones.toarray()


def ranked(scores, popularity, k):
    """For each row of scores, the k best (candidate, score); NaN is never listed."""
    with np.errstate(over="ignore"):
        scores = scores.astype(np.float32)
    lists = []
    for row in scores:
        order = np.lexsort((np.arange(len(row)), -np.asarray(popularity), -row))
        best = order[~np.isnan(row[order])][:k]
        lists.append(
            list(zip(best.tolist(), row[best].clip(-LARGEST, LARGEST).tolist(), strict=True))
        )
    return lists


def as_lists(result):
    scores = result.data if sparse.issparse(result) else result.values
    return [
        list(zip(result.indices[start:stop].tolist(), scores[start:stop].tolist(), strict=True))
        for start, stop in zip(result.indptr, result.indptr[1:], strict=False)
    ]


def assert_best(result, scores, k, tolerance=1e-5, positive=False):
    """Each list holds true scores, and no better one is missing; near ties may fall either way."""
    for got, row in zip(as_lists(result), scores.clip(-LARGEST, LARGEST), strict=True):
        wanted = -np.sort(-row[~np.isnan(row)])[:k]
        if positive:  # a sum that cancels may be left just above 0
            wanted, got = wanted[wanted > tolerance], [pair for pair in got if pair[1] > tolerance]
        candidates, found = [pair[0] for pair in got], [pair[1] for pair in got]
        assert len(set(candidates)) == len(candidates) == len(wanted)
        assert np.allclose(found, wanted, tolerance, tolerance)
        assert np.allclose(found, row[candidates], tolerance, tolerance)
