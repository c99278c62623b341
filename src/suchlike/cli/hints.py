"""What to tell someone whose question was probably not the one that they meant."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from suchlike.cli.terminal import say
from suchlike.core.errors import UnknownId

if TYPE_CHECKING:
    from suchlike.cli.results import Answers
    from suchlike.model import Model
    from suchlike.model.contents import Contents
    from suchlike.model.result_schema import What

_WHY_EMPTY = {
    "items": "no other item has enough in common with it",
    "users": "no other user has enough in common with them",
    "recommendations": "too few people share these items, or those who do took nothing else",
}


def check_items(contents: "Contents", ids: Iterable[str], *, if_user: str, if_many: str) -> None:
    """Refuse an unknown item, and say what it may be instead."""
    for id in ids:
        try:
            contents.items.number(id)
        except UnknownId as error:
            if contents.has_histories and contents.users.find(id) is not None:
                hint = f"That is a user: {if_user}."
            elif titled := _titled(contents, id):
                hint = f"That is the title of {' and '.join(map(repr, titled[:3]))}: give an id."
            elif "," in id and contents.items.find(id.split(",")[0]) is not None:
                hint = f"For several items, {if_many}."
            else:
                raise
            raise UnknownId(f"{error} {hint}") from None


def _titled(contents: "Contents", title: str) -> list[str]:
    """The ids of the items with this title, the most popular first."""
    if (titles := contents.titles) is None or not (wanted := title.strip().casefold()):
        return []
    found = [at for at in range(len(titles)) if titles[at].casefold() == wanted]
    found.sort(key=lambda at: -contents.popularity[at : at + 1].sum())  # some have no events
    return contents.items.texts.take(found)


def note_unknown_values(model: "Model", rules: Mapping[str, Any]) -> None:
    if "only" in rules:
        from suchlike.data.conditions import Condition

        for condition in map(Condition.parse, rules["only"]):
            for line in condition.unmatched(model.contents.facets[condition.column]):
                say(line)


def note_empty_lists(
    model: "Model", what: "What", answers: "Answers", rules: Mapping[str, Any]
) -> None:
    for id in (id for id, matches in answers.items() if not matches):
        is_narrowed = rules if what == "users" else model.plan(rules).narrows
        why = "there is no candidate that the rules allow" if is_narrowed else _WHY_EMPTY[what]
        say(f"The list{'' if id is None else f' for {id!r}'} is empty: {why}.")
