"""`suchlike similar` and `suchlike recommend`."""

import re
from typing import Annotated, Any

from typer import Argument, Option
from typer.core import TyperCommand

import suchlike
from suchlike.cli.options import ListLength, ModelFile
from suchlike.cli.results import Answers, Format, show_answers
from suchlike.cli.terminal import say

_Exclude = Annotated[list[str] | None, Option(metavar="ID", help="Leave this out. Repeatable.")]
_Format = Annotated[Format, Option(help="A table with titles, or CSV or JSON for programs.")]


class TakesNegativeIds(TyperCommand):
    """Reads -1001 as an id, and still refuses a misspelt option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        self.make_parser(ctx).parse_args([re.sub(r"^-[\d.]+$", "0", arg) for arg in args])
        ctx.ignore_unknown_options = True
        return super().parse_args(ctx, args)


def similar(
    path: ModelFile,
    ids: Annotated[list[str], Argument(metavar="ID", help="The items to find others like.")],
    users: Annotated[
        bool, Option("--users", help="The ids are users: find similar users.")
    ] = False,
    n: ListLength = 10,
    exclude: _Exclude = None,
    format: _Format = "table",
) -> None:
    """Show the items, or users, most like a given one."""
    model = suchlike.load(path)
    find = model.similar_users if users else model.similar
    answers: Answers = {id: find(id, n, exclude=exclude or ()) for id in ids}
    show_answers(model, "users" if users else "items", answers, format)


def recommend(
    path: ModelFile,
    user: Annotated[str | None, Argument(metavar="USER", help="Whom to recommend for.")] = None,
    items: Annotated[
        list[str] | None, Option(metavar="ID", help="An item in the basket. Repeatable.")
    ] = None,
    n: ListLength = 10,
    exclude: _Exclude = None,
    format: _Format = "table",
) -> None:
    """Show what to offer a user, or the holder of a basket."""
    model = suchlike.load(path)
    matches = model.recommend(user, n, items=items or (), exclude=exclude or ())
    if any(match.fallback for match in matches):
        say(f"The user {user!r} is new. As a fallback, these are the items that most people took.")
    show_answers(model, "recommendations", {user: matches}, format)
