"""The steps of the bought-together shelf: the stored lists, then a search of the orders."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from suchlike.core.compiled.pool import thread_count
from suchlike.core.csr import Integers
from suchlike.core.errors import InputError
from suchlike.model.apply_rules import Cost, Step
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import Query
from suchlike.recommenders.together.table import StoredComplements, Together

if TYPE_CHECKING:
    from suchlike.data.matrices.orders import Orders
    from suchlike.model.recommenders import Recommenders

TOGETHER = "together"  # the section
NEEDS = "orders (--basket), or times that tell visits apart (--time)"
_EXPLAINED = 1000  # places of a list that is found on demand


class TogetherSteps:
    """A model with no stored lists, such as one with a named measure, finds each on demand."""

    def __init__(self, recommenders: "Recommenders") -> None:
        self._recommenders, self._file = recommenders, recommenders.file

    def __call__(self, query: Query, n: int) -> Sequence[Step]:
        if (stored := self.stored) is None:
            return [Step(lambda: self._searched, Cost.RANKED)]

        def is_cut(query: Query) -> Mask:
            return query.seen.where(stored.table.sizes(query.seen.indices) >= stored.k).sizes() > 0

        search = Step(lambda: self._searched, Cost.SEARCH, 4 * stored.k, is_cut)
        return [Step(lambda: self._looked_up), *[search] * self._file.has_histories]

    @cached_property
    def stored(self) -> StoredComplements | None:
        if not self._file.has_section(TOGETHER):
            return None
        return self._file.section(TOGETHER, StoredComplements.unpack, self._file.size)

    @cached_property
    def _looked_up(self) -> Together:
        assert self.stored is not None
        return Together(
            lists_of=self.stored.lists,
            with_sources=self.stored.with_sources,
            people=self._people if self._file.has_histories else None,
            noun=self.stored.noun,
            popularity=self._file.popularity,
        )

    @cached_property
    def _searched(self) -> Together:
        from suchlike.recommenders.together.complements import (
            Complements,
            default_settings,
            kinds_of,
        )

        orders, file = self._orders, self._file
        settings = self.stored.settings if self.stored else default_settings([])
        found = Complements.of(
            orders, kinds_of(file.dataset, settings.columns, file.options.kinds), settings
        )
        return Together(
            lists_of=lambda *asking: found.lists(*asking).lists,
            with_sources=lambda items: found.lists(items, _EXPLAINED),
            people=self._people,
            noun=orders.noun,
            popularity=file.popularity,
        )

    def _people(self, first: Integers, second: Integers) -> Integers:
        return self._orders.by_item.people_sharing(first, second)

    @cached_property
    def _orders(self) -> "Orders":
        from suchlike.data.matrices.orders import Orders

        file, orders = self._file, None
        if file.has_histories:
            orders = Orders.of(
                self._recommenders.interactions.with_guest_orders,
                file.options.events,
                file.size,
                thread_count(None),
            )
        if orders is None:
            raise InputError(f"This model cannot tell what is bought together: that needs {NEEDS}.")
        return orders
