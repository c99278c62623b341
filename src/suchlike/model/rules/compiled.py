"""Rules in terms of one model's item numbers, and their effect on a list."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import chain, islice, repeat
from operator import or_
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.errors import InputError
from suchlike.data.titles import Titles
from suchlike.model.rules.products import Products
from suchlike.model.rules.variety import Ranked, diversified, within_look_alikes

if TYPE_CHECKING:
    from suchlike.data.facets import Facet

Mask = NDArray[np.bool_]


class RankedList(NamedTuple):
    """Items, best first; the first few may be pinned."""

    items: Integers
    scores: Floats
    pinned: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class CompiledRules:
    """Rules for one model. `about` is the query's items: a shelf's one item, or a user's own."""

    size: int
    allowed: Mask | None = None
    excluded: frozenset[int] = frozenset()  # apart, since a few need no mask
    same: tuple["Facet", ...] = ()
    different: tuple["Facet", ...] = ()
    variants: tuple["Facet", ...] = ()
    caps: tuple[tuple["Facet", int], ...] = ()
    boosts: NDArray[np.float32] | None = None
    pins: list[int] = field(default_factory=list)
    pins_of: dict[int, list[int]] = field(default_factory=dict)
    bought_again: bool = False
    titles: Titles | None = None  # without which the next two do nothing
    diversity: float | None = None
    look_alikes: int | None = None
    products: Products | None = None
    non_products: bool = False
    unknown: tuple[str, ...] = ()  # ids that a query's rules name and the model lacks
    largest_boost: np.float32 = field(init=False)

    def __post_init__(self) -> None:
        vars(self)["largest_boost"] = np.float32(1) if self.boosts is None else self.boosts.max()
        for facet in self.same:
            if any(facet.name == other.name for other in self.different + self.variants):
                raise InputError(f"No result can have the same {facet.name} and a different one.")

    @property
    def narrows(self) -> bool:
        """Whether the rules can remove items from a list."""
        return bool(self.allowed is not None or self.excluded or self._reads_columns)

    @property
    def only_filters(self) -> bool:
        """Whether its whole effect is to leave the same items out of every list."""
        reads_items = self._reads_columns or self._reads_titles
        return not (reads_items or self.boosts is not None or self.pins or self.pins_of)

    @property
    def _reads_titles(self) -> bool:
        return self.titles is not None and bool(self.diversity or self.look_alikes is not None)

    @property
    def _reads_columns(self) -> bool:
        return bool(self.same or self.different or self.caps)

    def combined_with(self, *others: Self) -> Self:
        """These rules and the others, all at once."""
        layers = self, *others
        boosts = [layer.boosts for layer in layers if layer.boosts is not None]
        pins_of = [layer.pins_of for layer in layers if layer.pins_of]
        joined = {
            name: sum((getattr(layer, name) for layer in others), getattr(self, name))
            for name in ("same", "different", "variants", "caps", "pins", "unknown")
        }
        joined["unknown"] = tuple(dict.fromkeys(joined["unknown"]))
        for name in "titles", "products", "diversity", "look_alikes":  # the last one given holds
            given = (getattr(layer, name) for layer in reversed(layers))
            joined[name] = next((value for value in given if value is not None), None)
        return type(self)(
            size=self.size,
            allowed=all_of(layer.allowed for layer in layers),
            excluded=self.excluded.union(*(layer.excluded for layer in others)),
            boosts=reduce(multiplied, boosts) if boosts else None,
            pins_of=reduce(or_, pins_of) if pins_of else {},
            bought_again=any(layer.bought_again for layer in layers),
            non_products=any(layer.non_products for layer in layers),
            **joined,
        )

    def without(self, items: Iterable[int], unknown: Iterable[str] = ()) -> Self:
        rules = object.__new__(type(self))  # `replace` would take as long as the rest of a query
        vars(rules).update(vars(self), excluded=self.excluded.union(items))
        if unknown:
            vars(rules)["unknown"] = tuple(dict.fromkeys([*self.unknown, *unknown]))
        return rules

    def for_record(self, record: Mapping[str, Any]) -> Self:
        """The rules for a new record, in which those that look at the query are plain filters."""
        masks = [
            facet.having(facet.codes_in(record.get(facet.name))) == (facet in self.same)
            for facet in (*self.same, *self.different, *self.variants)
        ]
        allowed = all_of([self.allowed, *masks])
        return replace(self, allowed=allowed, same=(), different=(), variants=())

    def group_of(self, about: list[int]) -> tuple[frozenset[int], ...]:
        """A key that is equal for the queries that have the same `mask`."""
        return tuple(_codes(facet, about) for facet in self.same)

    def mask(self, about: list[int]) -> Mask | None:
        """The items to score on demand. `different` removes few, so it is left to `arrange`."""
        masks = [facet.having(_codes(facet, about)) for facet in self.same if about]
        return all_of([self.allowed, *masks])

    def keeps(self, items: Integers) -> Mask:
        """Which items pass the filters that are the same for every list."""
        keep = np.ones(len(items), np.bool_) if self.allowed is None else self.allowed[items]
        return keep & ~np.isin(items, list(self.excluded)) if self.excluded else keep

    def would_shorten(self, lists: CSR, about: CSR) -> Mask:
        """Which of these lists hold a non-product, or a product twice."""
        found = np.zeros(len(lists), np.bool_)
        if self.products is not None:
            suspects = lists.where(np.isin(lists.indices, [*self.products.product_of]))
            for row in np.flatnonzero(suspects.sizes()).tolist():
                items = suspects.columns(row).tolist()
                kept = self.products.once(zip(items, repeat(0)), about.columns(row).tolist())
                found[row] = len([*kept]) < len(items)
        return found

    def arrange(
        self, items: Integers, scores: Floats, about: list[int], n: int, *, shelf: bool
    ) -> RankedList:
        """Filter, boost, pin, cap, and only then cut to n."""
        if self.allowed is not None:
            keep = self.allowed.take(items)
            items, scores = items[keep], scores[keep]
        if self.boosts is not None:
            scores = _boosted(scores, self.boosts[items])
            order = np.argsort(-scores, kind="stable")
            items, scores = items[order], scores[order]
        pins = self._pins(about, shelf)
        is_done = not (pins or self.excluded or self._reads_columns or self._reads_titles)
        if is_done and not (self.products and self.products.may_drop(items[:n].tolist())):
            return RankedList(items[:n], scores[:n])
        # The other rules look at one item at a time, and so stop as soon as the list is full.
        ranked = self._suitable(zip(items.tolist(), scores.tolist(), strict=True), about)
        if self.products is not None:
            ranked = self.products.once(
                ranked, () if self.bought_again else about, self.non_products
            )
        if self.titles is not None and self.diversity:
            ranked = diversified(ranked, self.titles, self.diversity)
        if pins:
            ranked = _pinned(ranked, pins)
        if self.caps:
            ranked = self._within_caps(ranked, pins)
        if self.titles is not None and self.look_alikes is not None:
            ranked = within_look_alikes(ranked, about, self.titles, self.look_alikes, pins)
        chosen = dict(islice(ranked, min(n, self.size)))
        return RankedList(
            np.fromiter(chosen, np.int32),
            np.fromiter(chosen.values(), scores.dtype),
            min(len(pins), n),
        )

    def is_final(self, listed: RankedList, n: int, lowest: float) -> bool:
        """Whether no candidate past the ones given, which scored `lowest` at most, could enter."""
        if len(listed.items) < n:
            return False
        if self.boosts is None or listed.pinned == n:
            return True
        return bool(_boosted(np.float32(lowest), self.largest_boost) <= listed.scores[-1])

    def _pins(self, about: list[int], shelf: bool) -> list[int]:
        """Pins pass over the rules that look at the query, but not over the filters on stock."""
        if not (self.pins or self.pins_of):
            return []
        own = self.pins_of.get(about[0], []) if shelf and about else []
        barred = [] if self.bought_again and not shelf else about
        pins = np.array([pin for pin in dict.fromkeys(own + self.pins) if pin not in barred], int)
        return list(pins[self.keeps(pins)].tolist())

    def _suitable(self, ranked: Ranked, about: list[int]) -> Ranked:
        facets = self.same + self.different + self.variants * (not self.bought_again)
        tests = [(each.codes, _codes(each, about), each in self.same) for each in facets if about]
        for item, score in ranked:
            for codes, own, must_share in tests:
                if own.isdisjoint(codes[item]) == must_share:
                    break
            else:
                if item not in self.excluded:
                    yield item, score

    def _within_caps(self, ranked: Ranked, pins: list[int]) -> Ranked:
        caps = [(facet.codes, most, dict[int, int](), set[int]()) for facet, most in self.caps]
        for item, score in ranked:
            for codes, _, _, full in caps:
                if not full.isdisjoint(codes[item]) and item not in pins:
                    break
            else:
                yield item, score
                for codes, most, counts, full in caps:
                    for code in codes[item]:
                        counts[code] = counts.get(code, 0) + 1
                        if counts[code] == most:
                            full.add(code)


def all_of(masks: Iterable[Mask | None]) -> Mask | None:
    """None stands for a mask that allows everything."""
    given = [mask for mask in masks if mask is not None]
    return reduce(np.logical_and, given) if given else None


def multiplied(boosts: NDArray[np.float32], factors: Floats | float) -> NDArray[np.float32]:
    return np.asarray((boosts.astype(np.float64) * factors).clip(1e-30, 1e30), np.float32)


def _pinned(ranked: Ranked, pins: list[int]) -> Ranked:
    """The pins with the top score, and then the rest."""
    first = list(islice(ranked, 1))
    yield from zip(pins, repeat(first[0][1] if first else 0))
    yield from (pair for pair in chain(first, ranked) if pair[0] not in pins)


def _codes(facet: "Facet", items: list[int]) -> frozenset[int]:
    return frozenset([code for item in items for code in facet.codes[item]])


def _boosted(scores: Floats | np.float32, factors: Floats | np.float32) -> Floats:
    """A boost above 1 always raises a score, also a negative one."""
    with np.errstate(over="ignore"):
        boosted = np.where(scores < 0, scores / factors, scores * factors)
    return np.nan_to_num(boosted)
