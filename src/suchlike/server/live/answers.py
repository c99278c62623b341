"""An answer of a server with a journal: from the visitor's arm, after their newest events."""

from collections.abc import Callable
from functools import cache
from hashlib import blake2b
from operator import itemgetter
from random import Random
from time import time_ns
from typing import Any
from zlib import crc32

from suchlike.data.units import DAY
from suchlike.model import Match, Matches, Model
from suchlike.recommenders.clicks import CLICKED_SHELVES
from suchlike.server.live.site import Site
from suchlike.server.live.writer import Shown
from suchlike.server.served import View

_HISTORY = {"recommend": "items", "rerank": "after"}  # the parameters that take a user's events
_DRAWS = 3
_id = itemgetter(0)


def answer_live(
    site: Site, view: View, query: Any, given: dict[str, Any]
) -> tuple[Matches, dict[str, str]]:
    """Asks the query's shelf with the `given` arguments. Also gives the `request` and `arm`."""
    shelf, settings = query.shelf.name, view.served.settings
    user = None if given.get("user") is None else str(given["user"])
    visitor = user if query.visitor is None else str(query.visitor)
    if query.preview or (visitor is not None and is_nobody(visitor)):
        visitor = None
    shown = Shown(next(site.requests), time_ns() // 1000, shelf, [], visitor, user, None)
    labels = {"request": shown.request}

    may_explore = visitor is not None and shelf in CLICKED_SHELVES
    if visitor is not None and settings.versus and (other := view.versus(shelf)):
        shown.experiment = settings.versus.experiment
        shown.arm = labels["arm"] = arm_of(visitor, shown.experiment)
        if shown.arm == "B":
            view, may_explore = other, may_explore and settings.versus.is_model
    model = view.model
    if user is not None and shelf in _HISTORY:
        given = _after_events(site, model, user, given, _HISTORY[shelf])
    elif shelf == "trending":
        events = site.writer.recent.all
        if trending := view.served.trends.recommender(events, site.folded(model), given["rising"]):
            model = model.with_recommenders({shelf: trending})
    shown.about = _about(given)

    ask = getattr(model, shelf)
    # By a hash and not by chance, so that a list stays the same when its page is loaded again.
    seed = crc32(f"{visitor} {shown.about} {shown.time // DAY}".encode()) if may_explore else 0
    if may_explore and seed < settings.explore * 2**32:
        matches = explored(model, lambda n: ask(n=n, **given), query.n, Random(seed))
        shown.shuffled = True
    else:
        matches = ask(n=query.n, **given)
    if query.preview:
        return matches, {}
    shown.items = list(map(_id, matches))
    shown.ranks, shown.pinned = matches.ranks, matches.pinned
    site.writer.answers.append(shown)
    return matches, labels


def arm_of(visitor: str, experiment: str) -> str:
    """The same on every machine, and independent from one experiment to the next."""
    return "AB"[blake2b(f"{experiment}\n{visitor}".encode(), digest_size=8).digest()[0] & 1]


def is_nobody(id: str) -> bool:
    return id.strip() in _placeholders()


@cache
def _placeholders() -> frozenset[str]:
    from suchlike.data.reading.placeholders import (
        PLACEHOLDERS,  # with polars, which only a journal needs
    )

    return frozenset(PLACEHOLDERS)


def _after_events(
    site: Site, model: Model, user: str, given: dict[str, Any], name: str
) -> dict[str, Any]:
    """With the user's events before the query's own items. Unknown items await an update."""
    if not (events := site.events_of(model, user)):
        return given
    known = [event.item for event in events if model.file.items.find(event.item) is not None]
    own = list(map(str, given[name]))
    if known and own[:1] == known[-1:]:  # the page's item, which has been sent as a view too
        known.pop()
    return given | {name: known + own}


def _about(given: dict[str, Any]) -> str | None:
    about = given.get("item")
    if about is None and (items := given.get("after", given.get("items"))):
        about = items[-1]
    return None if about is None or isinstance(about, dict) else str(about)


def explored(model: Model, ask: Callable[[int], Matches], n: int, random: Random) -> Matches:
    """The list in a random order, and with one item from below it, the least taken of a few."""
    file, deep = model.file, ask(model.clicks.depth(n))
    places, below = list(range(min(n, len(deep)))), range(n, len(deep))
    pinned = min(deep.pinned, n)
    if below and pinned < n:
        drawn = random.choices(below, k=_DRAWS)
        places[-1] = min(drawn, key=lambda at: file.popularity[file.items.number(deep[at].id)])
    places[pinned:] = random.sample(places[pinned:], len(places) - pinned)
    matches = Matches(
        Match(deep[at].id, score, deep[at].fallback, deep[at].reason)
        for at, (_, score) in zip(places, deep, strict=False)  # scores still fall down the list
    )
    matches.unknown, matches.pinned = deep.unknown, pinned
    matches.ranks = [deep.ranks[at] for at in places] if deep.ranks else places
    return matches
