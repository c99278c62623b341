from datetime import UTC, date, datetime

import polars as pl
import pytest

from suchlike.core.errors import InputError
from suchlike.data import read_events


@pytest.fixture
def read(write):
    def read(column, cells, **overrides):
        rows = "".join(f"u1;A;{cell}\n" for cell in cells)
        return read_events(write(f"user;item;{column}\n{rows}"), **overrides)

    return read


def microseconds(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp()) * 10**6


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["4,5", "1.500", "1.234,5"], [4.5, 1500, 1234.5]),
        (["4.5", "1,500", "1.500"], [4.5, 1500, 1.5]),
        (["1\N{NO-BREAK SPACE}234,5", "\N{MINUS SIGN}2", "1e3"], [1234.5, -2, 1000]),
        (["(2)", "1,5-", "TRUE", "no"], [-2, -1.5, 1, 0]),
        (["$1,299.50", "-$2", "Â£3", "4.035E+02"], [1299.5, -2, 3, 403.5]),
        (["2,5 kg", "3 kg", "1"], [2.5, 3, 1]),
    ],
)
def test_numbers_as_people_type_them(read, cells, expected):
    assert read("qty", cells).value.tolist() == expected


@pytest.mark.parametrize(("cell", "point", "comma"), [("1,500", 1500, 1.5), ("1.500", 1.5, 1500)])
def test_an_unclear_decimal_mark_needs_a_flag(read, cell, point, comma):
    with pytest.raises(InputError, match=r"line 3.*--decimal"):
        read("qty", ["2", cell])
    assert read("qty", [cell], decimal=".").value.tolist() == [point]
    assert read("qty", [cell], decimal=",").value.tolist() == [comma]


@pytest.mark.parametrize(
    "cell", ["high", "", "NaN", "inf", "1e99", "1,2,3", "-", "4 5", "-1-", "4a"]
)
def test_an_unreadable_value_is_an_error(read, cell):
    with pytest.raises(InputError, match=r"line 18, column 'rating'.*--value none"):
        read("rating", ["1"] * 16 + [cell])


@pytest.mark.parametrize(
    "cell",
    [
        "2024-01-31 14:30:00",
        "2024-01-31T14:30",
        "2024-01-31T14:30:00.000Z",
        "2024-01-31T15:30:00+01:00",
        "2024-01-31T20:00:00+05:30[Asia/Kolkata]",
        "Wed Jan 31 2024 20:00:00 GMT+0530 (India Standard Time)",
        "01/31/2024 8:00:00 PM +05:30",
        "2024-01-31 09:30:00 -0500",
        "2024-01-31 14:30:00 UTC",
        "2024/01/31 14:30",
        "31/01/2024 14:30",
        "1/31/24 2:30 PM",
        "31.01.2024 14:30:00",
        "31 Jan 2024 14:30",
        "January 31, 2024 2:30 PM",
        "Wed, 31 Jan 2024 14:30:00 GMT",
        "Wed Jan 31 15:30:00 +0100 2024",
        "Wednesday, January 31st, 2024 at 2:30 PM",
        "1/31/2024, 2:30:00 PM",
        "31/Jan/2024:14:30:00 +0000",
        "31-JAN-24 02.30.00.000000 PM",
        "31.01.2024 14.30",
        "2024年1月31日 14:30",
        "2024-01-31 14:30:00,000",
        "20240131T143000Z",
        "202401311430",
        "20240131143000",
        "45322,6041666667",
        "45322.6041666667",
        "1706711400",
        "1706711400.0",
        "1706711400000",
        "1706711400000000",
        "1706711400000000000",
    ],
)
def test_times_as_people_spell_them(read, cell):
    assert read("time", [cell]).time.tolist() == [microseconds(2024, 1, 31, 14, 30)]


