"""Joins a fit's keywords with those of its settings file."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from suchlike.core.options import declared
from suchlike.core.urls import as_url
from suchlike.data import Source
from suchlike.data.reading.layout import LayoutKeywords
from suchlike.data.reading.queries import DatabaseQuery, with_queries
from suchlike.model.config import read_config
from suchlike.model.options import FitKeywords, FitOptions, check_names
from suchlike.model.rules import Rules

LAYOUT = [*declared(LayoutKeywords)]


def queried(keywords: Any, events: Any, **others: Source | None) -> list[Any]:
    """The sources, with each database joined to its query. The queries leave `keywords`."""
    config = keywords.get("config")
    return with_queries(keywords, read_config(Path(config))[0] if config else {}, events, **others)


def read_options(
    keywords: Mapping[str, Any], catalog: Source | None, labels: Source | None
) -> tuple[FitOptions, Source | None, Source | None]:
    """The options, the catalogue and the labels. A keyword comes before the `config` file."""
    given: dict[str, Any] = {"catalog": catalog, "labels": labels, **keywords}
    given = {name: value for name, value in given.items() if value is not None}
    rules = Rules.of(given.get("rules", {})).as_table()
    if "config" in given:
        from_file, more = read_config(Path(given.pop("config")))
        given, rules = from_file | given, more.as_table() | rules
    catalog, labels = given.pop("catalog", None), given.pop("labels", None)
    check_names(given, FitKeywords)
    if isinstance(catalog, DatabaseQuery) and not as_url(catalog.database):
        given.setdefault("image_folder", Path(catalog.database).parent)
    if isinstance(catalog, (str, PathLike)) and catalog != "-" and not as_url(catalog):
        given.setdefault(
            "image_folder", catalog if Path(catalog).is_dir() else Path(catalog).parent
        )
    return FitOptions.from_table(given | {"rules": rules}), catalog, labels
