"""What to tell someone whose question was probably not the one that they meant."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from suchlike.cli.terminal import say
from suchlike.core.errors import UnknownId

if TYPE_CHECKING:
    from suchlike.cli.results import Answers
    from suchlike.model import Match, Model
    from suchlike.model.format import ModelFile
    from suchlike.model.shelves import Shelf


def check_items(file: "ModelFile", ids: Iterable[str], *, if_user: str, if_many: str) -> None:
    """Refuse an unknown item that is plainly something else, and say what."""
    for id in (id for id in ids if file.items.find(id) is None):
        if file.has_histories and file.users.find(id) is not None:
            hint = f"That is a user: {if_user}."
        elif titled := _titled(file, id):
            hint = f"That is the title of {' and '.join(map(repr, titled[:3]))}: give an id."
        elif "," in id and file.items.find(id.split(",")[0]) is not None:
            hint = f"For several items, {if_many}."
        else:
            continue
        try:
            file.items.number(id)
        except UnknownId as error:
            raise UnknownId(f"{error} {hint}") from None


def _titled(file: "ModelFile", title: str) -> list[str]:
    """The ids of the items with this title, the most popular first."""
    if (titles := file.titles) is None or not (wanted := title.strip().casefold()):
        return []
    found = [at for at in range(len(titles)) if titles[at].casefold() == wanted]
    found.sort(key=lambda at: -file.popularity[at : at + 1].sum())  # some have no events
    return file.items.texts.take(found)


def note_unknown_values(model: "Model", rules: Mapping[str, Any]) -> None:
    if "only" in rules:
        from suchlike.data.conditions import Condition

        for condition in map(Condition.parse, rules["only"]):
            for line in condition.unmatched(model.file.facets[condition.column]):
                say(line)


def note_empty_lists(
    model: "Model", shelf: "Shelf", answers: "Answers", rules: Mapping[str, Any]
) -> None:
    for id in (id for id, matches in answers.items() if not matches):
        is_narrowed = rules if shelf.lists == "user" else model.compile_rules(rules).narrows
        why = "there is no candidate that the rules allow" if is_narrowed else shelf.why_empty
        say(f"The list{'' if id is None else f' for {id!r}'} is empty: {why}.")


def note_new_user(file: "ModelFile", user: str | None, matches: Iterable["Match"]) -> None:
    # Not an error, since a new user's number may also be an item's.
    if user and file.users.find(user) is None and file.items.find(user) is not None:
        say(f"{user!r} was read as a new user, but is a known item. Put --items before each item.")
    if any(match.fallback for match in matches):
        who = "No item is known" if user is None else f"The user {user!r} is new"
        say(f"{who}. As a fallback, these are the items that most people took.")
