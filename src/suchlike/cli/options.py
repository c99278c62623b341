"""Arguments and options that several subcommands take."""

import ast
import inspect
import json
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from suchlike.cli.declare import Argument, Option
from suchlike.core import resources
from suchlike.core.errors import InputError, suggestion
from suchlike.core.options import Option as Declared
from suchlike.core.options import declared
from suchlike.model.options import FitKeywords
from suchlike.model.rules.rules import RuleKeywords

Command = TypeVar("Command", bound=Callable[..., None])


def takes(metavar: str, help: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=help)


def _limit(context: object, option: object, threads: int | None) -> int | None:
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


def flags(keywords: type) -> dict[str, Any]:
    """The declared options that the command takes, as annotations."""
    return {name: _flag(option) for name, option in declared(keywords).items() if option.flag}


@cache  # several commands share most options, and each start of the command builds them all
def _flag(option: Declared) -> Any:
    types = [get_origin(each) or each for each in get_args(option.type) if each is not NoneType]
    kind, help = types[0] if types in ([bool], [int], [float]) else str, option.help
    if option.example:
        help = f"{help.removesuffix('.')}, like {option.example}."
    if Iterable in types or Mapping in types:
        kind, help = list[str], f"{help} Repeatable."
    elif types == [Literal]:
        kind = get_args(option.type)[0]
    return Annotated[
        kind | None, Option(str(option.flag), metavar=option.metavar or None, help=help)
    ]


RULES = flags(RuleKeywords)


def with_options(*groups: type | dict[str, Any]) -> Callable[[Command], Command]:
    """Adds options to a command, which gets them in its `**options`.

    A group is a class of keywords, or annotations by name. The command's own parameters
    take the place of options with the same names.
    """

    def add(command: Command) -> Command:
        signature = inspect.signature(command)
        *own, _ = signature.parameters.values()
        added = {
            name: hint
            for group in groups
            for name, hint in (group if isinstance(group, dict) else flags(group)).items()
            if name not in signature.parameters
        }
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
    for name, option in declared(FitKeywords).items():
        if name in given and get_origin(kind := get_args(option.type)[0]) is Mapping:
            read = get_args(kind)[1]
            given[name] = named_values(given[name], str(option.flag), option.example, read)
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
