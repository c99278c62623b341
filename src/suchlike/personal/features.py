"""What the ranker knows of a person and a candidate.

Most scores are set against the person's best and put on a logarithmic scale, so that people with
long and short histories teach the same thing, to a linear learner as well as to trees.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from suchlike.core.csr import CSR, Floats
from suchlike.personal.loops.products import closeness
from suchlike.personal.loops.ranks import against_best, ranks
from suchlike.personal.loops.sums import Vector, neighbour_means, sums_at
from suchlike.personal.people import People
from suchlike.personal.proposals import first_stage, low_rank
from suchlike.personal.tables import Tables
from suchlike.personal.trends import Trends

ITEMS, USERS, LOW_RANK, CATALOG = "similar items", "similar users", "low-rank model", "catalogue"
POPULARITY, RECENCY, AGREEMENT = "popularity", "recency", "agreement"

_MAX_COMPARED = 64  # of a person's items, with each candidate's vector
_LINEAR_BELOW = 0.02  # of the best score


class Feature(NamedTuple):
    group: str
    name: str  # for the reader; a saved ranker knows its features by their order
    values: Floats
    form: Literal["plain", "relative", "rank"] = "plain"  # in which the ranker sees the values


class Candidates(NamedTuple):
    lists: CSR
    X: Vector  # a row for each candidate
    groups: list[str]  # of X's columns


class Uses(NamedTuple):
    """Which optional features there are. The ranker's inputs stay the same when the log grows."""

    times: bool
    trends: bool
    values: bool


