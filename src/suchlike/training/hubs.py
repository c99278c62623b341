"""Keeps any one item from filling the top of too many shelves."""

import numpy as np

from suchlike.core.csr import CSR, Integers, running_total
from suchlike.recommenders.protocols import Mask

_SHOWN = 10  # the places of a shelf that count
_MAX_SHARE = 0.03  # of the shelves that are not empty
_FAVOURITE = 2 * _MAX_SHARE  # of the lists
_MIN_LIMIT = 3 * _SHOWN  # in a small catalogue even the average item is above that share


def without_hubs(shelves: CSR, links: CSR) -> CSR:
    """An item over its limit keeps its highest places, and elsewhere drops below the tenth.

    `links` are the labelled pairs, which always stay.
    """
    is_shown, changed = _shown(shelves, links)
    if not len(changed):
        return shelves
    some = shelves.take(changed)
    rows, scores = some.row_of_entries(), some.values_or_ones()
    is_shown = is_shown[_entries(shelves.indptr[changed], some.sizes())]
    lowest = np.full(len(some), np.inf, np.float32)
    np.minimum.at(lowest, rows[is_shown], scores[is_shown])
    scores = np.where(is_shown, scores, np.minimum(scores, np.nextafter(lowest, -np.inf)[rows]))
    order = np.argsort(2 * rows.astype(np.int64) + ~is_shown, kind="stable")
    return shelves.with_rows(
        changed, CSR(some.indptr, some.indices[order], scores[order], some.width)
    )


def top_counts(shelves: CSR) -> Integers:
    """How many of these shelves show each item. Those of several blocks add up."""
    return shelves.head(_SHOWN).column_sizes()


def has_hubs(counts: Integers, size: int) -> bool:
    """Whether `without_hubs` may change the shelves of that many items, from their `top_counts`."""
    fewest = min(int(counts.sum()) // _SHOWN, size)  # shelves that are not empty
    return bool(counts.max(initial=0) > _limit(fewest))


def _limit(shelves: int) -> int:
    return int(max(_MAX_SHARE * shelves, _MIN_LIMIT))


def _shown(shelves: CSR, links: CSR) -> tuple[Mask, Integers]:
    """Which entries fill the first places, and the shelves on which one was refused.

    This is deferred acceptance: a refused shelf offers its next item, which may refuse in turn.
    """
    starts, sizes, items = shelves.indptr[:-1], shelves.sizes(), shelves.indices
    limits = _limits(links, int(np.count_nonzero(sizes)))
    labelled = links.row_of_entries() * np.int64(shelves.width) + links.indices
    offered, is_shown = np.minimum(sizes, _SHOWN), np.zeros(len(items), np.bool_)
    shown = _entries(starts, offered)
    while True:
        is_shown[shown] = True
        is_hub = np.bincount(items[shown], minlength=len(limits)) > limits
        entries = shown[is_hub[items[shown]]]
        rows, hubs = shelves.indptr.searchsorted(entries, "right") - 1, items[entries]
        # On a shelf with nothing more to offer, an item could not drop below the tenth.
        stays = np.isin(rows * shelves.width + hubs, labelled) | (offered == sizes)[rows]
        places = np.where(stays, -1, entries - starts[rows])
        order = np.lexsort((rows, -shelves.values_or_ones()[entries], places, hubs))
        turns = np.arange(len(order)) - hubs[order].searchsorted(hubs[order])
        refused = order[(turns >= limits[hubs[order]]) & ~stays[order]]
        if not len(refused):
            return is_shown, np.flatnonzero(offered > _SHOWN)
        is_shown[entries[refused]] = False
        more = np.minimum(np.bincount(rows[refused], minlength=len(sizes)), sizes - offered)
        shown = np.append(shown[is_shown[shown]], _entries(starts + offered, more))
        offered += more


def _entries(starts: Integers, sizes: Integers) -> Integers:
    """Each run's positions, one run after another."""
    shifts: Integers = (starts - running_total(sizes)[:-1]).repeat(sizes)
    return shifts + np.arange(len(shifts))


def _limits(links: CSR, shelves: int) -> Integers:
    """An item that is on many of the labels' lists is meant to be everywhere, and has no limit."""
    size, mentions = len(links), links.column_sizes()
    share = mentions / max(int(np.count_nonzero(links.sizes())), 1)
    favoured = np.where((share > _FAVOURITE) & (mentions >= _SHOWN), size, mentions)
    return np.maximum(favoured, _limit(shelves)).astype(np.int64)
