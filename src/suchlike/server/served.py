"""The model that a worker answers from, each caller's view of it, and its reloading."""

import gc
import logging
import time
from collections.abc import Container
from functools import cached_property, lru_cache
from pathlib import Path
from threading import Thread
from typing import TYPE_CHECKING

from suchlike.core.errors import InputError
from suchlike.model import Model, load
from suchlike.recommenders.knn import expect_many_queries
from suchlike.server.live.site import Site
from suchlike.server.live.trends import LiveTrends
from suchlike.server.live.versus import baseline
from suchlike.server.public import PublicColumns
from suchlike.server.settings import POLL_SECONDS, Settings

if TYPE_CHECKING:
    from suchlike.server.workbench.browsing import Browsing

_log = logging.getLogger("suchlike")


class Served:
    """One version of the model. A request holds on to one, so a switch cannot disturb it."""

    def __init__(self, settings: Settings, live: Site | None, other: "Reloader | None") -> None:
        self.path, self.model = _newest(settings)
        self.settings, self.other = settings, other
        if live is None and settings.journal is not None:
            live = Site(settings.journal, self.model)
        self.live, self.trends = live, LiveTrends(self.model)
        self.baseline = baseline(settings.versus, self.model)
        self.full = View(self, None)
        self.public = View(self, PublicColumns(self.model, settings.public_columns))
        self.since = time.time()
        self.is_warm = False
        self.warn_once = lru_cache(1)(_log.warning)
        file = self.model.file
        self.has_users = file.has_histories
        # The first search of ids builds an index, which no request should wait for.
        file.items.find("")
        if self.has_users:
            file.users.find("")

    def warm(self) -> None:
        """Ask one question of each kind, so that the code and data behind it are loaded."""
        model, file = self.model, self.model.file
        item = file.items.texts[0]
        try:
            self.public.browsing.cards(self.public.browsing.search.find("", 1).numbers)
            model.compile_rules(self.settings.rules)
            if not file.shelves_only:
                model.similar(item, file.k + 1)
                model.similar(item, explain=True)
                expect_many_queries()
                model.recommend(items=[item])
            if self.has_users:
                model.similar_users(file.users.texts[0])
        except Exception as error:  # the request that needs it will report it again
            _log.warning("Could not load the recommenders ahead of time: %r", error)
        self.is_warm = True


def _newest(settings: Settings) -> tuple[Path, Model]:
    while path := settings.model:
        try:
            return path, load(path, mapped=True)
        except (InputError, FileNotFoundError):
            if path == settings.model:  # or else a newer copy has just taken its place
                raise
    raise InputError(f"The server's copy of the model is gone from {settings.folder}. Restart it.")


class View:
    """What one kind of caller may see: only `columns` of the catalogue, or all if that is None."""

    def __init__(self, served: Served, columns: Container[str] | None) -> None:
        self.served, self.rules, self._columns = served, served.settings.rules, columns
        self.model: Model = served.model if columns is None else served.model.restricted_to(columns)

    def versus(self, shelf: str) -> "View | None":
        """The same caller's view of arm B, if this shelf takes part in an experiment."""
        if (other := self.served.other) is not None:
            return other.served.full if self._columns is None else other.served.public
        return self._baseline if shelf in self.served.baseline else None

    @cached_property
    def _baseline(self) -> "View":
        view = View(self.served, self._columns)
        view.model = view.model.with_recommenders(self.served.baseline)
        return view

    @cached_property
    def browsing(self) -> "Browsing":
        from suchlike.server.workbench.browsing import Browsing

        return Browsing(self.model, self._columns)


class Reloader:
    """Holds the newest version that the parent has published."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        other = settings.of_other_model
        self.served = Served(settings, None, Reloader(other) if other else None)
        Thread(target=self._poll, daemon=True).start()

    def _poll(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            if self._settings.model not in (None, self.served.path):
                self._switch()
                time.sleep(POLL_SECONDS)
                gc.collect()  # a model's parts refer to each other, and hold its file open
            elif not self.served.is_warm:
                self.served.warm()

    def _switch(self) -> None:
        fresh = Served(self._settings, self.served.live, self.served.other)
        if fresh.live:
            fresh.live.follow(fresh.model)
        if self.served.is_warm:
            fresh.warm()
        self.served = fresh
