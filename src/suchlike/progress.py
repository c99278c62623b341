"""How long work tells whoever is watching what it is doing.

The library is silent; the command installs a reporter that draws on stderr.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]


class Reporter:
    """Ignores everything. Subclass it to show progress."""

    def note(self, message: str) -> None:
        """Say one line that should stay on the screen."""

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Advance]:
        """Show a task while the block runs; the block reports each amount that it finishes."""
        yield lambda amount: None


_reporter: ContextVar[Reporter] = ContextVar("reporter")
_SILENT = Reporter()


@contextmanager
def reporting_to(reporter: Reporter) -> Iterator[None]:
    token = _reporter.set(reporter)
    try:
        yield
    finally:
        _reporter.reset(token)


def is_watched() -> bool:
    """Whether a note from this thread would reach anyone."""
    return _reporter.get(_SILENT) is not _SILENT


def note(message: str) -> None:
    _reporter.get(_SILENT).note(message)


@contextmanager
def task(title: str, total: float | None = None) -> Iterator[Advance]:
    with _reporter.get(_SILENT).task(title, total) as advance:
        yield advance
