"""The matrices of an event log, each built on first need."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from suchlike.data import Events
from suchlike.measures import Objects
from suchlike.rows import Rows


class Matrices:
    """Shelves come from baskets where there are any, and recommendations from people."""

    def __init__(self, events: Events, threads: int) -> None:
        self._events, self._threads = events, threads
        self.are_ratings = events.kind == "rating"
        self.has_users, self.has_baskets = not events.users.is_empty(), events.basket is not None

    @cached_property
    def histories(self) -> Rows:
        return self._events.by_user()

    @cached_property
    def groups(self) -> tuple[Rows, NDArray[np.int32] | None]:
        """What puts items together on a shelf: baskets with their owners, or else histories."""
        return self._events.by_basket() if self.has_baskets else (self.histories, None)

    @cached_property
    def shelved(self) -> Objects:
        return Objects.from_columns(*self.groups, self._threads)

    @cached_property
    def items(self) -> Objects:
        """For recommendations."""
        if self.has_baskets and self.has_users:
            return Objects.from_columns(self.histories, threads=self._threads)
        return self.shelved

    @cached_property
    def users(self) -> Objects:
        return Objects(self.histories, are_users=True)
