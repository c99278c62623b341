"""One route's declaration, for the app to dispatch by and the OpenAPI document to list."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from suchlike.server.schemas import Query
from suchlike.server.served import View

JSON = "application/json"


@dataclass(frozen=True)
class Route:
    summary: str | None  # None for a file of the page
    takes: type[Query]
    answer: Callable[[View, Any], Any]  # a coroutine runs on the event loop
    gives: Any = dict[str, Any]  # the type of what is sent as JSON, or else None
    media_type: str = JSON
    is_open: bool = False  # it holds no data, so it never needs the token
    is_private: bool = False  # it always needs the server's own token
    needs_a_token: bool = False  # that or the page's, on loopback too
    max_age: int = 0  # seconds for which the caller's own browser may keep the answer
