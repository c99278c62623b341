"""Lets an event loop try a query, and give it up at the first step that may take long."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

Answer = TypeVar("Answer")

_is_hurried = ContextVar("is_hurried", default=False)


class WouldBlock(Exception):
    """The query has changed nothing, so it can be asked again in a thread."""


def try_nonblocking(ask: Callable[..., Answer], *arguments: Any) -> Answer:
    token = _is_hurried.set(True)
    try:
        return ask(*arguments)
    finally:
        _is_hurried.reset(token)


def may_block() -> None:
    if _is_hurried.get():
        raise WouldBlock
