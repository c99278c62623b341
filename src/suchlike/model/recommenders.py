"""A model's recommenders by shelf, each built from its file when a query first needs it."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from suchlike import progress
from suchlike.core import forks
from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers, union
from suchlike.core.errors import InputError
from suchlike.model.apply_rules import Cost, Step, rank_all
from suchlike.model.format import BLEND, COLUMNS, USER_RANKER, ModelFile
from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.shelves import SHELVES
from suchlike.recommenders.features.names import EVENTS, LABELS, OWN_LIST, VALUE
from suchlike.recommenders.knn import KNN, SummedLists, WithNewItems
from suchlike.recommenders.lookup import MostPopular, StoredNeighbors
from suchlike.recommenders.protocols import Mask, Recommender
from suchlike.recommenders.query import ANONYMOUS, Query

if TYPE_CHECKING:
    from suchlike.content import CatalogSignals
    from suchlike.data.interaction_matrix import InteractionMatrix
    from suchlike.data.interactions import Interactions
    from suchlike.recommenders.blend import Blend
    from suchlike.recommenders.signal_adapter import SignalAdapter
    from suchlike.recommenders.user_ranker import UserRanker

_MAX_SHELVES = 5  # of a user's items, whose shelves refill a list


class Recommenders:
    def __init__(self, file: ModelFile) -> None:
        self.file = file
        self._sections: dict[str, Recommender] = {}

    def query(self, users: Integers, context: CSR, *, repeats: bool = False) -> Query:
        """The queries of these users, each with a row of items, oldest first."""
        file, nothing = self.file, CSR.blank(len(users), self.file.size)
        seen = union([context]) if len(context.indices) else nothing
        is_known = bool((users != ANONYMOUS).any())
        if is_known:
            own = file.histories.take(users)
            seen = own if seen is nothing else union([own, seen])
        exclude = nothing if repeats else seen
        if is_known and file.disliked is not None:
            exclude = union([exclude, file.disliked.take(users)])
        return Query(users, context, seen, exclude, repeats)

    def steps(self, shelf: str, query: Query, n: int) -> Sequence[Step]:
        """The recommenders of a shelf, in the order in which they fill a list."""
        if SHELVES[shelf].section:
            return [Step(partial(self._stored_shelf, shelf))]
        steps: Sequence[Step] = getattr(self, f"_{shelf}")(query, n)
        return steps

    def _stored_shelf(self, name: str) -> Recommender:
        if name not in self._sections:
            kind = resolve_name(str(SHELVES[name].section))
            if not self.file.has_section(name):
                raise InputError(f"This model has no {name} shelf, which needs {kind.needs}.")
            self._sections[name] = self.file.section(name, kind.unpack, self.file.size)
        return self._sections[name]

    # Similar items and users

    def _similar(self, query: Query, n: int) -> Sequence[Step]:
        file = self.file
        if query.records is not None:
            return [Step(lambda: self.blend.recommender(), Cost.SEARCH, file.k)]

        def search() -> Recommender | None:
            if file.shelves_only and n <= file.k:  # An error would take a page down.
                progress.note("With --shelves-only there are no events to refill a shelf from.")
                return None
            return self.shelf_search

        def is_cut(query: Query) -> Mask:
            return file.shelves.sizes(query.items) >= (
                file.k if file.k < file.size - 1 else file.size
            )

        stored = Step(lambda: self.stored_shelves, depth=file.k + 1)
        return [stored, Step(search, Cost.SEARCH, 2 * file.k, is_cut)]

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
            return [Step(lambda: self._most_popular)]
        if self.file.has_section(USER_RANKER) and not query.repeats:
            return [Step(lambda: self._ranked, Cost.RANKED), *self._refills]
        return self._by_neighbors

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
        return WithNewItems(recommender, file.shelves, file.baskets, file.popularity)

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
        from suchlike.data.interactions import Interactions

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
