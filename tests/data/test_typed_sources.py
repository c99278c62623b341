"""Parquet, Arrow and frames: partition folders, UUIDs, and types that polars lacks."""

import uuid
from datetime import UTC, datetime
from decimal import Decimal

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from suchlike.core.errors import InputError
from suchlike.data import read_catalog, read_events
from tests.data.support import rows_of

LOG = {"user": ["ann", "bob"], "item": ["A", "B"]}
ROWS = [("ann", "A"), ("bob", "B")]


def forms(table, folder):
    """A table as itself, as a stream, and in each kind of file that can hold it."""
    yield from (table, table.to_reader())
    for name, writer in ("file", pa.ipc.new_file), ("stream", pa.ipc.new_stream):
        with writer(folder / name, table.schema) as file:
            file.write(table)
        yield folder / name
    try:
        parquet.write_table(table, folder / "parquet")
    except pa.ArrowNotImplementedError:
        return
    yield folder / "parquet"


@pytest.mark.parametrize("save", [pl.DataFrame.write_parquet, pl.DataFrame.write_csv])
def test_the_names_of_partition_folders_are_columns(tmp_path, save):
    folders = ["date=2024-01-02/event_type=add%20to%20cart", "date=2024-01-03/event_type=buy"]
    for folder, row in zip(folders, pl.DataFrame(LOG).iter_slices(1), strict=True):
        (tmp_path / folder).mkdir(parents=True)
        save(row, tmp_path / folder / "part-0")
    events = read_events(tmp_path)
    assert rows_of(events) == ROWS
    assert events.types.gather(events.type).to_list() == ["add to cart", "buy"]
    assert (events.time // 86_400_000_000).tolist() == [19724, 19725]
    assert read_events(tmp_path / "date=2024-01-03").time.tolist() == events.time[1:].tolist()


def test_a_partition_may_hold_ids_or_nothing(write):
    write("user\nann\n", "log/item=007/0.csv")
    path = write("user\nbob\n", "log/item=__HIVE_DEFAULT_PARTITION__/0.csv")
    assert rows_of(read_events(path.parent.parent)) == [("ann", "007")]


@pytest.mark.parametrize(
    "entry", ["old/_delta_log/0.json", ".hoodie/a", "metadata/1.metadata.json"]
)
def test_a_folder_that_keeps_deleted_rows_is_not_read_as_files(write, entry):
    write("{}", f"table/{entry}")
    with pytest.raises(InputError, match="include deleted rows"):
        read_events(write("user,item\nann,A\n", "table/part-0").parent)


def test_uuids_are_ids_in_their_usual_spelling(tmp_path):
    ids = [uuid.UUID(int=5), uuid.UUID("6f1c2a9e-03b7-4d58-9a41-c2e07b5d8f36")]
    table = pa.table(
        {"user": [b"ann", b"bob"], "item": pa.array([u.bytes for u in ids], pa.uuid())}
    )
    frames = (kind(LOG | {"item": ids}) for kind in (pd.DataFrame, pl.DataFrame))
    for source in *forms(table, tmp_path), *frames:
        assert rows_of(read_events(source)) == [("ann", str(ids[0])), ("bob", str(ids[1]))]


def test_other_bytes_are_refused_by_row():
    with pytest.raises(InputError, match=r"row 2, column 'item'.* not text, a number or a UUID"):
        read_events(pl.DataFrame(LOG | {"item": [b"A", b"\xff"]}))


ODD = {
    "interval": pa.array([pa.MonthDayNano([1, 2, 3])] * 2),
    "wide decimal": pa.array([Decimal(1)] * 2, pa.decimal256(76, 38)),
    "run lengths": pa.RunEndEncodedArray.from_arrays([2], ["a"]),
    "list of intervals": pa.array([[pa.MonthDayNano([1, 2, 3])]] * 2),
}


@pytest.mark.parametrize("kind", ODD)
def test_an_unused_column_may_have_any_type(tmp_path, kind):
    table = pa.table(LOG | {"odd": ODD[kind]})
    for source in forms(table, tmp_path):
        assert rows_of(read_events(source)) == ROWS
    assert read_catalog(table).items.to_list() == ["A", "B"]


def test_a_time_zone_may_be_an_offset(tmp_path):
    times = pd.to_datetime(["2024-01-01 10:00+05:30"] * 2)
    frame, utc = pd.DataFrame(LOG | {"time": times}), datetime(2024, 1, 1, 4, 30, tzinfo=UTC)
    for source in frame, *forms(pa.table(frame), tmp_path):
        assert read_events(source).time.tolist() == [utc.timestamp() * 10**6] * 2