@dataclass(frozen=True, eq=False)
class Pairs:
    """People, each with their candidates."""

    tables: Tables
    people: People
    candidates: CSR  # with the fused score
    uses: Uses

    def featurized(self, trends: Trends) -> Candidates:
        items = self.candidates.indices
        features = [
            *_relative_and_rank(AGREEMENT, "fused", self.candidates.values_or_ones()),
            *self._first_stage(),
            *self._item_neighbours(),
            *self._second_steps(),
            *self._user_neighbours(),
            *self._low_rank(),
            *self._popularity(),
            *(Feature(RECENCY, name, values[items]) for name, values in trends.items()),
        ]
        plain, relative, ranked = (
            [feature for feature in features if feature.form == form]
            for form in ("plain", "relative", "rank")
        )
        shares = against_best(self.candidates, [feature.values for feature in relative])
        columns = [
            np.array([feature.values for feature in plain], np.float32),
            np.arcsinh(shares / np.float32(_LINEAR_BELOW)),
            -np.log(ranks(self.candidates, [feature.values for feature in ranked])),
        ]
        groups = [feature.group for feature in plain + relative + ranked]
        return Candidates(self.candidates, np.concatenate(columns).T.copy(), groups)

    def _first_stage(self) -> Iterator[Feature]:
        weights, table = first_stage(self.tables, self.people)
        scores = sums_at(weights, [weights.values_or_ones()], table, self.candidates).sums[0]
        group = ITEMS if self.tables.log.first_stage.by == "items" else USERS
        yield from _relative_and_rank(group, "first stage", scores)

    def _item_neighbours(self) -> Iterator[Feature]:
        own = self.people.own
        degrees = self.tables.item_degrees[own.indices]
        ways: dict[str, Floats] = {
            "all": np.ones_like(degrees),
            "rare": degrees**-0.3,
            "common": degrees**0.3,
        }
        ways |= self._item_weights
        for name, table in self.tables.of_items.items():
            group = CATALOG if name == "catalog" else ITEMS
            sums, largest, _ = sums_at(own, [*ways.values()], table, self.candidates)
            yield from _relative_and_rank(group, name, sums[0])
            yield Feature(group, f"{name}, largest", np.sqrt(largest))
            for way, scores in zip([*ways][1:], sums[1:], strict=True):
                is_by_time = way in ("newest", "newer") and group == ITEMS
                yield _relative(RECENCY if is_by_time else group, f"{name}, {way}", scores)

    def _second_steps(self) -> Iterator[Feature]:
        """How much of a candidate's own neighbourhood the person has, or is offered."""
        offered, nearest = self.candidates, self.tables.nearest
        for name, depth in ("mutual", 30), ("walk", 50):
            had = neighbour_means(self.people.has, nearest[name], depth, offered)
            yield Feature(ITEMS, f"{name}, had", np.log(had + np.float32(0.02)))
            means = neighbour_means(offered, nearest[name], depth, offered)
            yield _relative(ITEMS, f"{name}, offered", means)
        onward = sums_at(offered, [offered.values_or_ones() ** 2], nearest["walk"], offered)
        yield from _relative_and_rank(ITEMS, "onward", onward.sums[0])

    def _user_neighbours(self) -> Iterator[Feature]:
        near = self.people.neighbours
        alike, scale = near.values_or_ones(), self.tables.user_scale[near.indices]
        ways = {
            "squared": alike**2,
            "closest": alike**4,
            "by rank": 1 / (near.position_of_entries() + np.float32(3)),
            "light": alike * scale,
            "lightest": (alike * scale) ** 2,
            "heavy": alike**2 / scale,
        }
        sums, _, count = sums_at(near, [*ways.values()], self.tables.taken, self.candidates)
        degrees = self.tables.item_degrees[self.candidates.indices]
        for way, scores in zip(ways, sums, strict=True):
            yield _relative(USERS, way, scores)
        yield from _relative_and_rank(USERS, "discounted", sums[0] * degrees**-0.3)
        yield Feature(USERS, "share of its people", np.log(count / degrees + np.float32(0.02)))

    def _low_rank(self) -> Iterator[Feature]:
        tables, own, pairs = self.tables, self.people.own, self.candidates
        coarse, fine = low_rank(tables, own, pairs)
        yield _relative(LOW_RANK, "coarse", coarse)
        yield from _relative_and_rank(LOW_RANK, "fine", fine)
        for way, counts in self._item_weights.items():
            scores = low_rank(tables, own, pairs, counts)[-1]
            yield _relative(LOW_RANK if way == "liked" else RECENCY, f"fine, {way}", scores)
        norms = tables.inverse_norms
        nearest, wide, narrow = closeness(own.head(_MAX_COMPARED), tables.vectors, norms, pairs)
        yield Feature(LOW_RANK, "nearest cosine", nearest)
        yield _relative(LOW_RANK, "wide density", wide)
        yield _relative(LOW_RANK, "narrow density", narrow)
        lengths = norms[pairs.indices] * np.sqrt(tables.item_degrees[pairs.indices])
        yield Feature(LOW_RANK, "unexplained", np.log(lengths))

    def _popularity(self) -> Iterator[Feature]:
        own, items, sizes = self.people.own, self.candidates.indices, self.candidates.sizes()
        popularity, count = self.tables.popularity, own.sizes().clip(min=1)
        usual = np.bincount(own.row_of_entries(), popularity[own.indices], len(own)) / count
        yield Feature(POPULARITY, "people", popularity[items])
        yield Feature(POPULARITY, "against theirs", popularity[items] - usual.repeat(sizes))
        yield Feature(POPULARITY, "activity", self.tables.activity[items])
        yield Feature(POPULARITY, "history", np.log(count).repeat(sizes))

    @cached_property
    def _item_weights(self) -> dict[str, Floats]:
        """Further ways to weigh a person's items, where the log has times or values."""
        newer, ways = self.people.newer, dict[str, Floats]()
        if self.uses.times:
            ways |= {"newest": (1 + newer / 3) ** -2, "newer": (1 + newer / 30) ** -2}
        if self.uses.values:
            ways["liked"] = self.people.values
        return ways


def _relative(group: str, name: str, scores: Floats) -> Feature:
    return Feature(group, name, scores, "relative")


def _relative_and_rank(group: str, name: str, scores: Floats) -> list[Feature]:
    return [_relative(group, name, scores), Feature(group, name, scores, "rank")]
