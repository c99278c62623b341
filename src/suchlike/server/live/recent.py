"""The journal's newest events, which each worker holds in memory."""

from collections.abc import Callable, Collection, Iterable

from suchlike.data.journal import Entry

MAX_EVENTS = 200_000
_MAX_PER_USER = 50


class RecentEvents:
    """One thread adds, and any may read."""

    def __init__(self, serial: int = 0) -> None:
        self.serial = serial  # of the last event that was read
        self.all: list[Entry] = []  # it only grows, until another list takes its place
        self._by_user: dict[str, tuple[Entry, ...]] = {}

    def of(self, user: str, after: int) -> list[Entry]:
        """A user's events past a serial, oldest first."""
        events = [event for event in self._by_user.get(user, ()) if event.serial > after]
        return sorted(events, key=lambda event: event.time)

    def add(self, events: Iterable[Entry], serial: int) -> None:
        slim = [Entry(None, *event[1:5], None, event.serial) for event in events]
        _index(slim, self._by_user)
        self.all += slim
        self.serial = serial
        if len(self.all) > 1.5 * MAX_EVENTS:
            self._keep(self.all[-MAX_EVENTS:])

    def forget(self, among: Callable[[Iterable[str]], Collection[str]]) -> None:
        gone = set(among(self._by_user))
        self._keep([event for event in self.all if event.user not in gone])

    def _keep(self, events: list[Entry]) -> None:
        by_user: dict[str, tuple[Entry, ...]] = {}
        _index(events, by_user)
        self.all, self._by_user = events, by_user


def _index(events: list[Entry], by_user: dict[str, tuple[Entry, ...]]) -> None:
    for event in events:
        by_user[event.user] = (*by_user.get(event.user, ())[1 - _MAX_PER_USER :], event)
