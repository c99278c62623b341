"""Reads the cells of an event log, a batch at a time, and keeps nothing but counts."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError, NoEvents
from suchlike.data.conditions import Condition, meeting
from suchlike.data.events import Kind
from suchlike.data.facets import Facet
from suchlike.data.formats.fast_csv import PlainRows, numbers_or_text
from suchlike.data.matrices.feedback import no_sales
from suchlike.data.parsing.cells import are_negative, read_ids, read_numbers, read_text, read_titles
from suchlike.data.parsing.spans import Spans
from suchlike.data.parsing.times import MISSING, Readings, TimeReader
from suchlike.data.reading import names
from suchlike.data.reading.columns import kind_of_values
from suchlike.data.reading.layout import Layout
from suchlike.data.reading.roles import Roles
from suchlike.data.reading.sources import own_names
from suchlike.data.reading.table import LINE, Batch, Table, counted, listed, without_blanks

_WORDS = {"title", "event_type"}
_IDS = "item", "user", "order", "basket"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
T = TypeVar("T")


class EventBatch(NamedTuple):
    size: int
    texts: dict[str, Spans]  # ids, titles and types, by role
    values: NDArray[np.float32] | None
    times: Readings
    marks: dict[str, NDArray[np.bool_]]  # "cancelled" and "refund", if a column can show them


class EventReader:
    def __init__(
        self, columns: Mapping[str, str], layout: Layout, earlier: Mapping[str, Any] | None = None
    ) -> None:
        """`columns` has a name for each role. `earlier` is an earlier export's `Events.reading`."""
        self._columns, self._layout = columns, layout
        self._ids = [role for role in _IDS if role in columns]
        self._statuses = [role for role in columns if role.startswith("status")]
        # A line of a basket or an order may name no user.
        self.needed_ids = ["item"] + [self._ids[-1]] * ("order" not in columns)
        self.times = TimeReader(layout.time_format)
        self.decimal: str | None = None  # the mark that some value has shown
        self._earlier_decimal, self._earlier_dates = map((earlier or {}).get, ("decimal", "dates"))
        # Of events, guests and untimed events; and under an id's role, of rows that lack it.
        self.counts: Counter[str] = Counter()

    def read(self, table: Table, pool: Executor) -> Iterator[EventBatch]:
        columns = dict(zip(self._columns, own_names(table, self._columns.values()), strict=True))
        for piece in ahead(table.pieces(list(dict.fromkeys(columns.values()))), pool):
            if isinstance(piece, PlainRows) and self._suits_plain(piece, columns):
                batch, ids = self._ids_of_plain(table, piece, columns)
            else:
                frame = _as_frame(piece) if isinstance(piece, PlainRows) else piece
                batch, ids = self._ids_of(self._meeting(Batch(table, frame), columns), columns)
            yield self._with_the_rest(batch, ids, columns)

    def date_order(self) -> str:
        """Whether the day or the month comes first. If the rows leave that open, as earlier."""
        order = self.times.order
        return self._earlier_dates if self._earlier_dates in order.possible else order.settled()

    def _suits_plain(self, rows: PlainRows, columns: dict[str, str]) -> bool:
        needed = (rows.columns[columns[role]] for role in self.needed_ids)
        return not self._layout.where and not any(ids.count_nulls() for ids in needed)

    def _meeting(self, batch: Batch, columns: dict[str, str]) -> Batch:
        """The rows that meet the conditions of --where."""
        if not self._layout.where or batch.frame.is_empty():
            return batch
        conditions = [
            Condition.parse(text)._replace(column=columns[f"where {number}"])
            for number, text in enumerate(self._layout.where, 1)
        ]
        frame, time = batch.frame, columns.get("time")
        if any(each.column == time and _DATE.match(each.wanted) for each in conditions):
            # The log's own reader knows more spellings, and what earlier rows have shown.
            readings = self.times.read(batch, str(time))
            times = pl.Series(time, readings[self.date_order()]).replace(MISSING, None)
            frame = frame.with_columns(times.cast(pl.Datetime("us")))
        meets = meeting(conditions, partial(_facet, frame))
        skipped = Batch(batch.table, batch.frame.filter(~meets))
        self.counts["where"] += len(without_blanks(skipped.frame))
        if time is not None:
            self.times.learn_order(skipped, time)
        return _keeping(batch, pl.Series(meets), columns)

    def _ids_of_plain(
        self, table: Table, rows: PlainRows, columns: dict[str, str]
    ) -> tuple[Batch, dict[str, Spans]]:
        """Like `_ids_of`, but neither ids nor numbers pass through a Series of text."""
        cells = {role: rows.columns[column] for role, column in columns.items()}
        frame = {LINE: pl.Series(np.arange(rows.lines.start, rows.lines.stop))}
        with_points = self._layout.decimal != "," and not table.may_group_with_points
        for role in cells.keys() & {"value", "refunded"}:
            frame[columns[role]] = numbers_or_text(cells[role], with_points=with_points)
        if "price" in cells:  # only its sign matters
            frame[columns["price"]] = numbers_or_text(cells["price"], with_points=True)
        if "time" in cells and self._layout.time_format is None:
            frame[columns["time"]] = numbers_or_text(cells["time"], with_points=False)
        elif "time" in cells:
            frame[columns["time"]] = cells["time"].to_series()
        for role in cells.keys() & {*_WORDS, *self._statuses}:
            frame[columns[role]] = cells[role].to_series()
        return Batch(table, pl.DataFrame(frame)), {role: cells[role] for role in self._ids}

    def _ids_of(self, batch: Batch, columns: dict[str, str]) -> tuple[Batch, dict[str, Spans]]:
        """The rows that have the ids that an event needs, and their ids."""
        texts = {role: read_ids(batch, columns[role]) for role in self._ids}
        for role in self.needed_ids:
            if texts[role].has_nulls():
                keep = texts[role].is_not_null()
                self.counts[role] += len(without_blanks(batch.frame.filter(~keep)))
                batch = _keeping(batch, keep, columns)
                texts = {role: read_ids(batch, columns[role]) for role in self._ids}
        return batch, {role: Spans.of(cells) for role, cells in texts.items()}

    def _with_the_rest(
        self, batch: Batch, ids: dict[str, Spans], columns: dict[str, str]
    ) -> EventBatch:
        self.counts["events"] += len(batch.frame)
        values, times = None, {}
        if "value" in columns:
            values = self._values(batch, columns["value"])
        if "time" in columns:
            times = self.times.read(batch, columns["time"])
            self.counts["untimed"] += int(np.count_nonzero(next(iter(times.values())) == MISSING))
        words = {role: read_titles(batch, columns[role]) for role in columns.keys() & _WORDS}
        if "event_type" in words:
            words["event_type"] = words["event_type"].str.to_lowercase().fill_null("none")
        texts = ids | {role: Spans.of(cells) for role, cells in words.items()}
        statuses = (columns[role] for role in self._statuses)
        lost = [no_sales(name, read_text(batch, name)).to_numpy() for name in statuses]
        if "refunded" in columns:
            refunded = self._refunded(batch, columns["refunded"])
            if values is None or kind_of_values(self._columns, self._layout) != "quantity":
                lost.append(refunded > 0)
            else:
                lost.append(is_lost := (values > 0) & (refunded >= values))
                values = np.where(is_lost | (values < 0), values, values - refunded)
        marks = {"cancelled": np.logical_or.reduce(lost)} if lost else {}
        if "price" in columns:
            marks["refund"] = are_negative(batch.frame[columns["price"]]).to_numpy()
        return EventBatch(len(batch.frame), texts, values, times, marks)

    def _refunded(self, batch: Batch, column: str) -> NDArray[np.float32]:
        """How many of each line's units went back, whatever the sign. Most cells are empty."""
        cells = batch.frame[column]
        if not cells.dtype.is_numeric():
            cells = read_text(batch, column).str.extract(r"(\d+([.,]\d+)?)").str.replace(",", ".")
        return cells.cast(pl.Float32).fill_nan(None).fill_null(0).abs().to_numpy()

    def _values(self, batch: Batch, column: str) -> NDArray[np.float32]:
        fix = "Correct it, or pass --value none to ignore this column."
        cells = batch.frame[column].head(10_000)
        if self.decimal is None and (
            cells.dtype == pl.String or (cells.dtype == pl.Float64 and _has_fractions(cells))
        ):
            marks = (
                cells.unique(maintain_order=True)
                .cast(pl.String)
                .str.extract(r"\d([.,])\d?[1-9]0?$")
            )
            self.decimal = next(iter(marks.drop_nulls().head(1)), None)
        try:
            return read_numbers(batch, column, self._layout.decimal, fix)
        except InputError:
            if self._layout.decimal or not self._earlier_decimal:
                raise
            return read_numbers(batch, column, self._earlier_decimal, fix)


