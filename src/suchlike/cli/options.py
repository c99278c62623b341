"""Arguments and options that several subcommands take."""

import ast
import inspect
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, Option

from suchlike.core import resources
from suchlike.core.errors import InputError, suggestion

Command = TypeVar("Command", bound=Callable[..., None])


def takes(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, takes(metavar, help)]


def _many(metavar: str, help: str) -> Any:
    return Annotated[list[str] | None, takes(metavar, f"{help} Repeatable.")]


def _switch(names: str, help: str) -> Any:
    return Annotated[bool | None, Option(names, help=help)]


def _limit(threads: int | None) -> int | None:
    resources.limit_libraries(threads)
    return threads


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `fit` wrote.")]
ListLength = Annotated[int, takes("N", "The most results in one list.", "-n")]
Threads = Annotated[
    int | None, Option(metavar="N", help="Threads to use; by default, all cores.", callback=_limit)
]
Seed = Annotated[int, takes("N", "The same seed gives the same result.")]
CatalogFile = Annotated[str | None, takes("FILE", "One row for each item.")]
ReportFile = Annotated[Path | None, takes("FILE", "Also write a web page on what works, and why.")]
TableOrJson = Annotated[Literal["table", "json"], Option(help="For people or programs.")]

MEASURE = {"measure": _text("NAME", "One of `suchlike measures`, or a formula in a, b, c, d, n.")}
SETTINGS = {
    "param": _many("NAME=VALUE", "A parameter of the measure."),
    "binary": _switch("--binary", "Count every value as 1."),
    "normalize": _text("HOW", "log, centered, zscore, minmax, user_zscore, item_minmax, ..."),
    "shrink": Annotated[float | None, takes("X", "Damp pairs that have little in common.")],
    "min_overlap": Annotated[int | None, takes("N", "The fewest people that a pair must share.")],
    "mutual": _switch("--mutual/--no-mutual", "Re-score by mutual rank, which tames bestsellers."),
    "weight": _many("TYPE=X", "What a type of event counts for, like view=1."),
    "half_life": Annotated[float | None, takes("DAYS", "An event of this age counts half.")],
    "visit_gap": Annotated[
        float | None, takes("MINUTES", "Make baskets of visits: a longer pause ends one.")
    ],
    "max_history": Annotated[int | None, takes("N", "Shelves ignore a user or basket with more.")],
    "config": Annotated[Path | None, takes("FILE", "Settings and rules, in TOML.")],
    "k": Annotated[int | None, takes("N", "The length of a stored shelf: 100.", "-k")],
    "seed": Annotated[int | None, takes("N", "The same seed gives the same result.")],
}
LEARNING = {
    "thorough": _switch("--thorough", "Also learn a second stage for recommendations. Slower."),
    "learner": _text("NAME", "Of the blend: SimListMKL, OnlineSimListMKL, OASIS, ..."),
    "kind": _many("COL=KIND", "How to compare a catalogue column, like size=ordinal."),
    "column": _text("COL", "The catalogue column that a lin_ measure of single values compares."),
    "image_folder": _text("FOLDER", "Where images may be read; by default, beside the catalogue."),
    "fetch_images": _switch("--fetch-images", "Download the images that the catalogue links to."),
    "text_model": _text("NAME", "An ONNX text model, from the Hugging Face hub or a folder."),
    "image_model": _text("NAME", "An ONNX image model, likewise."),
}
RULES = {
    "exclude": _many("ID", "Leave this out."),
    "allow": _many("ID", "List only these."),
    "exclude_file": _many("FILE", "Leave out the ids in it."),
    "allow_file": _many("FILE", "List only the ids in it, such as the stock."),
    "sold_within": Annotated[float | None, takes("DAYS", "Only what sold in the log's last days.")],
    "only": _many("CONDITION", "brand=Acme, 'colour=red|blue', 'price<20' or price=10..20."),
    "same": _many("COL", "Only what matches the query in this column."),
    "different": _many("COL", "Only what differs from the query in this column."),
    "boost": _many("WHAT=X", "Multiply the score of an id or a condition, like brand=Acme=1.5."),
    "pin": _many("ID", "Put this first."),
    "at_most": _many("COL=N", "At most N results with one value, like brand=2."),
    "collapse": _many("COL", "One variant of each product, which this column names."),
    "bought_again": _switch("--bought-again", "Also recommend what the user has."),
    "config": Annotated[Path | None, takes("FILE", "TOML with more rules.")],
}
LAYOUT = {
    "user": _text("COL", "Who."),
    "item": _text("COL", "What they took."),
    "value": _text("COL", "A rating or a quantity."),
    "time": _text("COL", "When."),
    "basket": _text("COL", 'The order, for "bought together".'),
    "event_type": _text("COL", "View, cart, purchase and so on."),
    "title": _text("COL", "The item's title."),
    "value_kind": Annotated[
        Literal["rating", "quantity"] | None,
        Option(help="Of repeats, the latest rating counts, and quantities add up."),
    ],
    "header": _switch("--header/--no-header", "Whether the first row names the columns."),
    "separator": _text("MARK", "Such as ';', '::' or tab."),
    "encoding": _text("NAME", "Such as utf-8 or cp1252."),
    "sheet": _text("NAME", "The sheet of a workbook."),
    "decimal": _text("MARK", "The decimal mark: '.' or ','."),
    "time_format": _text("PATTERN", "Such as %d/%m/%Y."),
    "catalog_item": _text("COL", "The catalogue's item id."),
    "catalog_title": _text("COL", "The catalogue's title."),
}
for _file in "catalog", "labels":
    LAYOUT |= {
        f"{_file}_header": _switch(f"--{_file}-header/--{_file}-no-header", "Like --header."),
        f"{_file}_separator": _text("MARK", "Like --separator."),
        f"{_file}_encoding": _text("NAME", "Like --encoding."),
        f"{_file}_sheet": _text("NAME", "Like --sheet."),
    }


