"""The one loop that applies rules to a recommender's lists, and refills those left short."""

from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, partial

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.nonblocking import may_block
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.model.rules.variety import POOL
from suchlike.recommenders.protocols import Mask, Recommender
from suchlike.recommenders.query import Query

_MAX_ENTRIES = 20_000_000  # asked for at once
_LOOPS_AT_ONCE = 20_000
_SPARE = 4  # places, for those that non-products and duplicates may take
_Scored = tuple[Integers, Floats]
_NOTHING: _Scored = np.empty(0, np.int32), np.empty(0, np.float32)
_EMPTY = RankedList(*_NOTHING)


class Cost(Enum):
    """How a recommender finds its lists, which decides how the loop asks it."""

    STORED = auto()  # from tables, at once. If a short list will not do, it is asked for all
    RANKED = auto()  # likewise, but it takes long
    SEARCH = auto()  # slower the more it is asked for, so it is asked for 8 times more each round
    REFILL = auto()  # a search for lesser results, only where the rules leave a list short


@dataclass(frozen=True, eq=False)
class Step:
    """One recommender of a shelf. Its items go below those of the steps before it."""

    recommender: Callable[[], Recommender | None]  # built on first need; None is passed over
    cost: Cost = Cost.STORED
    depth: int = 0  # the least that it is asked for under rules, or in a search
    applies: Callable[[Query], Mask] | None = None  # the queries that it can add to
    quick_depth: int = 0  # up to which it takes about a millisecond, whatever the model's size

    @property
    def is_search(self) -> bool:
        return self.cost is Cost.SEARCH or self.cost is Cost.REFILL


def rank(steps: Sequence[Step], query: Query, n: int, rules: CompiledRules) -> RankedList:
    """The list of one query."""
    seen = query.seen.indices.tolist()

    def applies(step: Step) -> bool:
        return step.applies is None or bool(step.applies(query)[0])

    loop = _loop(steps, applies, seen, n, rules, query.is_about_items)
    asking = next(loop)
    while not isinstance(asking, RankedList):
        found = _ask(*asking, query, seen, rules, 1)
        asking = loop.send(_NOTHING if found is None else (found.indices, found.values_or_ones()))
    return asking


def rank_all(
    steps: Sequence[Step], query: Query, n: int, rules: CompiledRules, threads: int = 1
) -> CSR:
    """The lists of a batch. Those that the first step and a filter settle skip the loop."""
    n, first, rest = min(n, rules.size), steps[0], np.arange(len(query))
    lists = CSR.blank(len(query), rules.size)
    depth = _first_depth(first, True, n, rules)
    if rules.only_filters and (recommender := _recommender(first, depth)):
        found = recommender.top_k(query, depth, rules.allowed, threads)
        lists = (found.where(rules.keeps(found.indices)) if rules.narrows else found).head(n)
        may_grow = found.sizes() >= depth
        for step in steps[1:]:
            if step.cost is not Cost.REFILL or rules.narrows:
                may_grow |= step.applies(query) if step.applies else True
        is_short = (lists.sizes() < n) & may_grow
        rest = np.flatnonzero(is_short | rules.would_shorten(lists, query.seen))
    ranked = [
        each[:2]
        for rows in np.array_split(rest, len(rest) // _LOOPS_AT_ONCE + 1)
        for each in _side_by_side(steps, query.take(rows), n, rules, threads)
    ]
    return lists.with_rows(rest, CSR.of_rows(ranked, rules.size))


def _loop(
    steps: Sequence[Step],
    applies: Callable[[Step], bool],
    seen: list[int],
    n: int,
    rules: CompiledRules,
    is_about_item: bool,
) -> Generator[tuple[Step, int] | RankedList, _Scored, None]:
    """Apply the rules to one query's list; while fewer than n items remain, score more candidates.

    It yields a step and a depth, and is sent what that step finds. Last it yields the result.
    """
    scored, result = _NOTHING, _EMPTY
    for step in steps:
        if step.cost is Cost.REFILL and not (rules.narrows and len(result.items) < n):
            continue
        earlier, depth = scored, _first_depth(step, step is steps[0], n, rules) * applies(step)
        while depth:
            found = yield step, depth
            items, scores = scored = _appended(earlier, found, step.cost)
            result = rules.arrange(items, scores, seen, n, shelf=is_about_item)
            if len(items) and rules.is_final(result, n, scores[-1]):
                yield result
            if len(found[0]) < depth or depth == rules.size:
                break
            depth = min(8 * depth, rules.size) if step.is_search else rules.size
    yield result


def _side_by_side(
    steps: Sequence[Step], query: Query, n: int, rules: CompiledRules, threads: int
) -> list[RankedList]:
    """Runs each query's loop, and asks at once for all that want the same step, depth and mask."""
    rows, applies = range(len(query)), cache(lambda step: step.applies(query))
    seen = [query.seen.columns(row).tolist() for row in rows]

    def applies_to(row: int, step: Step) -> bool:
        return step.applies is None or bool(applies(step)[row])

    loops = [
        _loop(steps, partial(applies_to, row), seen[row], n, rules, query.is_about_items)
        for row in rows
    ]
    asking, results = dict(enumerate(map(next, loops))), [_EMPTY] * len(query)
    while asking:
        groups = defaultdict(list)
        for row, each in sorted(asking.items()):
            if isinstance(each, RankedList):
                results[row] = each
                del asking[row]
            else:
                groups[*each, rules.group_of(seen[row]) if each[0].is_search else ()].append(row)
        for (step, depth, _), group in groups.items():
            for some in np.array_split(
                group, min(len(group) * depth // _MAX_ENTRIES + 1, len(group))
            ):
                found = _ask(step, depth, query.take(some), seen[group[0]], rules, threads)
                for place, row in enumerate(some.tolist()):
                    asking[row] = loops[row].send(_NOTHING if found is None else found.row(place))
    return results


def _ask(
    step: Step, depth: int, query: Query, seen: list[int], rules: CompiledRules, threads: int
) -> CSR | None:
    recommender = _recommender(step, depth)
    allowed = rules.mask(seen) if step.is_search else rules.allowed
    return recommender.top_k(query, depth, allowed, threads) if recommender else None


def _recommender(step: Step, depth: int) -> Recommender | None:
    if step.cost is not Cost.STORED and depth > step.quick_depth:
        may_block()
    return step.recommender()


def _first_depth(step: Step, is_first: bool, n: int, rules: CompiledRules) -> int:
    if is_first and rules.only_filters and not rules.narrows:
        depth = max(n + _SPARE * bool(rules.products), step.depth * (step.cost is Cost.SEARCH))
    else:
        depth = max(step.depth, 2 * n + len(rules.excluded), POOL * bool(rules.diversity))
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
        scores = np.minimum.accumulate(scores)
    return np.append(earlier[0], items), np.append(earlier[1], scores)
