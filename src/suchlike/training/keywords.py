"""Sorts a fit's keywords, and those of its settings file, into what each step needs."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from suchlike.core.errors import InputError, suggestion
from suchlike.data import Source
from suchlike.data.layout import CatalogLayout, LabelsLayout, Layout
from suchlike.model.assembly import Settings
from suchlike.model.config import read_config
from suchlike.model.options import FitOptions, switch
from suchlike.model.rules import Rules

LAYOUT = [
    *(field.name for field in fields(Layout)),
    *(f"catalog_{field.name}" for field in fields(CatalogLayout)),
    *(f"labels_{field.name}" for field in fields(LabelsLayout)),
]
_KNOWN = [*FitOptions.names(), *LAYOUT, "shelves_only", "rules", "catalog", "labels"]
# A flag that is given once for each entry has the singular name, which a file may use too.
_SINGULAR = {"param": "params", "weight": "weights", "kind": "kinds"}


def gather_options(
    options: dict[str, Any], catalog: Source | None, labels: Source | None
) -> tuple[Settings, Source | None, Source | None]:
    """The settings, the catalogue and the labels. A keyword comes before the `config` file."""
    given = {name: value for name, value in options.items() if value is not None}
    rules = Rules.of(given.pop("rules", {})).as_table()
    if "config" in given:
        from_file, more = read_config(Path(given.pop("config")))
        given = {_SINGULAR.get(name, name): value for name, value in from_file.items()} | given
        rules = more.as_table() | rules
    for name in given.keys() - _KNOWN:
        hint = " Give it in rules={...}." if name in vars(Rules()) else suggestion(name, _KNOWN)
        raise InputError(f"There is no setting named {name!r}.{hint}")
    catalog = given.get("catalog") if catalog is None else catalog
    if isinstance(catalog, (str, PathLike)) and catalog != "-":
        given.setdefault(
            "image_folder", catalog if Path(catalog).is_dir() else Path(catalog).parent
        )
    settings = Settings(
        request=FitOptions.taken_from(given),
        layout={name: given[name] for name in LAYOUT if name in given},
        rules=rules,
        shelves_only=switch("shelves_only", given.get("shelves_only", False)),
    )
    return settings, catalog, given.get("labels") if labels is None else labels
