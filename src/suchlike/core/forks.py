"""Guards for forked processes, which inherit thread pools without their threads, and so hang."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from suchlike.core.errors import InputError

_started: set[str] = set()  # the libraries whose pools ran when this process last forked
_lost: set[str] = set()  # and those whose pools ran in a process that this one was forked from


def require_polars() -> None:
    """Refuse work that would wait for ever. polars has no way to start its pool again."""
    if "polars" in _lost:
        raise InputError(
            "This needs polars, which cannot run in a process that was forked after polars was "
            'used. Start workers with multiprocessing.get_context("spawn") or "forkserver", or '
            "fork before the first fit or query."
        )


def openmp_threads(threads: int) -> int:
    """The threads that OpenMP may use: one in a fork, where it then leaves its pool alone."""
    return 1 if "openmp" in _lost else threads


def _note_pools() -> None:
    if "lightgbm" in sys.modules:
        _started.add("openmp")
    if "polars" in sys.modules and "polars" not in _started:  # An import alone starts no pool.
        for thread in Path("/proc/self/task").glob("*/comm"):
            with suppress(OSError):
                if thread.read_bytes() == b"polars-0\n":
                    _started.add("polars")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_note_pools, after_in_child=lambda: _lost.update(_started))
