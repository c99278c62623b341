"""From a query string or a JSON body to a checked query."""

from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any
from urllib.parse import unquote_plus

import msgspec
from msgspec import inspect

from suchlike.core.errors import suggestion
from suchlike.server.handlers import RefusedError
from suchlike.server.schemas import MAX_BODY_BYTES, Query

Receive = Callable[[], Awaitable[dict[str, Any]]]

# A body left unread ends the connection, and the caller may then never see the refusal.
_MAX_READ = 4 * MAX_BODY_BYTES


def from_query_string(text: bytes, kind: type[Query]) -> Query:
    repeats = _repeatable(kind)
    given: dict[str, Any] = {}
    for pair in filter(None, text.decode(errors="replace").split("&")):
        name, _, value = pair.partition("=")
        name, value = unquote_plus(name), unquote_plus(value)
        if name not in repeats:
            known = f" The parameters are: {', '.join(repeats)}." if repeats else ""
            hint = suggestion(name[:100], repeats)
            raise RefusedError(400, f"There is no parameter {name[:100]!r}.{hint}{known}")
        if repeats[name]:
            given.setdefault(name, []).append(value)
        elif name in given:
            raise RefusedError(400, f"{name} is given twice, and takes one value.")
        else:
            given[name] = value
    try:
        return msgspec.convert(given, kind, strict=False)
    except msgspec.ValidationError as error:
        raise _invalid(error) from error


async def from_body(receive: Receive, declared_length: bytes, kind: type[Query]) -> Query:
    body, more = bytearray(), int(declared_length) <= _MAX_READ
    while more and len(body) <= _MAX_READ:
        message = await receive()
        body += message.get("body", b"")
        more = message.get("more_body", False)
    if max(len(body), int(declared_length)) > MAX_BODY_BYTES:
        raise RefusedError(413, f"A body may hold {MAX_BODY_BYTES:,} bytes at most.")
    try:
        return msgspec.json.decode(body, type=kind)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise _invalid(error) from error


def _invalid(error: Exception) -> RefusedError:
    what, at, where = str(error).rpartition(" - at `$.")
    return RefusedError(400, f"{where.rstrip('`')}: {what}." if at else f"{error}.")


@cache
def _repeatable(kind: type[Query]) -> dict[str, bool]:
    """For each parameter, whether it is a list."""

    def is_list(type: inspect.Type) -> bool:
        if isinstance(type, inspect.Metadata):
            return is_list(type.type)
        if isinstance(type, inspect.UnionType):
            return any(map(is_list, type.types))
        return isinstance(type, inspect.ListType)

    return {
        field.name: is_list(inspect.type_info(field.type)) for field in msgspec.structs.fields(kind)
    }
