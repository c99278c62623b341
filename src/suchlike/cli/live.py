"""`suchlike results`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from suchlike.cli.declare import Argument, Option
from suchlike.cli.options import takes
from suchlike.cli.terminal import columns, say, show


def results(
    journal: Annotated[str, Argument(metavar="JOURNAL", help="As for `serve --journal`.")],
    report: Annotated[Path | None, takes("FILE", "Also write them as a web page.")] = None,
    format: Annotated[Literal["table", "json"], Option(help="For people or programs.")] = "table",
) -> None:
    """Show a live site's clicks and purchases, and how its experiments stand."""
    from suchlike.training.live.report import describe, write_report
    from suchlike.training.live.results import read_results
    from suchlike.training.report import check_report_destination

    if report is not None:
        check_report_destination(report)
    parts = describe(found := read_results(journal))
    if format == "json":
        show(json.dumps(asdict(found), ensure_ascii=False))
    else:
        texts = ("\n".join([part.heading, *part.lines, columns(part.table)]) for part in parts)
        show("\n\n".join(texts).rstrip())
    if report is not None:
        write_report(report, parts)
        say(f"Saved {report}.")
