"""What the page needs beside shelves: cards, one signal's shelf and the report."""

from collections.abc import Container
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from suchlike.content.fit import kinds_of
from suchlike.content.kinds import Kind
from suchlike.core.errors import InputError, UnknownId, suggestion
from suchlike.core.storage.ids import Id
from suchlike.data import values
from suchlike.model import Match, Model
from suchlike.model.apply_rules import Cost, Step, rank
from suchlike.model.format import BLEND
from suchlike.model.rules.compiled import CompiledRules
from suchlike.recommenders.features.names import EVENTS, FACTORS, LABELS
from suchlike.recommenders.query import Query
from suchlike.server import pictures
from suchlike.server.schemas import Card

_MAX_CHARACTERS = 400  # of one value on a card
_MAX_VALUES = 8
_DEPTH = 200  # of a signal's candidates, before the rules thin them


class Browsing:
    """Shows only `columns` of the catalogue, or all of them if that is None."""

    def __init__(self, model: Model, columns: Container[str] | None) -> None:
        self._model, self._file, self._columns = model, model.file, columns
        self._folder: str | None = model.file.metadata.options.get("image_folder")

    def cards(self, numbers: list[int]) -> list[Card]:
        file, folder = self._file, self._folder
        hidden = (Kind.IMAGE, Kind.VECTOR, Kind.HISTOGRAM)
        cells = {
            name: values.as_lists(self._table[name].gather(numbers), "|" * (kind == Kind.TAGS))
            for name, kind in self._kinds.items()
            if kind not in hidden and numbers
        }
        return [
            Card(
                id=file.items.texts[number],
                title=(file.titles and file.titles[number]) or None,
                has_image=bool(folder and self._image_names(number)),
                fields={
                    name: [_shortened(value) for value in lists[place][:_MAX_VALUES]]
                    for name, lists in cells.items()
                    if lists[place]
                },
            )
            for place, number in enumerate(numbers)
        ]

    def picture(self, item: Id) -> bytes:
        for name in self._image_names(self._file.items.number(item)):
            if picture := pictures.thumbnail(self._folder, name):
                return picture
        raise UnknownId(f"The catalogue has no usable image of the item {str(item)!r}.")

    def info(self) -> dict[str, Any]:
        info = self._model.info()
        del info["rules"]  # they name the server's files
        has_token = self._columns is None
        return info | {"signals": self._signals, "columns": self._kinds, "has_token": has_token}

    def shelf(self, item: Id, signal: str, n: int, rules: CompiledRules) -> list[Match]:
        if signal not in self._signals:
            known = ", ".join(self._signals) or "none"
            raise InputError(
                f"There is no signal {signal!r}.{suggestion(signal, self._signals)} "
                f"This model's are: {known}."
            )
        items, recommenders = self._file.items, self._model.recommenders
        query = Query.of_items(np.array([items.number(item)]), self._file.size)
        step = Step(partial(recommenders.by_signal, signal), Cost.SEARCH, _DEPTH)
        ((listed, scores, _),) = rank([step], query, n, rules)
        return list(map(Match, items.texts.take(listed.tolist()), scores.tolist()))

    @cached_property
    def report(self) -> str:
        from suchlike.training.report.page import render

        file = self._file
        if file.shelves_only:
            raise InputError(
                "A model fitted with --shelves-only cannot draw its report. Use fit --report."
            )
        return render(
            file.dataset,
            file.options,
            file.metadata.leaderboards,
            # The sections on learned rankers name every column.
            validation=file.metadata.validation if self._may_show(*self._table.columns) else None,
            threads=1,
        )

    @cached_property
    def _signals(self) -> list[str]:
        file = self._file
        if not file.has_section(BLEND):
            return []
        given = [EVENTS] * bool(file.counts.events) + [LABELS] * bool(file.counts.labels)
        given += [FACTORS] * file.section(BLEND, lambda meta, _: bool(meta["factors"]))
        given += [name for name, s in file.signals.items() if self._may_show(*s.columns)]
        return list(dict.fromkeys(given))

    def _may_show(self, *names: str) -> bool:
        return self._columns is None or all(name in self._columns for name in names)

    @cached_property
    def _table(self) -> pl.DataFrame:
        has_catalog = self._file.counts.items_in_catalog
        return self._file.facets.table if has_catalog else pl.DataFrame()

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """The kind of each column that is shown. Those that the fit ignored are not."""
        kinds = {}
        if signals := self._file.signals:
            kinds = {name: s.kind for name, s in signals.items() if s.columns == (name,)}
        elif (catalog := self._model.catalog()) is not None:
            specs = kinds_of(catalog, self._file.metadata.options.get("kinds", {}))
            kinds = {name: s.kind.value for name, s in specs.items() if s.kind != Kind.IGNORE}
        return {name: kind for name, kind in kinds.items() if self._may_show(name)}

    def _image_names(self, item: int) -> list[str]:
        columns = [name for name, kind in self._kinds.items() if kind == Kind.IMAGE]
        return [name for column in columns for name in pictures.names(self._table[column], item)]


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS].rsplit(' ', 1)[0]}…"
