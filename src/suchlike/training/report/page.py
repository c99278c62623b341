"""Gathers what the report shows. The template draws it, and escapes all text."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError
from suchlike.core.storage import check_writable, replacing
from suchlike.data.dataset import UNKNOWN, Dataset, positions
from suchlike.data.matrices.interactions import Interactions
from suchlike.measures import MeasureConfig
from suchlike.model import Model
from suchlike.model.format import BLEND, NEXT_ITEMS, USER_RANKER
from suchlike.recommenders.features.plain_names import plain_name
from suchlike.training.report.overview import overviews
from suchlike.training.tuning.leaderboard import Leaderboard

_SIDE_BY_SIDE = 4
# An item that people know, but not the very top, which is often postage or the like.
_EXAMPLE_RANK = 9
_HEADINGS = {
    BLEND: "The blend for shelves",
    NEXT_ITEMS: "The ranker for recommendations",
    USER_RANKER: "The second stage for recommendations",
    "together": "The blend for items bought together",
}


def check_report_destination(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end its name with .html, not {path.name}.")


def write_report(path: Path, page: str) -> None:
    with replacing(path, private=False) as file:
        file.write(page.encode())


def of_model(model: Model, *, names_columns: bool = True, threads: int | None = None) -> str:
    """Without `names_columns`, it leaves out all that could name a column of the catalogue."""
    file, metadata = model.file, model.file.metadata
    item = int(np.argsort(-file.popularity, kind="stable")[min(_EXAMPLE_RANK, file.size - 1)])
    id = file.items.texts[item]
    shelf = [model.title(match.id) or match.id for match in model.similar(id, min(10, file.k))]
    columns: list[dict[str, Any]] = [{"title": "The shelf", "role": "chosen", "names": shelf}]
    if (board := metadata.leaderboards.get("shelves")) and not file.shelves_only:
        interactions = model.recommenders.interactions
        others = _by_measures(file.dataset, interactions, board, item, thread_count(threads))
        # Without a blend, the chosen measure's list is the shelf itself.
        others = [each for each in others if file.has_blend or each["role"] != "chosen"]
        columns += [each | {"role": "baseline"} for each in others if each["role"]]
    learned = {
        _HEADINGS.get(name, name.capitalize()): result
        for name, result in metadata.validation.items()
    }
    serves = {
        "shelves": not file.has_blend,
        "recommendations": metadata.measures["recommendations"].description.startswith(
            str(file.knn_config("recommendations"))
        ),
    }
    return _render(
        counts=file.counts._asdict(),
        overviews=list(overviews(model, names_columns=names_columns)),
        is_update=metadata.is_update,
        boards=metadata.leaderboards,
        overruled=[purpose for purpose, is_serving in serves.items() if not is_serving],
        learned=learned if names_columns else {},
        example={"name": model.title(id) or id, "columns": columns},
    )


def of_comparison(
    dataset: Dataset,
    interactions: Interactions,
    boards: Mapping[str, Leaderboard],
    example: str | None,
    threads: int,
) -> str:
    events, shown = dataset.events, None
    if board := boards.get("shelves"):
        sizes = interactions.by_basket.rows.sizes()
        item = int(np.argsort(-sizes, kind="stable")[min(_EXAMPLE_RANK, len(sizes) - 1)])
        if example is not None:
            item = int(positions(pl.Series([example], dtype=pl.String), events.items)[0])
            if item == UNKNOWN:
                raise InputError(f"--example names an item with events, and {example!r} has none.")
        columns = _by_measures(dataset, interactions, board, item, threads)
        shown = {"name": _names(dataset)[item], "columns": columns}
    counts = {"events": len(events), "users": len(events.users), "items": len(dataset.items)}
    return _render(counts=counts, boards=boards, example=shown)


def _render(**values: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("suchlike.training.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["plain"] = plain_name
    defaults = {"overviews": [], "is_update": False, "overruled": [], "learned": {}}
    return templates.get_template("report.html").render(defaults | values)


def _by_measures(
    dataset: Dataset, interactions: Interactions, board: Leaderboard, item: int, threads: int
) -> list[dict[str, Any]]:
    """One item's shelf under each leading measure, and under the cosine baseline."""
    standings = [standing for standing in board["standings"] if standing["similarity"]]
    shown = sorted(standings, key=lambda standing: not standing["role"])[:_SIDE_BY_SIDE]
    columns = []
    for standing in sorted(shown, key=standings.index):
        measure = MeasureConfig(**standing["similarity"]).fit(interactions.by_basket)
        shelf = measure.top_k(board["cut"], np.array([item]), threads=threads)
        names = _names(dataset).gather(shelf.indices).to_list()
        title = f"Events alone: {standing['name']}"
        columns.append({"title": title, "role": standing["role"], "names": names})
    return columns


def _names(dataset: Dataset) -> pl.Series:
    return dataset.items["title"].fill_null(dataset.items["item"])
