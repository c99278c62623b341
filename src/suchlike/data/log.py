"""Reads an event log in one pass, keeping only numbers and each distinct id."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike import progress
from suchlike.data import names
from suchlike.data.cells import mangled_id_notes, read_ids, read_numbers, read_titles
from suchlike.data.columns import Roles, event_roles
from suchlike.data.events import GUEST, Events, Kind
from suchlike.data.growing import Growing
from suchlike.data.layout import Layout, Source
from suchlike.data.merging import Pairs
from suchlike.data.numbering import Numbering
from suchlike.data.plain import PlainRows, numbers_or_text
from suchlike.data.room import Room
from suchlike.data.sources import open_tables, own_names
from suchlike.data.spans import Spans
from suchlike.data.table import LINE, Batch, Table, counted, without_blanks
from suchlike.data.times import MISSING, TimeReader
from suchlike.errors import InputError, NoEvents

MAX_EVENTS = 2**31 - 1
_WORDS = {"title", "event_type"}
T = TypeVar("T")


def read_events(source: Source, **overrides: Any) -> Events:
    """Reads files, a folder, "-", a frame or a SciPy matrix. `overrides` are Layout's fields."""
    layout = Layout.of(**overrides)
    return read_tables(open_tables(source, layout), layout)


def read_tables(tables: list[Table], layout: Layout, oldest: int | None = None) -> Events:
    """A row with no time counts as the `oldest`, by default the oldest of these."""
    log = _Log(event_roles(tables[0], layout), layout)
    log.check_room(tables)
    texts = {role: Numbering() for role in ("user", "item", "basket", "title", "event_type")}
    # Parsing, checking and numbering each have a thread, and work on successive batches.
    with progress.task("Reading events") as advance, ThreadPoolExecutor(2) as pool:
        for batch in _ahead(log.read(tables, pool), pool):
            for role, cells in batch.items():
                texts[role].add(cells)
            advance(len(batch["item"].starts))
        log.check_not_empty(tables)
        finished = pool.map(Numbering.finish, [texts.pop(role) for role in list(texts)])
        time = log.times(oldest)
        (users, user), (items, item), (baskets, basket), (titles, title), (types, type) = finished

    return Events(
        users=users.rename("user"),
        items=items.rename("item"),
        user=user if "user" in log.columns else np.full(len(item), GUEST, np.int32),
        item=item,
        basket=basket if "basket" in log.columns else None,
        baskets=baskets.rename("basket") if "basket" in log.columns else None,
        type=type if "event_type" in log.columns else None,
        types=types.rename("type") if "event_type" in log.columns else None,
        value=log.values.whole() if "value" in log.columns else None,
        time=time,
        kind=log.kind(),
        titles=_commonest_titles(item, len(items), title, titles) if len(titles) else None,
        notes=(*log.notes(tables), *mangled_id_notes(items)),
    )


