"""Nearest-neighbour recommendations: a weighted sum of the rows of a table.

By items, the rows are the neighbours of the user's own items, weighted by their values. By users,
they are the histories of the user's neighbours, weighted by similarity. A few queries need only
NumPy; a process that asks many loads a compiled loop, which gives the same lists.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.storage.stored_csr import StoredCSR
from suchlike.recommenders.features.names import EVENTS
from suchlike.recommenders.lookup import SingleSignal
from suchlike.recommenders.protocols import Mask, Recommender, Scores
from suchlike.recommenders.query import ANONYMOUS, Query

if TYPE_CHECKING:
    from suchlike.engine.products import SingleProducts

_SMALLEST = float(np.finfo(np.float32).smallest_subnormal)
_MIN_FOR_ENGINE = 20  # queries
_MAX_K_FOR_ENGINE = 4000
_QUERIES_IN_NUMPY = 500  # which take about as long as loading the compiled loop
_queries = itertools.count()


def expect_many_queries() -> None:
    """Use the compiled loop from the next query on, so that no later one waits for it."""
    global _queries
    _queries = itertools.count(_QUERIES_IN_NUMPY)


class Terms(NamedTuple):
    """The rows that add up to one query's scores."""

    table: StoredCSR
    rows: NDArray[np.int32]
    weights: NDArray[np.float32]


@dataclass(frozen=True, kw_only=True, eq=False)
class KNN(SingleSignal):
    histories: StoredCSR | None  # with the values that the measure counts
    personalized: StoredCSR  # neighbours for a known user: of each item or, `by_users`, each user
    by_users: bool
    anonymous: StoredCSR  # neighbours of each item, with no pair that only one person has
    popularity: Integers
    name = EVENTS

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        if len(query) == 1:
            return CSR.of_row(*self._for_one(query, 0, k), len(self.popularity))
        is_batch = len(query) >= _MIN_FOR_ENGINE and k <= _MAX_K_FOR_ENGINE
        if is_batch and not len(query.context.indices):
            return self._for_users(query, k, threads)
        lists = [self._for_one(query, row, k) for row in range(len(query))]
        return CSR.of_rows(lists, len(self.popularity))

    def for_user(self, user: int, k: int, disliked: Integers | None) -> tuple[Integers, Floats]:
        """What `top_k` finds for a known user who brings no items and wants new ones."""
        assert self.histories is not None
        terms = self._terms_of_user(self.histories, user)
        seen = self.histories.row(user)[0] if self.by_users else terms.rows
        return self._best(terms, seen if disliked is None else np.append(seen, disliked), False, k)

    def terms(self, query: Query, row: int) -> Terms:
        user, has_context = int(query.users[row]), len(query.context.columns(row)) > 0
        if self.histories is not None and not has_context:
            return self._terms_of_user(self.histories, user)
        # Anyone can put anything in a cart, so it gets only the table that is safe to publish.
        seen = query.seen.columns(row)
        weights = np.ones(len(seen), np.float32)
        if self.histories and user != ANONYMOUS and self.personalized is self.anonymous:
            own, values = self.histories.row(user)
            weights[seen.searchsorted(own)] = values
        return Terms(self.anonymous, seen, weights)

    def _terms_of_user(self, histories: StoredCSR, user: int) -> Terms:
        if self.by_users:
            return Terms(histories, *self.personalized.row(user))
        return Terms(self.personalized, *histories.row(user))

    def _for_one(self, query: Query, row: int, k: int) -> tuple[Integers, Floats]:
        terms = self.terms(query, row)
        repeats = query.repeats and terms.table is not self.histories
        return self._best(terms, query.exclude.columns(row), repeats, k)

    def _best(
        self, terms: Terms, barred: NDArray[np.int32], repeats: bool, k: int
    ) -> tuple[Integers, Floats]:
        table, numbers, weights = terms
        if next(_queries) >= _QUERIES_IN_NUMPY and 0 < k <= _MAX_K_FOR_ENGINE:
            return self._products.top_k(table.whole, numbers, weights, k, barred, repeats)
        rows = table.take(numbers)
        if repeats:
            rows = _with_themselves(rows, numbers)
        amounts = weights.astype(np.float64).repeat(rows.sizes())
        amounts *= rows.values_or_ones()
        return largest_totals(rows.indices, amounts, barred, self.popularity, k)

    @cached_property
    def _products(self) -> "SingleProducts":
        from suchlike.engine.products import SingleProducts

        return SingleProducts(self.popularity, _MAX_K_FOR_ENGINE)

    def _for_users(self, query: Query, k: int, threads: int) -> CSR:
        from suchlike.engine import top_products

        assert self.histories is not None
        if self.by_users:
            weights, table = self.personalized.take(query.users), self.histories.whole
        else:
            weights = self.histories.take(query.users)
            table = self.personalized.whole.padded(len(self.popularity))
            table = _with_themselves(table, np.arange(len(table))) if query.repeats else table
        return top_products(
            weights, table, k, exclude=query.exclude, popularity=self.popularity, threads=threads
        )


