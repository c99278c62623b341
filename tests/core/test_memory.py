import os
from types import SimpleNamespace

import psutil
import pytest

from suchlike.core import memory, resources
from suchlike.core.compiled.pool import thread_count
from suchlike.core.errors import InputError


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Set the control groups' files on 32 cores with 64 GB free, where the process holds 1 GB."""
    held = SimpleNamespace(rss=10**9, vms=3 * 10**9)
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: held)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(32), raising=False)
    monkeypatch.setattr(resources, "_cpu_quotas", resources._cpu_quotas.__wrapped__)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * 10**9))
    monkeypatch.setattr(resources, "_MEMBERSHIP", tmp_path / "self")
    monkeypatch.setattr(resources, "_GROUPS", tmp_path)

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


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="This system does not enforce it.")
def test_ulimit_counts_every_address_in_use(machine, monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (5 * 10**9, psutil.RLIM_INFINITY))
    assert memory.available() == 2 * 10**9


def _version_1(quota):
    files = {"cpu,cpuacct/cpu.cfs_quota_us": quota, "cpu,cpuacct/cpu.cfs_period_us": 100000}
    return {"self": "4:memory:/\n3:cpu,cpuacct:/docker/c", **files}


@pytest.mark.parametrize(
    ("files", "threads"),
    [
        ({}, 32),
        ({"self": "0::/", "cpu.max": "max 100000"}, 32),
        ({"self": "0::/", "cpu.max": "6400000 100000"}, 32),
        ({"self": "0::/", "cpu.max": "10000 100000"}, 1),
        ({"self": "0::/a/b", "a/b/cpu.max": "800000 100000", "a/cpu.max": "125000 50000"}, 3),
        (_version_1(-1), 32),
        (_version_1(200000), 2),
    ],
)
def test_threads_keep_within_a_cpu_quota_unless_told(machine, files, threads):
    machine(files)
    assert (thread_count(None), thread_count(40)) == (threads, 40)


def test_a_refusal_states_the_need_and_the_way_out(machine):
    memory.require(64e9, "This", "Use that.")
    with pytest.raises(InputError, match=r"This needs 1,500.0 GB .* 64.0 GB is free\. Use that\."):
        memory.require(1.5e12, "This", "Use that.")
