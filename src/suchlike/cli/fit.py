"""`suchlike fit`."""

from itertools import permutations
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

import suchlike
from suchlike import progress
from suchlike.cli.declare import Argument
from suchlike.cli.options import (
    CatalogFile,
    ReportFile,
    Threads,
    as_keywords,
    named_values,
    takes,
    with_options,
)
from suchlike.cli.terminal import say
from suchlike.core.errors import InputError, whole_number
from suchlike.model.options import FitKeywords


@with_options(FitKeywords)
def fit(
    output: Annotated[Path, takes("MODEL", "Where to save the model.", "-o", "--output")],
    events: Annotated[
        list[str] | None, Argument(metavar="EVENTS", help="Files, a folder, or - for stdin.")
    ] = None,
    catalog: CatalogFile = None,
    labels: Annotated[str | None, takes("FILE", "Pairs known to be alike.")] = None,
    report: ReportFile = None,
    threads: Threads = None,
    spark: Annotated[
        str | None, takes("MASTER", "Fit on Spark, or at sc://HOST; the model is shelves-only.")
    ] = None,
    spark_conf: Annotated[
        list[str] | None, takes("KEY=VALUE", "A setting of Spark's. Repeatable.")
    ] = None,
    spark_export: Annotated[
        list[str] | None,
        takes("WHAT=FOLDER", "Write a shelf's lists as Parquet, on disk or in S3. Repeatable."),
    ] = None,
    n: Annotated[int | None, takes("N", "The most results in an exported list: 10.", "-n")] = None,
    **options: Any,
) -> None:
    """Build a model from an event log, a catalogue, or both.

    Without --measure, it tries many on held-out data and keeps the best. The layout of each file
    is guessed, and printed; the options from --user on override the guesses. COL is a column's
    name, its position from 1, or "none".
    """
    from suchlike.core.storage.draft import Draft
    from suchlike.model import check_destination

    check_destination(output)
    files = {"catalog": catalog, "labels": labels, "report": report}
    keywords = as_keywords(options | files | {"replaces": output})
    if spark is not None:
        if threads is not None or report is not None:
            raise InputError(
                "--threads and --report are for one machine. On Spark, leave them out."
            )
        conf = named_values(spark_conf, "--spark-conf", "spark.executor.memory=8g", cut=str.split)
        folders = _export_folders(spark_export or [], output)
        n = 10 if n is None else whole_number(n, name="n")
        _fit_on_spark(spark, conf, events, keywords, output, folders, n)
    elif spark_conf or spark_export or n is not None:
        raise InputError("--spark-conf, --spark-export and -n go with --spark MASTER.")
    else:
        with Draft(output) as draft:
            keywords["replaces"] = draft
            _save(suchlike.fit(events or None, threads=threads, **keywords), draft)


def _export_folders(entries: list[str], output: Path) -> dict[str, str]:
    """By what goes in each. They are checked now, since reading the log takes long."""
    from suchlike.spark.fitting import check_table

    folders = named_values(entries, "--spark-export", "users=similar-users", cut=str.split)
    for what in folders:
        check_table(what)
    if len(folders) < len(entries):
        raise InputError("Give --spark-export each table only once.")
    places = [Path(place).resolve() for place in (output, *folders.values())]
    if any(first.is_relative_to(second) for first, second in permutations(places, 2)):
        raise InputError("Give the model and each --spark-export a place of its own.")
    return folders


def _fit_on_spark(
    master: str,
    conf: dict[str, str],
    events: list[str] | None,
    keywords: dict[str, Any],
    output: Path,
    folders: dict[Any, str],
    n: int,
) -> None:
    from suchlike import spark

    with spark.session(master, conf):
        fitted = spark.fit(events or [], **keywords)
        for what, folder in folders.items():
            fitted.check_export(folder, what, n)
        _save(fitted.model(), output)
        for what, folder in folders.items():
            fitted.export(folder, what, n)
            say(f"Wrote {folder}.")


def _save(model: "suchlike.Model", output: PathLike[str]) -> None:
    with progress.task("Saving"):
        model.save(output)
    say(f"Saved {output}.")
