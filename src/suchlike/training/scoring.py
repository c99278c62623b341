"""Scores a model's lists, and its rivals', against events or labels that it has not seen."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.csr import CSR, rows_of
from suchlike.core.errors import InputError
from suchlike.data import Events, Labels
from suchlike.data.dataset import UNKNOWN, alike, grades_of, positions
from suchlike.data.matrices.event_options import EventOptions
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.sequences import Sequences
from suchlike.data.reading.table import counted
from suchlike.evaluation import metrics
from suchlike.model import Model
from suchlike.model.apply_rules import rank_all
from suchlike.model.shelves import SHELVES
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import ANONYMOUS, Query
from suchlike.training.next_items.holdouts import Fold
from suchlike.training.reading import labels_join
from suchlike.training.simple_rules import CurrentLists, SimpleRules

CURRENT, _MODEL = "the current lists", "the model"
_MAX_VISITS = 20_000  # queries


@dataclass(frozen=True, eq=False)
class Scored:
    """A row for each query: its `id`, whether the model has `history` of it, and its metrics."""

    queries: pl.DataFrame
    coverage: float
    rivals: Mapping[str, pl.DataFrame]  # the same rows for other lists, by their names


@dataclass(frozen=True, eq=False)
class Scoring:
    model: Model
    k: int
    threads: int
    current: CurrentLists | None = None

    def against_events(self, test: Events, *, given: bool) -> Scored:
        """`given` says that the user made the split, so that it may leak."""
        model, file = self.model, self.model.file
        items, numbers = self._items_and(test.items)
        liked = self._interactions(test).histories
        wanted = CSR(liked.indptr, numbers[liked.indices], None, len(items))
        user = positions(test.users, file.users.texts.to_series())
        if given and (user == UNKNOWN).all() and (wanted.indices >= file.size).all():
            raise InputError(
                f"The test events name no user or item of the model. They have items such as "
                f"{test.items[0]!r}, and the model such as {items[0]!r}. Check --user and --item."
            )
        own = rows_of(file.histories.whole.with_values(None), user, wanted.width)
        if given:
            _refuse_known_events(model, test, wanted, own)
        if not model.compile_rules({}).bought_again:
            wanted = _without(wanted, own, "test pair", "that the user had already")

        is_known, shelf = own.sizes() > 0, SHELVES["recommend"]
        rows = np.where(is_known, is_known.cumsum(), 0)  # the first is for everyone else
        lists: dict[str, list[CSR]] = {}
        for users in np.array([ANONYMOUS]), user[is_known]:
            query, found = model.lists(shelf, users, self.k, {}, self.threads)
            for name, part in {_MODEL: found, **self._rivals(query)}.items():
                lists.setdefault(name, []).append(part)
        whole = {name: CSR.stacked(parts).take(rows) for name, parts in lists.items()}
        if self.current and self.current.of_users:
            whole[CURRENT] = self.current.rows(test.users, items)
        return self._scored(test.users, whole, wanted, is_known)

    def against_visits(self, test: Events) -> Scored:
        """Each event but a visit's first is asked for anonymously, with those before it."""
        model, size = self.model, self.model.file.size
        items, numbers = self._items_and(test.items)
        visits = Sequences.of(self._interactions(test), len(test.items), len(test))
        rules, everyone = model.compile_rules({}), np.arange(len(visits))
        asked, relevant, people = Fold(visits, np.ones(len(visits.ages), np.bool_)).visits(
            everyone, _MAX_VISITS, rules.bought_again, True, np.random.default_rng(0)
        )
        context, wanted = (
            CSR(rows.indptr, numbers[rows.indices], None, len(items))
            for rows in (asked.context, relevant)
        )
        context = context.where(context.indices < size).with_width(size)
        known = np.flatnonzero(context.sizes())
        query = model.recommenders.query(
            asked.users[known], context.take(known), repeats=rules.bought_again
        )
        steps = model.recommenders.steps("recommend", query, self.k)
        lists = {_MODEL: rank_all(steps, query, self.k, rules, self.threads), **self._rivals(query)}
        names = pl.concat([test.users, pl.Series(everyone[len(test.users) :]).cast(pl.String)])
        ids = names.gather(people[known])
        return self._scored(ids, lists, wanted.take(known), np.ones(len(known), np.bool_))

    def against_labels(self, test: Labels) -> Scored:
        if (in_force := test.in_force()) is None:
            raise InputError("Every one of these labels is empty, so they cannot test the model.")
        file, test = self.model.file, in_force
        labels_join(test.item, test.similar_item, file.items.texts.to_series())  # or it raises
        ids = self._items_and(pl.concat([test.item, test.similar_item]))[0]
        wanted, seen = alike(grades_of(test, ids)), CSR.blank(len(ids), len(ids))
        if (trained_on := file.labels) is not None:
            seen = alike(grades_of(trained_on, ids))
            if np.count_nonzero(metrics.grades_of(wanted, seen)) > len(wanted.indices) / 2:
                raise InputError(
                    "The model was fitted on most of these labels, so they cannot test it. Give "
                    "other labels, or use --split labels to hold some out and fit again."
                )
            wanted = _without(wanted, seen, "label", "that the model was fitted on")
        # Those labels lead their shelves, where they would take the places of predictions.
        longer = self.k + int(seen.sizes()[wanted.sizes() > 0].max(initial=0))
        query, found = self.model.all_lists(SHELVES["similar"], longer, {}, self.threads)
        lists = {_MODEL: found, **self._rules.lists(query, longer)}
        lists = {name: rows.padded(len(ids)) for name, rows in lists.items()}
        if self.current:
            lists[CURRENT] = self.current.rows(ids, ids)
        lists = {name: rows.without(seen) for name, rows in lists.items()}
        return self._scored(ids, lists, wanted, np.arange(len(ids)) < file.size)

    def _interactions(self, test: Events) -> Interactions:
        weights = None if test.type is None else self.model.file.options.weights
        return Interactions(test, EventOptions(weights=weights), self.threads)

    def _items_and(self, others: pl.Series) -> tuple[pl.Series, NDArray[np.int32]]:
        """The model's items, then those of the others that it lacks; and the others' numbers."""
        items = pl.concat([self.model.file.items.texts.to_series(), others])
        items = items.unique(maintain_order=True)
        return items, positions(others, items)

    @cached_property
    def _rules(self) -> SimpleRules:
        return SimpleRules(self.model, self.threads)

    def _rivals(self, query: Query) -> dict[str, CSR]:
        """A site's shelves recommend by their sum over a query's items."""
        lists, size = self._rules.lists(query, self.k), self.model.file.size
        if self.current and not self.current.of_users:
            items = self.model.file.items.texts.to_series()
            shelves = self.current.rows(items, items)
            shelves = shelves.where(shelves.indices < size).with_width(size)
            lists[CURRENT] = self._rules.summed(shelves, query, self.k)
        return lists

    def _scored(
        self, ids: pl.Series, lists: Mapping[str, CSR], wanted: CSR, has_history: Mask
    ) -> Scored:
        file, queries = self.model.file, np.flatnonzero(wanted.sizes())
        queries = queries[np.argsort(~has_history[queries], kind="stable")]

        def frame(rows: CSR, is_model: bool) -> pl.DataFrame:
            rows = rows.take(queries).head(self.k)
            bias = np.full(len(rows), np.nan)
            popularity = np.pad(file.popularity, (0, max(rows.width - file.size, 0)))
            bias[rows.sizes() > 0] = metrics.popularity_bias(rows, popularity)
            found = metrics.of_lists(
                rows if is_model else rows.with_values(None), wanted.take(queries), self.k
            )
            columns = {"id": ids.gather(queries), **found, "popularity_bias": bias}
            return pl.DataFrame(columns | {"history": has_history[queries]}, nan_to_null=True)

        coverage = metrics.coverage(
            lists[_MODEL].take(queries[has_history[queries]]).head(self.k), file.size
        )
        rivals = {name: frame(rows, False) for name, rows in lists.items() if name != _MODEL}
        return Scored(frame(lists[_MODEL], True), coverage, rivals)


def _refuse_known_events(model: Model, test: Events, wanted: CSR, own: CSR) -> None:
    """Repeat purchases are normal in a later period, but otherwise known pairs mean a leak."""
    times = model.events().time
    is_later = times is not None and test.time is not None and test.time.min() >= times.max()
    if not is_later and metrics.grades_of(wanted, own).sum() > 0.9 * len(wanted.indices):
        raise InputError(
            "The model was fitted on these events, so they cannot test it. Leave --test out, and "
            "part of the model's events is held out for a new fit."
        )


def _without(wanted: CSR, seen: CSR, noun: str, reason: str) -> CSR:
    is_seen = metrics.grades_of(wanted, seen) > 0
    if is_seen.any():
        progress.note(f"Left out {counted(int(is_seen.sum()), noun)} {reason}.")
    return wanted.where(~is_seen)
