"""Declares options once, as the fields of a TypedDict: `name: Annotated[type, Option(...)]`.

A function takes such a class as `**options: Unpack[...]`. The command's flags, the keys of a
settings file, the HTTP parameters and the tables in the docs are all made from it.
"""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from functools import cache
from os import PathLike
from typing import Any, get_args

from suchlike.core.errors import InputError, finite, whole_number

# Takes the option's name, for messages, and a user's value. Returns the value in its plain form.
Parser = Callable[[str, Any], Any]


@dataclass(frozen=True)
class Option:
    metavar: str  # what stands for the value in help; a switch has none
    help: str
    parse: Parser = lambda _, value: value
    _: KW_ONLY
    flag: str | None = ""  # by default --the-name; None if the command does not take it
    example: str = ""  # an entry of a flag that takes NAME=VALUE
    over_http: bool = True
    type: Any = None  # the field's, which `declared` fills in

    @property
    def is_path(self) -> bool:
        return self.metavar in ("FILE", "FOLDER")


@cache
def declared(keywords: type) -> Mapping[str, Option]:
    """The options of a TypedDict by name, each with its type and flag."""
    options = {}
    for name, annotation in keywords.__annotations__.items():
        kind, option = get_args(annotation)
        flag = f"--{name.replace('_', '-')}" if option.flag == "" else option.flag
        options[name] = replace(option, type=kind, flag=flag)
    return options


def invalid(name: str, expected: str, value: object) -> InputError:
    return InputError(f"{name} must be {expected}, not {value!r}.")


def checking(expected: str, is_valid: Callable[[Any], bool]) -> Parser:
    """A parser that changes nothing."""

    def parse(name: str, value: Any) -> Any:
        if not is_valid(value):
            raise invalid(name, expected, value)
        return value

    return parse


def switch(name: str, value: Any) -> bool:
    if value not in (True, False):
        raise invalid(name, "true or false", value)
    return bool(value)


def text(name: str, value: Any) -> str:
    if not isinstance(value, (str, PathLike)):
        raise invalid(name, "text", value)
    return str(value)


def positive(name: str, value: Any) -> float:
    if not 0 < finite(value) < 1e12:
        raise invalid(name, "a number above 0", value)
    return float(value)


def not_negative(name: str, value: Any) -> float:
    if not 0 <= finite(value) < 1e12:
        raise invalid(name, "a number, 0 or more", value)
    return float(value)


def integer(least: int) -> Parser:
    return lambda name, value: whole_number(value, name=name, least=least)


def table(parse: Parser = Option.parse, noun: str = "value") -> Parser:
    """A parser of a mapping from names to values that `parse` reads."""

    def parse_table(name: str, value: Any) -> dict[str, Any]:
        if not isinstance(value, Mapping):
            raise invalid(name, "a table of names and values", value)
        return {str(key): parse(f"The {noun} of {key!r}", each) for key, each in value.items()}

    return parse_table
