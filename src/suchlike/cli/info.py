"""`suchlike info`."""

import json
from typing import Annotated, Literal

from typer import Option

import suchlike
from suchlike.cli.options import ModelFile
from suchlike.cli.terminal import show


def info(
    path: ModelFile,
    format: Annotated[Literal["table", "json"], Option(help="For people or programs.")] = "table",
) -> None:
    """Check a model for damage, and show its counts and settings."""
    model = suchlike.load(path)
    model.verify()
    facts = model.info() | {"bytes": path.stat().st_size}
    if format == "json":
        show(json.dumps(facts, indent=2))
        return
    width = max(map(len, facts))
    show("\n".join(f"{name.replace('_', ' '):<{width}}  {_cell(facts[name])}" for name in facts))


def _cell(fact: object) -> str:
    if isinstance(fact, bool):
        return "yes" if fact else "no"
    return f"{fact:,}" if isinstance(fact, int) else str(fact)
