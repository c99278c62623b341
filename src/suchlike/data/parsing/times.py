"""Reads times, however they are spelt, as microseconds since 1970 in UTC."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.core.errors import InputError
from suchlike.data.buffer import Buffer
from suchlike.data.parsing.cells import read_text
from suchlike.data.reading.table import Batch
from suchlike.data.units import DAY

MISSING = np.iinfo(np.int64).min

_CLOCKS = (
    *("", " %H:%M:%S", "T%H:%M:%S", " %H:%M", "T%H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f"),
    *("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", "T%H:%M%#z", " %H:%M%#z"),
    *(" %I:%M:%S%.f %p", " %I:%M %p", " %I:%M:%S%.f %p %#z"),
)
CLEAR_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%B %d %Y", "%a, %d %b %Y"),
)
DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
COMPACT = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?(\.0)?$"
_DAY_AND_MONTH = r"^\d\d?[-/]\d"
_NO_TIME = (
    *("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N", "-"),
    *("0000-00-00", "0000-00-00 00:00:00"),
    *(f"0001-01-01{time}" for time in ("", " 00:00:00", "T00:00:00", "T00:00:00Z")),  # .NET, Go
)
_ZEROS = "0", "00000000"  # no time, among dates
# Rewritings, in turn, of rarer spellings into those above.
_RESPELLINGS = {
    r"([-+]\d\d:?\d\d) ?(\([\pL ]+\)|\[[\w/+-]+\])$": "$1",  # the zone's name, after its offset
    r"(UTC|GMT)([-+]\d)": "$2",
    r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? ": "",
    r"(\d)(st|nd|rd|th)\b": "$1",
    r"(?i)\b(sep)t\b": "$1",
    r"^(\pL{3} +\d+) ([\d:]+)(.*) (\d{4})$": "$1 $4 $2$3",  # Jan 31 14:30:00 2024
    r"^(\d+)/(\pL{3})/(\d{4}):": "$1 $2 $3 ",  # a web server's log
    r"^(\d{4}) ?[年년.] ?(\d+) ?[月월.] ?(\d+)[日일.]?": "$1-$2-$3",
    r"^(\d{4})(\d\d)(\d\d)[T ](\d\d):?(\d\d):?(\d\d)": "$1-$2-$3 $4:$5:$6",
    r"(,| at) (\d+:)": " $2",
    r"(\d\d \d\d?)\.(\d\d)\.(\d\d)": "$1:$2:$3",
    r"(\d\d \d\d?)\.(\d\d)$": "$1:$2",
    r"(:\d\d),(\d)": "$1.$2",
    r" (UTC|GMT)$": "",
}
_SECONDS_TO_YEAR_10000 = 253_402_300_800
YEAR_1000 = -30_610_224_000 * 10**6  # %Y would take the 24 of 1/2/24 for a year
_SECOND = 10**6
_NOT_A_TIME = "is not a time. Correct it, or pass --time-format, or --time none."
_DATES = {"day first": DAY_FIRST, "month first": MONTH_FIRST}
ORDERS = tuple(_DATES)
Readings = dict[str, NDArray[np.int64]]  # under each order that is possible; MISSING if empty


class _Unit(NamedTuple):
    length: float  # in microseconds
    origin: int  # the number that stands for 1970
    recent: tuple[float, float]  # the numbers of likely dates, which no two units share

    def times(self, numbers: pl.Series) -> pl.Series:
        largest = min(int(_SECONDS_TO_YEAR_10000 * _SECOND / self.length), 2**62)
        in_range = (numbers >= -largest) & (numbers <= largest)
        numbers = numbers if in_range.all() else numbers.set(~in_range, None)
        if numbers.dtype.is_integer() and not self.origin:
            return self.of_whole_numbers(numbers)
        times = (numbers.cast(pl.Float64) - self.origin) * self.length
        # A fraction of a day is rarely exact, so it is rounded to the second.
        step = _SECOND if self.length == DAY else 1
        return (times / step).round().cast(pl.Int64) * step

    def of_whole_numbers(self, numbers: pl.Series) -> pl.Series:
        return numbers * int(self.length) if self.length >= 1 else numbers // 1000


_EPOCH_UNITS = [  # seconds to nanoseconds, 1990 to 2100
    _Unit(length, 0, (6.3e14 / length, 4.1e15 / length)) for length in (_SECOND, 1000, 1, 0.001)
]
_UNITS = [*_EPOCH_UNITS, _Unit(DAY, 25_569, (30_000, 60_000))]  # a spreadsheet's, 1982 to 2064


class DateOrder(NamedTuple):
    """Only a whole column can tell whether 01/02/2024 is in January."""

    possible: tuple[str, ...] = ORDERS
    doubt: str | None = None  # the first cell that it matters to

    def both(self, other: "DateOrder") -> "DateOrder":
        possible = tuple(order for order in self.possible if order in other.possible)
        return DateOrder(possible, self.doubt or other.doubt)

    def settled(self) -> str:
        if not self.possible:
            raise InputError("Some dates have the day first, and some the month. Spell them alike.")
        if len(self.possible) > 1 and self.doubt is not None:
            raise InputError(
                f"{self.doubt} could have the day or the month first, and no other row settles "
                "it. Pass --time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'."
            )
        return self.possible[0]


class Times:
    """Collects a column's readings, and holds two only once they differ."""

    def __init__(self) -> None:
        self._held = dict.fromkeys(ORDERS, Buffer(np.int64))

    def extend(self, readings: Readings) -> None:
        held = self._held = {order: self._held[order] for order in readings}
        if len({*map(id, readings.values())}) > len({*held.values()}):
            held[ORDERS[1]] = held[ORDERS[0]].copy()
        for times, order in {times: order for order, times in held.items()}.items():
            times.extend(readings[order])

    def whole(self, order: str) -> NDArray[np.int64]:
        return self._held[order].whole()


