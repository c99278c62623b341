"""`suchlike measures`."""

import json
import textwrap
from typing import TYPE_CHECKING, Annotated, Literal

from suchlike.cli.declare import Argument, Option
from suchlike.cli.terminal import show

if TYPE_CHECKING:
    from suchlike.measures.docs import Entry


def measures(
    names: Annotated[list[str] | None, Argument(metavar="NAME", help="Show just these.")] = None,
    format: Annotated[
        Literal["table", "json", "markdown"], Option(help="How to show them.")
    ] = "table",
) -> None:
    """List the measures: each one's formula, when to use it, and which rank alike."""
    from suchlike.measures import docs
    from suchlike.measures.registry import OF_VALUES, find

    entries = {entry["name"]: entry for entry in docs.entries()}
    wanted = [name if name in OF_VALUES else find(name).name for name in names or entries]
    chosen = [entries[name] for name in wanted if name in entries]
    if format == "markdown":
        show(docs.markdown())
    elif format == "json":
        show(json.dumps(chosen, indent=2, ensure_ascii=False))
    else:
        glossary = "\n".join(f"  {name}: {meaning}" for name, meaning in docs.glossary().items())
        show("\n\n".join([*map(_paragraph, chosen), f"In the formulas:\n{glossary}"]))


def _paragraph(entry: "Entry") -> str:
    defaults = "".join(f", {name}={value:g}" for name, value in entry["parameters"].items())
    lines = [entry["formula"], entry["use"]]
    if entry["ranks_like"]:
        lines.append(f"On 0/1 data it ranks like {', '.join(entry['ranks_like'])}.")
    body = (
        textwrap.fill(line, 98, initial_indent="  ", subsequent_indent="    ") for line in lines
    )
    return "\n".join(
        [f"{entry['name']} ({entry['family']}; reads {entry['reads']}{defaults})", *body]
    )
