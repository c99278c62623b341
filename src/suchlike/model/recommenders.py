"""A model's recommenders by shelf, each built from its file when a query first needs it."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, lru_cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

import numpy as np

from suchlike import progress
from suchlike.core import forks
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers, union
from suchlike.core.errors import InputError
from suchlike.core.nonblocking import may_block
from suchlike.model.apply_rules import Cost, Step, rank_all
from suchlike.model.format import (
    BLEND,
    COLUMNS,
    DEAD_STOCK,
    NEXT_ITEMS,
    OWN_LABELS,
    TRENDS,
    USER_RANKER,
    ModelFile,
)
from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.shelves import SHELVES
from suchlike.recommenders import trending
from suchlike.recommenders.dead_stock import LiveFirst
from suchlike.recommenders.features.names import EVENTS, LABELS, OWN_LIST, VALUE
from suchlike.recommenders.knn import KNN, SummedLists, WithFallback, WithNewItems
from suchlike.recommenders.lookup import MostPopular, StoredNeighbors
from suchlike.recommenders.own_labels import WithoutWrongItems, WrongItems
from suchlike.recommenders.protocols import Mask, Recommender
from suchlike.recommenders.query import ANONYMOUS, Query
from suchlike.recommenders.trending import Trends
from suchlike.recommenders.uses import Use

if TYPE_CHECKING:
    from suchlike.content import CatalogSignals
    from suchlike.data.matrices.interaction_matrix import InteractionMatrix
    from suchlike.data.matrices.interactions import Interactions
    from suchlike.recommenders.blend import Blend
    from suchlike.recommenders.next_items import NextItems
    from suchlike.recommenders.signal_adapter import SignalAdapter
    from suchlike.recommenders.user_ranker import UserRanker

_MIXED = 100  # of a ranker's best items, to which new items' shelves are added
_QUICK_DEPTH = 100  # of a ranked list that a server makes without leaving its event loop
_MAX_SHELVES = 5  # of a user's items, whose shelves refill a list


class Recommenders:
    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._sections: dict[str, Callable[[Query, int], Sequence[Step]]] = {}
        self._with_dead_last = lru_cache(32)(self._step_with_dead_last)

    def query(self, users: Integers, context: CSR, *, repeats: bool = False) -> Query:
        """The queries of these users, each with a row of items, oldest first."""
        file, is_known = self.file, max(users.tolist(), default=ANONYMOUS) != ANONYMOUS
        seen = file.histories.take(users) if is_known else context
        if len(context.indices):
            seen = union([seen, context] if is_known else [context])
        exclude = CSR.blank(len(users), file.size) if repeats else seen
        if is_known and file.disliked is not None:
            exclude = union([exclude, file.disliked.take(users)])
        return Query(users, context, seen, exclude, repeats)

    def steps(self, shelf: str, query: Query, n: int) -> Sequence[Step]:
        """The recommenders of a shelf, in the order in which they fill a list."""
        if shelf not in self._sections:
            kind = SHELVES[shelf].section
            self._sections[shelf] = resolve_name(kind)(self) if kind else getattr(self, f"_{shelf}")
        steps = self._sections[shelf](query, n)
        if SHELVES[shelf].lists == "user" or not self.file.has_section(DEAD_STOCK):
            return steps
        return [*map(self._with_dead_last, steps)]

    def _step_with_dead_last(self, step: Step) -> Step:
        return replace(step, recommender=partial(self._live_first, step))

    def _live_first(self, step: Step) -> Recommender | None:
        inner = step.recommender()
        if inner is None or inner is self.stored_shelves:  # which the fit put in that order
            return inner
        return LiveFirst(inner, self.is_dead)

    @cached_property
    def is_dead(self) -> Mask:
        """Which items have stopped selling."""
        is_dead, bounds = np.zeros(self.file.size, np.bool_), (0, self.file.size)
        if self.file.has_section(DEAD_STOCK):
            read = lambda _, arrays: arrays.read("items", "i8", bounds=bounds)  # noqa: E731
            is_dead[self.file.section(DEAD_STOCK, read)] = True
        return is_dead

    # Similar items and users

    def _similar(self, query: Query, n: int) -> Sequence[Step]:
        file = self.file
        if query.records is not None:
            return [Step(lambda: self.blend.recommender(), Cost.SEARCH, file.k)]

        stored, search = self._shelf_steps
        if file.shelves_only and n <= file.k:  # An error here would take a page down.
            note = "With --shelves-only there are no events to refill a shelf from."
            search = replace(search, recommender=partial(progress.note, note))
        return stored, search

    @cached_property
    def _shelf_steps(self) -> tuple[Step, Step]:
        file, wrong = self.file, None
        if file.has_section(OWN_LABELS):
            wrong = file.section(OWN_LABELS, WrongItems.unpack, file.size)

        def is_cut(query: Query) -> Mask:
            sizes = file.shelves.sizes(query.items) + (wrong.of(query).sizes() if wrong else 0)
            return sizes >= (file.k if file.k < file.size - 1 else file.size)

        def search() -> Recommender:
            return WithoutWrongItems(self.shelf_search, wrong) if wrong else self.shelf_search

        stored = Step(lambda: self.stored_shelves, depth=file.k + 1)
        return stored, Step(search, Cost.SEARCH, 2 * file.k, is_cut)

    def _similar_users(self, query: Query, n: int) -> Sequence[Step]:
        return [Step(lambda: self._nearest_users, Cost.SEARCH)]

    @cached_property
    def stored_shelves(self) -> StoredNeighbors:
        file = self.file
        return StoredNeighbors(file.column or (BLEND if file.has_blend else EVENTS), file.shelves)

    @cached_property
    def shelf_search(self) -> Recommender:
        """What made the stored shelves."""
        from suchlike.recommenders.column_measure import column_measure

        self._need_events()
        file = self.file
        if file.column is not None:
            return column_measure(file.dataset, str(file.options.measure), file.column)
        return self.blend.recommender() if file.has_section(BLEND) else self.shelves_by_events

    @cached_property
    def shelves_by_events(self) -> "SignalAdapter":
        return self._measure("shelves", self.interactions.by_basket, self.file.size)

    def by_signal(self, name: str) -> Recommender:
        """Shelves by one of the blend's signals alone."""
        from suchlike.recommenders.two_stage.scorer import Scorer

        if self.blend.columns and name in self.blend.columns.adapters:
            return self.blend.columns.adapters[name]
        if name == EVENTS:
            return self.shelves_by_events
        key = OWN_LIST if name == LABELS else (name, VALUE)
        return self.blend.recommender(Scorer(weights={key: 1}))

    @cached_property
    def _nearest_users(self) -> "SignalAdapter":
        return self._measure("similar_users", self.interactions.users, self.file.counts.users)

    # Recommendations

    def _recommend(self, query: Query, n: int) -> Sequence[Step]:
        if query.is_cold_start:
            return [
                Step(
                    lambda: (
                        self._popular_now if self.file.has_section(TRENDS) else self._most_popular
                    )
                )
            ]
        if (use := Use.of(query)) in self._winners:
            return self._winners[use]
        if self.file.has_section(USER_RANKER) and not query.repeats:
            return [Step(lambda: self._ranked, Cost.RANKED), *self._refills]
        return self._by_neighbors

    def _again(self, query: Query, n: int) -> Sequence[Step]:
        if (query.users == ANONYMOUS).all():
            return []
        if Use.AGAIN in self._winners:
            return self._winners[Use.AGAIN]
        return [Step(lambda: self._most_frequent, Cost.RANKED)]

    def _trending(self, query: Query, n: int) -> Sequence[Step]:
        cost = Cost.STORED if self.file.has_section(TRENDS) else Cost.RANKED
        return [Step(lambda: self._rising if query.rising else self._popular_now, cost)]

    @cached_property
    def _winners(self) -> dict[Use, list[Step]]:
        """The steps of each use that the ranker, or a rule on its features, serves."""

        def steps(use: Use) -> list[Step]:
            step = partial(Step, cache(partial(self._serving, use)), quick_depth=_QUICK_DEPTH)
            return [step(Cost.RANKED)] if use is Use.AGAIN else [step(Cost.SEARCH), *self._refills]

        if not self.file.has_section(NEXT_ITEMS):
            return {}
        uses = self.file.section(NEXT_ITEMS, lambda meta, _: [*map(Use, meta["winners"])])
        return {use: steps(use) for use in uses}

    def _serving(self, use: Use) -> Recommender:
        may_block()
        file, recommender = self.file, self.next_items.recommenders[use]
        if use is Use.VISIT and file.has_blend:
            is_new = partial(np.less_equal, file.counts.items_with_events)
            return WithNewItems(recommender, file.shelves, is_new, file.popularity, _MIXED)
        # Of a long log, it has only the latest events.
        if use is Use.VISIT or (knows := self.next_items.knows)[: file.counts.users].all():
            return recommender
        other = (lambda: self._most_frequent) if use is Use.AGAIN else lambda: self.knn
        return WithFallback(recommender, knows, other)

    @cached_property
    def next_items(self) -> "NextItems":
        from suchlike.recommenders.next_items import NextItems

        return self.file.section(NEXT_ITEMS, NextItems.unpack, self.file.size)

    @cached_property
    def _most_frequent(self) -> Recommender:
        from suchlike.data.matrices.sequences import Sequences
        from suchlike.recommenders.frequent import MostFrequent

        may_block()
        file = self.file
        return MostFrequent.of(Sequences.of(self.interactions, file.size, file.counts.events))

    @cached_property
    def trends(self) -> Trends | None:
        """Those that the fit stored, or else those of the model's events if they have times."""
        file = self.file
        if file.has_section(TRENDS):
            return file.section(TRENDS, Trends.unpack, file.size)
        if file.last_sold is None or file.shelves_only or not file.counts.events:
            return None
        from suchlike.data.matrices.sequences import Clock, Sequences

        sequences = Sequences.of(self.interactions, file.size, trending.MAX_EVENTS)
        return Trends.fit(sequences) if sequences.clock in (Clock.DATES, Clock.COUNTER) else None

    @cached_property
    def _popular_now(self) -> MostPopular:
        return (
            self._most_popular if self.trends is None else MostPopular(self.trends.popular, 1e-30)
        )

    @cached_property
    def _rising(self) -> MostPopular:
        if self.trends is None:
            raise InputError(
                "What is rising takes events with dates. Name their column with --time."
            )
        return MostPopular(self.trends.rising, 1e-30)

    @cached_property
    def knn(self) -> KNN:
        file = self.file
        return KNN(
            histories=file.weights if file.has_histories else None,
            personalized=file.recommendations,
            by_users=file.metadata.measures["recommendations"].by == "users",
            anonymous=file.baskets,
            popularity=file.popularity,
        )

    @cached_property
    def _by_neighbors(self) -> list[Step]:
        recommender = self._with_new_items(self.knn)
        return [Step(lambda: recommender), *self._refills]

    @cached_property
    def _ranked(self) -> Recommender:
        return self._with_new_items(self.user_ranker.recommender)

    @cached_property
    def _most_popular(self) -> MostPopular:
        return MostPopular(self.file.popularity)

    def _with_new_items(self, recommender: Recommender) -> Recommender:
        file = self.file
        if not file.has_blend:
            return recommender

        def is_new(items: Integers) -> Mask:
            return np.asarray(file.baskets.sizes(items) == 0)

        return WithNewItems(recommender, file.shelves, is_new, file.popularity, file.size)

    @cached_property
    def _refills(self) -> list[Step]:
        """The neighbours of the seen items past those that are stored, then their shelves."""
        file, steps = self.file, []
        stored = file.metadata.measures["baskets"].k or file.k

        def is_cut(items: Integers) -> Mask:
            return file.baskets.sizes(items) >= stored

        def any_is_cut(query: Query) -> Mask:
            return query.seen.where(is_cut(query.seen.indices)).sizes() > 0

        def neighbors(seen: Integers, k: int, allowed: Mask | None) -> CSR:
            depth = max(stored * (4 if allowed is None else 1), k + len(seen))
            cut = Query.of_items(seen[is_cut(seen)], file.size)
            return self._anonymous_neighbors.top_k(cut, depth, allowed)

        def shelves(seen: Integers, k: int, allowed: Mask | None) -> CSR:
            rules = CompiledRules(size=file.size, allowed=allowed).without(seen.tolist())
            query = Query.of_items(seen[:_MAX_SHELVES], file.size)
            return rank_all(self._similar(query, k), query, k, rules)

        if file.counts.items_with_events:
            summed = partial(SummedLists, EVENTS, neighbors, file.popularity)
            steps.append(Step(summed, Cost.REFILL, applies=any_is_cut))
        if file.has_blend:
            steps.append(Step(partial(SummedLists, BLEND, shelves, file.popularity), Cost.REFILL))
        return [] if file.shelves_only else steps

    @cached_property
    def _anonymous_neighbors(self) -> "SignalAdapter":
        return self._measure("baskets", self.interactions.anonymous, self.file.size)

    # What was learned, and the data that it reads

    @cached_property
    def interactions(self) -> "Interactions":
        from suchlike.data.matrices.interactions import Interactions

        options = replace(self.file.options.events, clean=self.file.metadata.cleans_events)
        return Interactions(self.file.dataset.events, options, thread_count(None))

    @cached_property
    def signals(self) -> "CatalogSignals | None":
        if not self.file.has_section(COLUMNS):
            return None
        from suchlike.content import CatalogSignals
        from suchlike.content.registry import validate

        self.file.section(COLUMNS, validate, self.file.counts.items_in_catalog)
        return self.file.section(COLUMNS, CatalogSignals.unpack)

    @cached_property
    def blend(self) -> "Blend":
        from suchlike.recommenders.blend import Blend

        self._need_events()
        if not self.file.has_section(BLEND):
            raise _no_catalog()
        dataset, measure = self.file.dataset, self.file.knn_config("shelves").similarity
        options, threads = self.file.options, thread_count(None)
        images = {"image_folder": options.image_folder, "fetch_images": options.fetch_images}
        untrained = Blend.untrained(
            dataset, self.interactions, measure, self.signals, options.seed, threads, **images
        )
        return self.file.section(BLEND, Blend.unpack, untrained, dataset.grades)

    @cached_property
    def user_ranker(self) -> "UserRanker":
        from suchlike.recommenders.features.history.tables import Histories
        from suchlike.recommenders.user_ranker import UserRanker

        histories = Histories.of(self.interactions, self.file.knn_config("recommendations"))
        return self.file.section(USER_RANKER, UserRanker.unpack, histories, self.file.size)

    def record_query(self, record: Mapping[str, Any], visible: Container[str] | None) -> Query:
        """The query for an item that the model lacks. Only `visible` columns may be compared."""
        forks.require_polars()
        if self.blend.columns is None:
            raise _no_catalog()
        return replace(Query.of_records([dict(record)], self.file.size), visible=visible)

    def _measure(self, purpose: str, matrix: "InteractionMatrix", size: int) -> "SignalAdapter":
        from suchlike.recommenders.signal_adapter import SignalAdapter

        signal = self.file.knn_config(purpose).similarity.fit(matrix)
        return SignalAdapter.of_first(EVENTS, signal, len(matrix), size)

    def _need_events(self) -> None:
        if self.file.shelves_only:
            raise InputError(
                f"With --shelves-only, this model can only look up the {self.file.k} items that it "
                "keeps for each shelf. Fit it again without that flag, or with a larger -k."
            )


def _no_catalog() -> InputError:
    return InputError(
        "This model has not learned from a catalogue, so it cannot place a new record. "
        "Fit it with --catalog and without --measure."
    )
