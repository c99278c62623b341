"""`suchlike similar` and `suchlike recommend`."""

import json
import re
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

import suchlike
from suchlike.cli import hints
from suchlike.cli.options import RULES, ListLength, ModelFile, as_keywords, takes, with_options
from suchlike.cli.results import Answers, Format, show_answers
from suchlike.cli.terminal import say
from suchlike.core.errors import InputError

if TYPE_CHECKING:
    from suchlike.model import Model
    from suchlike.model.result_schema import What

_Explain = Annotated[bool, Option("--explain", help="Say why each result is there.")]
_Format = Annotated[Format, Option(help="A table with titles, or CSV or JSON for programs.")]


class TakesNegativeIds(TyperCommand):
    """Reads -1001 as an id, and still refuses a misspelt option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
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
            model.contents, ids or (), if_user="add --users", if_many="put spaces between the ids"
        )
        answers = {id: model.similar(id, n, explain=explain, **rules) for id in ids or ()}
    _show(model, "users" if users else "items", answers, rules, format, explain)


def _show(
    model: "Model",
    what: "What",
    answers: Answers,
    rules: dict[str, Any],
    format: Format,
    explain: bool,
) -> None:
    hints.note_unknown_values(model, rules)
    hints.note_empty_lists(model, what, answers, rules)
    show_answers(model, what, answers, format, explain=explain)


def _as_record(text: str) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(record := json.loads(text), dict):
            return record
    raise InputError("""--record takes a JSON object, like '{"title": "Red wool hat"}'.""")


@with_options(RULES)
def recommend(
    path: ModelFile,
    user: Annotated[str | None, Argument(metavar="USER", help="Whom to recommend for.")] = None,
    items: Annotated[list[str] | None, takes("ID", "An item in the basket. Repeatable.")] = None,
    n: ListLength = 10,
    explain: _Explain = False,
    format: _Format = "table",
    **options: Any,
) -> None:
    """Show what to offer a user, or the holder of a basket."""
    model, rules = suchlike.load(path), as_keywords(options)
    contents = model.contents
    hints.check_items(contents, items or (), if_user="leave out --items", if_many="repeat --items")
    matches = model.recommend(user, n, items=items or (), explain=explain, **rules)
    # Not an error, since a new user's number may also be an item's.
    if user and contents.users.find(user) is None and contents.items.find(user) is not None:
        say(f"{user!r} was read as a new user, but is a known item. Put --items before each item.")
    if any(match.fallback for match in matches):
        say(f"The user {user!r} is new. As a fallback, these are the items that most people took.")
    _show(model, "recommendations", {user: matches}, rules, format, explain)
