"""Route handlers, which turn a checked query into calls of the model."""

from collections.abc import Callable
from typing import Any

from suchlike.core.errors import InputError, UnknownId
from suchlike.core.nonblocking import may_block
from suchlike.model import Match
from suchlike.server.schemas import (
    MAX_BATCH_RESULTS,
    Batch,
    BySignal,
    Query,
    Recommend,
    RuleParams,
    Search,
    Shelf,
    Similar,
    SimilarUsers,
    SomeItems,
)
from suchlike.server.served import View

Json = dict[str, Any]

_MAX_INLINE_IDS = 100


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.fault = {"error": message, "status": status}
        self.status = status


def similar(view: View, query: Shelf | Similar) -> Json:
    record = getattr(query, "record", None)
    if (query.item is None) == (record is None):
        raise InputError("Give either an item or a record.")
    asked: Any = query.item
    if record is not None:
        # A picture's name would make the server open a file, or fetch a URL, for the caller.
        signals = view.model.contents.facts.get("columns", {}).get("signals", ())
        images = {name for each in signals if each["kind"] == "image" for name in each["columns"]}
        asked = {name: cell for name, cell in record.items() if name not in images}
    matches = view.model.similar(
        asked, query.n, explain=query.explain, **query.rules(), **view.rules
    )
    return {"item": _text(query.item), "results": _results(matches)}


def similar_users(view: View, query: SimilarUsers) -> Json:
    matches = view.model.similar_users(query.user, query.n, exclude=query.exclude)
    return {"user": _text(query.user), "results": _results(matches)}


def recommend(view: View, query: Recommend) -> Json:
    if query.user is None and not query.items:
        raise InputError("Give a user, some items, or both.")
    matches = view.model.recommend(
        query.user,
        query.n,
        items=query.items,
        explain=query.explain,
        **query.rules(),
        **view.rules,
    )
    return {"user": _text(query.user), "results": _results(matches)}


def by_signal(view: View, query: BySignal) -> Json:
    plan = view.model.plan(query.rules() | view.rules)
    matches = view.browsing.shelf(query.item, query.signal, query.n, plan)
    return {"item": _text(query.item), "results": _results(matches)}


def search(view: View, query: Search) -> Json:
    return {"results": view.browsing.cards(view.served.search.find(query.q, query.n))}


def items(view: View, query: SomeItems) -> Json:
    return {"results": view.browsing.cards(view.model.contents.items.numbers(query.item))}


def batch(view: View, given: Batch) -> Json:
    if (total := sum(query.n for query in given.queries)) > MAX_BATCH_RESULTS:
        raise InputError(
            f"The queries ask for {total:,} results, and a batch gives {MAX_BATCH_RESULTS:,} "
            "at most. Lower n, or send several batches."
        )
    answers = []
    for query in given.queries:
        may_block()
        try:
            answers.append(call_handler(_BATCH_HANDLERS[type(query)], view, query))
        except RefusedError as refusal:
            answers.append(refusal.fault)
    return {"answers": answers}


_BATCH_HANDLERS: dict[type, Callable[[View, Any], Json]] = {
    Similar: similar,
    SimilarUsers: similar_users,
    Recommend: recommend,
}


def is_about_users(query: Query) -> bool:
    if isinstance(query, Batch):
        return any(map(is_about_users, query.queries))
    return getattr(query, "user", None) is not None


def may_be_stored(query: Query) -> bool:
    """Whether to try the query on the event loop: a stored answer is quicker than a thread."""
    if not isinstance(query, Shelf | Recommend) or query.explain:
        return False
    lists = query.exclude, query.pin, query.allow, getattr(query, "items", None)
    return sum(map(len, filter(None, lists))) <= _MAX_INLINE_IDS


def call_handler(answer: Callable[[View, Any], Any], view: View, query: Query) -> Any:
    """Call a handler, and turn an InputError into a refusal that names the parameter."""
    try:
        return answer(view, query)
    except InputError as error:
        check_server_rules(view)
        message = str(error)
        for name, value in query.rules().items() if isinstance(query, RuleParams) else ():
            try:
                view.model.plan({name: value})
            except InputError as own:
                message = f"{name}: {message}" if own.args == error.args else message
        raise RefusedError(404 if isinstance(error, UnknownId) else 400, message) from error


def check_server_rules(view: View) -> None:
    """Refuse with 503 if the server's rules cannot be applied, as when a stock file is gone."""
    try:
        view.model.plan(view.rules)
    except InputError as error:
        view.served.warn_once(
            f"Cannot apply the rules: {str(error)!r}"
        )  # a column's name is user text
        raise RefusedError(
            503, "The server's own rules cannot be read. Its log says why."
        ) from error


def _results(matches: list[Match]) -> list[Json]:
    if matches and matches[0].notes:
        return [{"id": match.id, "score": match.score} | match.notes for match in matches]
    return [{"id": id, "score": score} for id, score in matches]


def _text(id: str | int | None) -> str | None:
    return None if id is None else str(id)
