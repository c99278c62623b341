"""Arguments and options that several subcommands take."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from typer import Argument, Option

from suchlike.errors import InputError

Command = TypeVar("Command", bound=Callable[..., None])


def takes(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


def _text(metavar: str, help: str) -> Any:
    return Annotated[str | None, takes(metavar, help)]


def _switch(names: str, help: str) -> Any:
    return Annotated[bool | None, Option(names, help=help)]


ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that `fit` wrote.")]
ListLength = Annotated[int, takes("N", "The most results in one list.", "-n")]
Threads = Annotated[int | None, takes("N", "Threads to use; by default, all cores.")]
CatalogFile = Annotated[str | None, takes("FILE", "One row for each item.")]
ReportFile = Annotated[Path | None, takes("FILE", "Also write a web page on what works, and why.")]
TableOrJson = Annotated[Literal["table", "json"], Option(help="For people or programs.")]

MEASURE = {"measure": _text("NAME", "One of `suchlike measures`, or a formula in a, b, c, d, n.")}
SETTINGS = {
    "param": Annotated[list[str] | None, takes("NAME=VALUE", "A measure's parameter. Repeatable.")],
    "binary": _switch("--binary", "Count every value as 1."),
    "normalize": _text("HOW", "log, centered, zscore, minmax, user_zscore, item_minmax, ..."),
    "shrink": Annotated[float | None, takes("X", "Damp pairs that have little in common.")],
    "min_overlap": Annotated[int | None, takes("N", "The fewest people that a pair must share.")],
    "mutual": _switch("--mutual/--no-mutual", "Re-score by mutual rank, which tames bestsellers."),
    "k": Annotated[int | None, takes("N", "The length of a stored shelf: 100.", "-k")],
    "seed": Annotated[int | None, takes("N", "The same seed gives the same result.")],
}
LAYOUT = {
    "user": _text("COL", "Who."),
    "item": _text("COL", "What they took."),
    "value": _text("COL", "A rating or a quantity."),
    "time": _text("COL", "When."),
    "basket": _text("COL", 'The order, for "bought together".'),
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
    if "param" in given:
        given["params"] = dict(map(_parameter, given.pop("param")))
    return given


def _parameter(setting: str) -> tuple[str, float]:
    name, _, value = setting.partition("=")
    try:
        return name.strip(), float(value)
    except ValueError:
        raise InputError(f"--param takes NAME=VALUE, like alpha=0.5, not {setting!r}.") from None
