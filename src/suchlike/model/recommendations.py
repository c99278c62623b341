"""What to offer someone: the best of their sums, or of the second stage, under the rules."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.nonblocking import may_block
from suchlike.model import sums
from suchlike.model.contents import Contents
from suchlike.model.rules.compiled import CompiledRules, RankedList
from suchlike.model.shelves import as_rows, for_items, with_lists

_USERS_AT_ONCE = 2000
_MAX_SHELVES = 5  # of a person's items, that the blend ranks anew to fill a list
_ROOM = 4  # under rules, so many times n candidates usually suffice


def for_one(
    contents: Contents, user: int | None, basket: list[int], n: int, plan: CompiledRules
) -> RankedList:
    """The best items for a user's history, a basket, or both."""
    found = sums.sources(contents, user, basket)
    new = [item for item in basket if contents.has_blend and not len(contents.baskets.row(item)[0])]
    items: Integers
    scores: Floats
    if has_stage(contents, plan):
        own = CSR.from_sizes(np.array([len(found.own)]), found.own, None, contents.size)
        items, scores = _second_stage(contents, own, [stage_user(user, basket)], plan, 1).row(0)
    else:
        terms, depth = sums.terms(contents, found, plan.bought_again), _depth(n, plan)
        items, scores = sums.best(contents, *terms, None if new else depth)
        if not new and len(items) >= depth:  # these usually settle it, and the rest stay unsorted
            if listed := _settled(items, scores, found.own, n, plan):
                return listed
            items, scores = sums.best(contents, *terms)
    if contents.has_blend and (new := new if len(items) else found.own.tolist()):
        items, scores = _with_shelves_of(contents, np.array(new), items, scores, found.own)
    return _filled(contents, items, scores, found.own, n, plan)


def stage_user(user: int | None, basket: list[int]) -> int:
    """With a basket, even a known user gets only what an anonymous one may see."""
    return -1 if user is None or basket else user


def for_everyone(contents: Contents, n: int, plan: CompiledRules, threads: int | None) -> CSR:
    """Each user's list from `for_one`, in one pass of the engine where that gives the same."""
    own, n = contents.weights.whole(), min(n, contents.size)
    users = np.arange(len(own))
    if has_stage(contents, plan):
        slabs = np.array_split(users, len(users) // _USERS_AT_ONCE + 1)
        parts = (_second_stage(contents, own.take(s), s.tolist(), plan, threads) for s in slabs)
        ranked = CSR.stacked([part.head(_depth(n, plan)) for part in parts])
    else:
        ranked = sums.for_everyone(contents, _depth(n, plan), plan.bought_again, threads)

    def listed(user: int) -> RankedList:
        first = _settled(*ranked.row(user), own.row(user)[0], n, plan)
        return first or for_one(contents, user, [], n, plan)

    if not plan.only_filters:
        return as_rows(list(map(listed, users.tolist())), contents.size)
    lists = (ranked.where(plan.keeps(ranked.indices)) if plan.narrows else ranked).head(n)
    short = np.flatnonzero(lists.sizes() < (n if plan.narrows else int(contents.has_blend)))
    return with_lists(lists, short, list(map(listed, short.tolist())))


def for_a_stranger(contents: Contents, n: int, plan: CompiledRules) -> RankedList:
    """The most popular items, each with the number of people who took it."""
    first = contents.most_popular[: _depth(n, plan)]
    if listed := _settled(first, contents.popularity[first].astype(float), first[:0], n, plan):
        return listed
    may_block()
    items = contents.most_popular
    return plan.arrange(items, contents.popularity[items].astype(float), [], n, shelf=False)


def has_stage(contents: Contents, plan: CompiledRules) -> bool:
    return "stage" in contents.facts and not plan.bought_again


def _depth(n: int, plan: CompiledRules) -> int:
    return n if plan.only_filters and not plan.narrows else _ROOM * n


def _settled(
    items: Integers, scores: Floats, own: Integers, n: int, plan: CompiledRules
) -> RankedList | None:
    """The list from the first few candidates, unless later ones could change it."""
    listed = plan.arrange(items, scores, own.tolist(), n, shelf=False)
    return listed if len(items) and plan.is_final(listed, n, scores[-1]) else None


def _second_stage(
    contents: Contents, own: CSR, users: list[int], plan: CompiledRules, threads: int | None
) -> CSR:
    may_block()
    own = own.where(own.indices < contents.width).with_values(None).with_width(contents.width)
    allowed = None if plan.allowed is None else plan.allowed[: contents.width]
    return contents.scorers.stage.candidates(own, np.array(users), allowed, threads)


def _with_shelves_of(
    contents: Contents, new: Integers, items: Integers, scores: Floats, own: Integers
) -> tuple[Integers, Floats]:
    """Items too new for the events bring their shelves, each with an equal share of the say."""
    shelves = contents.shelves.take(new)
    amounts = shelves.values_or_ones().astype(np.float64)
    if len(scores) and len(amounts):
        amounts *= scores[0] / max(len(own) - len(new), 1) / amounts.max()
    return sums.best(contents, np.append(items, shelves.indices), np.append(scores, amounts), own)


def _filled(
    contents: Contents, items: Integers, scores: Floats, own: Integers, n: int, plan: CompiledRules
) -> RankedList:
    """Under the plan. While that leaves too few, more are found on demand to follow."""
    about = own.tolist()
    listed = plan.arrange(items, scores, about, n, shelf=False)
    further = _further(contents, own, n, plan)
    while len(listed.items) < n and plan.narrows and (rows := next(further, None)) is not None:
        more, totals = sums.best(
            contents, rows.indices, rows.values_or_ones(), np.append(items, own)
        )
        if len(scores) and len(totals):  # they rank below all that came before
            totals *= min(1, 0.5 * scores[-1] / totals[0])
        items, scores = np.append(items, more), np.append(scores, totals)
        listed = plan.arrange(items, scores, about, n, shelf=False)
    return listed


def _further(contents: Contents, own: Integers, n: int, plan: CompiledRules) -> Iterator[CSR]:
    """Ever longer lists of the allowed neighbours of their items, and at last the blend's."""
    if contents.shelves_only or not len(own):
        return
    depth = contents.facts["baskets"]["k"]
    cut = own[contents.baskets.take(own).sizes() >= depth] if contents.width else own[:0]
    if not len(cut) and not contents.has_blend:
        return
    may_block()
    mask = plan.mask(own.tolist())
    depth = max(depth * (1 if mask is not None else 4), n)
    while len(cut):
        allowed = None if mask is None else mask[: contents.width]
        found = contents.scorers.baskets.top_k(depth, cut, allowed, 1)
        yield found
        cut, depth = cut[found.sizes() == depth], 8 * depth
    if contents.has_blend:
        for_them = replace(plan.without(own.tolist()), boosts=None, pins=[], pins_of={})
        lists = for_items(contents, own[:_MAX_SHELVES].tolist(), 2 * n, for_them)
        yield as_rows(lists, contents.size)
