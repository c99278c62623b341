"""Lays the results of a fit out as the sections of a model. See docs/model-format.md."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from suchlike.choosing.choice import Choice
from suchlike.choosing.matrices import Matrices
from suchlike.choosing.request import Request
from suchlike.measures import Recipe
from suchlike.model.inputs import Inputs, pack_labels
from suchlike.model.model import Model
from suchlike.model.sources import pack_catalog, pack_events
from suchlike.model.stored_rows import pack_rows
from suchlike.rows import Rows
from suchlike.storage import Archive, pack_texts


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables:
    """Neighbours, best first. Several are often the very same object, which is stored once."""

    shelves: Rows
    baskets: Rows
    recommendations: Rows | None  # of items, or of users; None if no user is kept


def assemble(
    inputs: Inputs, matrices: Matrices, request: Request, choice: Choice, tables: Tables
) -> Model:
    events, items = inputs.events, inputs.items
    arrays = pack_texts("items", items["item"])
    if items["title"].count():
        arrays |= pack_texts("titles", items["title"])
    arrays["popularity"] = matrices.items.rows.sizes()
    arrays |= pack_rows("shelves", tables.shelves)
    if tables.baskets is not tables.shelves:
        arrays |= pack_rows("baskets", tables.baskets)
    if inputs.catalog is not None:
        arrays |= pack_catalog(inputs.catalog)
    if inputs.labels is not None:
        arrays |= pack_labels(inputs.labels)
    if tables.recommendations is not None:
        arrays |= pack_rows("histories", matrices.histories) | pack_events(events)
        if tables.recommendations is not tables.baskets:
            arrays |= pack_rows("recommendations", tables.recommendations)
        if (similarity := choice.recommendations.similarity).normalize:
            arrays["weights"] = similarity.values_of(matrices.users).values_or_ones()

    facts = {
        "counts": {
            "events": len(events),
            "users": len(events.users),
            "items": len(items),
            "items_with_events": len(events.items),
            "items_with_shelves": int(np.count_nonzero(tables.shelves.sizes())),
            "items_in_catalog": len(inputs.catalog or ()),
            "labels": len(inputs.labels or ()),
        },
        "values": events.kind,
        "k": request.k,
        "request": asdict(request),
        "shelves": _record(Recipe(choice.shelves), by_basket=matrices.has_baskets),
        "recommendations": _record(choice.recommendations, by_basket=not matrices.has_users),
        "baskets": _record(choice.baskets, by_basket=not matrices.has_users),
        "similar_users": _record(Recipe(choice.similar_users, by="users"), by_basket=False),
        "leaderboards": choice.leaderboards,
    }
    return Model(Archive(facts, {**arrays}))


def _record(recipe: Recipe, *, by_basket: bool) -> dict[str, Any]:
    return asdict(recipe) | {
        "description": f"{recipe}, by basket" if by_basket else str(recipe),
        "by_basket": by_basket,
        "uses_values": not recipe.similarity.counts_presence,
    }
