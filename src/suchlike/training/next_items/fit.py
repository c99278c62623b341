"""The sections that recommendations for users and visits read, for a fit or an update."""

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.sections import Packed
from suchlike.data import DAY
from suchlike.data.dataset import Dataset
from suchlike.data.matrices.interactions import Interactions
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.evaluation.validation import ValidationResult
from suchlike.measures import InteractionMatrix, KNNConfig
from suchlike.measures.sizes import all_nearest
from suchlike.model import Model
from suchlike.model.format import NEXT_ITEMS, TRENDS, USER_RANKER
from suchlike.model.options import FitOptions
from suchlike.recommenders.features.columns import ColumnFeatures
from suchlike.recommenders.features.history.tables import Histories, catalog_neighbors
from suchlike.recommenders.features.sequence.tables import SequenceTables
from suchlike.recommenders.trending import Trends
from suchlike.training.next_items.holdouts import MAX_EVENTS, Fold, known_rows
from suchlike.training.next_items.training import Training
from suchlike.training.tuning.choice import TuningResult
from suchlike.training.tuning.tasks import Recommendations
from suchlike.training.user_ranker import refit_user_ranker

if TYPE_CHECKING:
    from suchlike.content import CatalogSignals

_CATALOG_DEPTH = 100
_TUNED_DEPTH, _TUNED_ENTRIES = 100, 1_000_000  # a table that is small may be deeper
_OF_CLOCKS = {
    Clock.COUNTER: "Times are a counter, so they give the order of events but no dates.",
    Clock.POSITION: "Only the order of each user's own events is known, so there are no trends.",
    Clock.NONE: "No two events differ in time, so order and trends play no part.",
}


def fit_recommendations(
    dataset: Dataset,
    interactions: Interactions,
    options: FitOptions,
    tuning: TuningResult,
    signals: "CatalogSignals | None",
    earlier: Model | None,
    threads: int,
) -> tuple[dict[str, Packed], dict[str, ValidationResult]]:
    """With an `earlier` model, the tables are new and what it learned carries over."""
    size, sections = len(dataset.items), dict[str, Packed]()
    if len(dataset.events) > MAX_EVENTS and dataset.events.time is None:
        note = f"No learned ranker: it reads the latest {MAX_EVENTS:,} events, which takes times."
        return {}, {NEXT_ITEMS: ValidationResult(notes=[note])}
    sequences = Sequences.of(interactions, size, MAX_EVENTS)
    notes = [_OF_CLOCKS[sequences.clock]] if sequences.clock in _OF_CLOCKS else []
    if sequences.clock in (Clock.DATES, Clock.COUNTER):
        trends = Trends.fit(sequences)
        sections[TRENDS] = trends.pack()
        notes.append(_for_new_visitors(trends, sequences))
    if options.shelves_only:
        return sections, {}
    columns, knn = ColumnFeatures.of(signals, dataset), tuning.recommendations
    by_items = knn if knn.by == "items" else tuning.baskets
    tuned = partial(_neighbors, by_items, interactions.histories)

    def catalog() -> CSR | None:
        sales = np.bincount(sequences.events.indices, minlength=size)
        return catalog_neighbors(columns, sales, _CATALOG_DEPTH, threads) if columns else None

    if earlier is None:
        baseline = partial(_by_neighbors, knn, interactions.histories)
        has_times = dataset.events.time is not None
        training = Training(sequences, has_times, catalog, tuned, baseline, options, threads)
        fitted, result = training.run()
        sections |= {NEXT_ITEMS: fitted.pack()} if fitted else {}
        return sections, {NEXT_ITEMS: replace(result, notes=[*result.notes, *notes])}
    if earlier.file.has_section(NEXT_ITEMS):
        old = earlier.recommenders.next_items
        neighbors = None if old.tables.catalog is None else catalog() or CSR.blank(size, size)
        tables = SequenceTables.fit(sequences, old.tables.settings, neighbors, threads)
        if old.tables.tuned is not None:
            tables = replace(tables, tuned=tuned(sequences, threads))
        sections[NEXT_ITEMS] = replace(old, tables=tables).pack()
    if earlier.file.has_section(USER_RANKER):
        given = earlier.recommenders.user_ranker, Histories.of(interactions, knn), columns, size
        sections[USER_RANKER] = refit_user_ranker(*given, seed=options.seed, threads=threads).pack()
    results = earlier.file.metadata.validation
    return sections, {name: results[name] for name in (NEXT_ITEMS, USER_RANKER) if name in results}


def _by_neighbors(knn: KNNConfig, histories: CSR, fold: Fold, users: Integers, threads: int) -> CSR:
    return Recommendations.lists_for(known_rows(fold.known, histories), users, knn, threads)


def _neighbors(knn: KNNConfig, histories: CSR, known: Sequences, threads: int) -> CSR:
    items = InteractionMatrix.from_columns(known_rows(known, histories), threads=threads)
    k = min(knn.k or _TUNED_DEPTH, max(_TUNED_DEPTH, _TUNED_ENTRIES // len(items)))
    return all_nearest(knn.similarity, items, k, threads)


def _for_new_visitors(trends: Trends, sequences: Sequences) -> str:
    if trends.half_life is None:
        return "New visitors get the most popular items of all time, which did best."
    if sequences.clock is Clock.COUNTER:
        return "New visitors get what is popular now."
    days = trends.half_life / DAY
    span = f"{days:.3g} days" if days >= 1 else f"{24 * days:.2g} hours"
    return f"New visitors get what is popular now: an event counts half after {span}."
