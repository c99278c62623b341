"""Keeps any one item from filling the top of too many shelves."""

import numpy as np

from suchlike.core.csr import CSR, Integers, running_total

_SHOWN = 10  # the places of a shelf that count
_MAX_SHARE = 0.03  # of the shelves
_FAVOURITE = 2 * _MAX_SHARE  # of the lists
_MIN_LIMIT = 3 * _SHOWN  # in a small catalogue even the average item is above that share


def without_hubs(shelves: CSR, links: CSR) -> CSR:
    """An item over its limit keeps its highest places, and elsewhere drops below the tenth.

    This is deferred acceptance: each shelf then shows its next item, which may refuse in turn.
    `links` are the labelled pairs, which always stay.
    """
    limits = _limits(links)
    if (shelves.head(_SHOWN).column_sizes() <= limits).all():
        return shelves
    rows, items, scores = shelves.row_of_entries(), shelves.indices, shelves.values_or_ones()
    places = np.where(shelves.also_in(links), -1, shelves.position_of_entries())
    is_open = np.ones(len(items), np.bool_)
    while True:
        before = running_total(is_open)
        is_shown = is_open & (before[:-1] - before[shelves.indptr[rows]] < _SHOWN)
        shown = np.flatnonzero(is_shown)
        shown = shown[np.lexsort((-scores[shown], places[shown], items[shown]))]
        turn = np.arange(len(shown)) - items[shown].searchsorted(items[shown])
        if not len(refused := shown[turn >= limits[items[shown]]]):
            break
        is_open[refused] = False
    lowest = np.full(len(shelves), np.inf, np.float32)
    np.minimum.at(lowest, rows[is_shown], scores[is_shown])
    scores = np.where(is_open, scores, np.minimum(scores, np.nextafter(lowest, -np.inf)[rows]))
    order = np.lexsort((~is_shown, -scores, rows))
    return CSR(shelves.indptr, items[order], scores[order], shelves.width)


def _limits(links: CSR) -> Integers:
    """An item that is on many of the labels' lists is meant to be everywhere, and has no limit."""
    size, mentions = len(links), links.column_sizes()
    share = mentions / max(int(np.count_nonzero(links.sizes())), 1)
    favoured = np.where((share > _FAVOURITE) & (mentions >= _SHOWN), size, mentions)
    return np.maximum(favoured, max(_MAX_SHARE * size, _MIN_LIMIT)).astype(np.int64)