def _has_fractions(cells: pl.Series) -> bool:
    return bool(((numbers := cells.to_numpy()) != np.floor(numbers)).any())


def _as_frame(rows: PlainRows) -> pl.DataFrame:
    cells = {name: spans.to_series() for name, spans in rows.columns.items()}
    return pl.DataFrame({LINE: np.arange(rows.lines.start, rows.lines.stop), **cells})


def _keeping(batch: Batch, keep: pl.Series, columns: dict[str, str]) -> Batch:
    """Those rows. A skipped line that alone names its order's user leaves it to the lines below."""
    frame, order = batch.frame, columns.get("basket") or columns.get("order")
    if order and "user" in columns and (users := read_ids(batch, columns["user"])).has_nulls():
        orders, user = read_ids(batch, order), pl.col("user")
        lines = pl.DataFrame({"user": users, "order": orders.rle_id(), "keep": keep})
        is_lost = (user.count() == 1) & ~pl.col("keep").first()
        owner = lines.select(pl.when(is_lost).then(user.first()).over("order")).to_series()
        owner = owner.set(orders.is_null(), None)
        frame = frame.with_columns(users.fill_null(owner).alias(columns["user"]))
    return Batch(batch.table, frame.filter(keep))


def _facet(frame: pl.DataFrame, column: str) -> Facet:
    # A batch alone cannot show whether its cells are lists, so each is one value.
    return Facet(frame[column], "category")


