"""Users and their histories, for a caller with the token."""

from collections import Counter
from itertools import islice

import numpy as np

from suchlike.model.format import ModelFile
from suchlike.server.workbench.schemas import History, PastItem, User


def starting_with(file: ModelFile, start: str, n: int) -> list[User]:
    texts = file.users.texts
    first = texts.search(start, 0, len(texts))
    numbers = np.arange(first, min(first + n, len(texts)))
    found = zip(texts.take(numbers.tolist()), file.histories.sizes(numbers).tolist(), strict=True)
    return [{"id": id, "items": items} for id, items in found if id.startswith(start)]


def history(file: ModelFile, user: str, recent: list[str], n: int) -> History:
    """`recent` are the items of live events that the model lacks, oldest first."""
    counts = Counter(reversed(recent))
    if not recent or file.users.find(user) is not None:
        number, events = file.users.number(user), file.dataset.events
        rows = np.flatnonzero(events.user == number)
        if events.time is not None:
            rows = rows[np.argsort(events.time[rows], kind="stable")]
        counts.update(file.items.texts.take(events.item[rows[::-1]].tolist()))
    results = [PastItem(id=id, events=count) for id, count in islice(counts.items(), n)]
    return {"results": results, "total": len(counts)}
