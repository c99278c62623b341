"""Ordinary models of parts of a log, so that Spark's lists come from one machine's code."""

from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.sections import Packed
from suchlike.data import Catalog, Events
from suchlike.data.dataset import Dataset
from suchlike.model import Model
from suchlike.model.format import Tables
from suchlike.model.options import FitOptions
from suchlike.model.serialize_dataset import pack_events
from suchlike.recommenders.dead_stock import demoted
from suchlike.recommenders.protocols import Mask
from suchlike.training.assemble import LogSize, assemble
from suchlike.training.tuning.choice import TuningResult


@dataclass(frozen=True, eq=False)
class Template:
    """What they all share. It grows with the items, and not with the events."""

    dataset: Dataset  # without rows
    options: FitOptions
    choice: TuningResult
    popularity: Integers
    is_dead: Mask
    sections: dict[str, Packed]

    @property
    def item_ids(self) -> pl.Series:
        return self.dataset.items["item"]

    def live_first(self, shelves: CSR) -> CSR:
        return demoted(shelves, self.is_dead)

    def slim(self) -> Self:
        """For executors, which need no titles, and of a catalogue only what groups variants."""
        events, catalog = replace(self.dataset.events, titles=None), self.dataset.catalog
        if catalog is not None:
            column = catalog.table[name] if (name := catalog.variant_of) else catalog.items
            catalog = Catalog(catalog.items, column.to_frame(name or "item"))
        return replace(self, dataset=Dataset(events, catalog))

    def tables(self, **given: Any) -> Tables:
        """The tables of neighbours that are not given are empty."""
        blank = CSR.blank(len(self.popularity), len(self.popularity))
        neighbors: dict[str, Any] = {"shelves": blank, "baskets": blank, "recommendations": blank}
        tables = Tables(popularity=self.popularity, last_sold=None, **neighbors)
        return replace(tables, sections=self.sections | given.pop("sections", {}), **given)

    def model(
        self, tables: Tables, events: Events | None = None, *, is_part: bool = False
    ) -> Model:
        """Without events, it is shelves-only."""
        dataset = self.dataset if events is None else replace(self.dataset, events=events)
        options = replace(self.options, shelves_only=events is None)
        tables = tables if events is None else replace(tables, events=pack_events(events))
        size = LogSize(len(dataset.events), len(dataset.events.users), has_baskets=False)
        return assemble(dataset, size, options, self.choice, tables, {}, is_part=is_part)
