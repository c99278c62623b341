"""What one kind of caller may see of the model on the page."""

from collections.abc import Container, Mapping
from functools import cached_property, partial
from heapq import nsmallest
from typing import Any
from zlib import crc32

import polars as pl

from suchlike.content.fit import kinds_of
from suchlike.content.registry import Kind
from suchlike.core.errors import InputError, UnknownId, suggestion
from suchlike.core.storage.ids import Id
from suchlike.data.parsing import values
from suchlike.model import Match, Model
from suchlike.model.apply_rules import Cost, Step, rank
from suchlike.model.format import BLEND
from suchlike.model.rules.compiled import CompiledRules
from suchlike.model.shelves import SHELVES, Shelf
from suchlike.recommenders.features.names import EVENTS, FACTORS, LABELS
from suchlike.recommenders.features.plain_names import PLAIN_NAMES
from suchlike.recommenders.query import Query
from suchlike.server.workbench import pictures
from suchlike.server.workbench.filters import Filters
from suchlike.server.workbench.health import Health, examine
from suchlike.server.workbench.schemas import Card
from suchlike.server.workbench.search import TitleSearch

_MAX_CHARACTERS = 400  # of one value on a card
_MAX_VALUES = 8
_DEPTH = 200  # of a signal's candidates, before the rules thin them
_SAMPLE = 32
_YEARS = 1800, 2100


class Browsing:
    """Shows only `columns` of the catalogue, or all of them if that is None."""

    def __init__(self, model: Model, columns: Container[str] | None) -> None:
        self._model, self._file, self._columns = model, model.file, columns
        self._folder: str | None = model.file.metadata.options.get("image_folder")
        self._health: dict[CompiledRules, Health] = {}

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
        return info | {
            "available": [_described(shelf) for shelf in SHELVES.values() if self._has(shelf)],
            "signals": self._signals,
            "plain_names": PLAIN_NAMES,
            "columns": self._kinds,
            "has_images": bool(self._folder) and Kind.IMAGE in self._kinds.values(),
            "has_token": self._columns is None,
            "fingerprint": self._fingerprint,
        }

    def health(self, rules: Mapping[str, Any]) -> Health:
        compiled = self._model.compile_rules(rules)  # the same object until a file of rules changes
        if (health := self._health.get(compiled)) is None:
            self._health = {compiled: (health := examine(self._model, rules))}
        return health

    @cached_property
    def filters(self) -> Filters:
        facets = self._file.facets
        return Filters(facets if self._columns is None else facets.restricted_to(self._columns))

    @cached_property
    def search(self) -> TitleSearch:
        file = self._file
        details = [
            values.as_text(self._table[name])
            for name, kind in self._kinds.items()
            if kind == Kind.CATEGORY or (kind == Kind.NUMBER and _are_years(self._table[name]))
        ]
        titles = None if file.titles is None else file.titles.to_series()
        return TitleSearch(file.items, titles, file.popularity, details)

    def shelf(self, item: Id, signal: str, n: int, rules: CompiledRules) -> list[Match]:
        if signal not in self._signals:
            known = ", ".join(self._signals) or "none"
            raise InputError(
                f"There is no signal {signal!r}.{suggestion(signal, self._signals)} "
                f"This model's are: {known}."
            )
        items, recommenders = self._file.items, self._model.recommenders
        query = Query.of_item(items.number(item), self._file.size)
        step = Step(partial(recommenders.by_signal, signal), Cost.SEARCH, _DEPTH)
        listed, scores, _ = rank([step], query, n, rules)
        return list(map(Match, items.texts.take(listed.tolist()), scores.tolist()))

    @cached_property
    def report(self) -> str:
        from suchlike.training.report import of_model

        return of_model(self._model, names_columns=self._may_show(*self._table.columns), threads=1)

    @cached_property
    def _signals(self) -> list[str]:
        file = self._file
        if not file.has_section(BLEND):
            return []
        given = [EVENTS] * bool(file.counts.events) + [LABELS] * bool(file.counts.labels)
        given += [FACTORS] * file.section(BLEND, lambda meta, _: bool(meta["factors"]))
        given += [name for name, s in file.signals.items() if self._may_show(*s.columns)]
        return list(dict.fromkeys(given))

    def _has(self, shelf: Shelf) -> bool:
        file = self._file
        if shelf.section and shelf.lists == "item":
            return file.has_section(shelf.name)
        if not shelf.per:
            return file.counts.events > 0
        # Without users, a shelf that also takes items still serves a visit.
        needs_users = shelf.is_private and "items" not in shelf.inputs
        return not needs_users or (file.has_histories and file.counts.users > 0)

    @cached_property
    def _fingerprint(self) -> list[tuple[int, int]]:
        """Hashes of some items' ids and titles. Most stay the same when a shop's model changes."""
        ids, titles = self._file.items.texts, self._file.titles
        hashes = map(crc32, ids.to_series().cast(pl.Binary).to_list())
        sample = nsmallest(_SAMPLE, zip(hashes, range(len(ids)), strict=True))
        return [(id, crc32(titles[at].encode()) if titles else 0) for id, at in sample]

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
            specs = kinds_of(catalog, self._file.metadata.options.get("kinds") or {})
            kinds = {name: s.kind.value for name, s in specs.items() if s.kind != Kind.IGNORE}
        return {name: kind for name, kind in kinds.items() if self._may_show(name)}

    def _image_names(self, item: int) -> list[str]:
        columns = [name for name, kind in self._kinds.items() if kind == Kind.IMAGE]
        return [name for column in columns for name in pictures.names(self._table[column], item)]


def _described(shelf: Shelf) -> dict[str, Any]:
    names = "name", "help", "heading", "why_empty", "per", "lists", "explains", "what"
    return {name: getattr(shelf, name) for name in names} | {
        "route": shelf.command,
        "inputs": [*shelf.inputs],
    }


def _are_years(cells: pl.Series) -> bool:
    return values.share(cells.cast(pl.Float64, strict=False).drop_nulls().is_between(*_YEARS)) > 0.9


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS].rsplit(' ', 1)[0]}…"
