"""What a model is tested beside: the lists that one line of SQL would give, or a site's own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from suchlike.core.csr import CSR, rows_of
from suchlike.core.errors import InputError
from suchlike.data import Source, read_events, read_labels
from suchlike.data.dataset import UNKNOWN, positions
from suchlike.data.matrices.sequences import Sequences
from suchlike.data.reading.layout import LabelsLayout
from suchlike.data.reading.sources import open_tables
from suchlike.engine import top_products
from suchlike.measures import MeasureConfig
from suchlike.model import Model
from suchlike.recommenders.frequent import MostFrequent
from suchlike.recommenders.lookup import MostPopular
from suchlike.recommenders.query import Query

_NEIGHBORS = 100


@dataclass(frozen=True, eq=False)
class SimpleRules:
    model: Model
    threads: int

    def lists(self, query: Query, k: int) -> dict[str, CSR]:
        """By each rule's name."""
        file, recommenders = self.model.file, self.model.recommenders
        if file.shelves_only or not file.counts.events:
            return {}
        found = {"bestsellers": MostPopular(file.popularity).top_k(query, k)}
        if (trends := recommenders.trends) is not None:
            found["recent bestsellers"] = MostPopular(trends.popular, 1e-30).top_k(query, k)
        found["co-occurrence"] = self.summed(self._co_occurrences, query, k)
        if query.repeats and len(query.context.indices):
            found["the visit's own items"] = _followed(_newest_first(query), found["co-occurrence"])
        elif query.repeats:
            own = self._most_frequent.top_k(query, k)
            found["one's most frequent items"] = _followed(own, [*found.values()][-2])
        return found

    def summed(self, table: CSR, query: Query, k: int) -> CSR:
        """The best of the sum of the table's rows for each query's items."""
        return top_products(
            query.seen.with_values(None),
            table,
            k,
            exclude=query.exclude,
            popularity=self.model.file.popularity,
            threads=self.threads,
        )

    @cached_property
    def _most_frequent(self) -> MostFrequent:
        file, interactions = self.model.file, self.model.recommenders.interactions
        return MostFrequent.of(Sequences.of(interactions, file.size, file.counts.events))

    @cached_property
    def _co_occurrences(self) -> CSR:
        matrix, size = self.model.recommenders.interactions.anonymous, self.model.file.size
        counts = MeasureConfig("a").fit(matrix).top_k(_NEIGHBORS, threads=self.threads)
        return counts.padded(size).with_width(size)


@dataclass(frozen=True, eq=False)
class CurrentLists:
    """What a site shows today: a list for each user, or a shelf for each item."""

    keys: pl.Series  # for each entry, best first
    items: pl.Series
    of_users: bool

    @classmethod
    def read(cls, source: Source) -> "CurrentLists":
        """In the columns of an export. Without a rank, the rows' order is the lists'."""
        names = {name.casefold(): name for name in open_tables(source, LabelsLayout())[0].columns}
        of_users = "user" in names and "item" in names
        if of_users:
            rank = {"value": names["rank"], "value_kind": "rating"} if "rank" in names else {}
            rows = read_events(source, user=names["user"], item=names["item"], time="none", **rank)
            keys, items = rows.users.gather(rows.user), rows.items.gather(rows.item)
            ranks = pl.Series(rows.value) if rank else None
        else:
            pairs = read_labels(source)
            keys, items, ranks = pairs.item, pairs.similar_item, pairs.rank
        frame = pl.DataFrame({"key": keys, "item": items})
        if ranks is not None:
            frame = frame.sort(pl.lit(ranks), maintain_order=True, nulls_last=True)
        frame = frame.unique(maintain_order=True)
        return cls(frame["key"], frame["item"], of_users)

    def rows(self, keys: pl.Series, items: pl.Series) -> CSR:
        """A list for each key, scored by 1 / rank. An item that is not among these is a miss."""
        row, column = positions(self.keys, keys), positions(self.items, items)
        if (row == UNKNOWN).all() or (column == UNKNOWN).all():
            raise InputError(
                f"The --current lists, such as {self.keys[0]!r} with {self.items[0]!r}, name "
                "nothing that is tested. They need the columns user and item, or item and "
                "similar_item."
            )
        order = np.argsort(row, kind="stable")[np.count_nonzero(row == UNKNOWN) :]
        column = np.where(column == UNKNOWN, len(items), column)[order]
        lists = CSR.from_sizes(
            np.bincount(row[order], minlength=len(keys)), column, None, len(items) + 1
        )
        return lists.with_values(1 / (1.0 + lists.position_of_entries()))


def _newest_first(query: Query) -> CSR:
    context = query.context
    keys = (context.row_of_entries() * np.int64(context.width) + context.indices)[::-1]
    is_latest = np.zeros(len(keys), np.bool_)
    is_latest[len(keys) - 1 - np.unique(keys, return_index=True)[1]] = True
    own = context.where(is_latest)
    order = np.lexsort((-np.arange(len(own.indices)), own.row_of_entries()))
    return CSR(own.indptr, own.indices[order], None, own.width)


def _followed(first: CSR, rest: CSR) -> CSR:
    """Each row of `first`, then what else that of `rest` has."""
    both = CSR.stacked([first, rest.without(first)])
    turns = rows_of(both, np.arange(2 * len(first)).reshape(2, -1).T.ravel())
    return CSR(turns.indptr[::2].copy(), turns.indices, None, both.width)
