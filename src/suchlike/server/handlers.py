"""The queries that Python and the command have too: each is one call of the model."""

from collections.abc import Callable
from typing import Any

from suchlike.core.errors import InputError, UnknownId
from suchlike.model import Match
from suchlike.server.schemas import (
    MAX_BATCH_RESULTS,
    Batch,
    BySignal,
    Query,
    Recommend,
    RuleParams,
    Shelf,
    Similar,
    SimilarUsers,
)
from suchlike.server.served import Served

Json = dict[str, Any]

_FEW_IDS = 100


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.fault = {"error": message, "status": status}
        self.status = status


def similar(served: Served, query: Shelf | Similar) -> Json:
    record = getattr(query, "record", None)
    if (query.item is None) == (record is None):
        raise InputError("Give either an item or a record.")
    asked: Any = query.item
    if record is not None:
        # A picture's name would make the server open a file, or fetch a URL, for the caller.
        signals = served.model.contents.facts.get("columns", {}).get("signals", ())
        images = {name for each in signals if each["kind"] == "image" for name in each["columns"]}
        asked = {name: cell for name, cell in record.items() if name not in images}
    matches = served.model.similar(
        asked, query.n, explain=query.explain, **query.rules(), **served.rules
    )
    return {"item": _text(query.item), "results": _results(matches)}


def similar_users(served: Served, query: SimilarUsers) -> Json:
    matches = served.model.similar_users(query.user, query.n, exclude=query.exclude)
    return {"user": _text(query.user), "results": _results(matches)}


def recommend(served: Served, query: Recommend) -> Json:
    if query.user is None and not query.items:
        raise InputError("Give a user, some items, or both.")
    matches = served.model.recommend(
        query.user,
        query.n,
        items=query.items,
        explain=query.explain,
        **query.rules(),
        **served.rules,
    )
    return {"user": _text(query.user), "results": _results(matches)}


def by_signal(served: Served, query: BySignal) -> Json:
    plan = served.model.plan(query.rules() | served.rules)
    matches = served.browsing.shelf(query.item, query.signal, query.n, plan)
    return {"item": _text(query.item), "results": _results(matches)}


def batch(served: Served, given: Batch) -> Json:
    if (total := sum(query.n for query in given.queries)) > MAX_BATCH_RESULTS:
        raise InputError(
            f"The queries ask for {total:,} results, and a batch gives {MAX_BATCH_RESULTS:,} "
            "at most. Lower n, or send several batches."
        )
    answers = []
    for query in given.queries:
        try:
            answers.append(answered(_BY_KIND[type(query)], served, query))
        except RefusedError as refusal:
            answers.append(refusal.fault)
    return {"answers": answers}


_BY_KIND: dict[type, Callable[[Served, Any], Json]] = {
    Similar: similar,
    SimilarUsers: similar_users,
    Recommend: recommend,
}


def is_about_users(query: Query) -> bool:
    if isinstance(query, Batch):
        return any(map(is_about_users, query.queries))
    return getattr(query, "user", None) is not None


def may_be_stored(query: Query) -> bool:
    """Whether to try it at once. A stored answer is quicker to read than to hand to a thread."""
    if not isinstance(query, Shelf | Recommend) or query.explain:
        return False
    lists = query.exclude, query.pin, query.allow, getattr(query, "items", None)
    return sum(map(len, filter(None, lists))) <= _FEW_IDS


def answered(answer: Callable[[Served, Any], Any], served: Served, query: Query) -> Any:
    """The answer, or else a refusal that says whose fault it is."""
    try:
        return answer(served, query)
    except InputError as error:
        check_own_rules(served)
        message = str(error)
        for name, value in query.rules().items() if isinstance(query, RuleParams) else ():
            try:
                served.model.plan({name: value})
            except InputError as own:
                message = f"{name}: {message}" if own.args == error.args else message
        raise RefusedError(404 if isinstance(error, UnknownId) else 400, message) from error


def check_own_rules(served: Served) -> None:
    """A stock file can vanish. Better no list than one that breaks the rules."""
    try:
        served.model.plan(served.rules)
    except InputError as error:
        served.complain(f"Cannot apply the rules: {str(error)!r}")  # a column's name is user text
        raise RefusedError(
            503, "The server's own rules cannot be read. Its log says why."
        ) from error


def _results(matches: list[Match]) -> list[Json]:
    if matches and matches[0].notes:
        return [{"id": match.id, "score": match.score} | match.notes for match in matches]
    return [{"id": id, "score": score} for id, score in matches]


def _text(id: str | int | None) -> str | None:
    return None if id is None else str(id)
