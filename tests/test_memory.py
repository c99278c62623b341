from types import SimpleNamespace

import psutil
import pytest

from suchlike import memory
from suchlike.errors import InputError


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Set the control groups' files on a machine with 64 GB free, where the process holds 1 GB."""
    process = SimpleNamespace(memory_info=lambda: SimpleNamespace(rss=10**9))
    monkeypatch.setattr(psutil, "Process", lambda: process)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * 10**9))
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "gigabytes"),
    [
        ({}, 64),
        ({"self": "0::/", "memory.max": "max"}, 64),
        ({"self": "0::/", "memory.max": 4 * 10**9}, 3),
        ({"self": "0::/a/b", "a/b/memory.max": "max", "a/memory.max": 6 * 10**9}, 5),
        ({"self": "5:cpu:/\n4:memory:/docker/c", "memory/memory.limit_in_bytes": 2 * 10**9}, 1),
    ],
)
def test_the_tightest_limit_counts(machine, files, gigabytes):
    machine(files)
    assert memory.available() == gigabytes * 10**9


def test_a_refusal_states_the_need_and_the_way_out(machine):
    memory.require(64e9, "This", "Use that.")
    with pytest.raises(InputError, match=r"This needs 1,500.0 GB .* 64.0 GB is free\. Use that\."):
        memory.require(1.5e12, "This", "Use that.")
