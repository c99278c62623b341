"""The two questions that a measure is tried on: what is similar, and what comes next."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers, running_total
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.engine import Signal, top_products
from suchlike.engine.search import tie_order
from suchlike.evaluation import metrics, splits
from suchlike.evaluation.metrics import PerQuery
from suchlike.measures import InteractionMatrix, KNNConfig, MeasureConfig
from suchlike.measures.summed import top_k_of_each
from suchlike.recommenders.trending import Trends
from suchlike.training.next_items.holdouts import Scheme, folds, known_rows, scheme_for

MAX_ENTRIES = 3_000_000  # a larger log is tried on a sample of its people
_MANY_USERS = 12_000


class Task(ABC):
    """Sampled queries with known right answers. The first few alone make a cheap trial."""

    cut: int  # the length of the lists that are judged
    noun: str  # what a query is
    most: int  # queries

    def __init__(
        self, items: InteractionMatrix, relevant: CSR, method: str, seed: int, threads: int
    ) -> None:
        self.items, self.method, self.threads = items, method, threads
        self.sales: Integers = items.rows.sizes()  # by which bestsellers rank
        answerable = np.flatnonzero(relevant.sizes())
        self.queries = np.random.default_rng(seed).permutation(answerable)[: self.most]
        self.relevant = relevant.take(self.queries)
        self._lists: dict[KNNConfig, CSR] = {}
        self._kept_signal = lru_cache(4)(MeasureConfig.fit)

    def __len__(self) -> int:
        return len(self.queries)

    def keep(self, count: int) -> None:
        """Drops all but the first queries, before any trial."""
        self.queries = self.queries[:count]
        self.relevant = self.relevant.take(np.arange(len(self.queries)))

    def lists(self, configs: Sequence[KNNConfig], count: int) -> list[CSR]:
        """Each config's answers to the first `count` queries."""
        count = min(count, len(self))
        new = [r for r in configs if r not in self._lists or len(self._lists[r]) < count]
        self._lists.update(self._answer(list(dict.fromkeys(new)), self.queries[:count]))
        return [self._lists[config].take(np.arange(count)) for config in configs]

    def judge(self, lists: CSR) -> PerQuery:
        return metrics.of_lists(lists, self.relevant.take(np.arange(len(lists))), self.cut)

    def bestsellers(self) -> CSR:
        return most_popular(self.sales, self._excluded(), self.cut, self.threads)

    def _signal(self, similarity: MeasureConfig, objects: InteractionMatrix) -> Signal:
        """One that works on all objects is kept, since a full trial often follows screening."""
        is_costly = similarity.mutual or similarity.declaration.build
        return (self._kept_signal if is_costly else MeasureConfig.fit)(similarity, objects)

    @abstractmethod
    def _answer(
        self, configs: list[KNNConfig], queries: Integers
    ) -> Iterator[tuple[KNNConfig, CSR]]: ...

    @abstractmethod
    def _excluded(self) -> CSR: ...


class Shelves(Task):
    cut, noun, most = 10, "items", 5000

    @classmethod
    def from_labels(
        cls, items: InteractionMatrix, labels: CSR, seed: int, threads: int
    ) -> "Shelves":
        return cls(items, labels, "the labels", seed, threads)

    @classmethod
    def from_behaviour(
        cls,
        rows: CSR,
        owners: NDArray[np.int32] | None,
        are_ratings: bool,
        seed: int,
        threads: int,
    ) -> "Shelves":
        """The right shelves are the mutual-rank neighbours among people who were held out.

        Their raw co-occurrence would reward bestsellers, which are likely but not alike.
        """
        rows, owners, known, unseen = _sampled(rows, owners, seed)
        held = rows.take(unseen)
        ratings = held.values if are_ratings and len(held.indices) else None
        # What they liked counts double, whatever the scale of the ratings.
        held = held.with_values(None if ratings is None else 1.0 + (ratings >= np.median(ratings)))

        def items_of(part: CSR, chosen: Integers) -> InteractionMatrix:
            return InteractionMatrix.from_columns(
                part, None if owners is None else owners[chosen], threads
            )

        judge = MeasureConfig("cosine", min_overlap=2, mutual=True)
        relevant = judge.fit(items_of(held, unseen)).top_k(cls.cut, threads=threads)
        method = "the mutual-rank neighbours among held-out people"
        return cls(
            items_of(rows.take(known), known), relevant.with_values(None), method, seed, threads
        )

    def _answer(
        self, configs: list[KNNConfig], queries: Integers
    ) -> Iterator[tuple[KNNConfig, CSR]]:
        signals = (self._signal(config.similarity, self.items) for config in configs)
        for position, lists in top_k_of_each(signals, self.cut, queries, self.threads):
            yield configs[position], lists

    def _excluded(self) -> CSR:
        return CSR.from_sizes(np.ones_like(self.queries), self.queries, None, len(self.items))


