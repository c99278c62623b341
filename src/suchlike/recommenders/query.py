"""A batch of queries, which is what every recommender takes."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from suchlike.core.csr import CSR, Integers

ANONYMOUS = -1
T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Query:
    """Each field has one entry, or one row, for each query of the batch."""

    users: Integers  # ANONYMOUS where no known user asks
    context: CSR  # the items that it brings, oldest first: a shelf's item, a cart or a visit
    exclude: CSR  # what must not be listed, such as what the user has seen
    records: Sequence[Mapping[str, Any]] | None = None  # catalogue rows, in place of items
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def of_items(cls, items: Integers, size: int) -> Self:
        """One query for each item, among `size` items."""
        context = CSR.from_sizes(np.ones(len(items), np.int64), items, None, size)
        return cls(np.full(len(items), ANONYMOUS), context, context)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]], size: int) -> Self:
        nothing = CSR.blank(len(records), size)
        return cls(np.full(len(records), ANONYMOUS), nothing, nothing, records)

    @property
    def items(self) -> Integers:
        """For queries of one item each: that item, or -1 for a record."""
        return self.context.indices if self.records is None else np.full(len(self), -1)

    def take(self, rows: Integers) -> Self:
        return replace(
            self,
            users=self.users[rows],
            context=self.context.take(rows),
            exclude=self.exclude.take(rows),
            records=self.records and [self.records[row] for row in rows.tolist()],
        )

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work on this batch that several steps share, such as finding its nearest users."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: T = self._cache[key]
        return result
