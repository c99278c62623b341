"""Points at which a query can be given up: just before each step that may take long."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

Answer = TypeVar("Answer")

_must_stop: ContextVar[Callable[[], bool]] = ContextVar("must_stop", default=lambda: False)


class WouldBlock(Exception):
    """The query stopped before a long step. It changed nothing, so it can be asked again."""


def run_until(must_stop: Callable[[], bool], ask: Callable[..., Answer], *arguments: Any) -> Answer:
    """Call `ask`, and raise WouldBlock at its first long step after `must_stop` turns true."""
    token = _must_stop.set(must_stop)
    try:
        return ask(*arguments)
    finally:
        _must_stop.reset(token)


def try_nonblocking(ask: Callable[..., Answer], *arguments: Any) -> Answer:
    """Call `ask` on an event loop, where it may take no long step at all."""
    return run_until(lambda: True, ask, *arguments)


def may_block() -> None:
    """Call this before a step that may take long."""
    if _must_stop.get()():
        raise WouldBlock