class Recommendations(Task):
    cut, noun, most = 20, "users", _MANY_USERS

    def __init__(self, known: CSR, relevant: CSR, method: str, seed: int, threads: int) -> None:
        self.users = InteractionMatrix(known, are_users=True)
        items = InteractionMatrix.from_columns(known, threads=threads)
        super().__init__(items, relevant, method, seed, threads)
        self._last_table: tuple[object, int, CSR] | None = None

    @classmethod
    def at_random(
        cls, rows: CSR, owners: NDArray[np.int32] | None, seed: int, threads: int
    ) -> "Recommendations":
        """Holds out a share of each row, be it a user's history or a basket."""
        rows = _sampled(rows, owners, seed)[0]
        # The less is held out, the more the rest is like the whole, but the more users it takes.
        share = 0.1 if len(rows) >= _MANY_USERS else 0.2
        held = splits.per_user(rows.row_of_entries(), rows.indices, share, seed)
        method = f"a held-out {share:.0%} of each history"
        return cls(rows.where(~held), rows.where(held).with_values(None), method, seed, threads)

    @classmethod
    def of_the_future(
        cls, interactions: Interactions, seed: int, threads: int
    ) -> "Recommendations | None":
        """Holds out the latest period, or each user's last events. None without an order."""
        if interactions.whole.last_time is None:
            return None
        histories = interactions.histories
        sequences = Sequences.of(interactions, histories.width, MAX_ENTRIES)
        scheme = scheme_for(sequences)
        scheme = Scheme.LAST if scheme is Scheme.VISITS else scheme
        if scheme is Scheme.RANDOM or not (fold := next(folds(sequences, scheme, seed), None)):
            return None
        relevant = fold.users(np.arange(len(sequences)), repeats=False).relevant
        known = known_rows(fold.known, histories)
        relevant = relevant.where((known.sizes() > 0).repeat(relevant.sizes()))
        task = cls(known, relevant, str(scheme), seed, threads)
        if sequences.clock is not Clock.POSITION:
            task.sales = np.ceil(Trends.fit(fold.known).popular * 1000).astype(np.int64)
        return task

    @classmethod
    def lists_for(cls, known: CSR, users: Integers, config: KNNConfig, threads: int) -> CSR:
        task = cls(known, CSR.blank(len(known), known.width), "", 0, threads)
        return next(task._answer([config], users))[1]

    def _answer(
        self, configs: list[KNNConfig], queries: Integers
    ) -> Iterator[tuple[KNNConfig, CSR]]:
        own = self.users.rows.take(queries)
        taken, columns = np.unique(own.indices, return_inverse=True)
        for by, objects, rows in ("items", self.items, taken), ("users", self.users, queries):
            chosen = [config for config in configs if config.by == by]
            for config, nearest in self._nearest(chosen, objects, rows):
                values = config.similarity.values_of(self.users)
                nearest = nearest.head(config.k or 0)
                factors = nearest, values
                if by == "items":  # the table has a row only for the items that these users took
                    weights = values.take(queries).values
                    factors = CSR.from_sizes(own.sizes(), columns, weights, len(taken)), nearest
                yield (
                    config,
                    top_products(
                        *factors,
                        self.cut,
                        exclude=own,
                        popularity=self._popularity,
                        threads=self.threads,
                    ),
                )

    def _nearest(
        self, configs: list[KNNConfig], objects: InteractionMatrix, rows: Integers
    ) -> Iterator[tuple[KNNConfig, CSR]]:
        """Each config's neighbours. The last are kept, since the next trial may change only k."""
        depth = max([config.k or 0 for config in configs], default=0)
        similarities = list(dict.fromkeys(config.similarity for config in configs))
        keys = [(similarity, objects, len(rows)) for similarity in similarities]
        tables: Iterable[tuple[int, CSR]]
        if self._last_table and keys == [self._last_table[0]] and depth <= self._last_table[1]:
            tables = [(0, self._last_table[2])]
            depth = self._last_table[1]
        else:
            signals = (self._signal(similarity, objects) for similarity in similarities)
            tables = top_k_of_each(signals, depth, rows, self.threads)
        for position, table in tables:
            self._last_table = keys[position], depth, table
            yield from ((r, table) for r in configs if r.similarity == similarities[position])

    @cached_property
    def _popularity(self) -> Integers:
        return self.items.rows.sizes()

    def _excluded(self) -> CSR:
        return self.users.rows.take(self.queries)


def _sampled(
    rows: CSR, owners: NDArray[np.int32] | None, seed: int
) -> tuple[CSR, NDArray[np.int32] | None, Integers, Integers]:
    """The rows that trials use, their owners, and which of them are kept and held out."""
    people = np.arange(len(rows)) if owners is None else owners
    known, unseen = splits.by_person(people, MAX_ENTRIES / max(len(rows.indices), 1), seed)
    if len(known) + len(unseen) == len(rows):
        return rows, owners, known, unseen
    chosen = np.sort(np.concatenate([known, unseen]))
    rows = rows.take(chosen)
    # Each trial has arrays with a place for every item, and a sample misses most of a long tail.
    numbers = running_total(rows.column_sizes() > 0)
    rows = CSR.from_sizes(rows.sizes(), numbers[rows.indices], rows.values, int(numbers[-1]))
    owners = None if owners is None else owners[chosen]
    return rows, owners, chosen.searchsorted(known), chosen.searchsorted(unseen)


def most_popular(popularity: Integers, exclude: CSR, k: int, threads: int | None) -> CSR:
    """For each row, the k most popular items that it does not name."""
    best = tie_order(popularity)[: k + int(exclude.sizes().max(initial=0))]
    table = CSR.from_sizes(np.array([len(best)]), best, popularity[best] * 1.0, len(popularity))
    everyone = CSR.from_sizes(np.ones(len(exclude), int), np.zeros(len(exclude), int), None, 1)
    return top_products(everyone, table, k, exclude=exclude, popularity=popularity, threads=threads)
