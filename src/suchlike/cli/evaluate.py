"""`suchlike evaluate` and `suchlike compare`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import suchlike
from suchlike.cli.declare import Argument, Option
from suchlike.cli.options import (
    CatalogFile,
    ListLength,
    ReportFile,
    TableOrJson,
    Threads,
    as_keywords,
    flags,
    takes,
    with_options,
)
from suchlike.cli.terminal import columns, say, show
from suchlike.model.options import CompareKeywords, FitKeywords

if TYPE_CHECKING:
    from suchlike.evaluation.significance import Estimate
    from suchlike.training.evaluate import Evaluation
    from suchlike.training.tuning.leaderboard import Leaderboard


@with_options({name: flag for name, flag in flags(FitKeywords).items() if name != "shelves_only"})
def evaluate(
    source: Annotated[
        list[str], Argument(metavar="MODEL|EVENTS", help="A model, or events to fit.")
    ],
    test: Annotated[str | None, takes("FILE", "Later events, to score recommendations.")] = None,
    test_query: Annotated[str | None, takes("SQL", "Those events, from a database.")] = None,
    labels: Annotated[
        str | None, takes("FILE", "Pairs known to be alike, to score shelves.")
    ] = None,
    split: Annotated[
        Literal["time", "months", "visits", "last", "user", "folds", "labels"] | None,
        Option(help="What to hold out. By default, what matches how the log is used."),
    ] = None,
    share: Annotated[float, takes("X", "The share to hold out.")] = 0.2,
    folds: Annotated[int, takes("N", "How many folds, or months, to test in turn.")] = 5,
    current: Annotated[
        str | None, takes("FILE", "Your site's lists today, to score beside the model's.")
    ] = None,
    write_split: Annotated[Path | None, takes("FOLDER", "Write the parts there, as CSV.")] = None,
    n: ListLength = 10,
    format: TableOrJson = "table",
    catalog: CatalogFile = None,
    threads: Threads = None,
    **options: Any,
) -> None:
    """Score a model on events or labels that it has not seen.

    With no --test or --labels, part of the events is held out and the whole fit is repeated on
    the rest.
    """
    given = {"test": test, "labels": labels, "catalog": catalog, "write_to": write_split}
    given["current"] = current
    found = suchlike.evaluate(
        source,
        test_query=test_query,
        split=split,
        share=share,
        folds=folds,
        n=n,
        threads=threads,
        **as_keywords(options | given),
    )
    show(json.dumps(_record(found), indent=2) if format == "json" else _table(found))


def _record(found: "Evaluation") -> dict[str, Any]:
    record = {name: value for name, value in vars(found).items() if name != "per_query"}
    return record | {
        "metrics": _plain(found.metrics),
        "new_metrics": _plain(found.new_metrics),
        "rivals": {
            name: {"metrics": _plain(rival.metrics), "lead": _plain(rival.lead)}
            for name, rival in found.rivals.items()
        },
        "months": [*map(_record, found.months)],
    }


def _plain(metrics: Mapping[str, "Estimate"]) -> dict[str, Any]:
    from suchlike.training.tuning.leaderboard import plain

    return {
        metric: {part: value for part, value in plain(estimate).items() if part != "p"}
        for metric, estimate in metrics.items()
    }


def _table(found: "Evaluation") -> str:
    return "\n\n".join(f"{caption}:\n{columns(rows)}" for caption, rows in found.tables())


@with_options(CompareKeywords)
def compare(
    events: Annotated[
        list[str], Argument(metavar="EVENTS", help="Files, a folder, or - for stdin.")
    ],
    measure: Annotated[list[str] | None, takes("NAME", "Compare just these. Repeatable.")] = None,
    labels: Annotated[
        str | None, takes("FILE", "Pairs known to be alike, to judge shelves.")
    ] = None,
    catalog: CatalogFile = None,
    report: ReportFile = None,
    example: Annotated[str | None, takes("ID", "The item whose shelves the report shows.")] = None,
    format: TableOrJson = "table",
    threads: Threads = None,
    **options: Any,
) -> None:
    """Rank the measures on held-out data, beside cosine and bestsellers."""
    given = {"catalog": catalog, "labels": labels, "report": report, "example": example}
    boards = suchlike.compare(
        events, measures=measure or (), threads=threads, **as_keywords(options | given)
    )
    tables = (_standings(purpose, board) for purpose, board in boards.items())
    show(json.dumps(boards, indent=2) if format == "json" else "\n\n".join(tables))
    if report is not None:
        say(f"Wrote {report}.")


def _standings(purpose: str, board: "Leaderboard") -> str:
    from suchlike.training.tuning.leaderboard import with_interval

    rows = [
        ["", f"NDCG@{board['cut']}", "over cosine", "over the best", "precision", "coverage", ""]
    ]
    for standing in board["standings"]:
        leads = _lead(standing["over_cosine"]), _lead(standing["over_best"])
        shares = f"{standing['precision']:.3f}", f"{standing['coverage']:.3f}"
        mark = "*" * (standing["role"] == "chosen")
        rows.append([mark, with_interval(standing["ndcg"], 3), *leads, *shares, standing["name"]])
    heading = (
        f"{purpose.capitalize()}: {board['queries']:,} {board['noun']}, against {board['method']}"
    )
    return f"{heading}\n{columns(rows)}"


def _lead(difference: Mapping[str, Any]) -> str:
    if not difference["mean"]:
        return "-"
    p = difference["p"]
    return f"{difference['mean']:+.3f} {'p<.001' if p < 0.001 else f'p={p:.3f}'.replace('0.', '.')}"