def keeps_guests(columns: Mapping[str, str]) -> bool:
    """Whether a guest's rows count. A log of sessions is mostly guests', so there they do."""
    return "basket" in columns or names.plain(columns.get("order", "")) in names.SESSION


def check_not_empty(source: str, counts: Counter[str]) -> None:
    if not counts["events"]:
        error = InputError if any(counts[role] for role in _IDS) else NoEvents
        raise error(" ".join([f"{source} holds no events.", *_skips(counts)]))


def notes_on_reading(
    source: str,
    of_tables: list[str],
    roles: Roles,
    kind: Kind,
    counts: Counter[str],
    placeholders: list[str],
) -> list[str]:
    rows = counts["events"] + sum(counts[role] for role in (*_IDS, "where"))
    notes = [f"Read {counted(rows, 'row')} from {source}.", *dict.fromkeys(of_tables)]
    notes += [roles.note(), *roles.unused_note()]
    if kind == "rating":
        notes.append("Values are ratings: of repeats, the latest counts (--value-kind).")
    elif kind == "quantity":
        notes.append("Values are quantities: they add up, less returns (--value-kind).")
    if placeholders:
        notes.append(f"Took {listed(placeholders)} for no user.")
    if counts["owned"]:
        notes.append(
            f"Gave {counted(counts['owned'], 'row')} with no user the user of the same order."
        )
    notes += _skips(counts)
    if counts["guests"] and "user" in roles.chosen:
        groups = "sessions" if keeps_guests(roles.chosen) else "orders, for bought together"
        groups = "baskets" if "basket" in roles.chosen else groups
        notes.append(f"Kept {counted(counts['guests'], 'row')} with no user, as guests' {groups}.")
    if counts["untimed"]:
        notes.append(f"Took {counted(counts['untimed'], 'row')} with no time as the oldest.")
    return notes


def _skips(counts: Counter[str]) -> list[str]:
    why = {"where": "by --where"} | {role: f"with no {role} id" for role in _IDS}
    return [f"Skipped {counted(counts[key], 'row')} {why[key]}." for key in why if counts[key]]


def ahead(source: Iterator[T], pool: Executor) -> Iterator[T]:
    """Prepares the next element on another thread while the caller works on this one."""
    coming = pool.submit(next, source, None)
    while (element := coming.result()) is not None:
        coming = pool.submit(next, source, None)
        yield element