class TimeReader:
    """Reads a column's batches in turn, under each order that no row has yet ruled out."""

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self.order = DateOrder()
        self._units: dict[str, list[_Unit]] = {}  # for each file

    def read(self, batch: Batch, column: str) -> Readings:
        """Readings that are equal are the very same array."""
        cells = batch.frame[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            return self._clear(cells.dt.epoch("us"))
        if self._format is None and (unit := self._sole_unit(cells, batch.table.name)):
            return self._clear(unit.of_whole_numbers(cells))
        if not cells.dtype.is_numeric() or self._format is not None:
            cells = read_text(batch, column)
        if self._format is None and (numbers := _as_numbers(cells)) is not None:
            times = self._from_numbers(numbers, batch.table.name)
            batch.refuse(column, times.is_null() & numbers.is_not_null(), _NOT_A_TIME)
            return self._clear(times)
        text = read_text(batch, column).str.strip_chars()
        blanks = ["", *_NO_TIME, *(() if self._format else _ZEROS)]
        return self._from_text(batch, column, text.set(text.is_in(blanks), None))

    def learn_order(self, batch: Batch, column: str) -> None:
        """Rows that are skipped may still show whether the day or the month comes first."""
        cells, doubt = batch.frame[column].head(10_000), self.order.doubt
        is_open = len(self.order.possible) > 1 and self._format is None
        if is_open and cells.dtype == pl.String and cells.str.contains(_DAY_AND_MONTH).any():
            with suppress(InputError):
                self.read(batch, column)
            self.order = self.order._replace(doubt=doubt)

    def _sole_unit(self, cells: pl.Series, file: str) -> _Unit | None:
        """The usual case, which takes no closer look: whole numbers that are recent in one unit."""
        if cells.dtype != pl.Int64 or cells.has_nulls() or cells.is_empty():
            return None
        low, high = (numbers := cells.to_numpy()).min(), numbers.max()
        for unit in _EPOCH_UNITS:
            if unit.recent[0] <= low and high <= unit.recent[1]:
                units = self._units.setdefault(file, sorted(_UNITS, key=unit.__ne__))
                return unit if unit in units else None
        return None

    def _clear(self, times: pl.Series) -> Readings:
        array = (times.fill_null(MISSING) if times.has_nulls() else times).to_numpy()
        return dict.fromkeys(self.order.possible, array)

    def _from_text(self, batch: Batch, column: str, text: pl.Series) -> Readings:
        orders = self.order.possible
        if self._format is None and text.str.contains(_DAY_AND_MONTH).any():
            parsed = {order: _parse(text, [*_DATES[order], *CLEAR_DATES]) for order in orders}
        elif self._format is None:
            times = _compact_dates(text)
            times = times.fill_null(_parse(text.set(times.is_not_null(), None), CLEAR_DATES))
            parsed = dict.fromkeys(orders, times)
        else:
            parsed = dict.fromkeys(orders, _parse(text, [self._format]))

        unread = {order: times.is_null() & text.is_not_null() for order, times in parsed.items()}
        if all(rows.any() for rows in unread.values()):
            batch.fail(column, max(rows.arg_true()[0] for rows in unread.values()), _NOT_A_TIME)
        orders = tuple(order for order in orders if not unread[order].any())
        differing = (parsed[orders[0]] != parsed[orders[-1]]).arg_true()
        doubt = batch.quote(column, differing[0]) if len(differing) else None
        self.order = self.order.both(DateOrder(orders, doubt))
        if doubt is None:
            return self._clear(parsed[orders[0]])
        return {order: parsed[order].fill_null(MISSING).to_numpy() for order in orders}

    def _from_numbers(self, numbers: pl.Series, file: str) -> pl.Series:
        if file not in self._units:
            if (numbers.fill_null(0) == 0).all():
                return numbers.cast(pl.Int64)
            self._units[file] = _guess_units(numbers)
        usual, *others = self._units[file]
        times = usual.times(numbers)
        if others and not (is_usual := numbers.is_between(*usual.recent)).all():
            rows = (~is_usual).arg_true()
            strays = numbers[rows]
            own = _compact_dates(strays.cast(pl.String))
            for unit in others:
                own = unit.times(strays).zip_with(strays.is_between(*unit.recent), own)
            times.scatter(rows, own.fill_null(times[rows]))
        return times


def looks_like_time(text: pl.Series) -> bool:
    """Whether most cells are dates, or numbers too large for a rating or a quantity."""
    is_date = text.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d|^[\w ,-]*\pL{3}[\w ,-]*[- ]\d{4}\b")
    is_large = text.cast(pl.Float64, strict=False) >= 10**7
    return (is_date | is_large).sum() * 2 >= max(len(text), 1)


def _as_numbers(cells: pl.Series) -> pl.Series | None:
    """The cells as numbers, unless they are dates, even such as 20240131."""
    first = cells.drop_nulls().head(100).cast(pl.String)
    first = first.filter(~first.is_in([*_NO_TIME, *_ZEROS]))
    if 2 * first.str.contains(_COMPACT_DATE).sum() > len(first):
        return None
    if cells.dtype.is_integer():
        return cells.cast(pl.Int64, strict=False)
    if cells.dtype != pl.String:
        return cells.cast(pl.Float64).fill_nan(None)
    if 2 * first.str.contains(r"^ *[-+]?\d*[.,]?\d+([eE][-+]?\d+)? *$").sum() < len(first):
        return None
    whole = cells.cast(pl.Int64, strict=False)
    if whole.null_count() == cells.null_count():
        return whole
    cells = cells.set(cells.is_in(_NO_TIME), None).str.strip_chars()
    numbers = cells.str.replace(r"^(\d{4,}),", "$1.").cast(pl.Float64, strict=False)
    if numbers.null_count() == len(numbers) and cells.null_count() < len(cells):
        return None
    # A stray word becomes infinite, so that it is the cell reported.
    return numbers.set(numbers.is_null() & cells.is_not_null(), float("inf"))


def _guess_units(numbers: pl.Series) -> list[_Unit]:
    """The usual unit, and then the others that a cell may show by its size."""
    values = numbers.filter(numbers != 0)
    sample = values.gather_every(len(values) // 1000 + 1).unique()
    sample = sample.filter(~sample.cast(pl.String).str.contains(_COMPACT_DATE))
    recent = {unit: int(sample.is_between(*unit.recent).sum()) for unit in _UNITS}
    strays = len(sample) - sum(recent.values())  # a few may stand for no time, as -1 does
    if strays <= 0.1 * len(sample) or (strays <= 2 and 2 * strays < len(sample)):
        return sorted(_UNITS, key=lambda unit: -recent[unit])
    # A counter, or the time since some start, passes through every size and must keep its order.
    typical = np.median(np.abs(values.to_numpy()))
    return [_EPOCH_UNITS[np.searchsorted([1e11, 1e14, 1e17], typical, side="right")]]


def _compact_dates(text: pl.Series) -> pl.Series:
    """Only cells that look the part, since 1706711400 too would fit a pattern, as 1706-7-11."""
    compact = text.set(~text.str.contains(_COMPACT_DATE), None)
    return _parse(compact.str.strip_suffix(".0"), COMPACT)


def _parse(text: pl.Series, dates: Sequence[str]) -> pl.Series:
    times = _by_patterns(text, dates)
    if times.null_count() == text.null_count():
        return times
    usual = respelt(text)
    return times if usual.equals(text) else times.fill_null(_by_patterns(usual, dates))


def respelt(text: pl.Series) -> pl.Series:
    """With rare spellings of dates and times turned into those that the patterns read."""
    for spelling, usual in _RESPELLINGS.items():
        text = text.str.replace(spelling, usual)
    return text


def from_recent_numbers(numbers: NDArray[np.float64]) -> NDArray[np.float64]:
    """The times of numbers that are recent dates in some unit, and NaN for the others."""
    is_in = [(unit.recent[0] <= numbers) & (numbers <= unit.recent[1]) for unit in _UNITS]
    return np.select(is_in, [(numbers - unit.origin) * unit.length for unit in _UNITS], np.nan)


def _by_patterns(text: pl.Series, dates: Sequence[str]) -> pl.Series:
    """Applies the pattern that fits the first unread cell, until none is left or none fits."""
    patterns = [date + clock for date in dates for clock in _CLOCKS]
    times = pl.Series(dtype=pl.Int64).clear(len(text))
    while len(unread := text.filter(times.is_null()).drop_nulls().head(1)):
        pattern = next((p for p in patterns if not _strptime(unread, p).has_nulls()), None)
        if pattern is None:
            break
        times = times.fill_null(_strptime(text, pattern))
    return times


def _strptime(text: pl.Series, pattern: str) -> pl.Series:
    try:
        times = text.str.to_datetime(pattern, time_unit="us", strict=False).dt.epoch("us")
    except pl.exceptions.PolarsError:  # a pattern that contradicts itself
        return pl.Series(dtype=pl.Int64).clear(len(text))
    return times.set(times < YEAR_1000, None)
