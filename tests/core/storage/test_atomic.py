import errno
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from suchlike import InputError
from suchlike.core.storage import atomic, claims, replacing


@pytest.fixture
def path(tmp_path):
    path = tmp_path / "shop[1].model"
    path.write_bytes(b"old")
    return path


def write(path, content, private=False):
    with replacing(path, private=private) as file:
        file.write(content)


@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "Disk full")])
def test_a_failed_write_changes_nothing(path, fault):
    with pytest.raises(type(fault)), replacing(path, private=False) as file:
        file.write(b"new")
        raise fault
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"old"}


def test_an_early_sync_that_fails_is_not_forgotten(path, monkeypatch):
    def fail_once(file):
        monkeypatch.undo()
        raise OSError(errno.EIO, "Input/output error")

    monkeypatch.setattr(atomic, "_SYNC_BYTES", 2)
    monkeypatch.setattr(os, "fsync", fail_once)
    with (
        pytest.raises(OSError, match="Input/output"),
        replacing(path, private=False) as file,
        atomic.syncing(file) as write_some,
    ):
        write_some(memoryview(b"new"))
    assert path.read_bytes() == b"old"


def test_what_is_synced_in_parts_is_whole(path, monkeypatch):
    monkeypatch.setattr(atomic, "_SYNC_BYTES", 2)
    with replacing(path, private=False) as file, atomic.syncing(file) as write_some:
        write_some(memoryview(b"a new one"))
    assert path.read_bytes() == b"a new one"


def test_the_next_write_removes_the_draft_of_a_killed_one(path, python):
    code = """
import os, pathlib, sys, suchlike.core.storage
with suchlike.core.storage.replacing(pathlib.Path(sys.argv[1]), private=True):
    os.kill(os.getpid(), 9)
"""
    assert python(code, path).status == -signal.SIGKILL
    assert path.read_bytes() == b"old"
    assert len(list(path.parent.iterdir())) == 3  # with the draft, and its claim
    write(path, b"new")
    assert list(path.parent.iterdir()) == [path]


def test_a_dead_draft_of_another_name_goes_too(path):
    for name in ".monday.csv.0123abcd.draft", ".monday.csv.0123abcd.writing", "a.draft":
        path.with_name(name).touch()
    (finished := path.with_name(".sunday.csv.0123abcd.writing")).touch()
    os.utime(finished, (0, 0))
    write(path, b"new")
    assert {file.name for file in path.parent.iterdir()} == {path.name, "a.draft"}


def test_updates_take_turns_and_leave_nothing(path):
    def append(letter):
        with atomic.exclusively(path):
            write(path, path.read_bytes() + letter)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(append, [b"!"] * 8))
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"old" + b"!" * 8}


def test_a_rename_waits_for_a_reader_but_not_for_ever(path, monkeypatch):
    refusals = iter([True])

    def replace(*paths):
        if next(refusals, False):
            raise claims.InUse
        os.rename(*paths)  # noqa: PTH104

    monkeypatch.setattr(os, "replace", replace)
    write(path, b"new")
    monkeypatch.setattr(atomic, "_PATIENCE", 0)
    with pytest.raises(InputError, match="a program has it open"):
        write(path, b"newer")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == {path: b"new"}


def test_the_longest_name_can_be_written(tmp_path):
    write(tmp_path / ("n" * 255), b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"new"]


def test_a_live_draft_survives_another_writer(path):
    with replacing(path, private=False) as slow:
        slow.write(b"slow")
        write(path, b"quick")
    assert path.read_bytes() == b"slow"


def test_only_its_owner_reads_a_private_file(path):
    write(path, b"new", private=True)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_link_stays_a_link(path):
    link = path.with_name("current")
    link.symlink_to(path)
    write(link, b"new")
    assert link.is_symlink()
    assert path.read_bytes() == b"new"


def test_only_a_file_in_an_existing_folder_is_written(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, cause in {"pipe": "a pipe", ".": "a folder", "absent/file": "no folder"}.items():
        with pytest.raises(InputError, match=cause):
            write(tmp_path / name, b"new")
