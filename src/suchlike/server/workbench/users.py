"""Users and their histories, for a caller with the token."""

import numpy as np

from suchlike.core.storage.ids import Id
from suchlike.model.format import ModelFile
from suchlike.server.workbench.schemas import History, User


def starting_with(file: ModelFile, start: str, n: int) -> list[User]:
    texts = file.users.texts
    first = texts.search(start, 0, len(texts))
    numbers = np.arange(first, min(first + n, len(texts)))
    found = zip(texts.take(numbers.tolist()), file.histories.sizes(numbers).tolist(), strict=True)
    return [{"id": id, "items": items} for id, items in found if id.startswith(start)]


def history(file: ModelFile, user: Id, n: int) -> History:
    number, events = file.users.number(user), file.dataset.events
    rows = np.flatnonzero(events.user == number)
    if events.time is not None:
        rows = rows[np.argsort(events.time[rows], kind="stable")]
    items, places, counts = np.unique(events.item[rows[::-1]], True, return_counts=True)
    latest = np.argsort(places)[:n]
    found = zip(file.items.texts.take(items[latest].tolist()), counts[latest].tolist(), strict=True)
    return {"results": [{"id": id, "events": count} for id, count in found], "total": len(items)}
