"""A journal's results in words and tables, for the terminal and for a web page."""

from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from suchlike.core.storage import replacing
from suchlike.data.reading.table import counted
from suchlike.training.live.results import Comparison, Experiment, Results


class Part(NamedTuple):
    heading: str
    lines: list[str]
    table: list[list[str]]  # with its header


def describe(results: Results) -> list[Part]:
    table = [["shelf", "answers", "visitors", "clicks", "purchases", "clicks an answer"]]
    for each in results.shelves:
        counts = each.answers, each.visitors, each.clicks, each.purchases
        table.append([each.shelf, *map("{:,}".format, counts), f"{each.clicks / each.answers:.3f}"])
    held = f"{counted(results.events, 'event')} and {counted(results.answers, 'answer')}"
    shelves = Part("Shelves", [f"The journal holds {held}."], table if results.shelves else [])
    return [shelves, *map(_of_experiment, results.experiments)]


def write_report(path: Path, parts: list[Part]) -> None:
    from jinja2 import Environment, PackageLoader

    loader = PackageLoader("suchlike.training.live", ".")
    template = Environment(loader=loader, autoescape=True).get_template("results.html")
    with replacing(path, private=False) as file:
        file.write(template.render(parts=parts).encode())


def _of_experiment(experiment: Experiment) -> Part:
    since, until = (datetime.fromtimestamp(t, UTC) for t in (experiment.since, experiment.until))
    a, b = experiment.visitors
    split = "an even" if experiment.is_even else "an uneven"
    lines = [
        f"From {since:%Y-%m-%d} to {until:%Y-%m-%d}, {a:,} visitors saw A and {b:,} saw B: "
        f"{split} split.",
        experiment.verdict,
    ]
    header = [
        "shelf",
        "per visitor",
        "A",
        "B",
        "B's lift",
        "95 % interval",
        "better",
        "visitors to go",
    ]
    return Part(
        f"Experiment: {experiment.name}", lines, [header, *map(_row, experiment.comparisons)]
    )


def _row(each: Comparison) -> list[str]:
    return [
        each.shelf,
        each.metric,
        *(f"{rate:.4f}" for rate in each.rates),
        _percent(each.lift),
        "–" if each.low is None else f"{_percent(each.low)} to {_percent(each.high)}",
        each.winner or "–",
        "–" if each.more_visitors is None else f"{each.more_visitors:,}",
    ]


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{100 * share:+.1f} %"
