"""Tells cheaply whether a file is still the one that was read."""

import os


def version(path: str | os.PathLike[str]) -> tuple[int, int, int] | None:
    """Changes when the file is replaced or written to. None if it cannot be seen."""
    try:
        status = os.stat(path)  # noqa: PTH116 (queries ask, and a Path would double the cost)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
