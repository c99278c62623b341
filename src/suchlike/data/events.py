"""An event log as arrays, and the matrices that it gives."""

from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import CSR, Integers
from suchlike.core.errors import InputError
from suchlike.data.buffer import gather
from suchlike.data.matrices.merging import Pairs, cancel_returns

if TYPE_CHECKING:
    import polars as pl

Kind = Literal["presence", "rating", "quantity"]
GUEST = -1
NUMBERED = ("user", "item", "basket", "order", "type")  # each has its ids under the plural
MARKS = "cancelled", "refund"  # each is None unless some row has it
COLUMNS = (*NUMBERED, "value", "time", *MARKS, "origin")
Strength = NDArray[np.float32] | None


class Origin(IntEnum):
    """Where an event was read."""

    EXPORT = 0
    JOURNAL = 1
    BOTH = 2


@dataclass(frozen=True, eq=False)
class Events:
    """Who took what. Each array has one entry for each kept row, in the order of the file."""

    users: "pl.Series"  # distinct ids, sorted as text; an id's number is its position
    items: "pl.Series"
    user: NDArray[np.int32]  # GUEST where a basket or a session names nobody
    item: NDArray[np.int32]
    basket: NDArray[np.int32] | None = None
    value: NDArray[np.float32] | None = None
    time: NDArray[np.int64] | None = None  # microseconds since 1970, UTC
    kind: Kind = "presence"
    titles: "pl.Series | None" = None  # aligned with items
    baskets: "pl.Series | None" = None  # distinct ids, like `users`
    type: NDArray[np.int32] | None = None  # view, purchase and so on
    types: "pl.Series | None" = None  # their names, in lower case
    order: NDArray[np.int32] | None = None  # of a log without baskets; -1 where a row has none
    orders: "pl.Series | None" = None
    cancelled: NDArray[np.bool_] | None = None  # by the line's status
    refund: NDArray[np.bool_] | None = None  # by its negative price
    origin: NDArray[np.int8] | None = None  # each an `Origin`; None if all are from exports
    guest_orders: bool = False  # whether guests' rows are orders that only "bought together" reads
    devices: "pl.DataFrame | None" = None  # each `user`, and a `device` that they signed in on
    reading: dict[str, Any] = field(default_factory=dict)  # the guesses that later exports inherit
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.item)

    def has_guests(self) -> bool:
        return bool(self.user.min(initial=0) == GUEST)

    def has_guest_orders(self) -> bool:
        return self.guest_orders and self.has_guests()

    def has_guests_on_shelves(self) -> bool:
        """Whether it has guests whose baskets or sessions count for similar items."""
        return not self.guest_orders and self.has_guests()

    def order_of_events(self) -> NDArray[np.int32] | None:
        """Each event's order, whether or not orders are the baskets that shelves come from."""
        return self.order if self.basket is None else self.basket

    def people(self) -> NDArray[np.int32]:
        """Each event's user. A guest, known only within one order, is from `len(users)` up."""
        if (order := self.order_of_events()) is None or not self.has_guests():
            return self.user
        return np.where(self.user == GUEST, len(self.users) + order, self.user)

    def with_owners(self) -> Self:
        """Gives each line without a user the user of its order, if that names just one."""
        if (order := self.order_of_events()) is None or not self.has_guests():
            return self
        named = (self.user != GUEST) & (order != GUEST)
        lowest = np.full(int(order.max()) + 2, len(self.users), np.int32)  # the last: no order
        highest = np.full(len(lowest), GUEST, np.int32)
        np.minimum.at(lowest, order[named], self.user[named])
        np.maximum.at(highest, order[named], self.user[named])
        owner = np.where(lowest == highest, highest, GUEST)
        return replace(self, user=np.where(self.user == GUEST, owner[order], self.user))

    def take(self, rows: Integers | NDArray[np.bool_]) -> Self:
        """The given rows, with the same id tables."""
        arrays = {name: getattr(self, name) for name in COLUMNS}
        taken: dict[str, Any] = {name: a[rows] for name, a in arrays.items() if a is not None}
        return replace(self, **taken)

    def by_user(self, threads: int | None = None, strength: Strength = None) -> CSR:
        """Users by items, without guests. The latest rating counts, and quantities add up.

        Given a `strength` for each event, a pair's value is instead the greatest of those.
        """
        if self.has_guests():
            named = self.user != GUEST
            return self.take(named).by_user(threads, None if strength is None else strength[named])
        threads = thread_count(threads)
        return self.merged(self.pairs(self.user, len(self.users), threads), threads, strength)

    def by_basket(
        self, threads: int | None = None, strength: Strength = None, *, has_owners: bool = False
    ) -> tuple[CSR, NDArray[np.int32]]:
        """Baskets by items, and each basket's owner. A return cancels an earlier purchase.

        The owner of a guest's basket is a number of its own, from `len(users)` up. `has_owners`
        says that `with_owners` was applied already, perhaps before some lines were dropped.
        """
        if self.basket is None:
            raise InputError("These events have no baskets. Name the order column with --basket.")
        threads = thread_count(threads)
        user = self.user if has_owners else self.with_owners().user
        basket, owners = _owned_baskets(self.basket, user, len(self.users))
        pairs = self.pairs(basket, len(owners), threads)
        if self.kind == "quantity" and self.value is not None:
            net = pairs.matrix(pairs.net(self.value, threads))
            times = None if self.time is None else self.time[pairs.latest(self.time)]
            matrix = _purchases(cancel_returns(net, owners, times), pairs.greatest(strength))
        else:
            matrix = self.merged(pairs, threads, strength)

        filled = np.flatnonzero(matrix.sizes())
        owners = owners[filled]
        is_guest = owners >= len(self.users)
        owners[is_guest] = len(self.users) + np.arange(is_guest.sum())
        sizes = matrix.sizes()[filled]
        return CSR.from_sizes(sizes, matrix.indices, matrix.values, matrix.width), owners

    def pairs(self, row: Integers, height: int, threads: int) -> Pairs:
        """Of each event's row, such as its user, and its item."""
        return Pairs.of(row, self.item, shape=(height, len(self.items)), threads=threads)

    def merged(self, pairs: Pairs, threads: int, strength: Strength) -> CSR:
        """The matrix of the events that make up these pairs, with values as in `by_user`."""
        if (
            self.value is None
            or self.kind == "presence"
            or (self.kind == "rating" and strength is not None)
        ):
            return pairs.matrix(pairs.greatest(strength))
        if self.kind == "rating":
            return pairs.matrix(gather(self.value, pairs.latest(self.time), threads))
        return _purchases(pairs.matrix(pairs.net(self.value, threads)), pairs.greatest(strength))


def _purchases(net: CSR, instead: Strength) -> CSR:
    bought = net.values_or_ones() > 0
    net = net if instead is None else net.with_values(instead)
    return net if bought.all() else net.where(bought)


def _owned_baskets(
    basket: NDArray[np.int32], user: NDArray[np.int32], user_count: int
) -> tuple[Integers, NDArray[np.int32]]:
    """Each event's basket and each basket's owner, with one basket for each person in it."""
    basket_count = int(basket.max(initial=-1)) + 1
    pairs = Pairs.of(basket, user + 1, shape=(basket_count, user_count + 1))
    owners = pairs.columns - 1
    is_guest = owners == GUEST
    owners[is_guest] = user_count + np.arange(is_guest.sum())
    return pairs.pair_of_events(), owners
