"""Starts the workers, and keeps them supplied with the model until a signal ends the run."""

import os
import re
import secrets
import socket
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from typing import Any

from granian import Granian
from granian.constants import Interfaces
from granian.log import LogLevels

from suchlike import progress
from suchlike.core.errors import InputError, whole_number
from suchlike.data.journal import open_journal
from suchlike.server.live.versus import read_versus
from suchlike.server.settings import Settings
from suchlike.server.watcher import Watcher

EXPLORE = 0.05

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_TO_STDERR = {"class": "logging.StreamHandler", "formatter": "generic"}


def serve(
    path: Path,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    workers: int = 1,
    token: str | None = None,
    allowed_hosts: Sequence[str] = (),
    config: Path | None = None,
    public: Sequence[str] = (),
    journal: str | None = None,
    versus: str | None = None,
    explore: float | None = None,
    on_ready: Callable[[str], object] = lambda page: None,
) -> None:
    if token is not None and not re.fullmatch(r"[\w.~+/=-]+", token, re.ASCII):
        raise InputError("A token is made of letters, digits and the marks . _ ~ + / = -")
    if journal is None and (versus is not None or explore is not None):
        raise InputError("--versus and --explore need a record of clicks. Add --journal FILE.")
    if not 0 <= (explore := EXPLORE if explore is None else explore) <= 1:
        raise InputError(f"--explore is a share from 0 to 1, not {explore}.")
    address, port = _free_address(host, port)
    is_exposed = not ip_address(address).is_loopback
    names = [*allowed_hosts, *_LOOPBACK_NAMES, address] if allowed_hosts or not is_exposed else []
    local = address
    if ip_address(address).is_unspecified:
        local = "::1" if ":" in address else "127.0.0.1"

    page_token = secrets.token_urlsafe(24)

    temporary = TemporaryDirectory(prefix="suchlike-", ignore_cleanup_errors=True)
    with temporary as folder, ThreadPoolExecutor(3) as threads:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # where workers pool their counts
        settings = Settings(
            folder=Path(folder),
            token=token or page_token,
            page_token=page_token,
            public_columns=tuple(public),
            is_exposed=is_exposed,
            hosts=frozenset(name.lower() for name in names),
            rules={} if config is None else {"config": config.absolute()},
            journal=journal,
            explore=explore,
            versus=None if versus is None else read_versus(versus, path, Path(folder)),
        )
        watchers, stop = [Watcher(path, settings)], Event()
        if other := settings.of_other_model:
            other.folder.mkdir()
            watchers.append(Watcher(Path(str(versus)), other))
        if journal is not None:
            with open_journal(journal, create=True):
                pass
        server = Granian(
            "suchlike",
            address=address,
            port=port,
            interface=Interfaces.ASGINL,
            workers=whole_number(workers, name="--workers"),
            websockets=False,
            respawn_failed_workers=True,
            workers_kill_timeout=10,
            log_level=LogLevels.error,
            log_dictconfig={"handlers": {"console": _TO_STDERR, "access": _TO_STDERR}},
        )

        def announce() -> None:
            if _wait_until_listening(local, port, stop):
                page = f"http://{f'[{local}]' if ':' in local else local}:{port}/"
                # Browsers put a fragment in no request. The user's own token is never printed.
                link = f"{page}#token={page_token}"
                progress.note(_greeting(path, page, link, settings))
                on_ready(link)

        def watch(watcher: Watcher) -> None:
            try:
                watcher.watch(stop)
            finally:  # A server that no longer follows its file must not go on unnoticed.
                server.signal_handler_interrupt()  # type: ignore[no-untyped-call]

        work: list[Callable[[], None]] = [announce, *(partial(watch, w) for w in watchers)]
        jobs = [threads.submit(copy_context().run, job) for job in work]
        try:
            server.serve(target_loader=partial(_worker_app, settings), wrap_loader=False)
        finally:
            stop.set()
        for job in jobs:
            job.result()


def _worker_app(settings: Settings) -> Any:
    from suchlike.server.app import App  # which the parent need not spend time on

    return App(settings)


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Workers bind in a way that lets them share a port, and so would a second server."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        with socket.create_server((host, port), family=family) as probe:
            address, port = probe.getsockname()[:2]
    except (OSError, OverflowError, TypeError) as error:
        cause = os.strerror(number) if (number := getattr(error, "errno", 0) or 0) > 0 else error
        raise InputError(
            f"Cannot listen on {host}, port {port}: {cause}. Choose another --host or --port."
        ) from error
    return address, port


def _wait_until_listening(address: str, port: int, stop: Event) -> bool:
    while not stop.wait(0.02):
        try:
            socket.create_connection((address, port), timeout=1).close()
        except OSError:
            continue
        return True
    return False


def _greeting(path: Path, page: str, link: str, settings: Settings) -> str:
    lines = [
        f"Serving {path} at {page} (Ctrl-C stops it).",
        "This link opens the page with private columns too, until the server stops:",
        f"  {link}",
    ]
    if settings.token == settings.page_token:
        needing = "Every query needs" if settings.is_exposed else "Users and private columns need"
        lines += [
            f"{needing} this header, until you set a token of your own in SUCHLIKE_TOKEN:",
            f"  Authorization: Bearer {settings.token}",
        ]
    return "\n".join(lines)
