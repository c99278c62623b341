"""An executor's lists, for its own items or users."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from suchlike.core.csr import CSR, Integers
from suchlike.core.storage.sections import Packed
from suchlike.data import Events
from suchlike.data.dataset import UNKNOWN, positions
from suchlike.data.events import GUEST
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures.weights import LogTotals, normalized
from suchlike.model import frames
from suchlike.model.format import NEXT_ITEMS
from suchlike.model.shelves import Shelf, exported_as
from suchlike.spark.cluster import cores
from suchlike.spark.learned import Ranker
from suchlike.spark.ranked import Ranked, table_of
from suchlike.spark.template import Template


def of_users(n: int, block: Ranked) -> pl.DataFrame:
    ids = block.queries["key"], block.candidates["key"]
    return frames.of_lists(exported_as("users"), *ids, block.lists.head(n))


def of_items(template: Template, k: int, n: int, block: Ranked) -> pl.DataFrame:
    items, ids = block.queries["key"].to_numpy(), template.item_ids
    lists = similar_items(template, k, n, shelves_of(template, [block]), items)
    return frames.of_lists(exported_as("items"), ids.gather(items), ids, lists)


def shelves_of(template: Template, blocks: Iterable[Ranked]) -> CSR:
    return template.live_first(table_of(blocks, len(template.popularity)))


def similar_items(template: Template, k: int, n: int, shelves: CSR, items: Integers) -> CSR:
    """What a model with these shelves, of k places, lists for the items."""
    template = replace(template, options=replace(template.options, k=k))
    model = template.model(template.tables(shelves=shelves), is_part=len(items) < len(shelves))
    return model.lists(exported_as("items"), items, n, {}, cores())[1]


@dataclass(frozen=True, eq=False)
class ForUsers:
    """Recommendations, or what to buy again, from a model of one shard."""

    template: Template
    shelf: Shelf
    n: int
    counting: Callable[[Events], Interactions]
    ranker: Ranker | None
    totals: LogTotals | None = None  # if histories are normalised

    def frame(self, events: Events, neighbors: Iterable[Ranked] = ()) -> pl.DataFrame | None:
        size = len(events.items)
        table = table_of(neighbors, size, np.bincount(events.item, minlength=size) > 0)
        groups: list[tuple[Events, dict[str, Packed]]] = [(events, {})]
        if (ranker := self.ranker) is not None:
            numbers = np.append(positions(events.users, ranker.users), np.int32(UNKNOWN))[
                events.user
            ]
            known = replace(events, users=ranker.users, user=numbers).take(numbers != UNKNOWN)
            groups = [(known, {NEXT_ITEMS: ranker.section}), (events.take(numbers == UNKNOWN), {})]
        found = [self._frame(*group, table) for group in groups]
        return pl.concat(some) if (some := [each for each in found if each is not None]) else None

    def _frame(
        self, events: Events, sections: dict[str, Packed], table: CSR
    ) -> pl.DataFrame | None:
        if not (events.user != GUEST).any():
            return None
        interactions, template = self.counting(events), self.template
        histories = interactions.histories
        if not len(users := np.flatnonzero(histories.sizes())):
            return None
        tables = template.tables(
            recommendations=table,
            histories=histories,
            disliked=interactions.not_liked,
            sections=sections,
        )
        if self.totals is not None:
            how = template.choice.recommendations.similarity.normalize
            tables.weights = normalized(histories, how, True, self.totals).values_or_ones()
        model = template.model(tables, events)
        model.recommenders.interactions = interactions  # which know the whole log's scales
        _, lists = model.lists(self.shelf, users, self.n, {}, cores())
        return frames.of_lists(self.shelf, events.users.gather(users), template.item_ids, lists)
