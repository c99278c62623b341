"""Reads times, however they are spelt, as microseconds since 1970 in UTC."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from suchlike.data import DAY
from suchlike.data.cells import read_text
from suchlike.data.growing import Growing
from suchlike.data.table import Batch
from suchlike.errors import InputError

MISSING = np.iinfo(np.int64).min

_CLOCKS = (
    *("", " %H:%M:%S", "T%H:%M:%S", " %H:%M", "T%H:%M", " %H:%M:%S%.f", "T%H:%M:%S%.f"),
    *("T%H:%M:%S%.f%#z", " %H:%M:%S%.f%#z", "T%H:%M%#z", " %H:%M%#z"),
    *(" %I:%M:%S%.f %p", " %I:%M %p"),
)
CLEAR_DATES = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y"),
    *("%d %B %Y", "%d-%b-%Y", "%d-%b-%y", "%B %d, %Y", "%B %d %Y", "%a, %d %b %Y"),
)
DAY_FIRST = ("%d/%m/%Y", "%d-%m-%Y", "%d/%m/%y")
MONTH_FIRST = ("%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y")
COMPACT = ("%Y%m%d", "%Y%m%d%H%M", "%Y%m%d%H%M%S")
_COMPACT_DATE = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$"
_NO_TIME = (
    *("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NaT", "NULL", "null", "None", "\\N", "-"),
    *("0000-00-00", "0000-00-00 00:00:00"),
)
# Rewritings, in turn, of rarer spellings into those above.
_RESPELLINGS = {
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
_SPREADSHEET_1970 = 25_569
_NOT_A_TIME = "is not a time. Correct it, or pass --time-format, or --time none."


class TimeReader:
    """Collects a column's times, batch by batch.

    Only the whole column can tell whether 01/02/2024 is in January, so both readings are
    carried along until a row rules one out.
    """

    def __init__(self, time_format: str | None) -> None:
        self._format = time_format
        self._readings: dict[Sequence[str], Growing] = dict.fromkeys(
            (DAY_FIRST, MONTH_FIRST),
            Growing(np.int64),  # one and the same, until they differ
        )
        self._first_doubt: str | None = None
        self._units: dict[str, tuple[float, int]] = {}  # for each file

    def add(self, batch: Batch, column: str) -> None:
        cells = batch.frame[column]
        if cells.dtype in (pl.Date, pl.Datetime):
            return self._add_clear(cells.dt.epoch("us"))
        if not cells.dtype.is_numeric() or self._format is not None:
            cells = read_text(batch, column)
        if self._format is None and (numbers := _as_numbers(cells)) is not None:
            times = self._from_numbers(numbers, batch.table.name)
            batch.refuse(column, times.is_null() & numbers.is_not_null(), _NOT_A_TIME)
            return self._add_clear(times)
        text = read_text(batch, column).str.strip_chars()
        return self._add_text(batch, column, text.set(text.is_in(["", *_NO_TIME]), None))

    def finish(self) -> NDArray[np.int64]:
        """The times, with MISSING for an empty cell."""
        if len(self._readings) > 1 and self._first_doubt is not None:
            raise InputError(
                f"{self._first_doubt} could have the day or the month first, and no other row "
                "settles it. Pass --time-format '%d/%m/%Y' or --time-format '%m/%d/%Y'."
            )
        return self._readings.popitem()[1].whole()

    def _add_clear(self, times: pl.Series) -> None:
        array = (times.fill_null(MISSING) if times.has_nulls() else times).to_numpy()
        for reading in set(self._readings.values()):
            reading.extend(array)

    def _add_text(self, batch: Batch, column: str, text: pl.Series) -> None:
        if self._format is None and text.str.contains(r"^\d\d?[-/]\d").any():
            parsed = {order: _parse(text, [*order, *CLEAR_DATES]) for order in self._readings}
        else:
            is_compact = text.str.contains(_COMPACT_DATE).all()
            dates = [self._format] if self._format else COMPACT if is_compact else CLEAR_DATES
            parsed = dict.fromkeys(self._readings, _parse(text, dates))

        unread = {order: times.is_null() & text.is_not_null() for order, times in parsed.items()}
        if all(rows.any() for rows in unread.values()):
            batch.fail(column, max(rows.arg_true()[0] for rows in unread.values()), _NOT_A_TIME)
        self._readings = {o: r for o, r in self._readings.items() if not unread[o].any()}
        if len(self._readings) > 1 and self._first_doubt is None:
            for row in (parsed[DAY_FIRST] != parsed[MONTH_FIRST]).arg_true().head(1):
                self._first_doubt = batch.quote(column, row)
                self._readings[MONTH_FIRST] = self._readings[DAY_FIRST].copy()
        for reading, order in {r: o for o, r in self._readings.items()}.items():
            reading.extend(parsed[order].fill_null(MISSING).to_numpy())

    def _from_numbers(self, numbers: pl.Series, file: str) -> pl.Series:
        if numbers.null_count() == len(numbers):
            return numbers.cast(pl.Int64)
        if file not in self._units:
            self._units[file] = _guess_unit(numbers)
        length, origin = self._units[file]
        largest = min(int(_SECONDS_TO_YEAR_10000 * _SECOND / length), 2**62)
        in_range = (numbers >= -largest) & (numbers <= largest)
        numbers = numbers if in_range.all() else numbers.set(~in_range, None)
        if numbers.dtype.is_integer() and not origin:
            return numbers * int(length) if length >= 1 else numbers // 1000
        times = (numbers.cast(pl.Float64) - origin) * length
        # A fraction of a day is rarely exact, so it is rounded to the second.
        step = _SECOND if length == DAY else 1
        return (times / step).round().cast(pl.Int64) * step


def looks_like_time(text: pl.Series) -> bool:
    """Whether most cells are dates, or numbers too large for a rating or a quantity."""
    is_date = text.str.contains(r"^\d{1,4}[-/.]\d\d?[-/.]\d|^[\w ,-]*\pL{3}[\w ,-]*[- ]\d{4}\b")
    is_large = text.cast(pl.Float64, strict=False) >= 10**7
    return (is_date | is_large).sum() * 2 >= max(len(text), 1)


def _as_numbers(cells: pl.Series) -> pl.Series | None:
    """The cells as numbers, unless they are dates, even such as 20240131."""
    first = cells.drop_nulls().head(100).cast(pl.String)
    first = first.filter(~first.is_in(_NO_TIME))
    if len(first) and all(re.match(_COMPACT_DATE, cell.removesuffix(".0")) for cell in first):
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


def _guess_unit(numbers: pl.Series) -> tuple[float, int]:
    """The microseconds in one unit, and the number that stands for 1970."""
    values = numbers.drop_nulls().to_numpy()
    if values.min() >= 30_000 and values.max() < 60_000:  # a spreadsheet's days, 1982 to 2064
        return DAY, _SPREADSHEET_1970
    typical = np.median(np.abs(values))
    lengths = {1e11: _SECOND, 1e14: 1000, 1e17: 1}
    return next((length for bound, length in lengths.items() if typical < bound), 0.001), 0


def _parse(text: pl.Series, dates: Sequence[str]) -> pl.Series:
    times = _by_patterns(text, dates)
    if times.null_count() == text.null_count():
        return times
    respelt = text
    for spelling, usual in _RESPELLINGS.items():
        respelt = respelt.str.replace(spelling, usual)
    return times if respelt.equals(text) else times.fill_null(_by_patterns(respelt, dates))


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
