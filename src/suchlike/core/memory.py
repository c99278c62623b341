"""How much memory is left to this process, and the refusal of work that needs more."""

import ctypes
import sys

from suchlike.core import resources
from suchlike.core.errors import InputError


def available() -> int:
    """The bytes still to be had, within the machine's memory, a container's and `ulimit -v`."""
    import psutil  # which takes 30 ms, and which queries do not need

    process = psutil.Process()
    held = process.memory_info()
    left = [psutil.virtual_memory().available]
    left += [limit - held.rss for limit in resources.memory_limits()]
    if hasattr(psutil, "RLIMIT_AS"):
        addresses, _ = process.rlimit(psutil.RLIMIT_AS)
        if addresses != psutil.RLIM_INFINITY:
            left.append(addresses - held.vms)
    return max(int(min(left)), 0)


def require(needed: float, work: str, instead: str) -> None:
    """Refuse `work` unless that many bytes are left. `instead` is a sentence on what to use."""
    if needed > (left := available()):
        raise InputError(
            f"{work} needs {_in_words(needed)} of memory, and {_in_words(left)} is free. {instead}"
        )


def give_back() -> None:
    """Return freed memory to the system. glibc keeps it for small arrays, of no use to large."""
    if sys.platform == "linux" and hasattr(library := ctypes.CDLL(None), "malloc_trim"):
        library.malloc_trim(0)


def _in_words(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
