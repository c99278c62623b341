"""What is popular now and what is rising: each item's people, with older ones counting less."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from suchlike.core.csr import Floats
from suchlike.core.storage.sections import Arrays, Packed
from suchlike.recommenders.protocols import Scores

if TYPE_CHECKING:
    from suchlike.data.matrices.sequences import Sequences

MAX_EVENTS = 2_000_000  # the latest, which are all that it needs
_HALF_LIVES = 1 / 16, 1 / 8, 1 / 4, 1 / 2, 1, 2, 4, 8, np.inf  # in the log's unit of time
_PERIODS = 0, 0.1, 0.2, 0.3  # the shares of the latest events at which test periods begin
_MIN_TESTED = 100  # events in them
_JUDGED = 20  # places of a list
_SUMS = "popular", "recent", "longer"
_RISE = 8  # times the short half-life, for the rate that an item must rise above


@dataclass(frozen=True, eq=False)
class Trends:
    half_life: float | None  # in microseconds; None if old events count like new ones
    popular: Scores  # 0 for an item that only one person took, since it would give them away
    recent: Scores  # likewise, with a short half-life
    longer: Scores  # and with a longer one

    @cached_property
    def rising(self) -> Scores:
        """In standard deviations above each item's longer-run rate; or 0."""
        recent, longer = self.recent.astype(float), self.longer.astype(float)
        expected = longer * recent.sum() / max(longer.sum(), 1e-30)
        return np.asarray(((recent - expected) / np.sqrt(expected + 1)).clip(min=0), np.float32)

    def with_people(self, people: Floats) -> Self:
        """As if each item had had this many more, just as the log ended."""
        return replace(self, **{n: getattr(self, n) + people.astype(np.float32) for n in _SUMS})

    @classmethod
    def fit(cls, sequences: "Sequences") -> Self:
        """With the half-life that best foretold the log's last three periods."""
        usual, unit = sequences.without_outsized(), sequences.time_unit()
        latest = usual.is_latest()
        items, ages, width = usual.events.indices[latest], usual.ages[latest], usual.events.width
        is_shared = np.bincount(items, minlength=width) >= 2
        # A new visitor is more like those who took little than like the regulars.
        sizes = usual.events.where(latest).sizes()
        weights = sizes.repeat(sizes) ** -0.5
        weights *= len(weights) / max(weights.sum(), 1e-30)

        def people(half_life: float) -> Floats:
            decayed = weights * np.exp2(-(ages / half_life))
            return np.asarray(np.bincount(items, decayed, width) * is_shared)

        half_life = unit * _best_half_life(usual, unit)
        short = min(half_life, unit / 2)
        popular = np.maximum(people(half_life), 1e-30 * is_shared)
        stated = half_life * sequences.tick if np.isfinite(half_life) else None
        sums = popular, people(short), people(_RISE * short)
        return cls(stated, *(each.astype(np.float32) for each in sums))

    def pack(self) -> Packed:
        return {"half_life": self.half_life}, {name: getattr(self, name) for name in _SUMS}

    @classmethod
    def unpack(cls, meta: Mapping[str, Any], arrays: Arrays, size: int) -> Self:
        scores = (arrays.read(name, "f4", size) for name in _SUMS)
        return cls(meta["half_life"], *scores)


def _best_half_life(sequences: "Sequences", unit: float) -> float:
    """A list earns the share of each period's people that its items reach, most for the first."""
    is_new = ~sequences.is_repeat()
    items, ages = sequences.events.indices[is_new], sequences.ages[is_new]
    if len(ages) * _PERIODS[-1] < _MIN_TESTED:
        return 2
    width, cuts = sequences.events.width, np.quantile(ages, _PERIODS)
    earned, discounts = np.zeros(len(_HALF_LIVES)), 1 / np.log2(np.arange(_JUDGED) + 2)[:width]
    for end, start in pairwise(cuts):
        later = np.bincount(items[(end <= ages) & (ages <= start)], minlength=width)
        known, before = (
            items[ages > start],
            ((ages[ages > start] - start) / unit).astype(np.float32),
        )
        for place, half_life in enumerate(_HALF_LIVES):
            scores = np.bincount(known, np.exp2(-before / np.float32(half_life)), width)
            earned[place] += later[np.argsort(-scores, kind="stable")[:_JUDGED]] @ discounts
    return _HALF_LIVES[-1 - int(earned[::-1].argmax())]  # a tie goes to the longer
