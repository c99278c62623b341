"""`suchlike export`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

import suchlike
from suchlike.cli.hints import note_unknown_values
from suchlike.cli.options import RULES, ListLength, ModelFile, Threads, as_keywords, with_options
from suchlike.cli.terminal import say


@with_options(RULES)
def export(
    path: ModelFile,
    output: Annotated[
        Path,
        Option("-o", "--output", metavar="FILE", help="Ends in .csv, .parquet, .jsonl or .db."),
    ],
    what: Annotated[
        Literal["items", "users", "recommendations"],
        Option(help="Similar items, similar users, or recommendations for each user."),
    ] = "items",
    n: ListLength = 10,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table to replace in a SQLite database.")
    ] = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Write every list to a file or a SQLite table."""
    model, rules = suchlike.load(path), as_keywords(options)
    rows = model.export(output, what, n, table=table, threads=threads, **rules)
    note_unknown_values(model, rules)
    say(f"Wrote {rows:,} rows to {output}.")
