"""Scores a model's lists against events or labels that it has not seen."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.core.csr import CSR, rows_of
from suchlike.core.errors import InputError
from suchlike.data import Events, Labels
from suchlike.data.dataset import UNKNOWN, alike, grades_of, positions
from suchlike.data.event_options import EventOptions
from suchlike.data.interactions import Interactions
from suchlike.data.table import counted
from suchlike.evaluation import metrics
from suchlike.model import Model
from suchlike.model.shelves import SHELVES
from suchlike.recommenders.query import ANONYMOUS
from suchlike.training.reading import labels_join


@dataclass(frozen=True, eq=False)
class Scored:
    """A row for each query: its `id`, whether the model has `history` of it, and its metrics."""

    queries: pl.DataFrame
    coverage: float


def against_events(model: Model, test: Events, k: int, threads: int, *, given: bool) -> Scored:
    """`given` says that the user made the split, so that it may leak."""
    file = model.file
    weights = None if test.type is None else file.options.weights
    liked = Interactions(test, EventOptions(weights=weights), threads).histories
    users, items = file.users.texts.to_series(), file.items.texts.to_series()
    wanted = _renumbered(liked.with_values(None), test.items, items)
    user = positions(test.users, users)
    if given and (user == UNKNOWN).all() and (wanted.indices >= len(items)).all():
        raise InputError(
            f"The test events name no user or item of the model. They have items such as "
            f"{test.items[0]!r}, and the model such as {items[0]!r}. Check --user and --item."
        )
    own = rows_of(file.histories.whole.with_values(None), user, wanted.width)
    if given:
        _refuse_known_events(model, test, wanted, own)
    if not model.compile_rules({}).bought_again:
        wanted = _without(wanted, own, "test pair", "that the user had already")

    lists = rows_of(model.all_lists(SHELVES["recommend"], k, {}, threads)[1], user, wanted.width)
    is_new = own.sizes() == 0
    popular = model.lists(SHELVES["recommend"], np.array([ANONYMOUS]), k, {}, threads)[1]
    fallback = rows_of(popular, is_new - 1, wanted.width)
    known = _scored(model, test.users, lists, wanted, ~is_new, k, history=True)
    new = _scored(model, test.users, fallback, wanted, is_new, k, history=False)
    return Scored(pl.concat([known.queries, new.queries]), known.coverage)


def against_labels(model: Model, test: Labels, k: int, threads: int) -> Scored:
    if (in_force := test.in_force()) is None:
        raise InputError("Every one of these labels is empty, so they cannot test the model.")
    file, test = model.file, in_force
    items = file.items.texts.to_series()
    labels_join(test.item, test.similar_item, items)  # refuses ids that do not join at all
    ids = pl.concat([items, test.item, test.similar_item]).unique(maintain_order=True)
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
    longer = k + int(seen.sizes()[wanted.sizes() > 0].max(initial=0))
    found = model.all_lists(SHELVES["similar"], longer, {}, threads)[1]
    item = np.arange(len(ids))
    lists = found.padded(len(ids)).with_width(len(ids)).without(seen).head(k)
    known = _scored(model, ids, lists, wanted, item < len(items), k, history=True)
    new = _scored(model, ids, lists, wanted, item >= len(items), k, history=False)
    return Scored(pl.concat([known.queries, new.queries]), known.coverage)


def _scored(
    model: Model,
    ids: pl.Series,
    lists: CSR,
    wanted: CSR,
    among: NDArray[np.bool_],
    k: int,
    history: bool,
) -> Scored:
    queries = np.flatnonzero(among & (wanted.sizes() > 0))
    lists, items = lists.take(queries), len(model.file.items.texts)
    popularity = np.pad(model.file.popularity, (0, lists.width - items))
    bias = np.full(len(lists), np.nan)
    bias[lists.sizes() > 0] = metrics.popularity_bias(lists, popularity)
    found = metrics.of_lists(lists, wanted.take(queries), k) | {"popularity_bias": bias}
    frame = pl.DataFrame({"id": ids.gather(queries), **found}, nan_to_null=True)
    return Scored(frame.with_columns(history=history), metrics.coverage(lists, items))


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


def _renumbered(rows: CSR, ids: pl.Series, known: pl.Series) -> CSR:
    """With the model's item numbers. Other items come after them, and so count as misses."""
    numbers = positions(ids, known)
    numbers = np.where(numbers == UNKNOWN, len(known) + np.arange(len(ids)), numbers)
    return CSR.from_sizes(rows.sizes(), numbers[rows.indices], rows.values, len(known) + len(ids))
