"""What a request may say and what an answer holds. Checks and the OpenAPI document read these."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NotRequired, TypedDict, cast

from msgspec import Meta, Struct, defstruct

from suchlike.core.options import declared
from suchlike.core.storage import ids
from suchlike.core.storage.ids import SomeIds
from suchlike.model import shelves
from suchlike.model.match import Reason
from suchlike.model.rules import rules
from suchlike.model.shelves import SHELVES, Shelf

MAX_RESULTS = 1000
MAX_QUERIES = 1000
MAX_BATCH_RESULTS = 100_000
MAX_BODY_BYTES = 1 << 20


def _about(text: str) -> Meta:
    return Meta(description=text)


Text = Annotated[str, Meta(max_length=2000)]
Id = Text | int
Ids = list[Id]
Texts = Annotated[list[Text], Meta(max_length=100)]
Count = Annotated[int, Meta(ge=1, le=MAX_RESULTS), _about("The most results in the list.")]
Explain = Annotated[bool, _about("Say why each result is there.")]
Value = str | int | float | bool | None
Cell = Value | list[Value] | dict[str, Value]
_FEW = Meta(max_length=100)


class Query(Struct, kw_only=True, forbid_unknown_fields=True, gc=False):
    shelf: ClassVar[Shelf | None] = None  # that it asks for, if any

    def rules(self) -> dict[str, Any]:
        return {}


# What a caller may send for each type of rule. Anything else is sent as it is declared.
_LIMITED: dict[object, Any] = {
    SomeIds | None: Ids | None,
    rules.Texts | None: Texts | None,
    rules.Conditions | None: Texts | Annotated[dict[str, Value | list[Value]], _FEW] | None,
    rules.Factors | None: Texts | Annotated[dict[str, float], _FEW] | None,
    rules.Limits | None: Texts | Annotated[dict[str, int], _FEW] | None,
}
_RULES = {
    name: Annotated[_LIMITED.get(rule.type, rule.type), _about(rule.help)]
    for name, rule in declared(rules.RuleKeywords).items()
    if rule.over_http
}

if TYPE_CHECKING:

    class _RuleFields(Query):
        def __getattr__(self, rule: str) -> Any: ...

else:
    _RuleFields = defstruct(
        "RuleFields", [(*rule, None) for rule in _RULES.items()], bases=(Query,), kw_only=True
    )


class RuleParams(_RuleFields, Query, kw_only=True):
    """The rules that a caller may set: all but those that name a file or are for other items."""

    def rules(self) -> dict[str, Any]:
        return {name: value for name in _RULES if (value := getattr(self, name)) is not None}


def _request(shelf: Shelf, *, takes_records: bool) -> type[Query]:
    """A shelf's parameters. An item that may be a record has a second one for that."""
    fields: list[Any] = []
    for name, option in shelf.inputs.items():
        kind, about = _INPUTS[option.type], _about(option.help)
        if takes_records and option.type == ids.Id | shelves.Record:
            fields += [(name, Annotated[kind | None, about], None), ("record", _Record, None)]
        else:
            default = [shelf.defaults[name]] if name in shelf.defaults else []
            fields.append((name, Annotated[kind, about], *([[]] if default == [()] else default)))
    fields += [("n", Count if shelf.n else Count | None, shelf.n)]
    fields += [("explain", Explain, False)] * shelf.explains
    if shelf.lists == "item":
        fields += [("visitor", _Visitor, None), ("preview", _Preview, False)]
    base = RuleParams if shelf.lists == "item" else Query
    name = shelf.name.title().replace("_", "") + "Query" * (not takes_records)
    tagged = {"tag_field": "route", "tag": shelf.command} if takes_records else {}
    more = {"namespace": {"shelf": shelf}, "kw_only": True, **tagged}
    return cast(type[Query], defstruct(name, fields, bases=(base,), **more))  # type: ignore[arg-type]


_Record = Annotated[dict[str, Cell] | None, _about("A new item, by catalogue column.")]
_Visitor = Annotated[Id | None, _about("With a journal: who will see it. By default, the user.")]
_Preview = Annotated[bool, _about("With a journal: give the model's own list, and record nothing.")]
_INPUTS: dict[object, Any] = {
    ids.Id: Id,
    ids.Id | None: Id | None,
    ids.Id | shelves.Record: Id,
    SomeIds: Ids,
    bool: bool,
}
IN_URLS = {name: _request(shelf, takes_records=False) for name, shelf in SHELVES.items()}
IN_BODIES = {name: _request(shelf, takes_records=True) for name, shelf in SHELVES.items()}

if TYPE_CHECKING:
    _AnyShelf = Query
else:
    _AnyShelf = reduce(or_, IN_BODIES.values())


class Batch(Query):
    queries: Annotated[list[_AnyShelf], Meta(max_length=MAX_QUERIES)]


class Result(TypedDict):
    id: str
    score: float
    fallback: NotRequired[bool]
    reason: NotRequired[Reason]


class Answer(TypedDict):
    item: NotRequired[str | None]
    user: NotRequired[str | None]
    results: list[Result]
    unknown: NotRequired[list[str]]  # ids that the model lacks, and so passed over
    request: NotRequired[str]  # with a journal, for the events that this answer leads to
    arm: NotRequired[Literal["A", "B"]]  # in an experiment


class Fault(TypedDict):
    error: str
    status: int


class Answers(TypedDict):
    answers: list[dict[str, Any]]


class Readiness(TypedDict):
    status: Literal["ready"]
    since: float
    warm: bool
    refused_newer_file: bool