class _Log:
    """Checks each batch, keeps its values and times, and passes on its ids and titles."""

    def __init__(self, roles: Roles, layout: Layout) -> None:
        self.columns = roles.chosen
        self.values = Growing(np.float32)
        self._roles, self._layout = roles, layout
        self._ids: list[str] = [r for r in ("item", "user", "basket") if r in self.columns]
        self._needed_ids = "item", self._ids[-1]  # in a basket, the user may be a guest
        self._times = TimeReader(layout.time_format)
        self._room = Room(self.columns)
        self._kept = self._guests = self._untimed = 0
        self._skipped: Counter[str] = Counter()

    def check_room(self, tables: list[Table]) -> None:
        self._room.check_ahead(tables, [self.columns[role] for role in self._needed_ids])

    def read(self, tables: list[Table], pool: Executor) -> Iterator[dict[str, Spans]]:
        for table in tables:
            columns = dict(zip(self.columns, own_names(table, self.columns.values()), strict=True))
            for piece in _ahead(table.pieces(list(dict.fromkeys(columns.values()))), pool):
                if isinstance(piece, PlainRows):
                    batch, ids = self._ids_of_plain(table, piece, columns)
                else:
                    batch, ids = self._ids_of(Batch(table, piece), columns)
                yield ids | self._read_rest(batch, ids, columns)

    def _ids_of_plain(
        self, table: Table, rows: PlainRows, columns: dict[str, str]
    ) -> tuple[Batch, dict[str, Spans]]:
        """Like `_ids_of`, but neither ids nor numbers pass through a Series of text."""
        cells = {role: rows.columns[column] for role, column in columns.items()}
        frame = {LINE: pl.Series(np.arange(rows.lines.start, rows.lines.stop))}
        if any(cells[role].count_nulls() for role in self._needed_ids):
            frame |= {columns[role]: spans.to_series() for role, spans in cells.items()}
            return self._ids_of(Batch(table, pl.DataFrame(frame)), columns)
        if "value" in cells:
            with_points = self._layout.decimal != "," and not table.may_group_with_points
            frame[columns["value"]] = numbers_or_text(cells["value"], with_points=with_points)
        if "time" in cells and self._layout.time_format is None:
            frame[columns["time"]] = numbers_or_text(cells["time"], with_points=False)
        elif "time" in cells:
            frame[columns["time"]] = cells["time"].to_series()
        for role in cells.keys() & _WORDS:
            frame[columns[role]] = cells[role].to_series()
        return Batch(table, pl.DataFrame(frame)), {role: cells[role] for role in self._ids}

    def _ids_of(self, batch: Batch, columns: dict[str, str]) -> tuple[Batch, dict[str, Spans]]:
        """The rows that have the ids that an event needs, and their ids."""
        texts = {role: read_ids(batch, columns[role]) for role in self._ids}
        for role in self._needed_ids:
            if texts[role].has_nulls():
                keep = texts[role].is_not_null()
                self._skipped[role] += len(without_blanks(batch.frame.filter(~keep)))
                batch = Batch(batch.table, batch.frame.filter(keep))
                texts = {name: cells.filter(keep) for name, cells in texts.items()}
        return batch, {role: Spans.of(cells) for role, cells in texts.items()}

    def _read_rest(
        self, batch: Batch, ids: dict[str, Spans], columns: dict[str, str]
    ) -> dict[str, Spans]:
        """Keeps the values and times, and returns the titles and types."""
        self._kept += len(batch.frame)
        if self._kept > MAX_EVENTS:
            raise InputError(f"The log has over {MAX_EVENTS:,} events, which is the limit.")
        self._room.check(self._kept)
        self._guests += ids["user"].count_nulls() if "user" in ids else 0
        if "value" in columns:
            fix = "Correct it, or pass --value none to ignore this column."
            self.values.extend(read_numbers(batch, columns["value"], self._layout.decimal, fix))
        if "time" in columns:
            self._times.add(batch, columns["time"])
        words = {role: read_titles(batch, columns[role]) for role in columns.keys() & _WORDS}
        if "event_type" in words:
            words["event_type"] = words["event_type"].str.to_lowercase().fill_null("none")
        return {role: Spans.of(cells) for role, cells in words.items()}

    def check_not_empty(self, tables: list[Table]) -> None:
        if not self._kept:
            error = InputError if self._skips() else NoEvents
            raise error(" ".join([f"{tables[0].name} holds no events.", *self._skips()]))

    def times(self, oldest: int | None) -> NDArray[np.int64] | None:
        if "time" not in self.columns:
            return None
        time = self._times.finish()
        is_missing = time == MISSING
        self._untimed = int(np.count_nonzero(is_missing))
        if self._untimed == len(time):
            return None
        if self._untimed:
            time[is_missing] = time[~is_missing].min() if oldest is None else oldest
        return time

    def kind(self) -> Kind:
        if "value" not in self.columns:
            return "presence"
        is_quantity = names.plain(self.columns["value"]) in names.QUANTITY
        return self._layout.value_kind or ("quantity" if is_quantity else "rating")

    def notes(self, tables: list[Table]) -> list[str]:
        source = tables[0].name if len(tables) == 1 else counted(len(tables), "file")
        notes = [f"Read {counted(self._kept + self._skipped.total(), 'row')} from {source}."]
        notes += dict.fromkeys(note for table in tables for note in table.notes)
        notes += [self._roles.note(), *self._roles.unused_note()]
        if self.kind() == "rating":
            notes.append("Values are ratings: of repeats, the latest counts (--value-kind).")
        elif self.kind() == "quantity":
            notes.append("Values are quantities: they add up, less returns (--value-kind).")
        notes += self._skips()
        if self._guests:
            notes.append(f"Kept {counted(self._guests, 'row')} with no user, as guests' baskets.")
        if self._untimed:
            notes.append(f"Took {counted(self._untimed, 'row')} with no time as the oldest.")
        return notes

    def _skips(self) -> list[str]:
        skipped = +self._skipped
        return [f"Skipped {counted(n, 'row')} with no {role} id." for role, n in skipped.items()]


def _commonest_titles(
    item: NDArray[np.int32], item_count: int, title: NDArray[np.int32], titles: pl.Series
) -> pl.Series:
    pairs = Pairs.of(item, title + 1, shape=(item_count, len(titles) + 1))
    uses = np.diff(np.flatnonzero(pairs.is_first), append=len(item))
    uses[pairs.columns == 0] = 0  # no title
    best_first = np.lexsort((-uses, pairs.matrix(None).row_of_entries()))
    best = pairs.columns[best_first[np.cumsum(pairs.sizes) - pairs.sizes]]
    return pl.concat([titles.clear(1), titles]).gather(best).rename("title")


def _ahead(source: Iterator[T], pool: Executor) -> Iterator[T]:
    """Prepares the next element on another thread while the caller works on this one."""
    coming = pool.submit(next, source, None)
    while (element := coming.result()) is not None:
        coming = pool.submit(next, source, None)
        yield element
