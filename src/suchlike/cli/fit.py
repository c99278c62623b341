"""`suchlike fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Context, Option

import suchlike
from suchlike import progress
from suchlike.cli.options import Threads
from suchlike.cli.terminal import say
from suchlike.errors import InputError


def _takes(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


def fit(
    context: Context,
    events: Annotated[
        list[str], Argument(metavar="EVENTS", help="Files, a folder, or - for stdin.")
    ],
    output: Annotated[Path, _takes("MODEL", "Where to save the model.", "-o", "--output")],
    catalog: Annotated[str | None, _takes("FILE", "One row for each item, with titles.")] = None,
    measure: Annotated[str | None, _takes("NAME", "cosine, jaccard, bm25, rp3beta, ...")] = None,
    param: Annotated[
        list[str] | None, _takes("NAME=VALUE", "A parameter of the measure. Repeatable.")
    ] = None,
    binary: Annotated[bool, Option("--binary", help="Count every value as 1.")] = False,
    shrink: Annotated[float, _takes("X", "Damp pairs that have little in common.")] = 0.0,
    min_overlap: Annotated[
        int | None, _takes("N", "The fewest people a listed pair shares: 2 without --measure.")
    ] = None,
    k: Annotated[int, _takes("N", "Neighbours to keep for each item.", "-k")] = 100,
    shelves_only: Annotated[
        bool, Option("--shelves-only", help="Keep no user ids or histories in the model.")
    ] = False,
    threads: Threads = None,
    user: Annotated[str | None, _takes("COL", "Who.")] = None,
    item: Annotated[str | None, _takes("COL", "What they took.")] = None,
    value: Annotated[str | None, _takes("COL", "A rating or a quantity.")] = None,
    time: Annotated[str | None, _takes("COL", "When.")] = None,
    basket: Annotated[str | None, _takes("COL", 'The order, for "bought together".')] = None,
    title: Annotated[str | None, _takes("COL", "The item's title.")] = None,
    value_kind: Annotated[
        Literal["rating", "quantity"] | None,
        Option(help="Of repeats, the latest rating counts, and quantities add up."),
    ] = None,
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None,
    separator: Annotated[str | None, _takes("MARK", "Such as ';', '::' or tab.")] = None,
    encoding: Annotated[str | None, _takes("NAME", "Such as utf-8 or cp1252.")] = None,
    sheet: Annotated[str | None, _takes("NAME", "The sheet of a workbook.")] = None,
    decimal: Annotated[str | None, _takes("MARK", "The decimal mark: '.' or ','.")] = None,
    time_format: Annotated[str | None, _takes("PATTERN", "Such as %d/%m/%Y.")] = None,
    catalog_item: Annotated[str | None, _takes("COL", "The catalogue's item id.")] = None,
    catalog_title: Annotated[str | None, _takes("COL", "The catalogue's title.")] = None,
    catalog_header: Annotated[
        bool | None, Option("--catalog-header/--catalog-no-header", help="Like --header.")
    ] = None,
    catalog_separator: Annotated[str | None, _takes("MARK", "Like --separator.")] = None,
    catalog_encoding: Annotated[str | None, _takes("NAME", "Like --encoding.")] = None,
    catalog_sheet: Annotated[str | None, _takes("NAME", "Like --sheet.")] = None,
) -> None:
    """Build a model from an event log.

    The layout of each file is guessed, and printed. The options from --user on override the
    guesses. COL is a column's name, its position from 1, or "none".
    """
    from suchlike.model import check_destination

    check_destination(output)
    # Every other option is a keyword of the Python function, under the same name.
    options = dict(context.params)
    del options["events"], options["output"], options["param"]
    model = suchlike.fit(events, params=dict(map(_parameter, param or ())), **options)
    with progress.task("Saving"):
        model.save(output)
    say(f"Saved {output}.")


def _parameter(setting: str) -> tuple[str, float]:
    name, _, value = setting.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--param takes NAME=VALUE, like alpha=0.5, not {setting!r}.") from None
