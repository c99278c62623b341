"""The CPU and memory limits that a container, or any other control group, sets."""

import functools
import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

_MEMBERSHIP = Path("/proc/self/cgroup")
_GROUPS = Path("/sys/fs/cgroup")


def cores() -> int:
    """The cores that this process may run on, or fewer if a quota would throttle that many."""
    usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([usable or 1, *_cpu_quotas()])


def limit_libraries(threads: int | None) -> None:
    """Size the pools that polars, BLAS and OpenMP make as they load. For the command alone.

    With None, the environment has the last word. polars reads a container's quota by itself.
    """
    if "numpy" in sys.modules:  # It is too late, and would only affect other programs.
        return
    if threads is None:
        os.environ.setdefault("OMP_NUM_THREADS", str(cores()))  # OpenBLAS falls back on it
    elif threads > 0:
        names = "POLARS_MAX_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"
        os.environ.update(dict.fromkeys(names, str(min(threads, cores()))))


def memory_limits() -> list[int]:
    return [limit for [limit] in _limits(["memory.limit_in_bytes"], ["memory.max"])]


@functools.cache  # Queries ask, and reading these files takes longer than many a query.
def _cpu_quotas() -> list[int]:
    shares = _limits(["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"])
    return [math.ceil(quota / period) for quota, period in shares]


def _limits(version_1: list[str], version_2: list[str]) -> Iterator[list[int]]:
    """The numbers in these files, for this process's group and each above it that sets a limit."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, path = line.split(":", 2)
        group, names = Path(path.lstrip("/")), version_1 if controllers else version_2
        for folder in group, *group.parents:
            try:
                texts = [(_GROUPS / controllers / folder / name).read_text() for name in names]
            except OSError:
                continue
            words = " ".join(texts).split()
            if words and all(map(str.isdigit, words)):  # "max" and -1 mean no limit
                yield list(map(int, words))
