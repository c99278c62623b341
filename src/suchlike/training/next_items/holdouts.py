"""Hides part of a log as the future would be hidden, and turns that part into queries."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from suchlike.core.csr import CSR, Integers, rows_of, union
from suchlike.data.matrices import weighting
from suchlike.data.matrices.sequences import Clock, Sequences
from suchlike.engine.lists import look_up
from suchlike.evaluation import splits
from suchlike.recommenders.protocols import Mask
from suchlike.recommenders.query import ANONYMOUS, Query

MAX_EVENTS = 5_000_000  # of a longer log, the latest are read
_SHARE = 0.1  # of the events, that one fold hides
_MIN_PEOPLE = 200
_FEW = 0.02  # of the events, or of the people
_LONGEST_VISIT = 50
_MEAN_CART = 4


class Scheme(StrEnum):
    PERIODS = "the latest period"
    VISITS = "the latest visits"
    LAST = "each user's last events"
    RANDOM = "random items of each user"


class Queries(NamedTuple):
    query: Query
    relevant: CSR
    people: Integers  # whose events each was made from

    def take(self, rows: Integers) -> "Queries":
        return Queries(self.query.take(rows), self.relevant.take(rows), self.people[rows])


def has_repeats(sequences: Sequences) -> bool:
    return bool(sequences.is_repeat().mean() >= _FEW)


def scheme_for(sequences: Sequences) -> Scheme:
    """The split that matches how a model of this log will be used.

    Customers who come back and buy again are asked about on any day, for the weeks to come. Where
    nobody takes anything twice, as with ratings, a history is one run that is asked to go on.
    """
    if sequences.clock is Clock.NONE:
        return Scheme.RANDOM
    if sequences.clock is not Clock.POSITION:
        later = Fold(sequences, splits.by_time(-sequences.ages.astype(np.int64), _SHARE))
        active, returning = np.count_nonzero(later.hidden.sizes()), len(later.people)
        if active >= _MIN_PEOPLE / 2 and returning < 2.5 * _FEW * active:
            return Scheme.VISITS
        steps = sequences.steps_back()[sequences.events.position_of_entries() == 0] + 1
        has_orders = len(sequences.ages) > 2 * steps.sum(dtype=np.int64)
        if returning >= _MIN_PEOPLE and (has_repeats(sequences) or has_orders):
            return Scheme.PERIODS
    has_steps = np.count_nonzero(sequences.steps_back()) > _FEW * len(sequences.ages)
    return Scheme.LAST if has_steps else Scheme.RANDOM


@dataclass(frozen=True, eq=False)
class Fold:
    """Tables are built from the `known` events alone, as a model's are before it is asked."""

    whole: Sequences
    is_hidden: Mask

    @cached_property
    def known(self) -> Sequences:
        return self.whole.where(~self.is_hidden)

    @cached_property
    def hidden(self) -> CSR:
        return self.whole.events.with_values(None).where(self.is_hidden)

    @cached_property
    def people(self) -> Integers:
        """Those with both known and hidden events."""
        hidden = self.hidden.sizes()
        return np.flatnonzero((hidden > 0) & (hidden < self.whole.events.sizes()))

    def users(self, people: Integers, repeats: bool) -> Queries:
        """Each asks with their known events, for all that they went on to take."""
        seen = union([self.known.events.take(people)])
        nothing = CSR.blank(len(people), seen.width)
        query = Query(people, nothing, seen, nothing if repeats else seen, repeats)
        return Queries(query, union([self.hidden.take(people)]).without(query.exclude), people)

    def visits(
        self, people: Integers, count: int, repeats: bool, whole: bool, rng: np.random.Generator
    ) -> Queries:
        """Each brings the items before a hidden event, and asks for the rest of that event's step.

        It brings its `whole` row so far, or else a cart's worth, and then half name their user.
        """
        events, ages = self.whole.events, self.whole.ages
        places, rows = events.position_of_entries(), events.row_of_entries()
        may_ask = np.flatnonzero(self.is_hidden & (places > 0) & np.isin(rows, people))
        asked = np.sort(rng.permutation(may_ask)[:count])
        lengths = (
            np.full(len(asked), _LONGEST_VISIT)
            if whole
            else rng.geometric(1 / _MEAN_CART, len(asked))
        )
        lengths, people = np.minimum(lengths, places[asked]), rows[asked]
        hidden_before = np.append(0, self.is_hidden.cumsum())
        is_named = hidden_before[asked] - hidden_before[asked - lengths] == lengths
        is_named &= (self.known.events.sizes()[people] > 0) & (rng.random(len(asked)) < 0.5)
        users = np.where(is_named & (not whole), people, ANONYMOUS)
        context = events.with_values(None).runs(asked - lengths, lengths)
        seen = union([context, rows_of(self.known.events, users)])

        step_ends = np.flatnonzero(np.append((np.diff(ages) != 0) | (np.diff(rows) != 0), True)) + 1
        rest = step_ends[step_ends.searchsorted(asked, "right")] - asked
        relevant = events.with_values(self.is_hidden * np.float32(1)).runs(asked, rest)
        relevant = union([relevant.where(relevant.values_or_ones() > 0)])
        exclude = CSR.blank(len(asked), seen.width) if repeats else seen
        query = Query(users, context, seen, exclude, repeats)
        return Queries(query, relevant.without(exclude), people)


def folds(sequences: Sequences, scheme: Scheme, seed: int) -> Iterator[Fold]:
    """The latest first. Each hides other events, and they end when half of the log is gone."""
    events = sequences.events
    if scheme is Scheme.RANDOM:
        parts = splits.folds(events.row_of_entries(), events.indices, round(1 / _SHARE), seed)
        yield from (Fold(sequences, parts == part) for part in range(round(0.5 / _SHARE)))
        return
    total, rest = len(sequences.ages), sequences
    while len(rest.ages) > 0.55 * total:
        if scheme is Scheme.LAST:
            is_hidden = splits.last_steps(rest.events, rest.steps_back(), _SHARE)
        else:
            share = _SHARE if scheme is Scheme.PERIODS else _SHARE / 2
            is_hidden = splits.by_time(-rest.ages.astype(np.int64), share * total / len(rest.ages))
        if is_hidden.all() or not is_hidden.any():
            return
        yield (fold := Fold(rest, is_hidden))
        rest = fold.known


def known_rows(known: Sequences, histories: CSR) -> CSR:
    """A part of the log as a matrix, with the values of the whole log's `histories`."""
    rows = union([known.events])
    rows = weighting.thinned(rows, known.longest)
    if histories.values is None:
        return rows
    return rows.with_values(look_up(histories.padded(len(rows)).with_width(rows.width), rows, 1))
