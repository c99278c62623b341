"""Weighs a catalogue's signals when there are no labels and no events to learn from.

Each signal is scaled so that an item's nearest neighbours lie 1 above a random item. It then
counts only as far as it agrees with the text: items that read alike must be close in it too.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from suchlike.content.signals import ColumnSignal
from suchlike.core.compiled import pool
from suchlike.core.csr import Floats, Integers
from suchlike.measures.vector_index import FEW_QUERIES

_QUERIES, _NEIGHBOURS = 1000, 10
_FULL_AGREEMENT = 0.3  # standard deviations between the text's neighbours and random pairs
_MIN_AGREEMENT = 0.01  # enough to break ties
_MAX_NOISE = 0.4
_ANCHOR_WEIGHT = 3.0  # keeps the blend near the text where the columns add nothing to it


def weights(
    signals: Mapping[str, ColumnSignal], anchors: Sequence[str], seed: int, threads: int
) -> dict[str, float]:
    """Weights that add up to 1. The anchors are the signals that the others must agree with."""
    if not signals:
        return {}
    size, random = signals[anchors[0]].size, np.random.default_rng(seed)
    sample, k = random.permutation(size)[:_QUERIES], min(_NEIGHBOURS, size // 10 + 1)
    lists = [signals[name].top_k(k, sample, threads=threads) for name in anchors]
    rows = np.concatenate([each.row_of_entries() for each in lists])
    neighbours = np.concatenate([each.indices for each in lists])
    everyone = np.arange(len(sample)).repeat(2 * _NEIGHBOURS)
    random_items = (sample[everyone] + random.integers(1, max(size, 2), len(everyone))) % size

    found, noise = np.zeros(len(signals)), np.zeros((len(signals), len(everyone)))
    present = (np.flatnonzero(signal.encoder.present()) for signal in signals.values())
    asked = [random.permutation(items)[:FEW_QUERIES] for items in present]

    def weigh(at: int, name: str) -> None:
        signal = signals[name]
        near = signal.score(sample[rows], neighbours, 1)
        far = signal.score(sample[everyone], random_items, 1)
        usual = _mean(far)
        noise[at] = np.nan_to_num(far - usual)
        best = signal.top_k(k, asked[at], threads=1).values_or_ones()
        spread = np.sqrt(_mean((far - usual) ** 2))
        lifts = _means_by(rows, near, len(sample)) - _means_by(everyone, far, len(sample))
        agreement = _ANCHOR_WEIGHT if name in anchors else _agreement(lifts, spread)
        found[at] = agreement / max(_mean(best) - usual, spread, 0.05)

    pool.run(lambda each: weigh(*each), enumerate(signals), threads)
    # Columns such as numbers score every pair, so many of them would drown the text in chance.
    broad = np.array([not signal.proposes for signal in signals.values()])
    found[broad] /= _redundancy(noise[broad])
    excess = (found[broad] @ noise[broad]).std() / (_MAX_NOISE * np.sqrt((~broad).sum()))
    found[broad] /= max(excess, 1)
    return dict(zip(signals, (found / found.sum()).tolist(), strict=True))


def _agreement(lifts: Floats, spread: float) -> float:
    """A signal's agreement with the anchors, up to 1: its lift beyond two standard errors."""
    lift, count = _mean(lifts), max(np.isfinite(lifts).sum(), 1)
    sure = lift - 2 * np.sqrt(_mean((lifts - lift) ** 2) / count)
    return float(np.clip(sure / max(_FULL_AGREEMENT * spread, 1e-9), _MIN_AGREEMENT, 1))


def _redundancy(scores: Floats) -> Floats:
    """Each signal's summed squared correlation with all: 1 if unique, 3 if it has two copies."""
    units = scores / np.linalg.norm(scores, axis=1, keepdims=True).clip(min=1e-9)
    return np.asarray(np.square(units @ units.T).sum(axis=1)).clip(min=1)


def _means_by(groups: Integers, scores: Floats, count: int) -> Floats:
    sizes = np.bincount(groups, np.isfinite(scores), count)
    return np.bincount(groups, np.nan_to_num(scores), count) / np.where(sizes > 0, sizes, np.nan)


def _mean(scores: Floats) -> float:
    return float(np.nansum(scores) / max(np.isfinite(scores).sum(), 1))
