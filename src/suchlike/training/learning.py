"""The learned sections of a fit: the blend, the ranker for users, and each other shelf."""

from dataclasses import dataclass, field
from functools import cached_property
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import numpy as np

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.data.dataset import UNKNOWN, Dataset, labels_frame, positions
from suchlike.data.matrices.interactions import Interactions
from suchlike.evaluation.validation import ValidationResult
from suchlike.model import Model
from suchlike.model.format import BLEND, COLUMNS, NEXT_ITEMS, Tables
from suchlike.model.options import FitOptions, SignalKeywords
from suchlike.model.rules.products import PRODUCTS
from suchlike.model.shelves import SHELVES
from suchlike.recommenders.dead_stock import demoted
from suchlike.recommenders.uses import Use
from suchlike.training.dead_stock import dead_items, dead_stock_section
from suchlike.training.next_items.holdouts import MAX_EVENTS
from suchlike.training.products import find_products
from suchlike.training.tuning.choice import TuningResult

if TYPE_CHECKING:
    from suchlike.content import CatalogSignals
    from suchlike.training.blend.fit import WarmStart


_ENOUGH_FOR_RANKER = 100_000  # events


def check(dataset: Dataset, options: FitOptions) -> None:
    """Refuse, before any long work, an option that could have no effect."""
    for name in options.given(SignalKeywords):
        if dataset.catalog is None or options.measure is not None:
            raise InputError(
                f"{name} is for learning from a --catalog, which needs one and no --measure."
            )
    if options.names_measure and not len(dataset.events):
        raise InputError(f"{options.measure} compares items by their events, and none are given.")
    if options.thorough and (not len(dataset.events) or options.shelves_only):
        raise InputError(
            "--thorough learns from histories: it needs events, and no --shelves-only."
        )
    if options.learner is not None:
        from suchlike.ranking import learner_named

        learner_named(options.learner)


def expects_ranker(dataset: Dataset, options: FitOptions) -> bool:
    """Whether a default fit is likely to serve users by a learned ranker, not by a measure."""
    is_default = not (options.names_measure or options.thorough or options.shelves_only)
    return is_default and _ENOUGH_FOR_RANKER <= len(dataset.events) <= MAX_EVENTS


@dataclass(eq=False)
class Learning:
    """Adds to the `tables` what the data allows. What an `earlier` model learned carries over."""

    dataset: Dataset
    interactions: Interactions
    options: FitOptions
    tuning: TuningResult
    tables: Tables
    threads: int
    earlier: Model | None
    validation: dict[str, ValidationResult] = field(default_factory=dict)
    on_spark: bool = False  # so the events are only the latest, too few for a blend or dead stock

    def run(self) -> dict[str, ValidationResult]:
        dataset, options, sections = self.dataset, self.options, self.tables.sections
        # Events alone would add only factor vectors, which gain too little for their time.
        has_more = dataset.catalog is not None or dataset.labels is not None or options.thorough
        if options.measure is None and has_more and not self.on_spark:
            self._blend()
        if self.signals:
            sections[COLUMNS] = self.signals.pack()
        if options.shelves_only:  # they read the events, which such a model lacks
            sections.clear()
        if len(dataset.events) and (options.thorough or not options.names_measure):
            self._recommendations()
        if len(dataset.events) and options.measure is None and not self.on_spark:
            self._dead_stock()
        if options.measure is None and (products := find_products(dataset)).product_of:
            sections[PRODUCTS] = products.pack()
        for shelf in SHELVES.values():
            if shelf.learn:
                resolve_name(shelf.learn)(self)
        return self.validation

    @property
    def leaves_users_to_neighbors(self) -> bool:
        section = self.tables.sections.get(NEXT_ITEMS)
        return section is None or Use.NEW not in section[0]["winners"]

    @cached_property
    def signals(self) -> "CatalogSignals | None":
        catalog, options = self.dataset.catalog, self.options
        if catalog is None or options.measure is not None:
            return None
        if self.earlier is not None and self.earlier.file.catalog is catalog:
            return self.earlier.recommenders.signals
        from suchlike.content import fit_signals

        given = options.given(SignalKeywords)
        given["image_folder"] = options.image_folder
        signals = fit_signals(catalog, seed=options.seed, threads=self.threads, **given)
        progress.note("\n".join(signals.notes))
        return signals

    def _blend(self) -> None:
        from suchlike.recommenders.blend import Blend
        from suchlike.training.blend.fit import fit_blend

        dataset, options, threads = self.dataset, self.options, self.threads
        untrained = Blend.untrained(
            dataset, self.interactions, self.tuning.shelves, self.signals, options.seed, threads
        )
        fitted = fit_blend(
            untrained,
            self.interactions,
            dataset.grades,
            k=options.k,
            learner=options.learner,
            threads=threads,
            earlier=self._warm_start(),
            needs_labels=dataset.catalog is None and not options.thorough,
        )
        if fitted is not None:
            blend, self.tables.shelves, self.validation[BLEND] = fitted
            self.tables.sections[BLEND] = blend.pack()
        elif not len(dataset.events):
            raise InputError(
                "No column of the catalogue can tell items apart. Add some, or events."
            )

    def _warm_start(self) -> "WarmStart | None":
        from suchlike.training.blend.fit import WarmStart

        if self.earlier is None or not self.earlier.file.has_section(BLEND):
            return None
        file, relabelled = self.earlier.file, np.empty(0, np.int32)
        if self.dataset.labels is not None and file.labels is not None:
            now, before = labels_frame(self.dataset.labels), labels_frame(file.labels)
            same = [name for name in now.columns if name in before.columns]
            changed = now.join(before, on=same, how="anti", nulls_equal=True)["item"]
            relabelled = np.unique(positions(changed, self.dataset.items["item"]))
        blend, result = self.earlier.recommenders.blend, file.metadata.validation[BLEND]
        return WarmStart(blend, result, relabelled[relabelled != UNKNOWN])

    def _recommendations(self) -> None:
        """What is popular now, and the ranker for users and visits."""
        from suchlike.training.next_items.fit import fit_recommendations

        sections, results = fit_recommendations(
            self.dataset,
            self.interactions,
            self.options,
            self.tuning,
            self.signals,
            self.earlier,
            self.threads,
        )
        self.tables.sections |= sections
        self.validation |= results

    def _dead_stock(self) -> None:
        items, times = self.interactions.sales()
        if times is not None:
            is_dead = dead_items(lambda work, _: work(items, times), len(self.dataset.items))
            self.tables.sections |= dead_stock_section(is_dead)
            self.tables.shelves = demoted(self.tables.shelves, is_dead)
