"""Puts together the reason for each entry of a list.

A reason never names a user, and counts people or cites an item only where two or more people
share the pair.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import log
from typing import TYPE_CHECKING

import numpy as np

from suchlike.core.csr import CSR
from suchlike.model.apply_rules import Cost, Step
from suchlike.model.format import BLEND
from suchlike.model.match import Reason
from suchlike.model.reasons.history import Cause, causes
from suchlike.model.reasons.labels import LabelComparer
from suchlike.model.reasons.people import People
from suchlike.model.reasons.statement import Statement, most_telling_first
from suchlike.model.recommenders import Recommenders
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.recommenders.explanation import Explanation, SelfExplaining
from suchlike.recommenders.features.names import EVENTS, FACTORS, LABELS, POPULARITY
from suchlike.recommenders.protocols import Recommender
from suchlike.recommenders.query import Query

if TYPE_CHECKING:
    from suchlike.model.reasons.columns import CatalogComparer, Row

Shares = dict[str, float]

_NOTABLE = 0.05  # share of a score
_AT_ONCE = 1000  # queries
_SOURCES = {name: name for name in (EVENTS, POPULARITY, LABELS, BLEND)} | {FACTORS: EVENTS}
_READY = Cost.STORED, Cost.RANKED  # a later search may be slow to build, and need not have run
_PINNED = Reason("pinned by a rule", "rule")


class Explainer:
    """Gives reasons that name only the `visible` columns of the catalogue, or any if None."""

    def __init__(self, recommenders: Recommenders, visible: Container[str] | None) -> None:
        self._recommenders, self._file, self._visible = recommenders, recommenders.file, visible
        self._people = People(recommenders)

    def reasons(
        self, steps: Sequence[Step], query: Query, ranked: RankedList, rules: CompiledRules
    ) -> list[Reason]:
        """The reasons for one query's list."""
        pairs = CSR.of_row(ranked.items, None, rules.size)
        return [_PINNED] * ranked.pinned + self._of(steps, query, pairs, rules)[ranked.pinned :]

    def of_lists(
        self, steps: Sequence[Step], query: Query, lists: CSR, rules: CompiledRules
    ) -> list[Reason]:
        """The reasons for every entry of many queries' lists."""
        reasons = []
        for rows in query.batches(_AT_ONCE):
            reasons += self._of(steps, query.take(rows), lists.take(rows).with_values(None), rules)
        for row in range(len(query) if rules.pins or rules.pins_of else 0):
            (items, scores), seen = lists.row(row), query.seen.row(row)[0].tolist()
            count = rules.arrange(
                items, scores, seen, len(items), shelf=query.is_about_items
            ).pinned
            reasons[lists.indptr[row] : lists.indptr[row] + count] = [_PINNED] * count
        return reasons

    @cached_property
    def hidden(self) -> set[str]:
        """The names of the columns that are not visible, and of the signals that read one."""
        if self._visible is None or (catalog := self._file.catalog) is None:
            return set()
        columns = {name for name in catalog.table.columns if name not in self._visible}
        signals = {name for name, each in self._file.signals.items() if columns & {*each.columns}}
        return columns | signals | {f"{name} column" for name in columns}

    def _of(
        self, steps: Sequence[Step], query: Query, pairs: CSR, rules: CompiledRules
    ) -> list[Reason]:
        if not (count := len(pairs.indices)):
            return []
        parts = self._scorer(steps, query).explain(query, pairs, rules.allowed)
        names = [name for name in parts if name not in self.hidden]
        table = np.array([parts[name] for name in names]).reshape(-1, count).T.tolist()
        shares = [_notable(dict(zip(names, row, strict=True))) for row in table]
        own = self._own_words(steps, query, pairs)
        is_left = np.array([each is None for each in own])
        rest = query, pairs.where(is_left), [s for s, left in zip(shares, is_left) if left]  # noqa: B905
        general = iter(self._for_items(*rest) if query.is_about_items else self._for_users(*rest))
        reasons = [
            next(general) if each is None else self._worded(each, share)
            for each, share in zip(own, shares, strict=True)
        ]
        if rules.boosts is not None:
            for place, factor in enumerate(rules.boosts[pairs.indices].tolist()):
                text = reasons[place].text + f"; boosted ×{factor:g}" * (factor != 1)
                reasons[place] = replace(reasons[place], text=text)
        return reasons

    def _scorer(self, steps: Sequence[Step], query: Query) -> Recommender:
        """The recommender that can split the scores into the signals' shares."""
        recommender, ours = steps[0].recommender(), self._recommenders
        assert recommender is not None
        if recommender is ours.stored_shelves and self._file.has_section(BLEND):
            return ours.shelf_search
        return recommender

    def _own_words(
        self, steps: Sequence[Step], query: Query, pairs: CSR
    ) -> list[Explanation | None]:
        found: list[Explanation | None] = [None] * len(pairs.indices)
        for step in steps:
            is_ready = step is steps[0] or (step.cost in _READY and not all(found))
            if is_ready and isinstance(recommender := step.recommender(), SelfExplaining):
                for place, each in enumerate(recommender.describe(query, pairs)):
                    if each and not found[place] and self.hidden.isdisjoint(each.columns):
                        found[place] = each
        return found

    def _worded(self, own: Explanation, shares: Shares) -> Reason:
        text = own.text.replace("{because}", ", ".join(map(self._name, own.because)))
        because = tuple(self._file.items.texts.take([*own.because]))
        return Reason(text, own.source, shares, because, own.people)

    def _for_items(self, query: Query, pairs: CSR, shares: list[Shares]) -> list[Reason]:
        people, reasons = self._people, []
        counts = people.sharing(query.items.repeat(pairs.sizes()), pairs.indices, by_basket=True)
        rows: Sequence[Row] = query.records or query.items.tolist()
        entries = pairs.row_of_entries().tolist(), pairs.indices.tolist(), counts.tolist(), shares
        for place, other, count, share in zip(*entries, strict=True):
            row, source = rows[place], self._source(share)
            found = self._in_common(row, other, share)
            if count:
                weight = min(1 + log(count), 5 if source == EVENTS else 3)
                found.append(Statement(weight, people.took_both(count, by_basket=True)))
            if isinstance(row, int) and self._labels and (link := self._labels.compare(row, other)):
                source = LABELS if link.weight == np.inf else source
                found += [link] * (source == LABELS or LABELS in share)
            if POPULARITY in share and not count and people.is_popular(other):
                found.append(Statement(0.2, people.took(other)))
            text = "; ".join(each.text for each in most_telling_first(found)) or "similar overall"
            reasons.append(Reason(text, source, share, people=count or None))
        return reasons

    def _for_users(self, query: Query, pairs: CSR, shares: list[Shares]) -> list[Reason]:
        reasons: list[Reason] = []
        for row in np.flatnonzero(pairs.sizes()).tolist():
            items, seen = pairs.row(row)[0], query.seen.row(row)[0]
            if not len(seen):
                reasons += map(self._for_anyone, items.tolist())
                continue
            found = causes(self._recommenders, self._people, query, row, items)
            for item, cited in zip(items.tolist(), found, strict=True):
                reason = self._from_history(item, cited, shares[len(reasons)])
                reasons.append(
                    replace(reason, text="taken before; " * (item in seen) + reason.text)
                )
        return reasons

    def _for_anyone(self, item: int) -> Reason:
        count = int(self._file.popularity[item])
        text = self._people.took(item) if count >= 2 else "offered to every new visitor"
        return Reason(text, POPULARITY, {POPULARITY: 1.0}, (), count if count >= 2 else None)

    def _from_history(self, item: int, cited: Sequence[Cause], shares: Shares) -> Reason:
        if not cited:
            return Reason("fits the history as a whole", EVENTS, shares)
        words = []
        for cause in cited:
            if cause.by_events:
                detail = self._people.took_both(cause.people) if cause.people else None
            else:
                detail = next((each.text for each in self._in_common(cause.item, item, {})), None)
            words.append(self._name(cause.item) + f" ({detail})" * bool(detail))
        source = EVENTS if cited[0].by_events else self._beside_events
        return Reason(
            f"{'goes with' if source == EVENTS else 'is like'} {', '.join(words)}",
            source,
            shares if source == EVENTS else {source: 1.0},
            tuple(self._file.items.texts.take([cause.item for cause in cited])),
            cited[0].people or None,
        )

    def _in_common(self, row: "Row", other: int, shares: Shares) -> list[Statement]:
        if not self._file.counts.items_in_catalog or not (
            self._file.has_blend or self._file.column
        ):
            return []
        signals = self._file.signals
        notable = {column for name in shares if name in signals for column in signals[name].columns}
        return self._columns.compare(row, other, self.hidden, notable)

    @cached_property
    def _columns(self) -> "CatalogComparer":
        from suchlike.model.reasons.columns import CatalogComparer  # loads polars

        return CatalogComparer(self._file)

    @cached_property
    def _labels(self) -> LabelComparer | None:
        if not self._file.counts.labels or (labels := self._file.labels) is None:
            return None
        from suchlike.data.dataset import alike, grades_of

        return LabelComparer(alike(grades_of(labels, self._file.items.texts.to_series())))

    def _source(self, shares: Shares) -> str:
        """The kind of signal with the largest share."""
        totals: dict[str, float] = {}
        for name, share in shares.items():
            source = _SOURCES.get(name) or self._beside_events
            totals[source] = totals.get(source, 0) + share
        return max(totals, key=lambda source: totals[source], default=self._beside_events)

    @property
    def _beside_events(self) -> str:
        return "catalogue" if self._file.counts.items_in_catalog else LABELS

    def _name(self, item: int) -> str:
        titles = self._file.titles if self._shows_titles else None
        return (titles and titles[item]) or self._file.items.texts[item]

    @cached_property
    def _shows_titles(self) -> bool:
        if not self.hidden or (catalog := self._file.catalog) is None:
            return True
        from suchlike.data.dataset import columns_holding

        columns = columns_holding(catalog, catalog.titles)
        return not columns or not self.hidden.issuperset(columns)


def _notable(shares: Mapping[str, float]) -> Shares:
    """The larger shares, scaled so that no remainder betrays those of hidden signals."""
    total, ranked = sum(shares.values()) or 1, sorted(shares, key=lambda name: -shares[name])
    return {n: round(shares[n] / total, 3) for n in ranked if shares[n] >= _NOTABLE * total}
