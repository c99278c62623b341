"""The ASGI app of one worker: authorisation, routing, and the choice of a queue.

It uses no web framework, whose layers would take several times as long as a stored shelf does.
"""

import logging
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import lru_cache
from hmac import compare_digest
from inspect import iscoroutinefunction
from time import perf_counter
from typing import Any

import msgspec

from suchlike.core.errors import suggestion
from suchlike.core.nonblocking import WouldBlock, try_nonblocking
from suchlike.server import metrics, parsing
from suchlike.server.handlers import RefusedError, call_handler, is_about_users, may_be_stored
from suchlike.server.parsing import Receive
from suchlike.server.route import JSON, Route
from suchlike.server.routes import ROUTES
from suchlike.server.schemas import Batch, Query
from suchlike.server.served import Reloader
from suchlike.server.settings import Settings
from suchlike.server.work_queue import WorkQueue

Headers = list[tuple[bytes, bytes]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

_HEALTH_CHECKS = ("/health", "/ready")
_MAX_SMALL_BATCH = 20
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_FOR_BROWSERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        b"img-src blob: data:; connect-src 'self'; frame-src 'self'; base-uri 'none'; "
        b"form-action 'none'; frame-ancestors 'self'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
]
_REFUSAL_HEADERS = {401: [(b"www-authenticate", b"Bearer")], 429: [(b"retry-after", b"1")]}
_NEEDS_TOKEN = "This needs the server's token: Authorization: Bearer TOKEN."
_encode = msgspec.json.Encoder().encode
_log = logging.getLogger("suchlike")


class App:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reloader = Reloader(settings)
        self._token, self._page_token = settings.token.encode(), settings.page_token.encode()
        # Separate queues, so that no kind of request waits for a slower kind. More threads would
        # only take the interpreter from the event loop.
        self._monitoring = WorkQueue(threads=2, waiting=64)
        self._queries = WorkQueue(threads=4, waiting=64)
        self._large_batches = WorkQueue(threads=1, waiting=15)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        start, status, media_type = perf_counter(), 200, JSON
        headers = [_NO_SNIFFING]
        try:
            route, answer = await self._answer(scope, receive, headers)
            body, media_type = _encode(answer) if route.gives else answer, route.media_type
            if route.max_age:
                headers.append((b"cache-control", b"private, max-age=%d" % route.max_age))
                headers.append((b"vary", b"authorization"))
        except RefusedError as refusal:
            status, body = refusal.status, _encode(refusal.fault)
            headers += _REFUSAL_HEADERS.get(status, ())
        except Exception:
            _log.exception("Failed to answer a request for %r.", scope["path"])
            status, body = 500, _encode({"error": "The server's log has the cause.", "status": 500})
        headers.append((b"content-type", media_type.encode()))
        if media_type is not JSON:
            headers += _FOR_BROWSERS
        path = scope["path"]
        metrics.observer(path if path in ROUTES else "other", status)(perf_counter() - start)
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    async def _answer(
        self, scope: dict[str, Any], receive: Receive, reply: Headers
    ) -> tuple[Route, Any]:
        settings, path, headers = self._settings, scope["path"], dict(scope["headers"])
        host = _host_name(headers.get(b"host", b""))
        if settings.hosts and host not in settings.hosts and path not in _HEALTH_CHECKS:
            # Or a site could point its own name at 127.0.0.1, and read us through a browser.
            raise RefusedError(400, "The Host header is not this server's. See --allow-host.")
        route = _route(path, scope["method"], reply)
        token = _bearer_token(headers.get(b"authorization", b""))
        sees_users = compare_digest(token, self._token)
        sees_all_columns = sees_users or compare_digest(token, self._page_token)
        if sees_all_columns and not route.max_age:
            reply.append((b"cache-control", b"no-store"))  # or a proxy might show it to others
        needs_a_token = route.needs_a_token or (settings.is_exposed and not route.is_open)
        if (needs_a_token and not sees_all_columns) or (route.is_private and not sees_users):
            raise RefusedError(401, _NEEDS_TOKEN)

        if scope["method"] == "POST":
            parsing.from_query_string(scope["query_string"], Query)  # a rule there would be lost
            query = await parsing.from_body(
                receive, headers.get(b"content-length", b"0"), route.takes
            )
        else:
            query = parsing.from_query_string(scope["query_string"], route.takes)
        if not sees_users and is_about_users(query):
            raise RefusedError(401, _NEEDS_TOKEN)

        served = self._reloader.served
        view = served.full if sees_all_columns else served.public
        call = call_handler, route.answer, view, query
        if may_be_stored(query) or path in _HEALTH_CHECKS:
            with suppress(WouldBlock):
                return route, try_nonblocking(*call)
        elif iscoroutinefunction(route.answer):
            return route, await route.answer(view, query)
        return route, await self._queue_for(path, query).run(receive, *call)

    def _queue_for(self, path: str, query: Query) -> WorkQueue:
        if not path.startswith("/v1/"):
            return self._monitoring
        is_large = isinstance(query, Batch) and len(query.queries) > _MAX_SMALL_BATCH
        return self._large_batches if is_large or path == "/v1/results" else self._queries


def _bearer_token(authorization: bytes) -> bytes:
    scheme, _, token = authorization.partition(b" ")
    return token if scheme.lower() == b"bearer" else b""


def _route(path: str, method: str, reply: Headers) -> Route:
    if (methods := ROUTES.get(path)) is None:
        hint = suggestion(path[:100], ROUTES) or " /openapi.json lists them."
        raise RefusedError(404, f"There is no such route.{hint}")
    if (route := methods.get("GET" if method == "HEAD" else method)) is None:
        reply.append((b"allow", ", ".join(methods).encode()))
        raise RefusedError(405, f"{path} takes {' or '.join(methods)}.")
    return route


@lru_cache(16)
def _host_name(host: bytes) -> str:
    return re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]").lower()
