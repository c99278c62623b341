"""Empty hidden files that tell other processes who is working on a file, and whether they live.

A claim's holder keeps it open. On Windows that is enough to keep it from being removed; elsewhere
the holder also locks it. The system ends both when the holder dies.
"""

import glob
import os
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

TOKEN = "[0-9a-f]" * 8  # the pattern of what sets one claim's name apart
InUse = PermissionError if sys.platform == "win32" else BlockingIOError


@contextmanager
def claim(target: Path, purpose: str) -> Iterator[Path]:
    path = target.with_name(f"{_stem(target)}.{os.urandom(4).hex()}.{purpose}")
    try:
        with path.open("xb") as file:
            with suppress(OSError):  # Some network file systems have no locks.
                _lock(file, to_hold=True)
            yield path
    finally:
        with suppress(OSError):  # Another process may be looking at it, and will remove it.
            path.unlink()


@contextmanager
def sole_claim(target: Path, purpose: str) -> Iterator[None]:
    """Wait until no other process or thread has one for this purpose."""
    pattern = f"{glob.escape(_stem(target))}.{TOKEN}.{purpose}"
    while True:
        with claim(target, purpose) as own:
            others = {*target.parent.glob(pattern)} - {own}
            # Another may have cleared our own just before we had locked it.
            if all(map(clear_if_abandoned, others)) and own.exists():
                yield
                return
        time.sleep(0.02 + os.urandom(1)[0] / 1000)  # at random, so that two do not meet again


def clear_if_abandoned(claim: Path) -> bool:
    """Whether the claim is gone now."""
    try:
        with claim.open("rb") as file:
            _lock(file, to_hold=False)
        claim.unlink()
    except InUse:
        return False
    except FileNotFoundError:
        pass
    return True


def _stem(target: Path) -> str:
    return f".{target.name[:50]}"  # A name may be as long as the file system allows already.


def _lock(file: BinaryIO, *, to_hold: bool) -> None:
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX if to_hold else fcntl.LOCK_SH | fcntl.LOCK_NB)
