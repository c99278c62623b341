"""What the page needs beside shelves: search, cards, one signal's shelf and the report."""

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
    def __init__(self, model: Model) -> None:
        self._model, self._contents = model, model.contents
        self._facts = model.contents.facts

    def search(self, text: str, n: int) -> list[Card]:
        """The item with that id, titles that begin so, then others with all the words."""
        words = _plain(pl.Series([text])).item().split()
        found = self._by_popularity
        for word in words:
            found = found.filter(pl.col("name").str.contains(word, literal=True))
        begins = pl.col("name").str.starts_with(" ".join(words))
        numbers = found.sort(~begins, maintain_order=True)["number"].head(n).to_list()
        if (exact := self._contents.items.find(text.strip())) is not None:
            numbers = list(dict.fromkeys([exact, *numbers]))[:n]
        return self._cards(numbers)

    def cards(self, ids: list[Id]) -> list[Card]:
        return self._cards(self._contents.items.numbers(ids))

    def picture(self, item: Id) -> bytes:
        folder = self._facts["request"]["image_folder"]
        for name in self._image_names(self._contents.items.number(item)):
            if picture := pictures.thumbnail(folder, name):
                return picture
        raise UnknownId(f"The catalogue has no usable image of the item {str(item)!r}.")

    def info(self) -> dict[str, Any]:
        info = self._model.info()
        del info["rules"]  # they name the server's files
        return info | {"signals": self._signals, "columns": self._kinds}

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
            verdicts=facts["verdicts"],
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
        return list(dict.fromkeys(given + [each["name"] for each in self._described]))

    @property
    def _described(self) -> list[dict[str, Any]]:
        return list(self._facts.get("columns", {}).get("signals", ()))

    @cached_property
    def _table(self) -> pl.DataFrame:
        has_catalog = "catalog" in self._contents.arrays
        return self._contents.facets.table if has_catalog else pl.DataFrame()

    @cached_property
    def _kinds(self) -> dict[str, str]:
        """Of the columns that describe an item. Those that the fit ignored are not shown."""
        if self._described:
            single = [each for each in self._described if each["columns"] == [each["name"]]]
            return {each["name"]: each["kind"] for each in single}
        if (catalog := self._model.catalog()) is None:
            return {}
        chosen = kinds_of(catalog, self._facts["request"]["kinds"] or {})
        return {name: each.kind.value for name, each in chosen.items() if each.kind != Kind.IGNORE}

    @cached_property
    def _by_popularity(self) -> pl.DataFrame:
        contents = self._contents
        names = contents.items.texts.to_series()
        if contents.titles is not None:
            titles = contents.titles.to_series()
            names = titles.zip_with(titles != "", names)
        order = np.argsort(-contents.popularity, kind="stable")
        return pl.DataFrame({"number": order, "name": _plain(names).gather(order)})

    def _cards(self, numbers: list[int]) -> list[Card]:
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

    def _image_names(self, item: int) -> list[str]:
        columns = [name for name, kind in self._kinds.items() if kind == Kind.IMAGE]
        return [name for column in columns for name in pictures.names(self._table[column], item)]


def _best_first(items: Integers, scores: Floats) -> tuple[Integers, Floats]:
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores > 0)]
    return items[order], scores[order]


def _plain(texts: pl.Series) -> pl.Series:
    """Without case, accents or punctuation."""
    unmarked = texts.str.normalize("NFKD").str.to_lowercase().str.replace_all(r"[\pM'’]", "")
    return unmarked.str.replace_all(r"[\s\pP]+", " ").str.strip_chars()


def _shortened(text: str) -> str:
    return text if len(text) <= _MAX_CHARACTERS else f"{text[:_MAX_CHARACTERS].rsplit(' ', 1)[0]}…"
