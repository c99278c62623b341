"""Replace a file whole or not at all."""

import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from suchlike.core.errors import InputError

_SYNC_BYTES = 16 << 20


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
    stem = f".{target.name[:50]}."  # A name may be as long as the file system allows already.
    _remove_abandoned_drafts(target.parent, stem)
    draft = target.with_name(f"{stem}{os.urandom(4).hex()}.draft")
    mode = 0o600 if private else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            with suppress(OSError):  # Some network file systems have no locks.
                _lock(file)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if sys.platform == "win32":  # It cannot rename an open file.
                file.close()
            draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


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


def _remove_abandoned_drafts(folder: Path, own_stem: str) -> None:
    """Delete the drafts of dead writers. A live writer holds a lock on its draft."""
    for draft in folder.glob(f".*.{'[0-9a-f]' * 8}.draft"):  # of any name, which may hold a date
        with suppress(OSError):
            # Another's empty draft may be too new to have its lock.
            if draft.is_file() and (draft.stat().st_size or draft.name.startswith(own_stem)):
                with draft.open("rb") as file:
                    _lock(file)
                draft.unlink()


def _lock(file: BinaryIO) -> None:
    if sys.platform != "win32":  # There, being open is enough to keep a file from removal.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def exclusively(path: Path) -> Iterator[None]:
    """Lock a file against other updates, from reading it until its replacement is in place."""
    if sys.platform == "win32":
        yield
        return
    import fcntl

    while True:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            # The holder before us may have replaced the file whose lock we waited for.
            if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                yield
                return
