"""Similar items under a plan: from the stored shelves where those suffice, else scored now."""

from collections import defaultdict
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from suchlike import progress
from suchlike.core import forks
from suchlike.core.csr import CSR, Floats, Integers
from suchlike.core.nonblocking import may_block
from suchlike.model.contents import Contents
from suchlike.model.rules.compiled import CompiledRules, Mask, RankedList

_MAX_ENTRIES = 20_000_000  # scored on demand at once


def for_items(
    contents: Contents, items: list[int], n: int, plan: CompiledRules, threads: int | None = 1
) -> list[RankedList]:
    lists, unfinished = [], defaultdict(list)
    for place, item in enumerate(items):
        stored = contents.shelves.row(item)
        lists.append(plan.arrange(*stored, [item], n, shelf=True))
        may_go_on = len(stored[0]) == contents.k < contents.size - 1
        if may_go_on and not plan.is_final(lists[-1], n, stored[1][-1]):
            unfinished[plan.group_of([item])].append(place)
    if contents.shelves_only and n <= contents.k and unfinished:
        # An error here would take a page down whenever stock ran low.
        progress.note("With --shelves-only there are no events to refill a filtered shelf from.")
        return lists
    for places in unfinished.values():
        may_block()
        queries = np.array([items[place] for place in places])

        def search(depth: int, among: Integers, mask: Mask | None, queries: Any = queries) -> CSR:
            return contents.scorers.shelves.top_k(
                depth, queries[among], _within(mask, contents), threads
            )

        found = _deepening(search, [[item] for item in queries.tolist()], n, plan, 2 * contents.k)
        for place, listed in zip(places, found, strict=True):
            lists[place] = listed
    return lists


def for_all(contents: Contents, n: int, plan: CompiledRules, threads: int | None) -> CSR:
    stored = contents.shelves.whole()
    if plan.is_empty and n <= contents.k:
        return stored.head(n)
    stored = stored.padded(contents.size)
    if not plan.only_filters:
        return as_rows(for_items(contents, list(range(len(stored))), n, plan, threads), plan.size)
    lists = stored.where(plan.keeps(stored.indices)).head(n)
    short = np.flatnonzero((lists.sizes() < n) & (stored.sizes() == contents.k))
    return with_lists(lists, short, for_items(contents, short.tolist(), n, plan, threads))


def for_record(
    contents: Contents,
    record: dict[str, Any],
    n: int,
    plan: CompiledRules,
    visible: Container[str] | None = None,
) -> RankedList:
    forks.require_polars()
    scorers = contents.scorers
    images = {name: getattr(scorers.request, name) for name in ("image_folder", "fetch_images")}
    plan = plan.for_record(record)

    def search(depth: int, _: Integers, mask: Mask | None) -> CSR:
        return scorers.blend.for_records([record], depth, mask, 1, visible=visible, **images)

    return _deepening(search, [[]], n, plan, contents.k)[0]


def similar_users(contents: Contents, user: int, n: int, excluded: list[int]) -> RankedList:
    depth = min(n + len(excluded), len(contents.users.texts))
    found = contents.scorers.users.top_k(depth, np.array([user]), threads=1)
    if excluded:
        found = found.where(~np.isin(found.indices, excluded)).head(n)
    return RankedList(found.indices, found.values_or_ones())


def with_lists(rows: CSR, places: Integers, lists: list[RankedList]) -> CSR:
    """The rows, but for those at these places, which the lists replace."""
    order = np.arange(len(rows))
    order[places] = len(rows) + np.arange(len(places))
    return CSR.stacked([rows, as_rows(lists, rows.width)]).take(order) if lists else rows


def as_rows(lists: list[RankedList], width: int) -> CSR:
    items: list[Integers] = [np.empty(0, np.int32), *(listed.items for listed in lists)]
    scores: list[Floats] = [np.empty(0, np.float32), *(listed.scores for listed in lists)]
    sizes = np.array([len(listed.items) for listed in lists], np.int64)
    return CSR.from_sizes(sizes, np.concatenate(items), np.concatenate(scores), width)


def _deepening(
    search: Callable[[int, Integers, Mask | None], CSR],
    abouts: list[list[int]],
    n: int,
    plan: CompiledRules,
    depth: int,
) -> list[RankedList]:
    """Lists with one mask, from ever longer searches until no later candidate could enter."""
    lists: dict[int, RankedList] = {}
    mask, waiting = plan.mask(abouts[0]), np.arange(len(abouts))
    depth = min(max(depth, 2 * n + len(plan.excluded)), plan.size)
    while len(waiting):
        for some in np.array_split(waiting, len(waiting) * depth // _MAX_ENTRIES + 1):
            found = search(depth, some, mask)
            for row, place in enumerate(some.tolist()):
                items, scores = found.row(row)
                listed = plan.arrange(items, scores, abouts[place], n, shelf=True)
                if len(items) < depth or depth == plan.size or plan.is_final(listed, n, scores[-1]):
                    lists[place] = listed
        waiting = np.array([place for place in waiting.tolist() if place not in lists], int)
        depth = min(8 * depth, plan.size)
    return [lists[place] for place in range(len(abouts))]


def _within(mask: Mask | None, contents: Contents) -> Mask | None:
    """A measure on events knows only the items that have some."""
    knows_all = "blend" in contents.facts or contents.facts["request"]["column"] is not None
    return mask if mask is None or knows_all else mask[: contents.width]
