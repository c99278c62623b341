"""What the page needs beside shelves: cards, one signal's shelf and the report."""

from collections.abc import Container
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from suchlike.blending.evidence import EVENTS, FACTORS, LABELS
from suchlike.content.fit import kinds_of
from suchlike.content.kinds import Kind
from suchlike.core.csr import Floats, Integers
from suchlike.core.errors import InputError, UnknownId, suggestion
from suchlike.core.storage.ids import Id
from suchlike.data import values
from suchlike.data.dataset import UNKNOWN, alike
from suchlike.model import Match, Model
from suchlike.model.rules.compiled import CompiledRules, Mask
from suchlike.server import pictures
from suchlike.server.schemas import Card

_MAX_CHARACTERS = 400  # of one value on a card
_MAX_VALUES = 8
_DEPTH = 200  # of a signal's candidates, before the rules thin them


class Browsing:
    """Shows only `columns` of the catalogue, or all of them if that is None."""

    def __init__(self, model: Model, columns: Container[str] | None) -> None:
        self._model, self._contents, self._columns = model, model.contents, columns
        self._facts = model.contents.facts

    def cards(self, numbers: list[int]) -> list[Card]:
        contents, folder = self._contents, self._facts["request"]["image_folder"]
        hidden = (Kind.IMAGE, Kind.VECTOR, Kind.HISTOGRAM)
        cells = {
            name: values.as_lists(self._table[name].gather(numbers), "|" * (kind == Kind.TAGS))
            for name, kind in self._kinds.items()
            if kind not in hidden and numbers
        }
        return [
            Card(
                id=contents.items.texts[number],
                title=(contents.titles and contents.titles[number]) or None,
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
        folder = self._facts["request"]["image_folder"]
        for name in self._image_names(self._contents.items.number(item)):
            if picture := pictures.thumbnail(folder, name):
                return picture
        raise UnknownId(f"The catalogue has no usable image of the item {str(item)!r}.")

    def info(self) -> dict[str, Any]:
        info = self._model.info()
        del info["rules"]  # they name the server's files
        has_token = self._columns is None
        return info | {"signals": self._signals, "columns": self._kinds, "has_token": has_token}

    def shelf(self, item: Id, signal: str, n: int, plan: CompiledRules) -> list[Match]:
        if signal not in self._signals:
            known = ", ".join(self._signals) or "none"
            raise InputError(
                f"There is no signal {signal!r}.{suggestion(signal, self._signals)} "
                f"This model's are: {known}."
            )
        number = self._contents.items.number(item)
        depth = max(_DEPTH, 2 * n) + len(plan.excluded)
        found = self._nearest(signal, number, depth, plan.mask([number]))
        listed = plan.arrange(*found, [number], n, shelf=True)
        ids = self._contents.items.texts.take(listed.items.tolist())
        return list(map(Match, ids, listed.scores.tolist()))

    @cached_property
    def report(self) -> str:
        from suchlike.training.report.page import render

        contents, facts = self._contents, self._facts
        if contents.shelves_only:
            raise InputError(
                "A model fitted with --shelves-only cannot draw its report. Use fit --report."
            )
        return render(
            contents.inputs,
            contents.scorers.request,
            facts["leaderboards"],
            # The sections on learned rankers name every column.
            verdicts=facts["verdicts"] if self._may_show(*self._table.columns) else None,
            threads=1,
        )

    def _nearest(
        self, signal: str, item: int, k: int, mask: Mask | None
    ) -> tuple[Integers, Floats]:
        contents, scorers = self._contents, self._contents.scorers
        rows, grades = contents.inputs.catalog_row, contents.inputs.grades
        if scorers.columns and signal in scorers.columns and rows is not None:
            if rows[item] != UNKNOWN:
                item_in_row = np.argsort(rows)[np.count_nonzero(rows == UNKNOWN) :]
                allowed = None if mask is None else mask[item_in_row]
                found, scores = scorers.columns[signal].top_k(k, rows[[item]], allowed, 1).row(0)
                return item_in_row[found], scores
        elif signal == LABELS and grades is not None:
            return _best_first(*alike(grades).row(item))
        elif item < contents.width:
            events = scorers.recipe("shelves").similarity.fit(scorers.matrices.by_basket)
            allowed = None if mask is None else mask[: contents.width]
            found, scores = events.top_k(k, np.array([item]), allowed, 1).row(0)
            if signal != FACTORS or not len(found):
                return found, scores
            # As in the blend, vectors only judge the pairs that the events list.
            return _best_first(found, scorers.blend.shares(item, found)[FACTORS][0])
        return np.empty(0, np.int32), np.empty(0, np.float32)

    @cached_property
    def _signals(self) -> list[str]:
        if "blend" not in self._facts:
            return []
        given = [name for name in (EVENTS, LABELS) if self._facts["counts"][name]]
        given += [FACTORS] * bool(self._facts["blend"]["factors"])
        given += [each["name"] for each in self._column_signals if self._may_show(*each["columns"])]
        return list(dict.fromkeys(given))

    def _may_show(self, *names: str) -> bool:
        return self._columns is None or all(name in self._columns for name in names)

    @property
    def _column_signals(self) -> list[dict[str, Any]]:
        return list(self._facts.get("columns", {}).get("signals", ()))

    @cached_property
    def _table(self) -> pl.DataFrame:
        has_catalog = "catalog" in self._contents.arrays
        return self._contents.facets.table if has_catalog else pl.DataFrame()

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """The kind of each column that is shown. Those that the fit ignored are not."""
        kinds = {}
        if signals := self._column_signals:
            kinds = {s["name"]: s["kind"] for s in signals if s["columns"] == [s["name"]]}
        elif (catalog := self._model.catalog()) is not None:
            specs = kinds_of(catalog, self._facts["request"]["kinds"] or {})
            kinds = {name: s.kind.value for name, s in specs.items() if s.kind != Kind.IGNORE}
        return {name: kind for name, kind in kinds.items() if self._may_show(name)}

    def _image_names(self, item: int) -> list[str]:
        columns = [name for name, kind in self._kinds.items() if kind == Kind.IMAGE]
        return [name for column in columns for name in pictures.names(self._table[column], item)]


def _best_first(items: Integers, scores: Floats) -> tuple[Integers, Floats]:
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    return items[order], scores[order]


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS].rsplit(' ', 1)[0]}…"
