"""`suchlike fit`."""

from itertools import permutations
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import suchlike
from suchlike import progress
from suchlike.cli import options as shared
from suchlike.cli.options import CatalogFile, ReportFile, Threads, as_keywords, takes, with_options
from suchlike.cli.terminal import say
from suchlike.errors import InputError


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
    spark: Annotated[
        str | None, takes("MASTER", "Fit on Spark; the model is shelves-only.")
    ] = None,
    spark_conf: Annotated[
        list[str] | None, takes("KEY=VALUE", "A setting of Spark's. Repeatable.")
    ] = None,
    spark_export: Annotated[
        list[str] | None,
        takes("WHAT=FOLDER", "Write items, users or recommendations as Parquet. Repeatable."),
    ] = None,
    n: Annotated[int | None, takes("N", "The most results in an exported list: 10.", "-n")] = None,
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
    if spark is None:
        if spark_conf or spark_export or n is not None:
            raise InputError("--spark-conf, --spark-export and -n go with --spark MASTER.")
        model = suchlike.fit(
            events or None, shelves_only=shelves_only or None, threads=threads, **keywords
        )
        return _save(model, output)

    if threads is not None or report is not None:
        raise InputError("--threads and --report are for one machine. On Spark, leave them out.")
    conf, folders = _table("--spark-conf", spark_conf), _table("--spark-export", spark_export)
    places = [Path(place).resolve() for place in (str(output), *folders.values())]
    if any(first.is_relative_to(second) for first, second in permutations(places, 2)):
        raise InputError("Give the model and each --spark-export a place of its own.")
    exports: list[Any] = [(to, what, 10 if n is None else n) for what, to in folders.items()]
    from suchlike import spark as on_spark

    with on_spark.session(spark, conf):
        fitted = on_spark.fit(events, **keywords)
        for export in exports:
            fitted.check_export(*export)
        _save(fitted.model(), output)
        for export in exports:
            fitted.export(*export)
            say(f"Wrote {export[0]}.")
    return None


def _save(model: "suchlike.Model", output: Path) -> None:
    with progress.task("Saving"):
        model.save(output)
    say(f"Saved {output}.")


def _table(flag: str, entries: list[str] | None) -> dict[str, str]:
    table: dict[str, str] = {}
    for entry in entries or ():
        name, _, value = entry.partition("=")
        if not (name and value) or name in table:
            raise InputError(f"{flag} takes NAME=VALUE, with each name once, not {entry!r}.")
        table[name] = value
    return table
