"""Every kind of shelf, declared once: a method of the model, under `@shelf`.

Its command, its HTTP route and its export follow from the declaration and the method's signature.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal, TypeVar, Unpack, get_args

from suchlike.core.errors import InputError, suggestion
from suchlike.core.options import Option
from suchlike.core.storage.ids import Id, SomeIds
from suchlike.model.match import Matches
from suchlike.model.rules.rules import RuleKeywords

Method = TypeVar("Method", bound=Callable[..., Matches])
Record = Mapping[str, Any]
Noun = Literal["item", "user"]


@dataclass(frozen=True, kw_only=True)
class Shelf:
    name: str
    help: str
    inputs: Mapping[str, Option]  # the method's annotated parameters
    defaults: Mapping[str, Any]  # of those that have one
    explains: bool
    n: int | None  # by default; None is all of the query's items
    per: Noun | None  # whose lists an export holds; None if there is one list for everyone
    lists: Noun  # rules are for lists of items
    heading: str  # above a list, before the query's id
    why_empty: str
    repeats: bool = False  # whether it lists what the user has, whatever the rules say
    what: str | None = None  # for `export --what`
    table: str | None = None  # in a database; by default, `what`
    look_alikes: int | None = None  # that rule's default
    # Each is "module:name". In a fit, `learn(learning)` adds a section or a validation under the
    # shelf's name. `section(recommenders)(query, n)` gives the steps that serve the shelf.
    learn: str | None = None
    section: str | None = None

    @property
    def command(self) -> str:
        """Its name as a command and as a route."""
        return self.name.replace("_", "-")

    @property
    def columns(self) -> tuple[str, ...]:
        answer = f"similar_{self.lists}" if self.per == self.lists else self.lists
        return (*([self.per] if self.per else []), "rank", answer, "score")

    @property
    def compares(self) -> bool:
        """Whether it lists what is like the one item or user that it is asked about."""
        return self.per == self.lists and self.per in self.inputs

    @property
    def is_private(self) -> bool:
        """Whether its export names users."""
        return "user" in (self.per, self.lists)


SHELVES: dict[str, Shelf] = {}


def shelf(**declaration: Any) -> Callable[[Method], Method]:
    """Declares a method as a shelf. The keywords are `Shelf`'s fields from `per` on."""

    def declare(method: Method) -> Method:
        parameters, inputs = inspect.signature(method).parameters, {}
        for name, parameter in parameters.items():
            if hasattr(parameter.annotation, "__metadata__"):
                kind, option = get_args(parameter.annotation)
                inputs[name] = replace(option, type=kind)
        SHELVES[method.__name__] = Shelf(
            name=method.__name__,
            help=inspect.getdoc(method) or "",
            inputs=inputs,
            defaults={n: p.default for n in inputs if (p := parameters[n]).default is not p.empty},
            explains="explain" in parameters,
            n=parameters["n"].default,
            **declaration,
        )
        return method

    return declare


def exported_as(what: str) -> Shelf:
    known = {each.what: each for each in SHELVES.values() if each.what}
    if what not in known:
        hint = suggestion(str(what), known)
        raise InputError(f"what must be one of {', '.join(known)}, not {what!r}.{hint}")
    return known[what]


