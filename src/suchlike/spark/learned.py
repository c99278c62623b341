"""What the driver learns from the latest events, by the very steps of a fit on one machine."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import polars as pl

from suchlike import progress
from suchlike.core.storage.sections import Packed
from suchlike.data import Events
from suchlike.evaluation.validation import ValidationResult
from suchlike.model import Model
from suchlike.model.audience import AUDIENCE
from suchlike.model.format import COLUMNS, NEXT_ITEMS
from suchlike.model.shelves import Shelf
from suchlike.recommenders.uses import Use
from suchlike.spark.cluster import cores
from suchlike.spark.log import Log
from suchlike.spark.template import Template
from suchlike.training.learning import Learning


class Ranker(NamedTuple):
    section: Packed
    users: pl.Series  # whom it knows, by its own numbers


class Learned:
    def __init__(self, template: Template, events: Events, log: Log) -> None:
        self._template, self._events = template, events
        self._interactions = log.counting(events)
        self._tables = template.tables(last_sold=log.last_sold)
        dataset = replace(template.dataset, events=events)
        options = template.options
        if events.time is None and len(events) < log.events and not options.names_measure:
            # As on one machine. Tables of a few people do worse than the whole log's neighbours.
            progress.note("No learned ranker: it reads only the latest events, which takes times.")
            options = replace(options, shelves_only=True)
        given = self._interactions, options, template.choice, self._tables, cores()
        self._validation = Learning(dataset, *given, None, on_spark=True).run()
        self._tables.sections.pop(COLUMNS, None)  # which only a blend reads
        self._tables.sections |= template.sections

    @cached_property
    def model(self) -> Model:
        """Of the latest events. It has the shelves that one machine finds from those alone."""
        tables = replace(self._tables, histories=self._interactions.histories)
        model = self._template.model(tables, self._events)
        model.recommenders.interactions = self._interactions
        return model

    def ranker_for(self, shelf: Shelf) -> Ranker | None:
        """None if the neighbours, or each user's most frequent items, serve that shelf."""
        section, use = (
            self._tables.sections.get(NEXT_ITEMS),
            Use.AGAIN if shelf.repeats else Use.NEW,
        )
        if section is None or use not in section[0]["winners"]:
            return None
        return Ranker(section, self._events.users)

    def for_anyone(self) -> tuple[dict[str, Packed], dict[str, ValidationResult]]:
        """The sections that hold nobody's history, and how they did."""
        sections, validation = {**self._tables.sections}, {**self._validation}
        if sections.pop(NEXT_ITEMS, None):
            for_visits = self.model.recommenders.next_items.for_visits()
            sections |= {NEXT_ITEMS: for_visits.pack()} if for_visits.winners else {}
        validation.pop(AUDIENCE, None)
        return sections, validation
