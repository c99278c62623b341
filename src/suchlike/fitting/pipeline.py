"""The steps of a fit, in order."""

from collections.abc import Mapping
from typing import Any

from suchlike import progress
from suchlike.compiled.pool import thread_count
from suchlike.data import Catalog, Events, Source, read_catalog, read_events
from suchlike.errors import InputError, whole_number
from suchlike.fitting import summary
from suchlike.fitting.choice import choose
from suchlike.measures import Objects, Similarity
from suchlike.model import Model
from suchlike.model.assembly import Choice, Tables, assemble
from suchlike.rows import Rows


def fit(
    events: Source,
    *,
    catalog: Source | None = None,
    measure: str | None = None,
    params: Mapping[str, float] | None = None,
    binary: bool = False,
    shrink: float = 0.0,
    min_overlap: int | None = None,
    k: int = 100,
    shelves_only: bool = False,
    threads: int | None = None,
    **layout: Any,
) -> Model:
    """Find the k nearest items of every item in an event log.

    Args:
        events: Who took what: files, a folder, "-" for stdin, a frame or a SciPy matrix.
        catalog: One row for each item, in any of the same forms. It gives the titles.
        measure: The name of a measure, applied to the values as they are. By default, cosine on
            presence, listing only the pairs that two or more people share.
        params: The measure's own parameters.
        binary: Count every value as 1.
        shrink: Damp the scores of pairs that have little in common.
        min_overlap: List only the pairs that this many people share.
        k: How many neighbours to keep for each item.
        shelves_only: Leave user ids and their histories out of the model.
        threads: By default, all cores. It never changes a result.
        **layout: Overrides of the guesses about the events (`user="buyer"`, `basket=3`,
            `separator=";"`) and about the catalogue (`catalog_item="sku"`).
    """
    k, threads = whole_number(k, name="k"), thread_count(threads)
    choice = choose(
        measure=measure, params=params or {}, binary=binary, shrink=shrink, min_overlap=min_overlap
    )
    log, listing = _read(events, catalog, layout)
    tables = _rank(log, choice, k, threads)
    model = assemble(log, listing, choice, tables, shelves_only=shelves_only)
    progress.note(summary.of_fit(model, log, tables.popularity))
    return model


def _read(
    events: Source, catalog: Source | None, layout: dict[str, Any]
) -> tuple[Events, Catalog | None]:
    of_catalog = {
        name.removeprefix("catalog_"): layout.pop(name)
        for name in list(layout)
        if name.startswith("catalog_")
    }
    if catalog is None and (given := [n for n in of_catalog if of_catalog[n] is not None]):
        raise InputError(f"--catalog-{given[0]} describes a catalogue. Name one with --catalog.")
    # The catalogue is the smaller, so a fault in it shows before the long read.
    listing = None if catalog is None else read_catalog(catalog, **of_catalog)
    log = read_events(events, **layout)
    progress.note("\n".join(log.notes))
    if listing is not None:
        progress.note("\n".join([*listing.notes, summary.of_join(log, listing)]))
    return log, listing


def _rank(events: Events, choice: Choice, k: int, threads: int) -> Tables:
    """Shelves come from baskets where there are any, and recommendations from people."""
    histories = events.by_user()
    rows, owners = (histories, None) if events.basket is None else events.by_basket()
    items = shelved = Objects.from_columns(rows, owners, threads)
    if events.basket is not None and not events.users.is_empty():
        items = Objects.from_columns(histories, threads=threads)

    def nearest(similarity: Similarity, among: Objects) -> Rows:
        return similarity.among(among).top_k(min(k, len(among)), threads=threads)

    shelves = recommendations = nearest(choice.shelves, shelved)
    if items is not shelved or choice.recommendations != choice.shelves:
        recommendations = nearest(choice.recommendations, items)
    return Tables(
        k=k,
        histories=histories,
        shelves=shelves,
        recommendations=recommendations,
        popularity=items.rows.sizes(),
    )
