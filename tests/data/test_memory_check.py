import gzip

import polars as pl
import pytest

from suchlike.core import memory
from suchlike.core.errors import InputError
from suchlike.data import read_events
from suchlike.data.reading import memory_check

WRITERS = {"csv": "write_csv", "parquet": "write_parquet", "jsonl": "write_ndjson"}


def log(path, named):
    """A thousand rows, of which the last have no user. An event takes 33 bytes."""
    users = [f"u{row:03}" if row < named else None for row in range(1000)]
    frame = pl.DataFrame({"user": users, "item": "tea", "time": 1_600_000_000})
    getattr(frame, WRITERS[path.suffix[1:]])(path)
    return path


@pytest.mark.parametrize("ending", WRITERS)
def test_a_log_is_refused_ahead_by_its_events_and_not_its_rows(tmp_path, monkeypatch, ending):
    monkeypatch.setattr(memory, "available", lambda: 33 * 600)
    assert len(read_events(log(tmp_path / f"few.{ending}", 600))) == 600
    with pytest.raises(InputError, match=r"A log of about [\d,]+ events needs .* \(--spark\)"):
        read_events(log(tmp_path / f"many.{ending}", 601))


def test_a_log_of_unknown_length_is_refused_while_it_is_read(tmp_path, monkeypatch):
    packed = tmp_path / "log.csv.gz"
    packed.write_bytes(gzip.compress(log(tmp_path / "log.csv", 1000).read_bytes()))
    monkeypatch.setattr(memory_check, "_TOO_FEW_TO_CHECK", 0)
    monkeypatch.setattr(memory, "available", lambda: 17 * 1000)
    assert len(read_events(packed)) == 1000
    monkeypatch.setattr(memory, "available", lambda: 17 * 999)
    with pytest.raises(InputError, match="A log of at least 1,000 events needs"):
        read_events(packed)
