"""Brings a model's table of neighbours up to date, exactly, by searching only where it must.

Under many measures, a pair's score depends on the events of its two items alone. An unchanged
item's new list is then its old one, with the changed items scored afresh. That is certain down to
the old list's last score, below which nothing was stored. A list with fewer than k certain places
is searched again, so a large model keeps a few spare neighbours past each k.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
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
from suchlike.data.buffer import gather
from suchlike.data.matrices import weighting
from suchlike.data.matrices.interactions import Interactions, outsized
from suchlike.engine import Signal
from suchlike.engine.results import Lists
from suchlike.engine.statistics import row_products
from suchlike.measures import InteractionMatrix, MeasureConfig
from suchlike.model.format import ModelFile
from suchlike.training.updating.changes import GONE, changed_items, inverse, renumbering

# The names in a formula that only the pair's own events decide.
_OF_THE_PAIR = re.compile(r"[abcpq]|dot|xx|yy|(sum|abs)_[xy]|sum_min|co_(xx?|yy?)")
_MOST_CHANGED = 0.2  # the share of the entries in changed items above which a search is quicker
_LARGE = 1 << 24  # entries, from which the search takes most of a fit
_UNSURE = -1


def with_spares(measure: MeasureConfig, objects: InteractionMatrix, k: int) -> int:
    """How long the lists should be, for a later update's sake."""
    is_of_use = len(objects.rows.indices) >= _LARGE and _can_be_patched(measure, objects.rows)
    return k + is_of_use * (k // 16 + 2)


def split(lists: CSR, k: int) -> tuple[CSR, CSR]:
    """The first k of each list, in the same memory, and the spare ones."""
    first = lists.sizes().clip(max=k)
    spare = lists.runs(lists.indptr[:-1] + first, lists.sizes() - first)
    room = Lists(lists.indptr, first[None], lists.indices[None], lists.values_or_ones()[None])
    return room.packed(0, lists.width), spare


def updated_neighbors(
    file: ModelFile, ids: Mapping[str, Array], interactions: Interactions, threads: int, depth: int
) -> CSR | None:
    """The file's `baskets` for the new events, up to `depth` long; None if all must be searched.

    `ids` has the packed "users" and "items" of those events.
    """
    objects = interactions.anonymous
    config, stored, sizes = file.knn_config("baskets"), file.archive.arrays, objects.rows.sizes()
    measure, counts = config.similarity, file.counts
    if not (counts.users and file.metadata.cleans_events):
        return None
    most = _MOST_CHANGED * sizes.sum() / (1 if file.spare else 4)  # then many more lists run short
    items = renumbering(stored, ids, "items", counts.items_with_events)
    earlier = inverse(items, len(objects))
    # This much is known before the old histories are read.
    if sizes[file.popularity[earlier] != interactions.popularity()].sum() > most:
        return None
    if not _can_be_patched(measure, objects.rows):
        return None
    new = interactions.usual_histories
    new = new.with_values(None) if measure.counts_presence else new
    users = renumbering(stored, ids, "users", counts.users)
    old = _usual_histories(file, measure)
    changed = changed_items(old, file.histories.parts(), new, users, items, threads)
    if sizes[changed].sum() > most:
        return None
    signal = measure.fit(objects.twin())
    tables = [table for table in (file.baskets, file.spare) if table is not None]
    return patched(tables, items, changed, signal, sizes, config.k or file.k, depth, threads)


def patched(
    tables: list[StoredCSR],
    items: NDArray[np.int32],
    changed: NDArray[np.bool_],
    signal: Signal,
    popularity: Integers,
    k: int,
    depth: int,
    threads: int,
) -> CSR:
    """The first k or more of each list in `signal.top_k(depth)`.

    End to end, the `tables` hold the like from before some items changed.
    """
    size = len(changed)
    kept = np.where(np.append(changed, True)[items], np.int32(GONE), items)
    found = signal.top_k(depth, None, changed, threads) if changed.any() else CSR.blank(size, size)
    stored = np.append(sum(np.diff(table.indptr[:]) for table in tables), 0)[inverse(items, size)]
    most = np.where(changed | (stored >= k), size, stored + found.sizes())
    lists = Lists.of(most.clip(max=depth), 1)

    def merge(rows: NDArray[np.int32], old: CSR, new: CSR) -> None:
        before = old.indptr, gather(kept, old.indices), old.values_or_ones()
        after = new.indptr, new.indices, new.values_or_ones()
        _merge(rows, *before, *after, popularity, k, depth, lists)

    def merge_part(part: tuple[int, int]) -> None:
        merge(kept[slice(*part)], reduce(_joined, (table.part(*part) for table in tables)), found)

    pool.run(merge_part, tables[0].parts(), threads)
    is_open = changed | (lists.sizes[0] == _UNSURE)
    if len(rows := np.flatnonzero(is_open).astype(np.int32)):
        found = spaced(signal.top_k(depth, rows, None, threads), is_open, size)
        merge(rows, CSR.blank(len(rows), size), found)
    return lists.packed(0, size)


def _joined(first: CSR, rest: CSR) -> CSR:
    ends = first.indptr[1:].repeat(rest.sizes())
    values = np.insert(first.values_or_ones(), ends, rest.values_or_ones())
    indices = np.insert(first.indices, ends, rest.indices)
    return CSR(first.indptr + rest.indptr, indices, values, first.width)


def _usual_histories(file: ModelFile, measure: MeasureConfig) -> Callable[[int, int], CSR]:
    """Gives ranges of the rows that the stored table was found from."""
    rows, options, limit = file.histories, file.options.events, file.counts.items_with_events
    if measure.counts_presence:
        rows = replace(rows, values=None)
    if options.guards_sizes:
        _, limit = outsized(np.bincount(np.diff(rows.indptr[:])), "user", limit, options)
    return lambda start, stop: weighting.emptied(rows.part(start, stop), limit)


def _can_be_patched(measure: MeasureConfig, rows: CSR) -> bool:
    if not _is_of_the_pair(measure):
        return False
    if measure.counts_presence or (values := rows.values) is None:
        return True
    # Unless float32 holds every sum exactly, its last digit depends on how it was searched.
    largest = row_products(rows, values, values).max(initial=0)
    return any(largest <= 2**24 * step**2 and Narrowed.of(values, step) for step in (0.5, 1))


def _is_of_the_pair(measure: MeasureConfig) -> bool:
    declared = measure.declaration
    if declared.build or declared.weight != "r" or measure.normalize or measure.mutual:
        return False
    names = re.findall(r"\b[A-Za-z_]\w*+(?!\s*\()", declared.formula)
    return all(name in measure.params or _OF_THE_PAIR.fullmatch(name) for name in names)


@kernel
def _merge(
    rows: NDArray[Any],
    old_indptr: NDArray[Any],
    old_items: NDArray[Any],
    old_scores: NDArray[Any],
    indptr: NDArray[Any],
    items: NDArray[Any],
    scores: NDArray[Any],
    popularity: NDArray[Any],
    k: int,
    depth: int,
    lists: Lists,
) -> None:
    """Merges each row's old list, less what is GONE, with its new one. Ties go as ever."""
    for place, row in enumerate(rows):
        if row == GONE:
            continue
        old, old_end = old_indptr[place], old_indptr[place + 1]
        new, end, size = indptr[row], indptr[row + 1], 0
        was_cut = old_end - old >= k
        best, best_scores = at(lists.candidates, lists.room[row]), at(lists.scores, lists.room[row])
        while size < depth:
            while old < old_end and old_items[old] == GONE:
                old += 1
            if old == old_end and (new == end or (was_cut and scores[new] <= old_scores[old - 1])):
                break
            is_new = old == old_end
            if new < end and not is_new:
                ours, theirs = items[new], old_items[old]
                is_new = scores[new] > old_scores[old]
                if scores[new] == old_scores[old]:
                    is_new = popularity[ours] + (ours < theirs) > popularity[theirs]
            if is_new:
                best[size], best_scores[size], new = items[new], scores[new], new + 1
            else:
                best[size], best_scores[size], old = old_items[old], old_scores[old], old + 1
            size += 1
        at(lists.sizes, 0)[row] = _UNSURE if was_cut and size < k else size
