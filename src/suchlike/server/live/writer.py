"""The thread through which a worker writes to the journal, and reads what all workers wrote."""

import logging
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread, main_thread

import msgspec

from suchlike.core.errors import InputError
from suchlike.data.journal import Entry, Journal, open_journal
from suchlike.server.live.recent import MAX_EVENTS, RecentEvents

Among = Callable[[Iterable[str]], Collection[str]]  # picks some of the users
_Batch = tuple[list[Entry], Future[int]]

_POLL_SECONDS = 0.25
_EXPIRY_SECONDS = 3600
_MAX_WAITING_BATCHES, _MAX_WAITING_ANSWERS = 10_000, 200_000
_log = logging.getLogger("suchlike")


class Shown(msgspec.Struct, omit_defaults=True, gc=False):
    """One answer. `data.journal.frames.ANSWERS` describes its fields."""

    request: str
    time: int
    shelf: str
    items: list[str]
    visitor: str | None
    user: str | None
    about: str | None
    experiment: str | None = None
    arm: str | None = None
    ranks: list[int] | None = None
    pinned: int = 0
    shuffled: bool = False


class Writer:
    """Batches that arrive during one commit share the next, and so one wait for the disk."""

    def __init__(self, place: str) -> None:
        self.recent, self.answers = RecentEvents(), deque[Shown](maxlen=_MAX_WAITING_ANSWERS)
        self.journal_id: str | None = None  # once the journal has been opened
        self.removed: Among | None = None  # of whom nothing may be kept
        self.is_working = True
        self._place, self._batches = place, SimpleQueue[_Batch]()
        self._taken: list[_Batch] = []
        self._thread = Thread(target=self._run)

    def start(self) -> None:
        self._thread.start()

    def submit(self, events: list[Entry]) -> Future[int]:
        """Gives the number of new events, once they are on the disk and among the recent ones."""
        if self._batches.qsize() > _MAX_WAITING_BATCHES:
            raise InputError("Too many events are waiting for the journal.")
        self._batches.put((events, future := Future[int]()))
        return future

    def _run(self) -> None:
        while main_thread().is_alive():
            try:
                with open_journal(self._place) as journal:
                    self._work(journal)
            except Exception as error:  # whatever it was, shelves go on and the next try may work
                if self.is_working:
                    _log.warning("Refusing events, and recording no answers. %s", error)
                self.is_working = False
                self._take_batches(wait=False)
                while self._taken:
                    self._taken.pop()[1].set_exception(InputError(str(error)))
                self._take_batches(wait=True)

    def _work(self, journal: Journal) -> None:
        if (id := journal.id()) != self.journal_id:
            self.recent = RecentEvents(journal.serial_before_last(MAX_EVENTS))
            self.journal_id = id
        next_answers = next_expiry = 0.0
        is_last, forgotten = False, None
        while not is_last:
            is_last = not main_thread().is_alive()
            self._take_batches(wait=not (is_last or self._taken))
            answers = ""
            if (moment := time.monotonic()) > next_answers or is_last:
                answers, next_answers = self._take_answers(), moment + _POLL_SECONDS
            counts = []
            if self._taken or answers:
                counts = journal.append([self._kept(batch) for batch, _ in self._taken], answers)
                self.is_working = True
            if (removed := self.removed) is not None and removed is not forgotten:
                self.recent.forget(forgotten := removed)
            for events in journal.events(self.recent.serial):
                self.recent.add(self._kept(events), events[-1].serial)
            while self._taken:
                self._taken.pop()[1].set_result(counts.pop())
            if moment > next_expiry:
                journal.expire()
                next_expiry = moment + _EXPIRY_SECONDS

    def _take_batches(self, *, wait: bool) -> None:
        with suppress(Empty):
            while True:
                events, future = self._batches.get(wait, _POLL_SECONDS)
                if future.set_running_or_notify_cancel():
                    self._taken.append((events, future))
                wait = False

    def _take_answers(self) -> str:
        answers = [self.answers.popleft() for _ in range(len(self.answers))]
        if self.removed:
            named = {id for each in answers for id in (each.user, each.visitor) if id is not None}
            gone = set(self.removed(named))
            answers = [each for each in answers if gone.isdisjoint([each.user, each.visitor])]
        return msgspec.json.Encoder().encode_lines(answers).decode()

    def _kept(self, events: list[Entry]) -> list[Entry]:
        gone = self.removed and set(self.removed({event.user for event in events}))
        return [event for event in events if event.user not in gone] if gone else events
