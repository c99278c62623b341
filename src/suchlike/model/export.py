"""Whole tables of results, as a frame, a file, or one table of a database."""

from collections.abc import Callable

import polars as pl

from suchlike.core.csr import CSR
from suchlike.core.errors import InputError, suggestion
from suchlike.data import sinks
from suchlike.model import recommendations, shelves
from suchlike.model.contents import Contents
from suchlike.model.result_schema import COLUMNS, What
from suchlike.model.rules import CompiledRules

_LISTS: dict[str, Callable[[Contents, int, CompiledRules, int | None], CSR]] = {
    "items": shelves.for_all,
    "users": lambda contents, n, _, threads: contents.scorers.users.top_k(n, threads=threads),
    "recommendations": recommendations.for_everyone,
}
_TABLE_NAMES = {"items": "similar_items", "users": "similar_users"}


def to_frame(
    contents: Contents, what: What, n: int, plan: CompiledRules, threads: int | None
) -> pl.DataFrame:
    check_what(what)
    queries = (contents.items if what == "items" else contents.users).texts.to_series()
    if queries.is_empty():
        raise InputError("These events name no users, only baskets. Export the items instead.")
    answers = contents.items.texts.to_series() if what == "recommendations" else queries
    return frame_of(what, queries, answers, _LISTS[what](contents, n, plan, threads))


def check_what(what: str) -> None:
    if what not in COLUMNS:
        known = ", ".join(COLUMNS)
        raise InputError(f"what must be one of {known}, not {what!r}.{suggestion(what, COLUMNS)}")


def frame_of(what: What, queries: pl.Series, answers: pl.Series, lists: CSR) -> pl.DataFrame:
    columns = (
        queries.gather(lists.row_of_entries()),
        pl.Series(lists.position_of_entries() + 1, dtype=pl.Int32),
        answers.gather(lists.indices),
        pl.Series(lists.values_or_ones()),
    )
    return pl.DataFrame(dict(zip(COLUMNS[what], columns, strict=True)))


def write(
    frame: pl.DataFrame, destination: sinks.Destination, what: What, table: str | None, force: bool
) -> None:
    name, key = _TABLE_NAMES.get(what, what), frame.columns[:2]
    private = what != "items"
    sinks.write(frame, destination, table=table or name, key=key, private=private, force=force)
