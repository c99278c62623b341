"""The ASGI app of one worker: who may ask, which route answers, and on which thread.

It uses no web framework, whose layers would take several times as long as a stored shelf does.
"""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import lru_cache
from hmac import compare_digest
from time import perf_counter
from typing import Any

import msgspec

from suchlike.core.errors import suggestion
from suchlike.core.nonblocking import WouldBlock, try_nonblocking
from suchlike.server import metrics, parsing
from suchlike.server.handlers import RefusedError, answered, is_about_users, may_be_stored
from suchlike.server.parsing import Receive
from suchlike.server.routes import JSON, ROUTES, Route
from suchlike.server.schemas import Query
from suchlike.server.served import Reloader
from suchlike.server.settings import Settings

Headers = list[tuple[bytes, bytes]]
Send = Callable[[dict[str, Any]], Awaitable[None]]

_THREADS = 4  # for scoring on demand; more would only take the interpreter from the event loop
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_FOR_BROWSERS = [
    (
        b"content-security-policy",
        b"default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
        b"img-src blob: data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
        b"frame-ancestors 'none'",
    ),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"referrer-policy", b"no-referrer"),
]
_encode = msgspec.json.Encoder().encode
_log = logging.getLogger("suchlike")


class App:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._follower = Reloader(settings)
        self._threads = ThreadPoolExecutor(_THREADS)

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        start, status, media_type = perf_counter(), 200, JSON
        headers = [_NO_SNIFFING]
        try:
            route, answer = await self._answer(scope, receive, headers)
            body, media_type = _encode(answer) if route.gives else answer, route.media_type
        except RefusedError as refusal:
            status, body = refusal.status, _encode(refusal.fault)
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
        settings, asked = self._settings, dict(scope["headers"])
        if settings.hosts and _name_in(asked.get(b"host", b"")) not in settings.hosts:
            # Or a site could point its own name at 127.0.0.1, and read us through a browser.
            raise RefusedError(400, "The Host header is not this server's. See --allow-host.")
        route = _route(scope["path"], scope["method"], reply)
        if settings.is_exposed and not route.is_open:
            self._check_token(asked, reply)

        if scope["method"] == "POST":
            parsing.from_query_string(scope["query_string"], Query)  # a rule there would be lost
            query = await parsing.from_body(
                receive, asked.get(b"content-length", b"0"), route.takes
            )
        else:
            query = parsing.from_query_string(scope["query_string"], route.takes)
        if is_about_users(query):
            self._check_token(asked, reply)
            reply.append((b"cache-control", b"no-store"))

        served = self._follower.served
        # A check must not queue behind the scoring.
        if may_be_stored(query) or scope["path"] in ("/health", "/ready"):
            with suppress(WouldBlock):
                return route, try_nonblocking(answered, route.answer, served, query)
        loop = asyncio.get_running_loop()
        answer = await loop.run_in_executor(self._threads, answered, route.answer, served, query)
        return route, answer

    def _check_token(self, asked: dict[bytes, bytes], reply: Headers) -> None:
        scheme, _, token = asked.get(b"authorization", b"").partition(b" ")
        if not (
            scheme.lower() == b"bearer" and compare_digest(token, self._settings.token.encode())
        ):
            reply.append((b"www-authenticate", b"Bearer"))
            raise RefusedError(401, "This needs the server's token: Authorization: Bearer TOKEN.")


def _route(path: str, method: str, reply: Headers) -> Route:
    if (methods := ROUTES.get(path)) is None:
        hint = suggestion(path[:100], ROUTES) or " /openapi.json lists them."
        raise RefusedError(404, f"There is no such route.{hint}")
    if (route := methods.get("GET" if method == "HEAD" else method)) is None:
        reply.append((b"allow", ", ".join(methods).encode()))
        raise RefusedError(405, f"{path} takes {' or '.join(methods)}.")
    return route


@lru_cache(16)
def _name_in(host: bytes) -> str:
    return re.sub(r":\d*$", "", host.decode("latin-1")).strip("[]").lower()
