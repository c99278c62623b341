"""No request gets a 500, and an update reads whatever the journal has taken.

The app is called in this process, so no port is opened.
"""

import asyncio
import json
import tempfile
from itertools import count
from pathlib import Path
from typing import Any

import atheris
import msgspec
from running import fuzz

import suchlike
from suchlike.data.journal import open_journal
from suchlike.server import handlers, parsing
from suchlike.server.app import App
from suchlike.server.live import answers, routes
from suchlike.server.routes import ROUTES
from suchlike.server.settings import Settings, Versus
from suchlike.server.watcher import Watcher

MODEL = Path(__file__).parents[1] / "tests/released/0.3/shop.model"
POSTS = {path: methods["POST"] for path, methods in ROUTES.items() if "POST" in methods}
IDS = ["4", 4, "7", "89", "91", "new", "", " 4", "null", "\0", "é\n", "=1", -1, 2**70, "x" * 501]
NUMBERS = [0, 1, 3, 1000, -1, 0.5, 1e-320, 1e308, 1.7e9, 2**63]
TIMES = ["2024-02-29T00:00:00Z", "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59", 0, 1e15]
COLUMNS = ["brand", "price", "tags", "title", "item", "price<20", "brand=brand1", "tags!=", "="]
USUAL = {"type": ["view", "purchase"], "time": TIMES, "route": [path[4:] for path in POSTS]}
USUAL |= dict.fromkeys(["n", "diversity", "look_alikes", "sold_within"], NUMBERS)
USUAL |= dict.fromkeys(["explain", "rising", "bought_again", "non_products"], (True, False))
USUAL |= dict.fromkeys(["only", "same", "different", "collapse"], COLUMNS)
LISTS = "items", "after", "exclude", "allow", "pin"
TRIES = count(1)


def body(kind: Any, source: atheris.FuzzedDataProvider) -> dict[str, Any]:
    """Its required fields and the ids of a query, and a few of the others."""
    chosen = [
        field.encode_name
        for field in msgspec.structs.fields(kind)
        if source.ConsumeIntInRange(0, 9) < (7 if field.name in ("item", "items", "user") else 1)
        or field.required
    ]
    return {name: value(name, source) for name in chosen}


def value(name: str, source: atheris.FuzzedDataProvider) -> Any:
    pick, some = source.PickValueInList, range(source.ConsumeIntInRange(0, 3))
    if name == "events":
        return [body(routes.Event, source) for _ in some]
    if name == "queries":
        paths = [pick([*POSTS.keys() - {"/v1/batch"}]) for _ in some]
        return [body(POSTS[path].takes, source) | {"route": path[4:]} for path in paths]
    if name in ("record", "boost", "at_most"):
        return {str(pick(COLUMNS + IDS)): pick([*NUMBERS, *IDS, None, [], IDS]) for _ in some}
    return [pick(IDS) for _ in some] if name in LISTS else pick([*USUAL.get(name, IDS)])


async def status_of(method: str, path: str, content: bytes = b"") -> int:
    scope = {"method": method, "path": path, "query_string": b""}
    scope["headers"] = [(b"authorization", b"Bearer t"), (b"content-length", b"%d" % len(content))]
    arriving, sent = asyncio.Queue(), asyncio.Queue()
    arriving.put_nowait({"type": "http.request", "body": content})
    await APP(scope, arriving.get, sent.put)
    return sent.get_nowait()["status"]


def attempt(data: bytes) -> None:
    source = atheris.FuzzedDataProvider(data)
    path = source.PickValueInList([*POSTS])
    content = json.dumps(body(POSTS[path].takes, source)).encode()
    assert LOOP.run_until_complete(status_of("POST", path, content)) < 500, (path, content)
    if next(TRIES) % 2000 == 0:
        assert LOOP.run_until_complete(status_of("GET", "/v1/results")) == 200
        suchlike.update(suchlike.load(MODEL), journal=JOURNAL).save(JOURNAL.with_name("updated"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with open_journal(JOURNAL := Path(folder, "live.db"), create=True):
            pass
        settings = Settings(
            folder=Path(folder),
            token="t",
            page_token="p",
            public_columns=(),
            is_exposed=False,
            hosts=frozenset(),
            rules={},
            journal=str(JOURNAL),
            explore=0.3,
            versus=Versus("against the bestsellers"),
        )
        Watcher(MODEL, settings)
        APP, LOOP = App(settings), asyncio.new_event_loop()
        fuzz(attempt, handlers, parsing, answers, routes)
