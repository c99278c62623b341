"""Lays the results of a fit out as the sections of a model. See docs/model-format.md."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import Catalog, Events
from suchlike.measures import Similarity
from suchlike.model.model import Model
from suchlike.model.sources import pack_catalog, pack_events
from suchlike.model.stored_rows import pack_rows
from suchlike.rows import Rows
from suchlike.storage import Archive, pack_texts


@dataclass(frozen=True, kw_only=True)
class Choice:
    """How things are compared, for each kind of question."""

    shelves: Similarity
    recommendations: Similarity
    similar_users: Similarity


@dataclass(frozen=True, kw_only=True, eq=False)
class Tables:
    """What a fit works out from the events."""

    k: int
    histories: Rows  # users by items
    shelves: Rows  # each item's k nearest
    recommendations: Rows  # likewise, and often the very same object
    popularity: NDArray[np.int64]  # the people who took each item


def assemble(
    events: Events, catalog: Catalog | None, choice: Choice, tables: Tables, *, shelves_only: bool
) -> Model:
    items = _all_items(events, catalog)
    arrays = pack_texts("items", items["item"])
    if items["title"].count():
        arrays |= pack_texts("titles", items["title"])
    arrays["popularity"] = tables.popularity
    arrays |= pack_rows("shelves", tables.shelves)
    if tables.recommendations is not tables.shelves:
        arrays |= pack_rows("recommendations", tables.recommendations)
    if catalog is not None:
        arrays |= pack_catalog(catalog)
    if not shelves_only:
        arrays |= pack_rows("histories", tables.histories) | pack_events(events)

    facts = {
        "counts": {
            "events": len(events),
            "users": len(events.users),
            "items": len(items),
            "items_with_events": len(events.items),
            "items_with_shelves": int(np.count_nonzero(tables.shelves.sizes())),
            "items_in_catalog": 0 if catalog is None else len(catalog),
        },
        "values": events.kind,
        "k": tables.k,
        "shelves": _record(choice.shelves, by_basket=events.basket is not None),
        "recommendations": _record(choice.recommendations, by_basket=events.users.is_empty()),
        "similar_users": _record(choice.similar_users, by_basket=False),
    }
    return Model(Archive(facts, {**arrays}))


def _all_items(events: Events, catalog: Catalog | None) -> pl.DataFrame:
    """Ids and titles: of the items with events, then of those that only the catalogue names."""
    items = _titled(events)
    if catalog is None:
        return items
    listed = _titled(catalog)
    both = [items, listed.join(items, on="item", how="anti", maintain_order="left")]
    return pl.concat(both).update(listed, on="item")


def _titled(source: Events | Catalog) -> pl.DataFrame:
    titles = pl.lit(None, pl.String) if source.titles is None else source.titles
    return source.items.to_frame("item").with_columns(title=titles)


def _record(similarity: Similarity, *, by_basket: bool) -> dict[str, Any]:
    return {
        "similarity": asdict(similarity),
        "description": f"{similarity}, by basket" if by_basket else str(similarity),
        "by_basket": by_basket,
        "uses_values": not similarity.counts_presence,
    }
