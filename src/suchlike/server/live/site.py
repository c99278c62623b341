"""What a worker knows of the live site. It outlasts each version of the model."""

import logging
import secrets
from itertools import count
from threading import Thread

from suchlike.core.errors import InputError
from suchlike.data.journal import Entry, open_journal
from suchlike.model import Model
from suchlike.server.live.writer import Among, Writer

_log = logging.getLogger("suchlike")


class Site:
    def __init__(self, journal: str, model: Model) -> None:
        self.journal, self.writer = journal, Writer(journal)
        self.requests = map(f"{secrets.token_hex(8)}{{:x}}".format, count())  # their ids
        self._removed = model.file.metadata.removed
        self.writer.removed = _removed_from(model)
        self.writer.start()

    def follow(self, model: Model) -> None:
        """Forget the users who were removed from this new version."""
        if (removed := model.file.metadata.removed) != self._removed:
            self._removed, self.writer.removed = removed, _removed_from(model)
            if self.writer.removed:
                Thread(target=self._forget, args=[self.writer.removed], daemon=True).start()

    def events_of(self, model: Model, user: str) -> list[Entry]:
        """The user's events that the model has not been updated with, oldest first."""
        return self.writer.recent.of(user, self.folded(model))

    def folded(self, model: Model) -> int:
        """The serial of the last event that the model holds."""
        return model.file.journal_serials.get(self.writer.journal_id or "", 0)

    def _forget(self, removed: Among) -> None:
        try:
            with open_journal(self.journal) as journal:
                journal.forget(removed)
        except InputError as error:
            _log.warning("Removed users stay in the journal until `update --journal`. %s", error)


def _removed_from(model: Model) -> Among | None:
    if not (removed := model.file.metadata.removed).get("users"):
        return None
    from suchlike.training.updating.digests import matching

    return lambda users: matching(users, "user", removed).removed
