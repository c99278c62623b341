"""Which items are no products, and which are one product under several codes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeVar

from suchlike.core.storage.sections import Arrays, Packed
from suchlike.core.storage.validation import require

T = TypeVar("T")
PRODUCTS = "products"  # the section
_NONE = -1


@dataclass(frozen=True, eq=False)
class Products:
    non_products: Sequence[int] = ()  # postage, fees and the like
    duplicates: Sequence[Sequence[int]] = ()  # each is the items of one product

    @cached_property
    def product_of(self) -> dict[int, int]:
        """Of only those items that a list may have to leave out."""
        duplicates = {item: items[0] for items in self.duplicates for item in items}
        return duplicates | dict.fromkeys(self.non_products, _NONE)

    def may_drop(self, items: Iterable[int]) -> bool:
        return not self.product_of.keys().isdisjoint(items)

    def once(
        self, ranked: Iterable[tuple[int, T]], had: Iterable[int], non_products: bool = False
    ) -> Iterator[tuple[int, T]]:
        """Without non-products, and products that come again or that the query `had`."""
        product_of = self.product_of
        shown = {*map(product_of.get, had)}
        for entry in ranked:
            product = product_of.get(entry[0])
            if product is None or (non_products if product == _NONE else product not in shown):
                shown.add(product)
                yield entry

    def pack(self) -> Packed:
        return {"non_products": [*self.non_products], "duplicates": [*self.duplicates]}, {}

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, size: int) -> Self:
        products = cls(meta["non_products"], meta["duplicates"])
        require(all(isinstance(item, int) and 0 <= item < size for item in products.product_of))
        return products
