"""A command for each declared shelf. `suchlike similar` serves both items and users."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import click

import suchlike
from suchlike.cli import hints
from suchlike.cli.declare import Argument, Option
from suchlike.cli.options import RULES, ListLength, ModelFile, as_keywords, takes, with_options
from suchlike.cli.results import Answers, Format, show_answers
from suchlike.cli.terminal import say
from suchlike.core.errors import InputError
from suchlike.core.storage.ids import SomeIds
from suchlike.model.shelves import SHELVES, Shelf

if TYPE_CHECKING:
    from suchlike.model import Model

_Explain = Annotated[bool, Option("--explain", help="Say why each result is there.")]
_Format = Annotated[Format, Option(help="A table with titles, or CSV or JSON for programs.")]


class TakesNegativeIds(click.Command):
    """Reads -1001 as an id, and still refuses a misspelt option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        self.make_parser(ctx).parse_args([re.sub(r"^-[\d.]+$", "0", arg) for arg in args])
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)


@with_options(RULES)
def similar(
    path: ModelFile,
    ids: Annotated[
        list[str] | None, Argument(metavar="ID", help="The items to find others like.")
    ] = None,
    record: Annotated[
        str | None, takes("JSON", "A new item, as an object of catalogue columns.")
    ] = None,
    users: Annotated[
        bool, Option("--users", help="The ids are users: find similar users.")
    ] = False,
    n: ListLength = 10,
    explain: _Explain = False,
    format: _Format = "table",
    **options: Any,
) -> None:
    """Show the items, or users, most like a given one."""
    model, rules = suchlike.load(path), as_keywords(options)
    if bool(ids) == (record is not None):
        raise InputError("Give some ids, or a --record.")
    answers: Answers
    if users:
        given = rules | {"exclude": None, "explain": explain or None, "record": record}
        if flag := next((name for name in given if given[name] is not None), None):
            raise InputError(
                f"--{flag.replace('_', '-')} is for items, and does not go with --users."
            )
        answers = {id: model.similar_users(id, n, **rules) for id in ids or ()}
    elif record is not None:
        answers = {None: model.similar(_as_record(record), n, explain=explain, **rules)}
    else:
        hints.check_items(
            model.file, ids or (), if_user="add --users", if_many="put spaces between the ids"
        )
        answers = {id: model.similar(id, n, explain=explain, **rules) for id in ids or ()}
    _show(model, SHELVES["similar_users" if users else "similar"], answers, rules, format, explain)


def _show(
    model: "Model",
    shelf: Shelf,
    answers: Answers,
    rules: dict[str, Any],
    format: Format,
    explain: bool,
) -> None:
    hints.note_unknown_values(model, rules)
    if unknown := dict.fromkeys(id for matches in answers.values() for id in matches.unknown):
        fate = "Passed over" if shelf.n else "Put last, or passed over,"
        say(f"{fate} what the model does not know: {', '.join(map(repr, unknown))}.")
    hints.note_empty_lists(model, shelf, answers, rules)
    show_answers(model, shelf, answers, format, explain=explain)


def _as_record(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(text), dict):
            return record
    raise InputError("""--record takes a JSON object, like '{"title": "Red wool hat"}'.""")


def commands() -> dict[str, Callable[..., None]]:
    others = (shelf for shelf in SHELVES.values() if not shelf.name.startswith("similar"))
    return {"similar": similar} | {shelf.command: _command(shelf) for shelf in others}


def _command(shelf: Shelf) -> Callable[..., None]:
    """The shelf's first input is the command's argument, and the others are its flags."""

    if_user, if_many = "leave out --items", "repeat --items"
    if shelf.per == "item":
        if_user, if_many = "give items", "put spaces between the ids"

    def command(path: ModelFile, **options: Any) -> None:
        model, format = suchlike.load(path), options.pop("format")
        names = *shelf.inputs, "n", "explain"
        given = {name: value for name in names if (value := options.pop(name, None)) is not None}
        rules, user, items = as_keywords(options), given.get("user"), given.get("items") or ()
        missing = [name for name in shelf.inputs if name not in {*given, *shelf.defaults}]
        if missing:
            raise InputError(f"Missing argument {shelf.inputs[missing[0]].metavar!r}.")
        asked = [given["item"]] if "item" in given else items if shelf.per else ()
        hints.check_items(model.file, asked, if_user=if_user, if_many=if_many)
        matches = getattr(model, shelf.name)(**given, **rules)
        hints.note_new_user(model.file, user, matches)
        key = given.get(shelf.per) if shelf.per else None
        if shelf.per == "item" and len(items) == 1 and not matches.unknown:
            key = given["items"][0]
        _show(model, shelf, {key: matches}, rules, format or "table", given.get("explain", False))

    inputs: dict[str, Any] = {}
    for name, option in shelf.inputs.items():
        kind = {SomeIds: list[str], bool: bool}.get(option.type, str)
        if kind is bool:
            typed = Option(f"--{name}", help=option.help)
        elif inputs:
            typed = takes(option.metavar, option.help + " Repeatable." * (kind is not str))
        else:
            typed = Argument(metavar=option.metavar, help=option.help)
        inputs[name] = Annotated[kind | None, typed]
    inputs["n"] = Annotated[
        int | None, takes("N", f"The most results in the list: {shelf.n or 'all'}.", "-n")
    ]
    inputs |= {"explain": _Explain} if shelf.explains else {}
    command.__doc__ = shelf.help
    rules = RULES if shelf.lists == "item" else {}
    return with_options(inputs, {"format": _Format}, rules)(command)
