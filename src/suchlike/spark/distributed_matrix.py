"""One of a log's matrices, spread over the shards, and weighed by the whole log's statistics."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Literal, NamedTuple

import polars as pl

from suchlike.core.csr import CSR, Integers
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.measures.scopes import values_as
from suchlike.measures.totals import Grouped, Totals
from suchlike.measures.weights import LogTotals, needs_weighting, normalized, weighted
from suchlike.spark.distributed import Distributed
from suchlike.spark.log import Log
from suchlike.spark.merged import MergedShard

# As `Matrices` names them.
View = Literal["by_basket", "anonymous", "personalized", "users", "histories"]


class Part(NamedTuple):
    """A shard's users over all the items; or all the items over its users or baskets."""

    rows: CSR
    users: pl.Series | None  # the ids of the rows, if they are users
    owners: Integers | None  # of the columns, if they are baskets
    by_column: bool = False  # the column alone sets an entry's value


class Summary(NamedTuple):
    by_item: Totals
    people: list[int]  # users or baskets, in each shard
    entries: list[int]

    @classmethod
    def of(cls, part: Part) -> "Summary":
        rows, are_users = part.rows, part.users is not None
        items, people = (rows.width, len(rows)) if are_users else (len(rows), rows.width)
        item = rows.indices if are_users else rows.row_of_entries()
        by_item = Totals.pooled([Grouped(rows.values_or_ones(), item, items)])
        return cls(by_item, [people], [len(rows.indices)])

    @classmethod
    def pooled(cls, parts: list["Summary"]) -> "Summary":
        by_item, people, entries = zip(*parts, strict=True)
        return cls(Totals.pooled(by_item), [*chain(*people)], [*chain(*entries)])


@dataclass(frozen=True, eq=False)
class DistributedMatrix:
    """Either all its parts have values, or none."""

    parts: Distributed[Part]
    are_users: bool
    summary: Summary  # of the values as they were given
    is_changed: bool = False

    @classmethod
    def of(cls, log: Log, view: View, *, present: bool) -> "DistributedMatrix":
        parts = log.each(partial(_part, view, present)).kept()
        summary = _summarise(parts)
        overall = summary.by_item.overall()
        if overall.min[0] < 1 or overall.max[0] > 1:
            parts = parts.map(
                lambda p: p._replace(rows=p.rows.with_values(p.rows.values_or_ones()))
            )
        return cls(parts, view in ("users", "histories"), summary)

    @property
    def shape(self) -> tuple[int, int]:
        """Objects, and their dimensions."""
        items, people = len(self.summary.by_item.count), sum(self.summary.people)
        return (people, items) if self.are_users else (items, people)

    @cached_property
    def by_item(self) -> Totals:
        """Of the values as they are now."""
        return (_summarise(self.parts) if self.is_changed else self.summary).by_item

    @property
    def totals(self) -> LogTotals:
        return LogTotals(self.shape[0], self.by_item)

    def normalized(self, how: str | None) -> "DistributedMatrix":
        if how is None:
            return self
        are_users = self.are_users
        return self._changed(lambda rows, whole: (normalized(rows, how, are_users, whole), False))

    def weighted(self, similarity: MeasureConfig) -> "DistributedMatrix":
        measure, params, are_users = similarity.declaration, similarity.params, self.are_users
        if not needs_weighting(measure):
            return self
        return self._changed(lambda rows, whole: weighted(rows, measure, params, are_users, whole))

    def _changed(self, change: Callable[[CSR, LogTotals], tuple[CSR, bool]]) -> "DistributedMatrix":
        whole = self.totals

        def apply(part: Part) -> Part:
            rows, by_column = change(part.rows, whole)
            return part._replace(rows=rows, by_column=by_column)

        return replace(self, parts=self.parts.map(apply), is_changed=True)


def _part(view: View, present: bool, merged: MergedShard) -> Part:
    objects = getattr(merged, view)
    if view == "histories":
        objects = InteractionMatrix(objects, are_users=True)
    rows = values_as(objects, None, present=present)
    return Part(rows, merged.user_ids if objects.are_users else None, objects.owners)


def _summarise(parts: Distributed[Part]) -> Summary:
    return parts.map(Summary.of).reduce(Summary.pooled)
