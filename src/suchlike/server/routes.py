"""Every route, declared once, for the app to dispatch by and the OpenAPI document to list."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

from suchlike.model.shelves import SHELVES, Shelf
from suchlike.server import handlers, metrics, schemas
from suchlike.server.schemas import Query
from suchlike.server.served import View

JSON = "application/json"


@dataclass(frozen=True)
class Route:
    summary: str | None  # None for a file of the page
    takes: type[Query]
    answer: Callable[[View, Any], Any]
    gives: Any = dict[str, Any]  # the type of what is sent as JSON, or else None
    media_type: str = JSON
    is_open: bool = False  # it holds no data, so it never needs the token


def _readiness(view: View, _: Query) -> schemas.Readiness:
    handlers.check_server_rules(view)
    served = view.served
    return {
        "status": "ready",
        "since": served.since,
        "warm": served.is_warm,
        "refused_newer_file": served.settings.refusal.exists(),
    }


def _document(view: View, _: Query) -> dict[str, Any]:
    from suchlike.server.openapi import document

    return document(ROUTES)


def _file(name: str, media_type: str) -> Route:
    def read(view: View, _: Query) -> bytes:
        return (files("suchlike.server") / "page" / name).read_bytes()

    return Route(None, Query, read, None, f"{media_type}; charset=utf-8", is_open=True)


def _shelf_routes(shelf: Shelf) -> dict[str, Route]:
    summary = " ".join(shelf.help.split())
    if shelf.lists == "user":
        summary += " It needs the token."
    elif "user" in shelf.inputs:
        summary += " Naming a user needs the token."
    schemas_by_method = {"GET": schemas.IN_URLS, "POST": schemas.IN_BODIES}
    return {
        method: Route(summary, takes[shelf.name], handlers.shelf, schemas.Answer)
        for method, takes in schemas_by_method.items()
    }


ROUTES: dict[str, dict[str, Route]] = {
    **{f"/v1/{shelf.command}": _shelf_routes(shelf) for shelf in SHELVES.values()},
    "/v1/batch": {
        "POST": Route(
            "Many queries of one model. Each gets its route's answer, or its fault.",
            schemas.Batch,
            handlers.batch,
            schemas.Answers,
        )
    },
    "/v1/search": {
        "GET": Route(
            "Items by title or id, the most popular first.",
            schemas.Search,
            handlers.search,
            schemas.Cards,
        )
    },
    "/v1/items": {
        "GET": Route(
            "What the catalogue says of some items.",
            schemas.SomeItems,
            handlers.items,
            schemas.Cards,
        )
    },
    "/v1/image": {
        "GET": Route(
            "An item's picture.",
            schemas.OneItem,
            lambda view, query: view.browsing.picture(query.item),
            None,
            "image/webp",
        )
    },
    "/v1/signal": {
        "GET": Route(
            "An item's shelf by one signal of the blend alone.",
            schemas.BySignal,
            handlers.by_signal,
            schemas.Answer,
        )
    },
    "/v1/info": {
        "GET": Route(
            "The model's counts, settings, signals and columns.",
            Query,
            lambda view, _: view.browsing.info(),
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
    "/metrics": {
        "GET": Route(
            "For Prometheus, over all workers.",
            Query,
            lambda view, _: metrics.exposition(view.served),
            None,
            "text/plain; version=0.0.4; charset=utf-8",
        )
    },
    "/health": {
        "GET": Route("Whether it is alive.", Query, lambda *_: {"status": "alive"}, is_open=True)
    },
    "/ready": {
        "GET": Route("Whether it can answer.", Query, _readiness, schemas.Readiness, is_open=True)
    },
    "/openapi.json": {"GET": Route("This document.", Query, _document, is_open=True)},
    "/": {"GET": _file("index.html", "text/html")},
    "/page.css": {"GET": _file("page.css", "text/css")},
    "/page.js": {"GET": _file("page.js", "text/javascript")},
    "/marks.js": {"GET": _file("marks.js", "text/javascript")},
}
