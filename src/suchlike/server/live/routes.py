"""POST /v1/events and GET /v1/results."""

import asyncio
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Annotated, Any, Literal, TypedDict

from msgspec import Meta, Struct

from suchlike.core.errors import InputError
from suchlike.data.journal import Entry, now
from suchlike.data.units import DAY
from suchlike.server.handlers import RefusedError
from suchlike.server.live.answers import is_nobody
from suchlike.server.live.site import Site
from suchlike.server.route import Route
from suchlike.server.schemas import Query
from suchlike.server.served import View

MAX_EVENTS = 10_000
_WAIT_SECONDS = 10

# PostgreSQL takes no NUL in text, and no long key.
_Id = Annotated[str, Meta(min_length=1, max_length=500, pattern=r"^[^\x00]*$")] | int
_Seconds = Annotated[float, Meta(ge=0, le=1e15)]


class Event(Struct, forbid_unknown_fields=True, gc=False):
    user: Annotated[_Id, Meta(description="A customer's id, or else a visitor's.")]
    item: _Id
    id: Annotated[_Id | None, Meta(description="An event that comes again counts once.")] = None
    type: Literal["view", "click", "cart", "purchase"] | None = None
    time: Annotated[
        datetime | _Seconds | None, Meta(description="RFC 3339, or seconds since 1970.")
    ] = None
    request: Annotated[_Id | None, Meta(description="That of the answer that showed it.")] = None


class Events(Query):
    events: Annotated[list[Event], Meta(max_length=MAX_EVENTS)]


class Receipt(TypedDict):
    received: int
    new: int


async def record(view: View, given: Events) -> Receipt:
    site, entries = _site(view), _entries(given.events, now())
    try:
        async with asyncio.timeout(_WAIT_SECONDS):
            new = await asyncio.wrap_future(site.writer.submit(entries))
    except (InputError, TimeoutError) as error:
        message = "The journal cannot be written; the server's log says why. Send these again."
        raise RefusedError(503, message) from error
    return {"received": len(entries), "new": new}


def results(view: View, _: Query) -> dict[str, Any]:
    from suchlike.training.live.results import read_results

    journal = _site(view).journal
    try:
        return asdict(read_results(journal))
    except InputError as error:
        view.served.warn_once(str(error))
        raise RefusedError(503, "The journal cannot be read. The server's log says why.") from error


def _site(view: View) -> Site:
    if view.served.live is None:
        raise RefusedError(400, "This server keeps no journal. Start it with --journal FILE.")
    return view.served.live


def _entries(events: list[Event], arrival: int) -> list[Entry]:
    entries, first_with = list[Entry](), dict[str, int]()
    for at, event in enumerate(events):
        id, request = (None if each is None else str(each) for each in (event.id, event.request))
        time = arrival if event.time is None else _microseconds(event.time)
        entry = Entry(id, str(event.user), str(event.item), event.type, min(time, arrival), request)
        entries.append(entry)
        fault = None
        if is_nobody(entry.user):
            fault = f"user: {entry.user!r} stands for nobody. Give each guest an id of their own"
        elif not 0 <= time <= arrival + DAY:
            fault = "time: It is in the future or before 1970. Give RFC 3339, or seconds since 1970"
        elif id is not None and entries[first := first_with.setdefault(id, at)][1:4] != entry[1:4]:
            fault = f"id: events[{first}] has it too. Give each event its own, not its order's"
        if fault:
            raise RefusedError(400, f"events[{at}].{fault}.")
    return entries


def _microseconds(time: datetime | float) -> int:
    if isinstance(time, datetime):
        time = (time if time.tzinfo else time.replace(tzinfo=UTC)).timestamp()
    return round(time * 1e6)


ROUTES = {
    "/v1/events": {
        "POST": Route(
            "Record views, clicks, carts and purchases: all of the batch, or none.",
            Events,
            record,
            Receipt,
            is_private=True,
        )
    },
    "/v1/results": {
        "GET": Route(
            "Clicks and purchases by shelf, and how each experiment stands.",
            Query,
            results,
            needs_a_token=True,
        )
    },
}
