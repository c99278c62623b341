"""Finds the shelves of similar items that most need a person's look."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np

from suchlike.core.csr import CSR, Integers
from suchlike.data import DAY
from suchlike.model import Model
from suchlike.model.format import ModelFile
from suchlike.model.shelves import SHELVES

PLACES = 10  # of a shelf, that a site usually shows
_MAX_SHELVES = 50_000
_LISTED, _EXAMPLES = 48, 3
_HUB = 5  # times the average number of shelves that an item is on
_UNSOLD_DAYS = 90
_BESTSELLING = 0.1  # of the items
_MUTUAL_DEPTH, _MIN_MUTUAL = 50, 0.3


class Finding(TypedDict):
    id: str
    count: int  # of its matches; of its mutual matches; or of the shelves that it is on
    on: list[str]  # the most popular of those shelves


class Check(TypedDict):
    total: int
    worst: list[Finding]


class Health(TypedDict):
    shelves: int  # that were examined: all, or those of the most popular items
    places: int
    unsold_days: int
    checks: dict[str, Check]  # only those that the model has the data for


def examine(model: Model, rules: Mapping[str, Any]) -> Health:
    """The shelves as they are served, under the model's rules and these."""
    file, places = model.file, min(PLACES, model.file.k, model.file.size - 1)
    owners = np.argsort(-file.popularity, kind="stable")[:_MAX_SHELVES]
    _, shelves = model.lists(SHELVES["similar"], owners, max(places, 1), rules, 1)
    sizes, holders = shelves.sizes(), shelves.transposed()

    def of_shelves(rows: Integers, counts: Integers) -> Check:
        ids = file.items.texts.take(owners[rows[:_LISTED]].tolist())
        worst = [
            Finding(id=id, count=int(counts[row]), on=[])
            for id, row in zip(ids, rows, strict=False)
        ]
        return {"total": len(rows), "worst": worst}

    def of_items(is_found: np.ndarray) -> Check:
        items = np.flatnonzero(is_found)
        worst = []
        for item in items[np.argsort(-appearances[items], kind="stable")][:_LISTED].tolist():
            rows = np.sort(holders.row(item)[0])
            on = file.items.texts.take(owners[rows[:_EXAMPLES]].tolist())
            worst.append(Finding(id=file.items.texts[item], count=len(rows), on=on))
        return {"total": len(items), "worst": worst}

    appearances = holders.sizes()
    average = appearances.sum() / max(np.count_nonzero(appearances), 1)
    checks = {
        "empty": of_shelves(np.flatnonzero(sizes == 0), sizes),
        "short": of_shelves(np.flatnonzero((sizes > 0) & (sizes < places)), sizes),
        "hubs": of_items(appearances > _HUB * average),
    }
    if (last := file.last_sold) is not None:
        # An item that has never sold may be new.
        is_stale = (last < last.max() - _UNSOLD_DAYS * DAY) & (file.popularity > 0)
        checks["dead_stock"] = of_items(is_stale & (appearances > 0))
    if file.counts.events:
        top = np.arange(min(int(_BESTSELLING * file.counts.items_with_events), len(owners)))
        mutual = _mutual_matches(file, owners[top], shelves.take(top))
        checks["weak"] = of_shelves(np.flatnonzero(mutual < _MIN_MUTUAL * sizes[top]), mutual)
    return {"shelves": len(owners), "places": places, "unsold_days": _UNSOLD_DAYS, "checks": checks}


def _mutual_matches(file: ModelFile, owners: Integers, shelves: CSR) -> Integers:
    """How many of each item's matches list it in turn. Scores cannot be compared across shelves."""
    rows, back = shelves.row_of_entries(), file.shelves.take(shelves.indices, _MUTUAL_DEPTH)
    entries = back.row_of_entries()
    is_owner = back.indices == owners[rows[entries]]
    return np.bincount(rows[entries[is_owner]], minlength=len(owners))
