"""How much memory is left to this process, and the refusal of work that needs more."""

from collections.abc import Iterator
from pathlib import Path

import psutil

from suchlike.errors import InputError

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def available() -> int:
    """The bytes that this process can still take, within the machine's and a container's limit."""
    held = psutil.Process().memory_info().rss
    left = [psutil.virtual_memory().available, *(limit - held for limit in _container_limits())]
    return max(int(min(left)), 0)


def require(needed: float, work: str, instead: str) -> None:
    """Refuse `work` unless that many bytes are left. `instead` is a sentence on what to use."""
    if needed > (left := available()):
        raise InputError(
            f"{work} needs {_in_words(needed)} of memory, and {_in_words(left)} is free. {instead}"
        )


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _container_limits() -> Iterator[int]:
    """The limits of this process's control group and those above it, in version 1 or 2."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group = Path(path.lstrip("/"))
        name = "memory.limit_in_bytes" if controllers else "memory.max"
        for folder in group, *group.parents:
            file = _GROUPS / controllers / folder / name
            if file.exists() and (limit := file.read_text().strip()).isdigit():
                yield int(limit)
