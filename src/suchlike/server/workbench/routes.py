"""The routes that the page needs, and its own files."""

from importlib.resources import files
from typing import Any

from suchlike.server import handlers
from suchlike.server.route import Route
from suchlike.server.schemas import Answer, Query
from suchlike.server.served import View
from suchlike.server.workbench import schemas, users
from suchlike.server.workbench.health import Health

_MEDIA_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript"}


def _search(view: View, query: schemas.Search) -> schemas.SearchResults:
    numbers, total, is_exact = view.served.public.browsing.search.find(query.q, query.n)
    return {"results": view.browsing.cards(numbers), "total": total, "exact": is_exact}


def _items(view: View, query: schemas.SomeItems) -> schemas.Cards:
    items = view.model.file.items
    numbers = map(items.find if query.skip_unknown else items.number, query.item)
    return {"results": view.browsing.cards([number for number in numbers if number is not None])}


def _by_signal(view: View, query: schemas.BySignal) -> dict[str, Any]:
    rules = view.model.compile_rules(query.rules() | view.rules)
    matches = view.browsing.shelf(query.item, query.signal, query.n, rules)
    return {"item": str(query.item), "results": handlers.as_results(matches)}


def _history(view: View, query: schemas.OneUser) -> schemas.History:
    live, user = view.served.live, str(query.user)
    recent = [event.item for event in live.events_of(view.model, user)] if live else []
    return users.history(view.model.file, user, recent, query.n)


def _either_way(route: Route) -> dict[str, Route]:
    """A long list of ids does not fit in a URL."""
    return {"GET": route, "POST": route}


def _file(name: str) -> dict[str, Route]:
    def read(view: View, _: Query) -> bytes:
        return (files("suchlike.server") / "page" / name).read_bytes()

    media_type = f"{_MEDIA_TYPES[name.rpartition('.')[2]]}; charset=utf-8"
    return {"GET": Route(None, Query, read, None, media_type, is_open=True)}


ROUTES: dict[str, dict[str, Route]] = {
    "/v1/search": {
        "GET": Route(
            "Items by title or id, the best match first.",
            schemas.Search,
            _search,
            schemas.SearchResults,
        )
    },
    "/v1/items": _either_way(
        Route("What the catalogue says of some items.", schemas.SomeItems, _items, schemas.Cards)
    ),
    "/v1/image": {
        "GET": Route(
            "An item's picture.",
            schemas.OneItem,
            lambda view, query: view.browsing.picture(query.item),
            None,
            "image/webp",
            max_age=3600,
        )
    },
    "/v1/signal": _either_way(
        Route(
            "An item's shelf by one signal of the blend alone.",
            schemas.BySignal,
            _by_signal,
            Answer,
        )
    ),
    "/v1/values": {
        "GET": Route(
            "A column's values, the commonest first.",
            schemas.ColumnValues,
            lambda view, query: view.browsing.filters.values(query.column, query.q, query.n),
            list[schemas.ValueCount],
        )
    },
    "/v1/check-conditions": {
        "GET": Route(
            "Those conditions that are malformed or that no item meets, with the nearest others.",
            schemas.SomeConditions,
            lambda view, query: view.browsing.filters.refusals(query.only),
            list[schemas.Refusal],
        )
    },
    "/v1/shelf-health": {
        "GET": Route(
            "Empty, short and weak shelves of similar items; hubs and dead stock on them.",
            Query,
            lambda view, _: view.browsing.health(view.rules),
            Health,
        )
    },
    "/v1/users": {
        "GET": Route(
            "Some users. It needs the token.",
            schemas.SomeUsers,
            lambda view, query: users.starting_with(view.model.file, query.user, query.n),
            list[schemas.User],
        )
    },
    "/v1/history": {
        "GET": Route(
            "The items of a user's events, the latest first. It needs the token.",
            schemas.OneUser,
            _history,
            schemas.History,
        )
    },
    "/v1/info": {
        "GET": Route(
            "The model's counts, settings, shelves, signals and columns.",
            Query,
            lambda view, _: view.browsing.info() | {"has_journal": view.served.live is not None},
        )
    },
    "/v1/report": {
        "GET": Route(
            "The fit's report.",
            Query,
            lambda view, _: view.browsing.report.encode(),
            None,
            "text/html; charset=utf-8",
        )
    },
    "/": _file("index.html"),
    **{
        f"/page/{file.name}": _file(file.name)
        for file in (files("suchlike.server") / "page").iterdir()
        if file.name.rpartition(".")[2] in _MEDIA_TYPES
    },
}
