"""Replace a file whole or not at all. Nothing is renamed while it is open, as Windows demands."""

import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from suchlike.core.errors import InputError
from suchlike.core.storage import claims

_SYNC_BYTES = 16 << 20
_PATIENCE = 10  # seconds, for another program to close a file


def check_writable(path: Path) -> None:
    """Refuse a destination that cannot be replaced, so that no long work is done for nothing."""
    folder = path.resolve().parent
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a device or a pipe"
        raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    if not folder.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {folder}.")
    if not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: you may not write in {folder}.")


@contextmanager
def replacing(path: Path, *, private: bool) -> Iterator[BinaryIO]:
    """A draft that becomes `path` if the block succeeds. Only its owner reads a private file."""
    check_writable(path)
    target = path.resolve()  # Replace what a link points to, not the link.
    _remove_abandoned_drafts(target.parent)
    mode = 0o600 if private else 0o666
    with _naming(path), claims.claim(target, "writing") as claim:
        draft = claim.with_suffix(".draft")
        try:
            with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            _rename(draft, target)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Keep other updates from a file, from reading it until its replacement is in place."""
    check_writable(path)
    with ExitStack() as stack:
        with _naming(path):
            stack.enter_context(claims.sole_claim(path.resolve(), "updating"))
        yield


@contextmanager
def syncing(file: BinaryIO) -> Iterator[Callable[[memoryview], None]]:
    """Yield a `write` that syncs in the background, so that the last sync has little to do."""
    syncs: list[Future[None]] = []

    def write(content: memoryview) -> None:
        for start in range(0, len(content), _SYNC_BYTES):
            is_long = file.write(content[start : start + _SYNC_BYTES]) == _SYNC_BYTES
            if is_long and (not syncs or syncs[-1].done()):
                syncs.append(pool.submit(os.fsync, file.fileno()))

    with ThreadPoolExecutor(1) as pool:
        yield write
    for sync in syncs:
        sync.result()  # The system tells of a failed write only once.


def _remove_abandoned_drafts(folder: Path) -> None:
    """Delete the drafts of dead writers. A live writer has a claim beside its draft."""
    for draft in folder.glob(f".*.{claims.TOKEN}.draft"):  # of any name, which may hold a date
        with suppress(OSError):
            if claims.clear_if_abandoned(draft.with_suffix(".writing")):
                draft.unlink()
    for claim in folder.glob(f".*.{claims.TOKEN}.writing"):  # of one that died after its rename
        with suppress(OSError):
            if claim.stat().st_mtime < time.time() - 60:  # A new one may not have its lock yet.
                claims.clear_if_abandoned(claim)


def _rename(draft: Path, target: Path) -> None:
    """On Windows a server that is copying the target, or a virus scanner, holds it for a moment."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(claims.InUse):
            draft.replace(target)
            return
        time.sleep(0.05)
    raise InputError(f"Cannot replace {target}: a program has it open. Close that, and try again.")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Report a fault under the name that the user gave, and not under a hidden one."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
