"""The model that a worker answers from, and how the next one takes its place."""

import gc
import logging
import time
from functools import cached_property, lru_cache
from threading import Thread
from typing import TYPE_CHECKING

from suchlike.core.storage.versions import version
from suchlike.model import load
from suchlike.server.settings import POLL_SECONDS, Settings

if TYPE_CHECKING:
    from suchlike.server.browsing import Browsing

_log = logging.getLogger("suchlike")


class Served:
    """One version of the model. A request holds on to one, so a switch cannot disturb it."""

    def __init__(self, settings: Settings) -> None:
        self.version = version(settings.model)
        self.model = load(settings.model, mapped=not settings.model.is_symlink())
        self.settings, self.rules = settings, settings.rules
        self.since = time.time()
        self.is_warm = False
        self.complain = lru_cache(1)(_log.warning)  # once, not at every request
        contents = self.model.contents
        self.has_users = contents.has_histories and not contents.shelves_only
        # The first search of ids builds an index, which no request should wait for.
        contents.items.find("")
        if self.has_users:
            contents.users.find("")

    @cached_property
    def browsing(self) -> "Browsing":
        from suchlike.server.browsing import Browsing

        return Browsing(self.model)

    def warm(self) -> None:
        """Ask one question of each kind, so that the code and data behind it are loaded."""
        model, contents = self.model, self.model.contents
        item = contents.items.texts[0]
        try:
            self.browsing.search("", 1)
            model.plan(self.rules)
            if not contents.shelves_only:
                model.similar(item, contents.k + 1)
                model.similar(item, explain=True)
                model.recommend(items=[item])
            if self.has_users:
                model.similar_users(contents.users.texts[0])
        except Exception as error:  # the request that needs it will report it again
            _log.warning("Could not load the scorers ahead of time: %r", error)
        self.is_warm = True


class Reloader:
    """Holds the newest version that the parent has published."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.served = Served(settings)
        Thread(target=self._follow, daemon=True).start()

    def _follow(self) -> None:
        path = self._settings.model
        while True:
            time.sleep(POLL_SECONDS)
            if path.is_symlink():  # the checked copy is on its way
                continue
            if version(path) not in (None, self.served.version):
                self._switch()
                time.sleep(POLL_SECONDS)
                gc.collect()  # a model's parts refer to each other, and hold its file open
            elif not self.served.is_warm:
                self.served.warm()

    def _switch(self) -> None:
        fresh = Served(self._settings)
        if self.served.is_warm:
            fresh.warm()
        self.served = fresh