@pytest.mark.parametrize("cell", [date(2024, 1, 31), datetime(2024, 1, 31, tzinfo=UTC), 20240131])
def test_typed_times(cell):
    events = read_events(pl.DataFrame({"user": [1], "item": [1], "date": [cell]}))
    assert events.time.tolist() == [microseconds(2024, 1, 31)]


@pytest.mark.parametrize(("last", "first"), [("13/02/2024", (2, 1)), ("02/13/2024", (1, 2))])
def test_one_late_row_settles_day_or_month(read, tiny_blocks, last, first):
    assert read("date", ["01/02/2024"] * 20 + [last]).time[0] == microseconds(2024, *first)


def test_unsettled_dates_need_a_flag(read):
    cells = ["01/01/2024", "01/02/2024 10:00"]
    with pytest.raises(InputError, match=r"line 3.*--time-format"):
        read("date", cells)
    assert read("date", cells, time_format="%m/%d/%Y").time[1] == microseconds(2024, 1, 2, 10)


@pytest.mark.parametrize(
    "cells",
    [
        ["13/01/2024", "01/13/2024"],
        ["2024-01-01", "2024-02-30"],
        ["5", "soon"],
        ["5", "1e30"],
        ["2024-01-01", "45322", "2024-01-02"],
        ["5", "1706711400000", "9"],
        ["20240131", "20241331", "20240101"],
    ],
)
def test_an_unreadable_time_is_an_error(read, cells):
    with pytest.raises(InputError, match=r"line 3, column 'date'.*--time none"):
        read("date", cells)


@pytest.mark.parametrize(("early", "late"), [("5", "9"), ("2024-01-01", "2024-05-01")])
def test_a_missing_time_counts_as_the_oldest(read, early, late):
    events = read("time", [late, "", early, "NULL"])
    assert events.time[0] > events.time[1] == events.time[2] == events.time[3]
    assert "Took 2 rows with no time as the oldest." in events.notes


def test_each_file_has_its_own_unit_of_time(write):
    paths = [write(f"user,item,time\nu,A,{t}\n", str(t)) for t in (1706711400000, 1706711400)]
    assert read_events(paths).time.tolist() == [microseconds(2024, 1, 31, 14, 30)] * 2


UNITS = ["1706711400", "1706711400000", "1706711400000000", "1706711400000000000", "202401311430"]


@pytest.mark.parametrize("usual", [*UNITS[:4], "45322.6041666667"])
def test_a_column_may_mix_units_of_time(read, usual):
    cells = [usual] * 3 + UNITS + [usual]
    assert set(read("time", cells).time.tolist()) == {microseconds(2024, 1, 31, 14, 30)}


@pytest.mark.parametrize("placeholder", ["-1", "253402300799"])
def test_placeholders_do_not_hide_a_mix_of_units(read, placeholder):
    times = read("time", ["1706711400", "1706711400000"] + [placeholder] * 3).time
    assert times.tolist()[:2] == [microseconds(2024, 1, 31, 14, 30)] * 2


def test_the_unit_may_change_far_into_a_file(read, tiny_blocks):
    times = read("time", ["0"] * 20 + ["1706659200000"] * 20 + ["1706659200", "45322"]).time
    assert times.tolist() == [0] * 20 + [microseconds(2024, 1, 31)] * 22


@pytest.mark.parametrize("cell", ["45322", "20240131", "1706659200000"])
def test_a_zero_for_no_time_does_not_change_the_unit(read, cell):
    times = read("time", ["0", cell, "0"]).time
    assert times[0] <= times[1] == microseconds(2024, 1, 31)


def test_a_count_from_some_start_keeps_its_order(read):
    counts = [5, 45_322, 70_000, 20_240_131, 1_706_711_400, 9 * 10**10, 2 * 10**11]
    assert read("time", counts).time.tolist() == [count * 10**6 for count in counts]


def test_an_empty_time_column_is_no_time_column(read):
    assert read("time", ["", "0000-00-00", "#N/A"]).time is None
