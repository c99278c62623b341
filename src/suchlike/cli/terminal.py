"""Everything that reaches the screen. Users' text passes through as text, never as commands."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from itertools import zip_longest
from typing import TYPE_CHECKING, TextIO

from suchlike.progress import Advance, Reporter

if TYPE_CHECKING:
    from rich.progress import Progress

# Control characters, and the marks that reverse the direction of the rest of a line.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(line: str) -> str:
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], line)


def show(results: str) -> None:
    """Write to stdout: exactly for a file or a pipe, and made safe for a terminal."""
    _write(_printable_lines(results) if sys.stdout.isatty() else results, sys.stdout)


def say(message: str) -> None:
    with suppress(OSError):  # A log that has filled its disk is no reason to lose a fit.
        _write(_printable_lines(message), sys.stderr)


def _write(text: str, stream: TextIO) -> None:
    try:
        print(text, file=stream, flush=True)
    except OSError:
        # Drop what could not be written, or Python would fail on it again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise


def columns(rows: Sequence[Sequence[str]]) -> str:
    """Rows of cells as aligned lines."""
    widths = [max(map(len, cells)) for cells in zip_longest(*rows, fillvalue="")]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class TerminalReporter(Reporter):
    """Writes notes to stderr, and progress bars too if that is a terminal."""

    def note(self, message: str) -> None:
        say(message)

    @contextmanager
    def task(self, title: str, total: float | None) -> Iterator[Advance]:
        if not sys.stderr.isatty():
            yield lambda amount: None
            return
        bars = self._bars
        task = bars.add_task(printable(title), total=total)
        try:
            bars.start()
            yield partial(bars.advance, task)
        finally:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()

    @cached_property
    def _bars(self) -> "Progress":
        from rich import progress
        from rich.console import Console

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
