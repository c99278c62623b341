"""Refuses a log that cannot fit in memory, and only such a log."""

from collections.abc import Collection, Iterator, Sequence

import polars as pl

from suchlike import progress
from suchlike.core import memory
from suchlike.data.parsing.cells import read_ids
from suchlike.data.reading.sources import own_names
from suchlike.data.reading.table import Table

_MERGING_BYTES = 17  # for each event: the keys and the results of `sort_pairs`
_TOO_FEW_TO_CHECK = 1_000_000


class MemoryBudget:
    """Counts only what every fit needs at one time: the events, and the merging of repeats."""

    def __init__(self, roles: Collection[str]) -> None:
        self._event_bytes = 4 * len({"user", *roles} - {"title"}) + 4 * ("time" in roles)
        self._next_check = _TOO_FEW_TO_CHECK

    def check_ahead(self, tables: Sequence[Table], ids: Sequence[str]) -> None:
        """Before any reading. An event is a row that has all the columns in `ids`."""
        most = memory.available() // (self._event_bytes + _MERGING_BYTES)
        likely, counted = sum(table.likely_rows for table in tables), 0
        if likely <= most:
            return
        # Many rows may be anonymous, so a count that keeps nothing has the last word.
        with progress.task("Counting events", most) as advance:
            for count in _counts(tables, ids):
                advance(count)
                if (counted := counted + count) > most:
                    self._require(max(likely, counted), 0, "about")

    def check(self, held: int) -> None:
        """While reading, for a source whose length was not known."""
        if held > self._next_check:
            self._next_check = held + held // 8  # asking the system takes milliseconds
            self._require(held, held, "at least")

    def _require(self, events: int, held: int, how: str) -> None:
        memory.require(
            (events - held) * self._event_bytes + events * _MERGING_BYTES,
            f"A log of {how} {events:,} events",
            "Pass fewer events, such as the last year's, or fit on a cluster (--spark).",
        )


def _counts(tables: Sequence[Table], ids: Sequence[str]) -> Iterator[int]:
    for table in tables:
        columns = list(dict.fromkeys(own_names(table, ids)))
        for batch in table.batches(columns):
            yield len(pl.DataFrame({c: read_ids(batch, c) for c in columns}).drop_nulls())
