"""`suchlike export`."""

from typing import Annotated, Any

import suchlike
from suchlike.cli.declare import Option
from suchlike.cli.hints import note_unknown_values
from suchlike.cli.options import RULES, ListLength, ModelFile, Threads, as_keywords, with_options
from suchlike.cli.terminal import say
from suchlike.core.urls import shown
from suchlike.model.shelves import SHELVES

_EXPORTS = ", ".join(shelf.what for shelf in SHELVES.values() if shelf.what)


@with_options(RULES)
def export(
    path: ModelFile,
    output: Annotated[
        str,
        Option(
            "-o",
            "--output",
            metavar="FILE|URL",
            help="A .csv, .parquet, .jsonl or .db file, or a postgresql://, redis:// or s3:// URL.",
        ),
    ],
    what: Annotated[str, Option(metavar="SHELF", help=f"One of: {_EXPORTS}.")] = "items",
    n: ListLength = 10,
    table: Annotated[
        str | None, Option(metavar="NAME", help="The table to replace in a database.")
    ] = None,
    titles: Annotated[bool, Option("--titles", help="Add the items' titles.")] = False,
    explain: Annotated[bool, Option("--explain", help="Add each row's reason. Slower.")] = False,
    force: Annotated[
        bool, Option("--force", help="Replace a table even with under half as many rows.")
    ] = False,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Write every list to a file, a database or S3."""
    model, rules = suchlike.load(path), as_keywords(options)
    more: dict[str, Any] = {"titles": titles, "explain": explain, "force": force}
    rows = model.export(output, what, n, table=table, **more, threads=threads, **rules)
    note_unknown_values(model, rules)
    say(f"Wrote {rows:,} rows to {shown(output)}.")
