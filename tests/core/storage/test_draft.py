import numpy as np
import pytest

from suchlike.core.storage import Archive, draft
from suchlike.core.storage.draft import Draft
from suchlike.core.storage.narrowed import Narrowed

EARLY, LATE = np.frombuffer(b"early bytes" * 9, np.uint8), np.arange(100_000)


@pytest.fixture(autouse=True)
def begins_at_any_size(monkeypatch):
    monkeypatch.setattr(draft, "_WORTH_BEGINNING", 0)
    monkeypatch.setattr(draft, "_ROOM", 1000)


@pytest.mark.parametrize("note", ["fits", "is longer than its room" * 100])
def test_arrays_that_were_begun_are_saved_with_the_rest(tmp_path, note):
    arrays = {"late": LATE, "early": EARLY, "again": EARLY}
    with Draft(tmp_path / "file") as path:
        path.begin([EARLY])
        path.begin([EARLY])
        Archive({"note": note}, arrays).save(path)
    saved = Archive.open(tmp_path / "file")
    assert saved.facts == {"note": note}
    np.testing.assert_equal(saved.verified(), arrays)
    assert [file.name for file in tmp_path.iterdir()] == ["file"]


def test_an_array_that_was_begun_in_vain_is_not_in_the_file(tmp_path):
    with Draft(tmp_path / "file") as path:
        path.begin([EARLY, LATE])
        Archive({}, {"late": LATE}).save(path)
    assert b"early bytes" not in (tmp_path / "file").read_bytes()
    np.testing.assert_equal(Archive.open(tmp_path / "file").verified(), {"late": LATE})


def test_a_failure_meanwhile_keeps_its_message_and_the_old_file(tmp_path):
    (tmp_path / "file").write_text("old")
    (path := Draft(tmp_path / "file")).begin([LATE])
    with pytest.raises(FileNotFoundError, match="other"), path:
        (tmp_path / "other").read_text()
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize(
    ("column", "step", "dtype"),
    [
        (np.float32([0.5, -3, 5]), 0.5, "i1"),
        (np.float32([0.5, 0.3]), 0.5, None),
        (np.int32([-1, 200]), 1, "i2"),
        (np.int32([-1, 70_000]), 1, None),
        (np.int64([-(10**15), 1_700_000_000 * 10**6]), 10**6, "i4"),
        (np.int64([10**6] * 70_000 + [1]), 10**6, None),
    ],
)
def test_a_column_is_narrowed_only_without_loss(column, step, dtype):
    narrowed = Narrowed.of(column, step)
    if dtype is None:
        assert narrowed is None
    else:
        assert narrowed[:].dtype == dtype
        assert (narrowed.astype(column.dtype) * step).tolist() == column.tolist()
