"""Rules in terms of one model's item numbers, and their effect on a list."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from suchlike.rows import Floats, Integers

if TYPE_CHECKING:
    from suchlike.rules.facets import Facet

Mask = NDArray[np.bool_]


class Listed(NamedTuple):
    """Items, best first; the first few may be pinned."""

    items: Integers
    scores: Floats
    pinned: int = 0


@dataclass(frozen=True, kw_only=True, eq=False)
class Plan:
    """`about` is always the items that a list is for: a shelf's one item, or what a user has."""

    size: int
    allowed: Mask | None = None
    excluded: list[int] = field(default_factory=list)  # apart, since a few need no mask
    same: tuple["Facet", ...] = ()
    different: tuple["Facet", ...] = ()
    variants: tuple["Facet", ...] = ()
    caps: tuple[tuple["Facet", int], ...] = ()
    boosts: NDArray[np.float32] | None = None
    pins: list[int] = field(default_factory=list)
    pins_of: dict[int, list[int]] = field(default_factory=dict)
    bought_again: bool = False

    @property
    def narrows(self) -> bool:
        return bool(
            self.allowed is not None or self.excluded or self.same or self.different or self.caps
        )

    @property
    def is_empty(self) -> bool:
        changes = self.boosts is not None or self.pins or self.pins_of or self.bought_again
        return not (self.narrows or changes)

    def for_record(self, record: Mapping[str, Any]) -> Self:
        """A record is no item, so what looks at the query becomes a plain filter."""
        masks = [] if self.allowed is None else [self.allowed]
        for facet in (*self.same, *self.different, *self.variants):
            masks.append(
                facet.having(facet.codes_in(record.get(facet.name))) == (facet in self.same)
            )
        allowed = np.all(masks, axis=0) if masks else None
        return replace(self, allowed=allowed, same=(), different=(), variants=())

    def group_of(self, about: list[int]) -> tuple[frozenset[int], ...]:
        """Lists with equal groups have equal masks."""
        return tuple(_codes(facet, about) for facet in self.same)

    def mask(self, about: list[int]) -> Mask | None:
        """What is worth scoring on demand. `different` removes few, so it is left to `keeps`."""
        if self.allowed is None and not (self.same and about):
            return None
        masks = [facet.having(list(_codes(facet, about))) for facet in self.same if about]
        return np.asarray(np.all(masks if self.allowed is None else [*masks, self.allowed], axis=0))

    def keeps(self, items: Integers, about: list[int]) -> Mask:
        keep = np.ones(len(items), np.bool_) if self.allowed is None else self.allowed[items]
        if self.excluded:
            keep &= ~np.isin(items, self.excluded)
        unlike = self.different + self.variants * (not self.bought_again)
        for facet in (*self.same, *unlike) if about else ():
            codes = facet.values.take(items)
            shared = codes.where(np.isin(codes.indices, list(_codes(facet, about))))
            keep &= (shared.sizes() > 0) == (facet in self.same)
        return keep

    def arrange(
        self, items: Integers, scores: Floats, about: list[int], n: int, *, shelf: bool
    ) -> Listed:
        """Filter, boost, pin, cap, and only then cut to n."""
        keep = self.keeps(items, about)
        items, scores = items[keep], scores[keep]
        if self.boosts is not None:
            scores = _boosted(scores, self.boosts[items])
            order = np.argsort(-scores, kind="stable")
            items, scores = items[order], scores[order]
        pins = self._pins(about, shelf)
        if len(pins):
            rest, top = ~np.isin(items, pins), scores[0] if len(scores) else 0
            items = np.concatenate([pins, items[rest]])
            scores = np.concatenate([np.full(len(pins), top, scores.dtype), scores[rest]])
        chosen = self._within_caps(items, len(pins), n) if self.caps else slice(n)
        return Listed(items[chosen], scores[chosen], min(len(pins), n))

    def is_final(self, listed: Listed, n: int, lowest: float) -> bool:
        """Whether no candidate past the ones given, which scored `lowest` at most, could enter."""
        if len(listed.items) < n:
            return False
        if self.boosts is None or listed.pinned == n:
            return True
        return bool(_boosted(np.float32(lowest), self.boosts.max()) <= listed.scores[-1])

    def _pins(self, about: list[int], shelf: bool) -> Integers:
        """Pins pass over the rules that look at the query, but not over the filters on stock."""
        own = self.pins_of.get(about[0], []) if shelf and about else []
        barred = [] if self.bought_again and not shelf else about
        pins = np.array(
            [pin for pin in dict.fromkeys(own + self.pins) if pin not in barred], np.int32
        )
        return pins[self.keeps(pins, [])] if len(pins) else pins

    def _within_caps(self, items: Integers, pinned: int, n: int) -> list[int]:
        chosen: list[int] = []
        counts: list[Counter[int]] = [Counter() for _ in self.caps]
        for place, item in enumerate(items.tolist()):
            codes = [facet.codes_of(item) for facet, _ in self.caps]
            tallies = zip(codes, counts, self.caps, strict=True)
            if place < pinned or all(
                seen[code] < most for own, seen, (_, most) in tallies for code in own
            ):
                chosen.append(place)
                for own, seen in zip(codes, counts, strict=True):
                    seen.update(own)
                if len(chosen) == n:
                    break
        return chosen


def _codes(facet: "Facet", items: list[int]) -> frozenset[int]:
    return frozenset(code for item in items for code in facet.codes_of(item))


def _boosted(scores: Floats | np.float32, factors: Floats) -> Floats:
    """A boost above 1 always raises a score, also a negative one."""
    with np.errstate(over="ignore"):
        boosted = np.where(scores < 0, scores / factors, scores * factors)
    return np.nan_to_num(boosted)
