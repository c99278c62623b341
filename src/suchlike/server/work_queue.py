"""Runs slow queries on threads. The queue is bounded, and work stops when its caller leaves."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from threading import Event, Semaphore
from typing import Any

from suchlike.core.nonblocking import run_until
from suchlike.server.handlers import RefusedError
from suchlike.server.parsing import Receive

_UNWATCHED_SECONDS = 0.05  # most jobs end sooner, and are spared the cost of watching


class WorkQueue:
    def __init__(self, *, threads: int, waiting: int) -> None:
        self._threads = ThreadPoolExecutor(threads)
        self._places = Semaphore(threads + waiting)

    async def run(self, receive: Receive, work: Callable[..., Any], *arguments: Any) -> Any:
        if not self._places.acquire(blocking=False):
            raise RefusedError(429, "Too many slow queries are waiting. Try again in a moment.")
        has_left = Event()
        job = self._threads.submit(run_until, has_left.is_set, work, *arguments)
        job.add_done_callback(lambda _: self._places.release())
        answer = asyncio.wrap_future(job)

        async def watch() -> None:
            await asyncio.sleep(_UNWATCHED_SECONDS)
            while (await receive())["type"] != "http.disconnect":
                pass
            has_left.set()  # stops a running job at its next long step
            answer.cancel()  # and drops a waiting one

        watcher = asyncio.create_task(watch())
        try:
            return await answer
        except asyncio.CancelledError:
            if has_left.is_set():
                raise RefusedError(499, "The caller has left.") from None  # nginx's code for it
            raise
        finally:
            watcher.cancel()
