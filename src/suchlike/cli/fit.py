"""`suchlike fit`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import suchlike
from suchlike import progress
from suchlike.cli import options as shared
from suchlike.cli.options import CatalogFile, ReportFile, Threads, as_keywords, takes, with_options
from suchlike.cli.terminal import say


@with_options(shared.MEASURE, shared.SETTINGS, shared.LEARNING, shared.LAYOUT)
def fit(
    output: Annotated[Path, takes("MODEL", "Where to save the model.", "-o", "--output")],
    events: Annotated[
        list[str] | None, Argument(metavar="EVENTS", help="Files, a folder, or - for stdin.")
    ] = None,
    catalog: CatalogFile = None,
    labels: Annotated[str | None, takes("FILE", "Pairs known to be alike.")] = None,
    report: ReportFile = None,
    shelves_only: Annotated[
        bool, Option("--shelves-only", help="Keep no user ids or histories in the model.")
    ] = False,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Build a model from an event log, a catalogue, or both.

    Without --measure, it tries many on held-out data and keeps the best. The layout of each file
    is guessed, and printed; the options from --user on override the guesses. COL is a column's
    name, its position from 1, or "none".
    """
    from suchlike.model import check_destination

    check_destination(output)
    files = {"catalog": catalog, "labels": labels, "report": report}
    keywords = as_keywords(options | files)
    model = suchlike.fit(
        events or None, shelves_only=shelves_only or None, threads=threads, **keywords
    )
    with progress.task("Saving"):
        model.save(output)
    say(f"Saved {output}.")