def with_options(*groups: dict[str, Any]) -> Callable[[Command], Command]:
    """Adds groups of options to a command, which gets them in its `**options`."""

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = {name: hint for group in groups for name, hint in group.items()}
        kind = inspect.Parameter.KEYWORD_ONLY
        more = [
            inspect.Parameter(name, kind, default=None, annotation=added[name]) for name in added
        ]
        vars(command)["__signature__"] = signature.replace(parameters=[*own, *more])
        command.__annotations__ |= added
        return command

    return add


def as_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, as the Python functions take them."""
    given = {name: value for name, value in options.items() if value not in (None, [])}
    for name, example in {"param": "alpha=0.5", "weight": "view=1", "kind": "size=ordinal"}.items():
        if name in given:
            read = str if name == "kind" else float
            given[f"{name}s"] = named_values(given.pop(name), f"--{name}", example, read)
    return given


def named_values(
    entries: list[str] | None,
    flag: str,
    example: str,
    read: Callable[[str], Any] = str,
    cut: Callable[[str, str, int], list[str]] = str.rsplit,
) -> dict[str, Any]:
    """A flag's NAME=VALUE entries. The name may hold "=" too; with `str.split`, the value may."""
    found = {}
    for entry in entries or ():
        try:
            name, value = cut(entry, "=", 1)
            found[name.strip()] = read(value.strip())
        except ValueError:
            raise InputError(f"{flag} takes NAME=VALUE, like {example}, not {entry!r}.") from None
    return found


def parameters_of(
    estimators: Iterable[Any], entries: list[str] | None, example: str, fixed: Iterable[str] = ()
) -> list[dict[str, Any]]:
    """For each estimator, those of the --param entries that it has. None may name the `fixed`."""
    given = named_values(entries, "--param", example, _literal)
    own = [estimator.get_params().keys() - fixed for estimator in estimators]
    known = sorted(set[str]().union(*own))
    for name in given:
        if name not in known:
            raise InputError(
                f"There is no parameter {name!r}.{suggestion(name, known)} "
                f"Use one of: {', '.join(known)}."
            )
    return [{name: given[name] for name in given if name in names} for names in own]


def _literal(text: str) -> Any:
    """A value as JSON or Python writes it, or else the text itself."""
    for read in json.loads, ast.literal_eval:
        with suppress(ValueError, SyntaxError, TypeError):
            return read(text)
    return text
