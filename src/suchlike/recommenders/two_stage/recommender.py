"""The two-stage recommender, which serves both shelves and users."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from suchlike import progress
from suchlike.core.compiled import pool
from suchlike.core.csr import CSR, Integers, union
from suchlike.core.nonblocking import may_block
from suchlike.engine.lists import look_up
from suchlike.recommenders.protocols import AnyFeatures, Features, FeatureSource, Mask, Scores
from suchlike.recommenders.query import Query
from suchlike.recommenders.two_stage.best import best_of
from suchlike.recommenders.two_stage.scorer import Scorer

MIN_DEPTH = 100  # of the lists that sources propose
_END = np.array([np.iinfo(np.int32).max], np.int32)


def all_proposed(query: Query, lists: list[CSR]) -> CSR:
    if len(query) == 1 and lists:  # in a fifth of the time
        items = np.sort(np.concatenate([*(each.indices for each in lists), _END]))
        is_kept, barred = items[:-1] != items[1:], query.exclude.indices
        places = items.searchsorted(barred, "right") - 1
        is_kept[places[items[places] == barred]] = False
        return CSR.of_row(items[:-1][is_kept], None, query.context.width)
    return union([CSR.blank(len(query), query.context.width), *lists]).without(query.exclude)


@dataclass(frozen=True, kw_only=True, eq=False)
class TwoStage:
    sources: Sequence[FeatureSource]
    popularity: Integers  # which breaks ties
    scorer: Scorer = field(default_factory=Scorer)
    merge: Callable[[Query, list[CSR]], CSR] = all_proposed  # the sources' lists, into candidates
    # A fixed depth, with which features may compare a query's candidates with one another.
    # Without one, a pair's features never depend on the rest, and a longer list searches deeper.
    depth: int | None = None
    batch_size: int = 500  # queries whose features are held at once, at the least depth

    def candidates(
        self, query: Query, k: int = 0, allowed: Mask | None = None, threads: int = 1
    ) -> CSR:
        asking = query, self.depth or max(k, MIN_DEPTH), allowed, threads
        return self.merge(query, [each for s in self.sources for each in s.propose(*asking)])

    def features(self, query: Query, pairs: CSR, threads: int = 1) -> AnyFeatures:
        found = Features()
        if len(self.sources) == 1:
            return self.sources[0].features(query, pairs, found, threads)
        for source in self.sources:
            found |= source.features(query, pairs, found, threads)
        return found

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        def rank(batch: Query, threads: int = 1) -> CSR:
            if len(batch) > 1 or k > MIN_DEPTH:
                may_block()
            pairs = self.candidates(batch, k, allowed, threads)
            return best_of(
                pairs.with_values(self._score(batch, pairs, threads)), k, self.popularity
            )

        size = self.batch_size if self.depth else self.batch_size * MIN_DEPTH // max(k, MIN_DEPTH)
        if len(query) <= size:
            return rank(query, threads)
        first, *rest = query.batches(size)
        with progress.task("Ranking candidates", len(query)) as advance:
            # The first goes alone, since it builds the tables that all will share.
            lists = [rank(query.take(first), threads)]
            for ranked in pool.each(lambda rows: rank(query.take(rows)), rest, threads):
                lists.append(ranked)
                advance(len(ranked))
        return CSR.stacked(lists)

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        if self.depth is None:
            return self._score(query, pairs, threads)
        return look_up(self.top_k(query, pairs.width, None, threads), pairs, np.nan, threads)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        """Shares of the evidence in favour; with a fixed depth, beyond the average candidate's."""
        ranked = pairs if self.depth is None else self.candidates(query, allowed=allowed)
        parts = self.scorer.parts(self.features(query, ranked))
        if self.depth is not None:
            lifts = {name: ranked.with_values(centred(parts[name], ranked)) for name in parts}
            parts = {name: look_up(lifts[name], pairs, 0, 1) for name in parts}
        parts = {name: part.clip(min=0) for name, part in parts.items()}
        total = np.sum(list(parts.values()), axis=0).clip(min=1e-30)
        return {name: part / total for name, part in parts.items()}

    def _score(self, query: Query, pairs: CSR, threads: int) -> Scores:
        return self.scorer(self.features(query, pairs, threads), threads)


def centred(values: Scores, pairs: CSR) -> Scores:
    """Each pair's value, less the mean of its query's."""
    rows = pairs.row_of_entries()
    means = np.bincount(rows, values, len(pairs)) / pairs.sizes().clip(min=1)
    return np.asarray(values - means[rows], np.float32)


def spread(values: Scores, pairs: CSR) -> float:
    """The standard deviation within a query's candidates."""
    return float(np.sqrt(np.sum(centred(values, pairs) ** 2, dtype=float) / max(len(values), 1)))
