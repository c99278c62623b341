"""Tells cheaply whether a file is still the one that was read."""

import os


def version(path: str | os.PathLike[str]) -> tuple[int, int, int] | None:
    """A file's fingerprint, which changes when it is replaced or written. None if it is gone."""
    try:
        status = os.stat(path)  # noqa: PTH116 (queries ask, and a Path would double the cost)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
