"""Route handlers, which turn a checked query into calls of the model."""

from collections.abc import Callable
from typing import Any, cast

from suchlike.core.errors import InputError, UnknownId
from suchlike.core.nonblocking import may_block
from suchlike.model import Match, Matches
from suchlike.model.shelves import Shelf
from suchlike.server.live.answers import answer_live
from suchlike.server.schemas import MAX_BATCH_RESULTS, Batch, Query
from suchlike.server.served import View

Json = dict[str, Any]

_MAX_INLINE_IDS = 100


class RefusedError(Exception):
    def __init__(self, status: int, message: str) -> None:
        self.fault = {"error": message, "status": status}
        self.status = status


def shelf(view: View, query: Any) -> Json:
    """Any declared shelf."""
    kind: Shelf = query.shelf
    given = {name: getattr(query, name) for name in kind.inputs}
    asked: Json = {kind.per: _text(given[kind.per])} if kind.per and kind.per in given else {}
    if hasattr(query, "record"):
        if (query.item is None) == (query.record is None):
            raise InputError("Give either an item or a record.")
        given |= {} if query.record is None else {"item": _without_images(view, query.record)}
    if kind.explains:
        given["explain"] = query.explain
    if kind.lists == "item":
        given |= query.rules() | view.rules
    matches: Matches
    if (site := view.served.live) is None or kind.lists != "item":
        matches = getattr(view.model, kind.name)(n=query.n, **given)
    else:
        matches, labels = answer_live(site, view, query, given)
        asked |= labels
    answer = asked | {"results": as_results(matches)}
    return answer | {"unknown": matches.unknown} if matches.unknown else answer


def _without_images(view: View, record: Json) -> Json:
    """A picture's name would make the server open a file, or fetch a URL, for the caller."""
    signals = view.model.file.signals.values()
    images = {name for each in signals if each.kind == "image" for name in each.columns}
    return {name: cell for name, cell in record.items() if name not in images}


def batch(view: View, given: Batch) -> Json:
    queries = cast(list[Any], given.queries)
    if (total := sum(query.n or len(query.items) for query in queries)) > MAX_BATCH_RESULTS:
        raise InputError(
            f"The queries ask for {total:,} results, and a batch gives {MAX_BATCH_RESULTS:,} "
            "at most. Lower n, or send several batches."
        )
    answers = []
    for query in given.queries:
        may_block()
        try:
            answers.append(call_handler(shelf, view, query))
        except RefusedError as refusal:
            answers.append(refusal.fault)
    return {"answers": answers}


def is_about_users(query: Query) -> bool:
    if isinstance(query, Batch):
        return any(map(is_about_users, query.queries))
    lists_users = query.shelf is not None and query.shelf.lists == "user"
    return lists_users or getattr(query, "user", None) is not None


def may_be_stored(query: Query) -> bool:
    """Whether to try the query on the event loop: a stored answer is quicker than a thread."""
    if query.shelf is None or getattr(query, "explain", False):
        return False
    if getattr(query, "record", None) is not None:
        return False
    lists = (getattr(query, name, None) for name in ("exclude", "pin", "allow", "items"))
    return sum(map(len, filter(None, lists))) <= _MAX_INLINE_IDS


def call_handler(answer: Callable[[View, Any], Any], view: View, query: Query) -> Any:
    """Call a handler, and turn an InputError into a refusal that names the parameter."""
    try:
        return answer(view, query)
    except InputError as error:
        check_server_rules(view)
        message = str(error)
        for name, value in query.rules().items():
            try:
                view.model.compile_rules({name: value})
            except InputError as own:
                message = f"{name}: {message}" if own.args == error.args else message
        raise RefusedError(404 if isinstance(error, UnknownId) else 400, message) from error


def check_server_rules(view: View) -> None:
    """Refuse with 503 if the server's rules cannot be applied, as when a stock file is gone."""
    try:
        view.model.compile_rules(view.rules)
    except InputError as error:
        # Quoted, since a column's name is a user's text.
        view.served.warn_once(f"Cannot apply the rules: {str(error)!r}")
        raise RefusedError(
            503, "The server's own rules cannot be read. Its log says why."
        ) from error


def as_results(matches: list[Match]) -> list[Json]:
    if matches and matches[0].extras():
        return [{"id": match.id, "score": match.score} | match.extras() for match in matches]
    return [{"id": id, "score": score} for id, score in matches]


def _text(id: str | int | None) -> str | None:
    return None if id is None else str(id)