@dataclass(frozen=True, eq=False)
class WithNewItems:
    """A recommender for which items too new for the events bring their shelves instead."""

    inner: Recommender
    shelves: StoredCSR
    is_new: Callable[[Integers], Mask]
    popularity: Integers
    depth: int  # of the inner list that the shelves are added to

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        lists, context = self.inner.top_k(query, k, allowed, threads), query.context
        changes = lists.sizes() == 0
        if len(context.indices) and (is_new := self.is_new(context.indices)).any():
            changes[context.row_of_entries()[is_new]] = True
        if not changes.any():
            return lists
        rows = np.flatnonzero(changes)
        mixed = [self._mixed(query.take(row), k, allowed) for row in rows[:, None]]
        return lists.with_rows(rows, CSR.of_rows(mixed, lists.width))

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        return self.inner.score(query, pairs, threads)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        return self.inner.explain(query, pairs, allowed)

    def _mixed(self, query: Query, k: int, allowed: Mask | None) -> tuple[Integers, Floats]:
        """Each new item has as much say as each of the others."""
        items, scores = self.inner.top_k(query, max(k, self.depth), allowed).row(0)
        context, seen = query.context.indices, query.seen.indices
        new = context[self.is_new(context)] if len(items) else seen
        shelves = self.shelves.take(new)
        amounts = shelves.values_or_ones().astype(np.float64)
        if len(scores) and len(amounts):
            amounts *= scores[0] / max(len(seen) - len(new), 1) / amounts.max()
        items, amounts = np.append(items, shelves.indices), np.append(scores, amounts)
        barred = np.append(seen, query.exclude.indices)
        return largest_totals(items, amounts, barred, self.popularity, k)


@dataclass(frozen=True, eq=False)
class WithFallback:
    """A recommender that leaves the users whom it does not know to another."""

    inner: Recommender
    knows: Mask  # each user
    other: Callable[[], Recommender]  # built on first need

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        rows = np.flatnonzero(~self.knows[query.users])
        if len(rows) == len(query):
            return self.other().top_k(query, k, allowed, threads)
        lists = self.inner.top_k(query, k, allowed, threads)
        return (
            lists.with_rows(rows, self.other().top_k(query.take(rows), k, allowed, threads))
            if len(rows)
            else lists
        )

    def score(self, query: Query, pairs: CSR, threads: int = 1) -> Scores:
        return self.inner.score(query, pairs, threads)

    def explain(self, query: Query, pairs: CSR, allowed: Mask | None = None) -> dict[str, Scores]:
        serving = self.inner if self.knows[query.users].any() else self.other()
        return serving.explain(query, pairs, allowed)


@dataclass(frozen=True, eq=False)
class SummedLists(SingleSignal):
    """The sum of lists that `lists_of(seen items, k, allowed)` finds for each query."""

    name: str
    lists_of: Callable[[Integers, int, Mask | None], CSR]
    popularity: Integers

    def top_k(self, query: Query, k: int, allowed: Mask | None = None, threads: int = 1) -> CSR:
        def best(row: int) -> tuple[Integers, Floats]:
            seen = query.seen.columns(row)
            lists, barred = self.lists_of(seen, k, allowed), query.exclude.columns(row)
            totals = lists.indices, lists.values_or_ones()
            return largest_totals(*totals, np.append(seen, barred), self.popularity, k)

        return CSR.of_rows(list(map(best, range(len(query)))), len(self.popularity))


def largest_totals(
    items: Integers, amounts: Floats, barred: Integers, popularity: Integers, k: int
) -> tuple[Integers, Floats]:
    """The k items whose amounts have the largest totals above 0. Ties go to the more popular."""
    size = len(popularity)
    if 8 * len(items) > size:
        totals = np.bincount(items, amounts, size)
        totals[barred] = 0
        items = places = (totals >= _SMALLEST).nonzero()[0]
    else:
        # Each item's total gathers at one of its mentions, with no sort and no pass over them all.
        items, place_of = items.astype(np.intp), np.empty(size, np.intp)
        place_of[items] = np.arange(len(items))
        place_of[barred] = len(items)
        totals = np.bincount(place_of.take(items), amounts)[: len(items)]
        places = (totals >= _SMALLEST).nonzero()[0]
        items = items.take(places)
    scores = totals.take(places).astype(np.float32)
    if k < len(scores):
        (ordered := scores.copy()).partition(-k)
        (kept,) = (scores >= ordered[-k]).nonzero()
        items, scores = items[kept], scores[kept]
    order = np.lexsort((-items, popularity[items], scores))[::-1][:k]
    return items[order], scores[order]


def _with_themselves(lists: CSR, items: Integers) -> CSR:
    """An item is no neighbour of itself, so to be bought again it counts as its own nearest."""
    filled, values = lists.sizes() > 0, lists.values_or_ones()
    starts = lists.indptr[:-1][filled]
    return CSR.from_sizes(
        lists.sizes() + filled,
        np.insert(lists.indices, starts, items[filled]),
        np.insert(values, starts, values[starts]),
        lists.width,
    )