class Shelves(ABC):
    """The queries that a model answers.

    Lists come best first, and are short when too few results exist. `**rules` are those of
    docs/rules.md, such as `exclude=["0117"]` or `only={"brand": "Acme"}`; they add to the rules
    that the model records.
    """

    @abstractmethod
    def _answer(
        self,
        shelf: str,
        n: int,
        explain: bool,
        rules: Mapping[str, Any],
        *,
        about: Id | Record | None = None,
        user: Id | None = None,
        items: SomeIds = (),
        rising: bool = False,
    ) -> Matches:
        """A list `about` one item, record or user, or else for a `user` with some `items`."""

    @abstractmethod
    def _rerank(
        self,
        items: SomeIds,
        user: Id | None,
        after: SomeIds,
        n: int | None,
        explain: bool,
        rules: Mapping[str, Any],
    ) -> Matches: ...

    @shelf(
        per="item",
        lists="item",
        what="items",
        table="similar_items",
        heading="Similar to",
        why_empty="no other item has enough in common with it",
    )
    def similar(
        self,
        item: Annotated[Id | Record, Option("ID", "The item to find others like.")],
        n: int = 10,
        *,
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """The items most like one item, or like a record of the catalogue's columns."""
        return self._answer("similar", n, explain, rules, about=item)

    @shelf(
        per="item",
        lists="item",
        what="together",
        heading="Bought with",
        why_empty="no two people took another item in one order with it",
        look_alikes=3,
        learn="suchlike.training.together:learn",
        section="suchlike.model.together:TogetherSteps",
    )
    def together(
        self,
        items: Annotated[SomeIds, Option("ID", "An item, or the items of a cart.")],
        n: int = 10,
        *,
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """What is bought together with an item, or completes a cart."""
        return self._answer("together", n, explain, rules, items=items)

    @shelf(
        per="user",
        lists="user",
        what="users",
        table="similar_users",
        heading="Users like",
        why_empty="no other user has enough in common with them",
    )
    def similar_users(
        self,
        user: Annotated[Id, Option("USER", "The user to find others like.")],
        n: int = 10,
        *,
        exclude: Annotated[SomeIds, Option("ID", "Leave these users out.")] = (),
    ) -> Matches:
        """The users most like one user."""
        return self._answer("similar_users", n, False, {"exclude": exclude}, about=user)

    @shelf(
        per="user",
        lists="item",
        what="recommendations",
        heading="For",
        why_empty="too few people share these items, or those who do took nothing else",
    )
    def recommend(
        self,
        user: Annotated[Id | None, Option("USER", "Whom to recommend for.")] = None,
        n: int = 10,
        *,
        items: Annotated[
            SomeIds, Option("ID", "The items of a cart or a visit, oldest first.")
        ] = (),
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """What to offer a user, the holder of some items, or both.

        A new user with no known items gets popular ones, each marked as a fallback.
        """
        return self._answer("recommend", n, explain, rules, user=user, items=items)

    @shelf(
        per="user",
        lists="item",
        what="again",
        repeats=True,
        heading="Again for",
        why_empty="this user has taken nothing yet",
    )
    def again(
        self,
        user: Annotated[Id, Option("USER", "Whose items to rank.")],
        n: int = 10,
        *,
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """A user's own items, with the likeliest to be taken again first."""
        return self._answer("again", n, explain, rules, user=user)

    @shelf(
        per=None,
        lists="item",
        what="trending",
        heading="Trending",
        why_empty="no item that several people took is popular, or rising",
    )
    def trending(
        self,
        n: int = 10,
        *,
        rising: Annotated[bool, Option("", "List what is growing fastest instead.")] = False,
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """The items that are popular now, or rising."""
        return self._answer("trending", n, explain, rules, rising=rising)

    @shelf(
        per="item",
        lists="user",
        what="audience",
        heading="Audience for",
        why_empty="every user has it already",
        learn="suchlike.training.audience:learn",
        section="suchlike.model.audience:AudienceSteps",
    )
    def audience(
        self,
        item: Annotated[Id | Record, Option("ID", "The item to find customers for.")],
        n: int = 10,
        *,
        exclude: Annotated[SomeIds, Option("ID", "Leave these users out.")] = (),
        explain: bool = False,
    ) -> Matches:
        """The users who are most likely to take an item next."""
        return self._answer("audience", n, explain, {"exclude": exclude}, about=item)

    @shelf(
        per=None,
        lists="item",
        repeats=True,
        heading="In the best order",
        why_empty="no items were given",
    )
    def rerank(
        self,
        items: Annotated[SomeIds, Option("ID", "The items of a page.")],
        user: Annotated[Id | None, Option("USER", "Who will see the page.")] = None,
        after: Annotated[
            SomeIds, Option("ID", "The items of the visit so far, oldest first.")
        ] = (),
        n: int | None = None,
        *,
        explain: bool = False,
        **rules: Unpack[RuleKeywords],
    ) -> Matches:
        """A page of items in the best order for a user or a visit. Every id comes back once."""
        return self._rerank(items, user, after, n, explain, rules)
