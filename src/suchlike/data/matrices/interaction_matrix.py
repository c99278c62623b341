"""The objects to compare, with the work that measures on them can share."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Integers
from suchlike.engine import Combine, Score, Sum
from suchlike.engine.pairs import score_pairs
from suchlike.engine.postings import transpose


class InteractionMatrix:
    """One row per item, over users or baskets; or, if `are_users`, one per user, over items."""

    def __init__(
        self,
        rows: CSR,
        *,
        are_users: bool = False,
        owners: NDArray[np.int32] | None = None,
        lists_empty: bool = False,
    ) -> None:
        """`owners` is the person behind each column, in ascending order.

        A distance can rank a row with no entries, but lists one only with `lists_empty`.
        """
        values = rows.values
        all_ones = values is not None and values.min(initial=1) == 1 == values.max(initial=1)
        self.rows = rows.with_values(None) if all_ones else rows
        self.are_users, self.owners, self.lists_empty = are_users, owners, lists_empty
        self.count = Sum()
        self.cache: dict[object, Any] = {}  # weights that measures on this matrix share

    @classmethod
    def from_columns(
        cls, rows: CSR, owners: NDArray[np.int32] | None = None, threads: int | None = None
    ) -> "InteractionMatrix":
        """The items of users' histories, or of baskets with the given owners."""
        if owners is not None:
            by_owner = np.argsort(owners, kind="stable")
            rows, owners = rows.take(by_owner), owners[by_owner]
        return cls(transpose(rows, threads), owners=owners)

    def twin(self) -> "InteractionMatrix":
        """The same matrix with an empty cache, which is freed with the copy."""
        twin = copy(self)
        twin.cache = {}
        return twin

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def people(self) -> Sum:
        """How many people a pair shares. Two baskets of one person count once."""
        return self.count if self.owners is None else shared_owners(self.rows, self.owners)

    def people_sharing(self, first: Integers, second: Integers) -> Integers:
        counted = Score(term=self.people, overlap=self.people)
        return score_pairs(self.rows, self.rows, counted, first, second, 1).astype(np.int64)


def shared_owners(rows: CSR, owners: Integers) -> Sum:
    """Counts the distinct owners of the shared columns, which lie in their owners' order."""
    owner_of_entry = owners[rows.indices]
    begins = rows.position_of_entries() == 0
    begins[1:] |= owner_of_entry[1:] != owner_of_entry[:-1]
    return Sum(begins.astype(np.float32), None, Combine.GROUPS)
