"""Makes a Click command of a function, from its annotations.

Typer does the same, but its pydantic would add a tenth of a second to every start.
"""

import inspect
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import click


class Option:
    """Marks a parameter as a flag, by default one of its own name. The settings are Click's."""

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags, self.settings = flags, settings


class Argument(Option):
    """Marks a parameter as positional."""


def as_command(
    function: Callable[..., None], name: str | None = None, cls: type[click.Command] = click.Command
) -> click.Command:
    """Each parameter is `Annotated[type, Option(...)]`, or an `Argument`. A list is repeatable."""
    parameters = inspect.signature(function).parameters

    def call(**values: Any) -> None:
        for name, value in values.items():
            if isinstance(value, tuple):
                values[name] = list(value) or parameters[name].default
        function(**values)

    declared = [*map(_parameter, parameters.values())]
    return cls(name or function.__name__, callback=call, params=declared, help=function.__doc__)


def as_group(help: str, *functions: Callable[..., None]) -> click.Group:
    return InOrder(help=help, commands=[*map(as_command, functions)])


class InOrder(click.Group):
    """Lists its commands as they were given, and not by the alphabet."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands]


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    kind, marker = get_args(parameter.annotation)
    if get_origin(kind) in (Union, UnionType):
        (kind,) = (each for each in get_args(kind) if each is not NoneType)
    is_list, is_required = get_origin(kind) is list, parameter.default is parameter.empty
    settings = {"type": _type(str if is_list else kind), "required": is_required, **marker.settings}
    if not is_required and not is_list:
        settings["default"] = parameter.default
    if isinstance(marker, Argument):
        shown = settings.pop("metavar")
        shown = (shown if is_required else f"[{shown}]") + "..." * is_list
        return click.Argument(
            [parameter.name], nargs=-1 if is_list else 1, metavar=shown, **settings
        )
    flags = marker.flags or ["--" + parameter.name.replace("_", "-")]
    settings |= {"is_flag": True} if kind is bool else {"multiple": is_list, "show_default": True}
    return click.Option([parameter.name, *flags], **settings)


def _type(kind: Any) -> Any:
    if get_origin(kind) is Literal:
        return click.Choice(get_args(kind))
    return click.Path(readable=False, path_type=Path) if kind is Path else kind
