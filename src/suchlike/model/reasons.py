"""Why an item is on a list, in words and numbers.

A reason never names a user, and counts people only where there are two or more.
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.model.apply_rules import Step
from suchlike.model.format import BLEND
from suchlike.model.match import Reason
from suchlike.model.recommenders import Recommenders
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.recommenders.features.names import COMBINED, EVENTS, FACTORS, LABELS, POPULARITY
from suchlike.recommenders.protocols import Scores
from suchlike.recommenders.query import Query

_MAX_CAUSES = 3
_NOTABLE = 0.05  # share of a score
_WORDS = {
    EVENTS: None,  # the count of people says it
    POPULARITY: "popular",
    LABELS: "close in the editors' lists",
    "all text": "similar wording",
    COMBINED: None,
    BLEND: None,
    FACTORS: "people of like taste take both",
}
_SOURCES = {name: name for name in (EVENTS, POPULARITY, LABELS, BLEND)} | {FACTORS: EVENTS}
_PINNED = Reason("pinned by a rule", "rule")


class Explainer:
    """Gives reasons that name only the `visible` columns of the catalogue, or any if None."""

    def __init__(self, recommenders: Recommenders, visible: Container[str] | None) -> None:
        self._recommenders, self._file, self._visible = recommenders, recommenders.file, visible

    def reasons(
        self, steps: Sequence[Step], query: Query, ranked: RankedList, rules: CompiledRules
    ) -> list[Reason]:
        """For the list of one query."""
        if not len(items := ranked.items):
            return []
        pairs = CSR.of_row(items, None, self._file.size)
        if query.records is not None:
            text = "its catalogue entry is like the record"
            reasons = [Reason(text, "catalogue", {"catalogue": 1.0})] * len(items)
        elif query.is_about_items:
            reasons = self._for_item(query, pairs)
        elif query.is_cold_start:
            reasons = self._for_anyone(items)
        else:
            recommender = steps[0].recommender()
            assert recommender is not None
            reasons = self._for_user(query, items, recommender.explain(query, pairs, rules.allowed))
        factors = np.ones(len(items)) if rules.boosts is None else rules.boosts[items]
        boosted = [
            reason if factor == 1 else replace(reason, text=f"{reason.text}; boosted ×{factor:g}")
            for reason, factor in zip(reasons, factors.tolist(), strict=True)
        ]
        return [_PINNED] * ranked.pinned + boosted[ranked.pinned :]

    def of_lists(
        self, steps: Sequence[Step], query: Query, lists: CSR, rules: CompiledRules
    ) -> list[Reason]:
        """For every entry of the lists of many queries."""
        reasons = []
        for row in np.flatnonzero(lists.sizes()).tolist():
            one, (items, scores) = query.take(np.array([row])), lists.row(row)
            pins = rules.arrange(
                items, scores, one.seen.indices.tolist(), len(items), shelf=one.is_about_items
            )
            reasons += self.reasons(steps, one, RankedList(items, scores, pins.pinned), rules)
        return reasons

    @cached_property
    def hidden(self) -> set[str]:
        """The names of the columns that are not visible, and of the signals that read one."""
        if self._visible is None or (catalog := self._file.catalog) is None:
            return set()
        hidden = {name for name in catalog.table.columns if name not in self._visible}
        return hidden | {name for name, s in self._file.signals.items() if hidden & {*s.columns}}

    def _for_item(self, query: Query, pairs: CSR) -> list[Reason]:
        file, item, items = self._file, int(query.items[0]), pairs.indices
        people = self._people_sharing(np.full(len(items), item), items, by_basket=True)
        is_blend = file.has_section(BLEND)
        explaining = (
            self._recommenders.shelf_search if is_blend else self._recommenders.stored_shelves
        )
        parts, reasons = explaining.explain(query, pairs), []
        for place, other in enumerate(items.tolist()):
            shares, count = self._notable(parts, place), _shown(people[place])
            words = [f"{count:,} {self._who} {self._both}"] if count else []
            words += filter(None, (self._likeness(name, item, other) for name in shares))
            text = "; ".join(list(dict.fromkeys(words))[: _MAX_CAUSES + 1]) or "similar overall"
            reasons.append(Reason(text, self._source(shares), shares, people=count))
        return reasons

    def _for_anyone(self, items: Integers) -> list[Reason]:
        return [
            Reason(f"popular: {n:,} {self._who} took it", POPULARITY, {POPULARITY: 1.0}, (), n)
            for n in self._file.popularity[items].tolist()
        ]

    def _for_user(self, query: Query, items: Integers, parts: Mapping[str, Scores]) -> list[Reason]:
        file, own, knn = self._file, query.seen.indices, self._recommenders.knn
        pairs = np.tile(own, len(items)), items.repeat(len(own))
        people = self._people_sharing(*pairs, by_basket=False).reshape(len(items), len(own))
        # Where no stored neighbour says which of their items led here, cosine does.
        pulls = people / np.sqrt(np.maximum(file.popularity[own], 1)) * 1e-30
        table, rows, weights = knn.terms(query, 0)
        if table is not knn.histories and file.counts.items_with_events:
            pulls += _table_scores(table.take(rows), items) * weights
        alike = _table_scores(file.shelves.take(own), items)
        alike *= file.has_blend or not file.counts.items_with_events
        # Without the events there are no counts, but the table may hold only shared pairs.
        least = file.metadata.measures["baskets"].settings["min_overlap"]
        is_shared = (people >= 2) | (least >= 2 and file.shelves_only)

        reasons = []
        for place, item in enumerate(items.tolist()):
            pull = pulls[place] * is_shared[place] * (own != item)
            source = EVENTS if pull.any() or not alike[place].any() else self._beside_events
            pull = pull if source == EVENTS else alike[place]
            leading = [at for at in np.argsort(-pull, kind="stable")[:_MAX_CAUSES] if pull[at] > 0]
            words = [
                self._name(own[at])
                + f" ({people[place, at]:,} {self._who} took both)" * bool(people[place, at] >= 2)
                for at in leading
            ]
            text = f"{'goes with' if source == EVENTS else 'is like'} {', '.join(words)}"
            text = "taken before; " * (item in own) + (
                text if words else "fits the history as a whole"
            )
            because = tuple(file.items.texts.take(own[leading].tolist()))
            count = _shown(people[place, leading[0]]) if leading else None
            shares = self._notable(parts, place) if source == EVENTS else {source: 1.0}
            reasons.append(Reason(text, source, shares, because, count))
        return reasons

    def _people_sharing(self, first: Integers, second: Integers, *, by_basket: bool) -> Integers:
        counts = np.zeros(len(first), np.int64)
        known = np.maximum(first, second) < self._file.counts.items_with_events
        if known.any() and not self._file.shelves_only:
            interactions = self._recommenders.interactions
            matrix = interactions.by_basket if by_basket else interactions.anonymous
            counts[known] = matrix.people_sharing(first[known], second[known])
        return counts

    def _likeness(self, signal: str, item: int, other: int) -> str | None:
        """What a signal saw in a pair."""
        if signal in _WORDS:
            return _WORDS[signal]
        column = self._file.signals.get(signal)
        if column and column.kind in ("category", "tags", "path", "ordinal"):
            facet = self._file.facets[column.columns[0]]
            if shared := facet.shared(item, other):
                return f"same {facet.name}: {', '.join(shared[:_MAX_CAUSES])}"
        return f"similar {signal}"

    def _notable(self, parts: Mapping[str, Scores], place: int) -> dict[str, float]:
        """Shares among the visible signals, or the remainder would be the hidden ones' share."""
        shares = {name: float(parts[name][place]) for name in parts if name not in self.hidden}
        total, ranked = sum(shares.values()) or 1, sorted(shares, key=lambda name: -shares[name])
        return {n: round(shares[n] / total, 3) for n in ranked if shares[n] >= _NOTABLE * total}

    def _source(self, shares: Mapping[str, float]) -> str:
        """The kind of signal with the largest share."""
        totals: dict[str, float] = {}
        for name, share in shares.items():
            source = _SOURCES.get(name) or self._beside_events
            totals[source] = totals.get(source, 0) + share
        return max(totals, key=lambda source: totals[source], default=self._beside_events)

    @property
    def _beside_events(self) -> str:
        return "catalogue" if self._file.counts.items_in_catalog else LABELS

    @property
    def _who(self) -> str:
        return "people" if self._file.counts.users else "orders"

    @property
    def _both(self) -> str:
        metadata = self._file.metadata
        if self._file.has_event_types:  # some only looked
            return "took both"
        if metadata.measures["shelves"].by_basket:
            return "took both together"
        return {"rating": "rated both", "quantity": "bought both"}.get(metadata.values, "took both")

    def _name(self, item: int) -> str:
        return (self._file.titles and self._file.titles[item]) or self._file.items.texts[item]


def _table_scores(rows: CSR, items: Integers) -> np.ndarray:
    """Items × rows: the score that each row gives each item, or 0."""
    scores, order = np.zeros((len(items), len(rows))), np.argsort(items)
    rows = rows.where(np.isin(rows.indices, items))
    places = order[items[order].searchsorted(rows.indices)]
    scores[places, rows.row_of_entries()] = rows.values_or_ones()
    return scores


def _shown(people: int) -> int | None:
    return int(people) if people >= 2 else None
