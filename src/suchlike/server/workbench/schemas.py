"""What the page's routes take and give."""

from typing import Annotated, TypedDict

from msgspec import Meta

from suchlike.server.schemas import MAX_RESULTS, Count, Id, Query, RuleParams, Text, Texts

_Typed = Annotated[str, Meta(max_length=200)]


class BySignal(RuleParams, kw_only=True):
    item: Id
    signal: Annotated[Text, Meta(description="One of those that /v1/info lists.")]
    n: Count = 10


class Search(Query):
    q: Annotated[_Typed, Meta(description="Words of a title, or an id.")] = ""
    n: Count = 10


class OneItem(Query):
    item: Id


class SomeItems(Query):
    item: Annotated[list[Id], Meta(max_length=MAX_RESULTS)]
    skip_unknown: Annotated[bool, Meta(description="Pass over ids that the model lacks.")] = False


class ColumnValues(Query):
    column: Text
    q: Annotated[_Typed, Meta(description="Only the values that contain this.")] = ""
    n: Count = 10


class SomeConditions(Query):
    only: Texts = []  # noqa: RUF012  # msgspec copies it


class SomeUsers(Query):
    user: Annotated[_Typed, Meta(description="The start of their ids.")] = ""
    n: Count = 10


class OneUser(Query):
    user: Id
    n: Count = 10


class Card(TypedDict):
    id: str
    title: str | None
    has_image: bool
    fields: dict[str, list[str]]


class Cards(TypedDict):
    results: list[Card]


class SearchResults(Cards):
    total: int
    exact: bool  # or else no title has all the words, and these are the nearest


class ValueCount(TypedDict):
    value: str
    items: int


class Refusal(TypedDict):
    condition: str
    error: str
    nearest: list[str]  # conditions that some item meets


class User(TypedDict):
    id: str
    items: int


class PastItem(TypedDict):
    id: str
    events: int


class History(TypedDict):
    results: list[PastItem]  # the latest first
    total: int
