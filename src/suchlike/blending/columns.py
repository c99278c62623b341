"""The catalogue's signals, for items numbered as in the events."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.blending.evidence import (
    NOT_COLUMNS,
    VALUE,
    Evidence,
    Features,
    Key,
    Mask,
    Queries,
    Scores,
)
from suchlike.content import ColumnSignal, Kind
from suchlike.core.csr import CSR, Integers, spaced

_STRANGERS = 96  # random items, against which a query's scores are standardised
_RANDOM_PAIRS = 1000
_LEAST_SPREAD = 0.02
_FEWEST = 10  # candidates from one signal


class ColumnFeatures:
    def __init__(self, evidence: Evidence, seed: int) -> None:
        assert evidence.columns is not None and evidence.catalog_row is not None
        self._signals, self._row_of, self._seed = evidence.columns, evidence.catalog_row, seed
        self._size, self.listed = evidence.size, self._row_of >= 0
        self.names = {name: name + " column" * (name in NOT_COLUMNS) for name in self._signals}

    def prior(self) -> dict[Key, float]:
        weights = self._signals.prior_weights()
        return {(shown, VALUE): weights[name] for name, shown in self.names.items()}

    def blanks(self, threads: int) -> dict[Key, float]:
        """What a learner reads where a value is missing: the score of two random items."""
        random, found = np.random.default_rng(self._seed), dict[Key, float]()
        for name, shown in self.names.items():
            signal = self._signals[name]
            left, right = random.choice(np.flatnonzero(signal.space.present()), (2, _RANDOM_PAIRS))
            found[shown, VALUE] = float(signal.score(left, right, threads).mean())
            found[shown, "z"] = 0.0
        return found

    def propose(
        self, queries: Queries, depth: int, allowed: Mask | None, threads: int, *, broad: bool
    ) -> Iterator[CSR]:
        """Lists from the selective signals, or from the `broad` ones, such as numbers.

        The weightiest lists `depth` items, and the others share as many again.
        """
        weights, listed = self._signals.prior_weights(), queries.rows >= 0
        chosen = [name for name in self.names if self._signals[name].proposes != broad]
        chosen.sort(key=lambda name: (-len(self._signals[name].columns), -weights[name]))
        among = None if allowed is None else allowed[self._item_of]
        for place, name in enumerate(chosen):
            count = max(depth // max(len(chosen) - 1, 3), _FEWEST) if place else depth
            found = _asking(queries, name).top_k(count, queries.rows[listed], among, threads)
            found = CSR(found.indptr, self._item_of[found.indices], None, self._size)
            yield spaced(found, listed, self._size)

    def values(self, queries: Queries, pool: CSR, threads: int) -> Features:
        pairs = queries.rows.repeat(pool.sizes()), self._row_of[pool.indices]
        return {
            (shown, VALUE): _scores(_asking(queries, name), *pairs, threads)
            for name, shown in self.names.items()
        }

    def aspects(self, queries: Queries, pool: CSR, values: Features, threads: int) -> Features:
        """How unusual each score is for its query, and the candidate's own numbers."""
        strangers = np.random.default_rng(self._seed).permutation(len(self._item_of))[:_STRANGERS]
        pairs = queries.rows.repeat(len(strangers)), np.tile(strangers, len(queries))
        rows, sizes, found = self._row_of[pool.indices], pool.sizes(), Features()
        for name, shown in self.names.items():
            signal = _asking(queries, name)
            if signal.kind == Kind.LONG_TEXT:  # the costliest, and strangers all score about 0
                continue
            usual = np.nan_to_num(_scores(signal, *pairs, threads)).reshape(-1, len(strangers))
            mean, spread = usual.mean(axis=1), usual.std(axis=1) + np.float32(_LEAST_SPREAD)
            found[shown, "z"] = (values[shown, VALUE] - mean.repeat(sizes)) / spread.repeat(sizes)
            if signal.kind in (Kind.NUMBER, Kind.DATE):
                found[shown, "candidate"] = np.where(rows >= 0, signal.space.own[rows], np.nan)
        return found

    @cached_property
    def _item_of(self) -> NDArray[np.int32]:
        items = np.flatnonzero(self.listed).astype(np.int32)
        return items[np.argsort(self._row_of[items])]


def _asking(queries: Queries, name: str) -> ColumnSignal:
    assert queries.columns is not None
    return queries.columns[name]


def _scores(signal: ColumnSignal, queries: Integers, others: Integers, threads: int) -> Scores:
    listed = (queries >= 0) & (others >= 0)
    if listed.all():
        return signal.score(queries, others, threads)
    scores = np.full(len(queries), np.nan, np.float32)
    scores[listed] = signal.score(queries[listed], others[listed], threads)
    return scores
