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
from suchlike.data.interactions import Interactions
from suchlike.evaluation.validation import ValidationResult
from suchlike.measures import MeasureConfig
from suchlike.model.format import BLEND, NEXT_ITEMS
from suchlike.model.options import FitOptions
from suchlike.training.tuning.leaderboard import Leaderboard

_SIDE_BY_SIDE = 4
_HEADINGS = {BLEND: "The blend for shelves", NEXT_ITEMS: "The ranker for recommendations"}


def check_report_destination(path: Path) -> None:
    check_writable(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The report is a web page, so end its name with .html, not {path.name}.")


def write_report(
    path: Path,
    inputs: Dataset,
    request: FitOptions,
    boards: Mapping[str, Leaderboard],
    **extras: Any,
) -> None:
    page = render(inputs, request, boards, **extras)
    with replacing(path, private=False) as file:
        file.write(page.encode())


def render(
    inputs: Dataset,
    request: FitOptions,
    boards: Mapping[str, Leaderboard],
    *,
    validation: Mapping[str, ValidationResult] | None = None,
    example: str | None = None,
    threads: int | None = None,
) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("suchlike.training.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shelves = boards.get("shelves")
    return templates.get_template("report.html").render(
        events=len(inputs.events),
        users=len(inputs.events.users),
        items=len(inputs.items),
        boards=boards,
        learned={_HEADINGS.get(name, name): result for name, result in (validation or {}).items()},
        example=shelves and _side_by_side(inputs, request, shelves, example, thread_count(threads)),
    )


def _side_by_side(
    inputs: Dataset, request: FitOptions, board: Leaderboard, id: str | None, threads: int
) -> dict[str, Any]:
    """One item's shelf under each leading measure, and under the cosine baseline."""
    items = Interactions(inputs.events, request.events, threads).by_basket
    # By default an item that people know, but not the very top, which is often postage or the like.
    item = int(np.argsort(-items.rows.sizes(), kind="stable")[min(9, len(items) - 1)])
    if id is not None:
        item = int(positions(pl.Series([id], dtype=pl.String), inputs.events.items)[0])
        if item == UNKNOWN:
            raise InputError(f"--example names an item with events, and {id!r} has none.")
    names = inputs.items["title"].fill_null(inputs.items["item"])
    standings = [standing for standing in board["standings"] if standing["similarity"]]
    shown = sorted(standings, key=lambda standing: not standing["role"])[:_SIDE_BY_SIDE]
    columns = []
    for standing in sorted(shown, key=standings.index):
        shelf = (
            MeasureConfig(**standing["similarity"])
            .fit(items)
            .top_k(board["cut"], np.array([item]), threads=threads)
        )
        columns.append({"standing": standing, "names": names.gather(shelf.indices).to_list()})
    return {"name": names[item], "columns": columns}
