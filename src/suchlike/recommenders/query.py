"""A batch of queries, which is what every recommender takes."""

from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from suchlike.core.csr import CSR, Integers

ANONYMOUS = -1
_NOBODY = np.array([ANONYMOUS])
T = TypeVar("T")


@dataclass(eq=False, slots=True)  # Never changed, but a frozen class is slow to make.
class Query:
    """Each field has one entry, or one row, for each query of the batch."""

    users: Integers  # ANONYMOUS where no known user asks
    context: CSR  # the items that it brings, oldest first: a shelf's item, a cart or a visit
    seen: CSR  # the context and the user's history together, in ascending order
    exclude: CSR  # what must not be listed: what is seen, unless it `repeats`, or disliked
    repeats: bool = False  # whether seen items may be recommended again
    rising: bool = False  # whether it asks what is rising, rather than popular
    records: Sequence[Mapping[str, Any]] | None = None  # catalogue rows, in place of items
    visible: Container[str] | None = None  # the columns by which records may be compared
    is_about_items: bool = False  # each asks for what is like its one item, or its record
    _cache: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __len__(self) -> int:
        return len(self.users)

    @classmethod
    def of_items(cls, items: Integers, size: int) -> Self:
        """One query for each item, among `size` items."""
        context = CSR.from_sizes(np.ones(len(items), np.int64), items, None, size)
        return cls(np.full(len(items), ANONYMOUS), context, context, context, is_about_items=True)

    @classmethod
    def of_item(cls, item: int, size: int) -> Self:
        context = CSR.of_row([item], None, size)
        return cls(_NOBODY, context, context, context, is_about_items=True)

    @classmethod
    def of_users(cls, users: Integers, histories: CSR) -> Self:
        """One query for each user, for items that are new to them."""
        return cls(users, CSR.blank(len(users), histories.width), histories, histories)

    @classmethod
    def of_records(cls, records: Sequence[Mapping[str, Any]], size: int) -> Self:
        nothing = CSR.blank(len(records), size)
        users = np.full(len(records), ANONYMOUS)
        return cls(users, nothing, nothing, nothing, records=records, is_about_items=True)

    @property
    def items(self) -> Integers:
        """For queries of one item each: that item, or -1 for a record."""
        return self.context.indices if self.records is None else np.full(len(self), -1)

    @property
    def is_cold_start(self) -> bool:
        """Whether nothing is known that anyone in the batch likes."""
        return not len(self.seen.indices) and self.records is None

    def take(self, rows: Integers) -> Self:
        """The queries at these ascending positions."""
        if len(rows) == len(self):
            return self
        return replace(
            self,
            users=self.users[rows],
            context=self.context.take(rows),
            seen=self.seen.take(rows),
            exclude=self.exclude.take(rows),
            records=self.records and [self.records[row] for row in rows.tolist()],
        )

    def batches(self, size: int) -> list[Integers]:
        """Runs of at most `size` positions; at least one run."""
        return np.split(np.arange(len(self)), range(max(size, 1), len(self), max(size, 1)))

    def cached(self, key: Hashable, compute: Callable[[], T]) -> T:
        """Work on this batch that several steps share, such as finding its nearest users."""
        if key not in self._cache:
            self._cache[key] = compute()
        result: T = self._cache[key]
        return result
