"""The one loop that applies rules to a recommender's lists, and refills those left short."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.nonblocking import may_block
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.recommenders.protocols import Mask, Recommender
from suchlike.recommenders.query import Query

_MAX_ENTRIES = 20_000_000  # asked for at once
_Scored = tuple[Integers, Floats]
_NOTHING: _Scored = np.empty(0, np.int32), np.empty(0, np.float32)


class Cost(Enum):
    """How a recommender finds its lists, which decides how the loop asks it."""

    STORED = auto()  # from tables, at once. If a short list will not do, it is asked for all
    RANKED = auto()  # likewise, but it takes long
    SEARCH = auto()  # slower the more it is asked for, so it is asked for 8 times more each round
    REFILL = auto()  # a search for lesser results, only where the rules leave a list short


@dataclass(frozen=True)
class Step:
    """One recommender of a shelf. Its items go below those of the steps before it."""

    recommender: Callable[[], Recommender | None]  # built on first need; None is passed over
    cost: Cost = Cost.STORED
    depth: int = 0  # the least that it is asked for under rules, or in a search
    applies: Callable[[Query], Mask] | None = None  # the queries that it can add to


def rank(
    steps: Sequence[Step], query: Query, n: int, rules: CompiledRules, threads: int = 1
) -> list[RankedList]:
    """Apply the rules; while fewer than n items remain, score more candidates."""
    count, size = len(query), rules.size
    lists, earlier = [RankedList(*_NOTHING)] * count, [_NOTHING] * count
    seen = [query.seen.row(row)[0].tolist() for row in range(count)]
    waiting = set(range(count))

    def ask(step: Step, recommender: Recommender, rows: list[int], depth: int) -> list[int]:
        """Returns the rows for which a longer list could change the result."""
        is_search = step.cost in (Cost.SEARCH, Cost.REFILL)
        allowed = rules.mask(seen[rows[0]]) if is_search else rules.allowed
        found = recommender.top_k(query.take(np.array(rows)), depth, allowed, threads)
        unfinished = []
        for place, row in enumerate(rows):
            new = found.row(place)
            items, scores = _appended(earlier[row], new, step.cost)
            lists[row] = rules.arrange(items, scores, seen[row], n, shelf=query.is_about_items)
            if len(items) and rules.is_final(lists[row], n, scores[-1]):
                waiting.remove(row)
            elif len(new[0]) >= depth and depth < size:
                unfinished.append(row)
            else:
                earlier[row] = items, scores
        return unfinished

    for step in steps:
        if not waiting:
            break
        applies, is_search = _applies(step, query, rules), step.cost in (Cost.SEARCH, Cost.REFILL)
        groups = defaultdict(list)  # of rows with the same mask
        for row in sorted(waiting):
            if applies[row] and (step.cost is not Cost.REFILL or len(lists[row].items) < n):
                groups[rules.group_of(seen[row]) if is_search else ()].append(row)
        for rows in groups.values():
            depth = _first_depth(step, step is steps[0], n, rules)
            while rows and (recommender := _recommender(step)):
                batch = max(_MAX_ENTRIES // depth, 1)
                parts = (rows[at : at + batch] for at in range(0, len(rows), batch))
                rows = [row for part in parts for row in ask(step, recommender, part, depth)]
                depth = min(8 * depth, size) if is_search else size
    return lists


def rank_all(
    steps: Sequence[Step], query: Query, n: int, rules: CompiledRules, threads: int = 1
) -> CSR:
    """The lists of `rank`, with no loop over those that the first step and a filter settle."""
    n, first, rest = min(n, rules.size), steps[0], np.arange(len(query))
    lists = CSR.blank(len(query), rules.size)
    if rules.only_filters and (recommender := _recommender(first)):
        depth = _first_depth(first, True, n, rules)
        found = recommender.top_k(query, depth, rules.allowed, threads)
        lists = (found.where(rules.keeps(found.indices)) if rules.narrows else found).head(n)
        later = [_applies(step, query, rules) for step in steps[1:]]
        may_grow = np.any([found.sizes() >= depth, *later], axis=0)
        rest = np.flatnonzero((lists.sizes() < n) & may_grow)
    ranked = rank(steps, query.take(rest), n, rules, threads)
    return lists.with_rows(rest, CSR.of_rows([each[:2] for each in ranked], rules.size))


def _recommender(step: Step) -> Recommender | None:
    if step.cost is not Cost.STORED:
        may_block()
    return step.recommender()


def _applies(step: Step, query: Query, rules: CompiledRules) -> Mask:
    is_wanted = step.cost is not Cost.REFILL or rules.narrows
    if is_wanted and step.applies:
        return step.applies(query)
    return np.full(len(query), is_wanted)


def _first_depth(step: Step, is_first: bool, n: int, rules: CompiledRules) -> int:
    if is_first and rules.only_filters and not rules.narrows:
        depth = max(n, step.depth * (step.cost is Cost.SEARCH))
    else:
        depth = max(step.depth, 2 * n + len(rules.excluded))
    return max(min(depth, rules.size), 1)


def _appended(earlier: _Scored, later: _Scored, cost: Cost) -> _Scored:
    """The earlier items, then those of the later that are new, with scores that are no higher."""
    if not len(earlier[0]):
        return later
    is_new, lowest = ~np.isin(later[0], earlier[0]), earlier[1][-1]
    items, scores = later[0][is_new], later[1][is_new]
    if cost is Cost.REFILL and len(scores):
        scores = scores * min(1, 0.5 * lowest / scores[0])
    else:  # a deeper search can find what the fit missed
        scores = np.where(scores > lowest, np.nextafter(lowest, -np.inf), scores)
    return np.append(earlier[0], items), np.append(earlier[1], scores)
