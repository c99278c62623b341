"""Features of a pair of items from the catalogue's columns."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from suchlike.content import CatalogSignals, ColumnSignal, Kind
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers, spaced, union
from suchlike.data.dataset import Dataset
from suchlike.engine.lists import look_up
from suchlike.measures.mutual import ranks_in
from suchlike.recommenders.features.names import NOT_COLUMNS, VALUE
from suchlike.recommenders.protocols import FeatureKey, Features, Mask
from suchlike.recommenders.query import Query
from suchlike.recommenders.signal_adapter import SignalAdapter

_REFERENCE_ITEMS = 96  # drawn at random, to standardise a query's scores against
_RANDOM_PAIRS = 1000
_MIN_SPREAD = 0.02
_MIN_PROPOSED = 10  # by one signal
_NARROW = 4  # times the depth: if no more items are allowed, all are candidates
_MERGED_AT_ONCE = 2000  # queries
_PAIRS_AT_ONCE = 60_000


class ColumnFeatures:
    """Each column's similarity. `images` say where a record's pictures may be read."""

    def __init__(self, signals: CatalogSignals, row_of: Integers, **images: Any) -> None:
        self.signals, self.row_of, self._images = signals, row_of, images
        self.adapters = {
            name: SignalAdapter(
                name + " column" * (name in NOT_COLUMNS), signal, row_of, partial(self._asked, name)
            )
            for name, signal in signals.items()
        }
        self._precomputed: dict[int, CSR] = {}  # by depth
        self._remembered: tuple[CSR, Features] | None = None

    @classmethod
    def of(cls, signals: CatalogSignals | None, dataset: Dataset, **images: Any) -> Self | None:
        row_of = dataset.catalog_row
        return cls(signals, row_of, **images) if signals and row_of is not None else None

    def default_weights(self) -> dict[FeatureKey, float]:
        weights = self.signals.prior_weights()
        return {(each.name, VALUE): weights[name] for name, each in self.adapters.items()}

    def imputed(self, seed: int, threads: int) -> dict[FeatureKey, float]:
        """What a learner reads where a value is missing: the score of two random items.

        Left to itself, it would take that of a typical candidate, which is high. An item of which
        little is known would then suit every shelf.
        """
        random, found = np.random.default_rng(seed), dict[FeatureKey, float]()
        for name, signal in self.signals.items():
            present = np.flatnonzero(signal.encoder.present())
            left, right = random.choice(present, (2, _RANDOM_PAIRS))
            found[self.adapters[name].name, VALUE] = float(
                signal.score(left, right, threads).mean()
            )
            found[self.adapters[name].name, "z"] = 0.0
        return found

    def precompute(self, depth: int, threads: int) -> None:
        """Find every item's candidates once, since a fit asks for them many times."""
        everyone = Query.of_items(np.arange(len(self.row_of)), len(self.row_of))
        rough = ColumnFeatures(self.signals.rough(), self.row_of)
        lists = [*rough.propose(everyone, depth, None, threads)]
        batches = everyone.batches(_MERGED_AT_ONCE)
        parts = pool.each(lambda rows: union([each.take(rows) for each in lists]), batches, threads)
        self._precomputed[depth] = CSR.stacked([*parts])

    def remember(self, pairs: CSR, threads: int) -> None:
        """Keep the scores of these pairs, a row for each item, which a fit will ask for again."""

        def score(items: Integers) -> Features:
            return self._scores(Query.of_items(items, len(pairs)), pairs.take(items), 1)

        if len(pairs.indices):
            batches = np.array_split(
                np.arange(len(pairs)), len(pairs.indices) // _PAIRS_AT_ONCE + 1
            )
            parts = [*pool.each(score, batches, threads)]
            self._remembered = (
                pairs,
                {key: np.concatenate([part[key] for part in parts]) for key in parts[0]},
            )

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        """Broad signals, such as numbers, propose only for a query that is short of candidates."""
        size = len(self.row_of)
        if allowed is None and query.records is None and depth in self._precomputed:
            return [self._precomputed[depth].take(query.items)]
        if allowed is not None and np.count_nonzero(allowed) <= _NARROW * depth:
            one_list = CSR.of_row(np.flatnonzero(allowed & (self.row_of >= 0)), None, size)
            return [one_list.take(np.zeros(len(query), int))]
        lists = [CSR.blank(len(query), size), *self._lists(query, depth, allowed, threads, False)]
        if (short := np.max([each.sizes() for each in lists], axis=0) < depth).any():
            broad = self._lists(query.take(np.flatnonzero(short)), depth, allowed, threads, True)
            lists += [spaced(each, short, size) for each in broad]
        return lists

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        if self._remembered is None or query.records is not None:
            return self._scores(query, pairs, threads)
        table, scores = self._remembered
        ranks = look_up(ranks_in(table.take(query.items)), pairs, 0, threads).astype(np.int64)
        entries = table.indptr[query.items].repeat(pairs.sizes()) + ranks - 1
        found, new = {key: scores[key][entries] for key in scores}, np.flatnonzero(ranks == 0)
        for key, values in self._scores(query, pairs.where(ranks == 0), threads).items():
            found[key][new] = values
        return found

    def _scores(self, query: Query, pairs: CSR, threads: int) -> Features:
        adapters = self.adapters.values()
        return {(each.name, VALUE): each.score(query, pairs, threads) for each in adapters}

    def _lists(
        self, query: Query, depth: int, allowed: Mask | None, threads: int, broad: bool
    ) -> Iterator[CSR]:
        """The weightiest signal lists `depth` items, and the others share as many again."""
        signals, weights = self.signals, self.signals.prior_weights()
        chosen = [name for name in signals if signals[name].proposes != broad]
        chosen.sort(key=lambda name: (-len(signals[name].columns), -weights[name]))
        for place, name in enumerate(chosen):
            count = max(depth // max(len(chosen) - 1, 3), _MIN_PROPOSED) if place else depth
            yield self.adapters[name].top_k(query, count, allowed, threads).with_values(None)

    def _asked(self, name: str, query: Query) -> ColumnSignal:
        options: dict[str, Any] = self._images | {"visible": query.visible, "threads": 1}
        encode = partial(self.signals.for_records, query.records, **options)
        return query.cached(self, encode)[name]


@dataclass(frozen=True, eq=False)
class DerivedColumnFeatures:
    """How unusual each column's score is for its query, and the candidate's own numbers."""

    columns: ColumnFeatures
    seed: int

    def propose(
        self, query: Query, depth: int, allowed: Mask | None, threads: int
    ) -> Iterable[CSR]:
        return ()

    def features(self, query: Query, pairs: CSR, earlier: Features, threads: int) -> Features:
        rows, sizes, found = self.columns.row_of[pairs.indices], pairs.sizes(), Features()
        listed = next(iter(self.columns.adapters.values())).item_of
        chosen = np.random.default_rng(self.seed).permutation(len(listed))[:_REFERENCE_ITEMS]
        reference = CSR.of_row(listed[chosen], None, pairs.width).take(np.zeros(len(query), int))
        for column, adapter in self.columns.adapters.items():
            signal, name = self.columns.signals[column], adapter.name
            if signal.kind == Kind.LONG_TEXT:  # the costliest, and random items all score about 0
                continue
            usual = np.nan_to_num(adapter.score(query, reference, threads)).reshape(-1, len(chosen))
            mean, spread = usual.mean(axis=1), usual.std(axis=1) + np.float32(_MIN_SPREAD)
            found[name, "z"] = (earlier[name, VALUE] - mean.repeat(sizes)) / spread.repeat(sizes)
            if signal.kind in (Kind.NUMBER, Kind.DATE):
                own = signal.encoder.item_features[rows]
                found[name, "candidate"] = np.where(rows >= 0, own, np.nan)
        return found
