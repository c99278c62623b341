"""Every route, by its path and method."""

from typing import Any

from suchlike.model.shelves import SHELVES, Shelf
from suchlike.server import handlers, metrics, schemas
from suchlike.server.live import routes as live
from suchlike.server.route import Route
from suchlike.server.schemas import Query
from suchlike.server.served import View
from suchlike.server.workbench import routes as workbench


def _readiness(view: View, _: Query) -> schemas.Readiness:
    handlers.check_server_rules(view)
    served = view.served
    return {
        "status": "ready",
        "since": served.since,
        "warm": served.is_warm,
        "refused_newer_file": served.settings.refuses_a_file,
    }


def _document(view: View, _: Query) -> dict[str, Any]:
    from suchlike.server.openapi import document

    return document(ROUTES)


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
    **live.ROUTES,
    **workbench.ROUTES,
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
}
