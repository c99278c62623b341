"""Brings a model's table of neighbours up to date, exactly, by searching only where it must.

Under many measures, a pair's score depends on the events of its two items alone. An unchanged
item's new list is then its old one, with the changed items scored afresh. If that lets the list's
last score fall, some item that was not stored may now belong in it, and it is searched again.
"""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suchlike.core.compiled import pool
from suchlike.core.compiled.kernel import kernel
from suchlike.core.compiled.simd import at
from suchlike.core.csr import CSR, Integers, spaced
from suchlike.core.storage import Array
from suchlike.core.storage.narrowed import Narrowed
from suchlike.core.storage.stored_csr import StoredCSR
from suchlike.data.matrices import weighting
from suchlike.data.matrices.interactions import Interactions, outsized
from suchlike.engine import Signal
from suchlike.engine.results import Lists
from suchlike.measures import MeasureConfig
from suchlike.model.format import ModelFile
from suchlike.training.updating.changes import GONE, changed_items, inverse, renumbering

# The names in a formula that only the pair's own events decide.
_OF_THE_PAIR = re.compile(r"[abcpq]|dot|xx|yy|(sum|abs)_[xy]|sum_min|co_(xx?|yy?)")
_MOST_CHANGED = 0.1  # the share of the entries in changed items above which a search is quicker
_UNSURE = -1


def updated_neighbors(
    file: ModelFile, ids: Mapping[str, Array], interactions: Interactions, threads: int
) -> CSR | None:
    """The file's `baskets`, for the new events; None if all must be searched.

    `ids` has the packed "users" and "items" of those events.
    """
    objects = interactions.anonymous
    config, stored, sizes = file.knn_config("baskets"), file.archive.arrays, objects.rows.sizes()
    measure, counts, most = config.similarity, file.counts, _MOST_CHANGED * sizes.sum()
    if not (counts.users and file.metadata.cleans_events and _is_of_the_pair(measure)):
        return None
    items = renumbering(stored, ids, "items", counts.items_with_events)
    earlier = inverse(items, len(objects))
    # This much is known before the old histories are read.
    if sizes[file.popularity[earlier] != interactions.popularity()].sum() > most:
        return None
    new = interactions.usual_histories
    old = _copy(file.histories, counts.items_with_events)
    if measure.counts_presence:
        old, new = old.with_values(None), new.with_values(None)
    elif new.values is not None and Narrowed.of(new.values, 0.5) is None:
        return None  # the last digit of a sum would depend on how it was searched
    if (options := file.options.events).guards_sizes:
        _, limit = outsized(np.bincount(old.sizes()), "user", old.width, options)
        old = weighting.emptied(old, limit)
    users = renumbering(stored, ids, "users", counts.users)
    changed = changed_items(old, new, users, items, threads)
    del old
    if sizes[changed].sum() > most:
        return None
    table, k = _copy(file.baskets, counts.items_with_events), config.k or file.k
    return patched(table, items, changed, measure.fit(objects.twin()), sizes, k, threads)


def patched(
    table: CSR,
    items: NDArray[np.int32],
    changed: NDArray[np.bool_],
    signal: Signal,
    popularity: Integers,
    k: int,
    threads: int,
) -> CSR:
    """`signal.top_k(k)`, from the `table` that it gave before some items changed."""
    size, earlier = len(changed), inverse(items, len(changed))
    found = signal.top_k(k, None, changed, threads) if changed.any() else CSR.blank(size, size)
    most = np.append(table.sizes(), 0)[earlier] + found.sizes()
    lists = Lists.of(np.where(changed, min(k, size), most.clip(max=k)), 1)
    kept = np.where(np.append(changed, True)[items], np.int32(GONE), items)

    def merge(rows: Integers, earlier: NDArray[np.int32], found: CSR) -> None:
        sides = [(each.indptr, each.indices, each.values_or_ones()) for each in (table, found)]
        given = *sides[0], earlier, kept, *sides[1], popularity, k, lists
        pool.run(lambda some: _merge(some, *given), np.array_split(rows, 4 * threads), threads)

    merge(np.flatnonzero(~changed), earlier, found)
    is_open = changed | (lists.sizes[0] == _UNSURE)
    if len(rows := np.flatnonzero(is_open)):
        found = spaced(signal.top_k(k, rows, None, threads), is_open, size)
        merge(rows, np.full(size, GONE, np.int32), found)
    return lists.packed(0, size)


def _is_of_the_pair(measure: MeasureConfig) -> bool:
    declared = measure.declaration
    if declared.build or declared.weight != "r" or measure.normalize or measure.mutual:
        return False
    names = re.findall(r"\b[A-Za-z_]\w*+(?!\s*\()", declared.formula)
    return all(name in measure.params or _OF_THE_PAIR.fullmatch(name) for name in names)


def _copy(rows: StoredCSR, width: int) -> CSR:
    """Unlike `whole`, it is not kept for as long as the file is open."""
    values = None if rows.values is None else rows.values.astype(np.float32)
    return CSR(rows.indptr[:], rows.indices.astype(np.int32), values, width)


@kernel
def _merge(
    rows: NDArray[Any],
    old_indptr: NDArray[Any],
    old_items: NDArray[Any],
    old_scores: NDArray[Any],
    earlier: NDArray[Any],
    kept: NDArray[Any],
    indptr: NDArray[Any],
    items: NDArray[Any],
    scores: NDArray[Any],
    popularity: NDArray[Any],
    k: int,
    lists: Lists,
) -> None:
    """Merges each row's old list, less what has changed, with its new one. Ties go as ever."""
    for row in rows:
        new, end, old, old_end, size = indptr[row], indptr[row + 1], 0, 0, 0
        if earlier[row] != GONE:
            old, old_end = old_indptr[earlier[row]], old_indptr[earlier[row] + 1]
        was_cut = old_end - old == k
        best, best_scores = at(lists.candidates, lists.room[row]), at(lists.scores, lists.room[row])
        while size < k:
            while old < old_end and kept[old_items[old]] == GONE:
                old += 1
            if old == old_end:
                if was_cut and (new == end or scores[new] <= old_scores[old_end - 1]):
                    size = _UNSURE
                if new == end or size == _UNSURE:
                    break
            is_new = old == old_end
            if new < end and not is_new:
                ours, theirs = items[new], kept[old_items[old]]
                is_new = scores[new] > old_scores[old]
                if scores[new] == old_scores[old]:
                    is_new = popularity[ours] + (ours < theirs) > popularity[theirs]
            if is_new:
                best[size], best_scores[size], new = items[new], scores[new], new + 1
            else:
                best[size], best_scores[size], old = kept[old_items[old]], old_scores[old], old + 1
            size += 1
        at(lists.sizes, 0)[row] = size
