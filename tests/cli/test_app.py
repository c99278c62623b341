import errno
import json
import os
import re
import subprocess
import sys

import pytest

MAIN = "import suchlike.cli; suchlike.cli.main()"


@pytest.fixture(autouse=True)
def saved(model, tmp_path):
    model.save(tmp_path / "m")


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_fit_records_its_flags_and_keeps_stdout_for_results(command):
    flags = "--measure tversky --param alpha=0.25 --shrink 5 --min-overlap 3 -k 7 --threads 1"
    status, out, err = command("fit", "events.csv", "-o", "m", *flags.split())
    assert (status, out) == (0, "")
    assert "tversky" in err
    info = json.loads(command("info", "m", "--format", "json").out)
    assert (info["events"], info["users"], info["items"], info["k"]) == (16, 6, 6, 7)
    assert all(part in info["shelves"] for part in ["alpha=0.25", "shrink 5", "overlap of 3"])


def test_flags_override_the_guesses_about_a_file(command):
    command("fit", "events.csv", "-o", "m", "--user", "item", "--item", 1, "--measure", "cosine")
    assert "u2            0.8024" in command("similar", "m", "u1").out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit events.csv -o events.csv", "not a model"),
        ("fit absent.csv -o absent/m", "no folder"),
        ("fit absent.csv -o m", "absent.csv"),
        ("fit events.csv -o m --measure cosin", "'cosine'"),
        ("fit events.csv -o m --item itme", "'item'"),
        ("fit events.csv -o m --param alpha", "NAME=VALUE"),
        ("fit events.csv -o m --catalog-item id", "--catalog"),
        ("fit events.csv -o m -k 0", "k must be"),
        ("fit events.csv -o m --threads 0", "threads must be"),
        ("similar m A Z", "no item 'Z'"),
        ("similar absent A", "no file absent"),
        ("similar events.csv A", "not a suchlike model"),
        ("recommend m", "Name a user"),
        ("export m -o m", "is a model"),
        ("export m -o absent/shelves.csv", "no folder"),
        ("demo events.csv", "events.csv: File exists"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(command, tmp_path, line, cause):
    before = files(tmp_path)
    status, out, err = command(*line.split())
    assert (status, out) == (2, "")
    assert err.splitlines()[-1].startswith("Error: ")
    assert cause in err.splitlines()[-1]
    assert files(tmp_path) == before


def test_info_finds_damage_that_no_query_has_touched(command, tmp_path):
    content = (tmp_path / "m").read_bytes()
    (tmp_path / "m").write_bytes(content.replace(b"u1u2u3", b"u1u2u4"))
    assert command("similar", "m", "A").status == 0
    status, _, err = command("info", "m")
    assert status == 2
    assert "m is damaged" in err


@pytest.mark.parametrize(("signal", "status"), [("SIGINT", 130), ("SIGTERM", 143)])
def test_a_fit_stopped_while_saving_leaves_the_earlier_model(python, tmp_path, signal, status):
    before = files(tmp_path)
    stop = f"""
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)
os.fsync = lambda file: signal.raise_signal(signal.{signal})
"""
    outcome = python(stop + MAIN, "fit", "events.csv", "-o", "m")
    assert outcome.status == status
    assert "Traceback" not in outcome.err
    assert files(tmp_path) == before


@pytest.mark.parametrize("name", ["shelves.csv", "shelves.parquet", "shelves.jsonl", "shelves.db"])
def test_a_disk_that_fills_up_gets_one_message(python, tmp_path, name):
    before = files(tmp_path)
    limit = """
import resource, sys
sys.dont_write_bytecode = True  # The limit would leave Python's own cache files cut short.
resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
"""
    status, _, err = python(limit + MAIN, "export", "m", "-o", name)
    assert status == 2
    assert err.count("\n") == 1
    assert name in err
    assert files(tmp_path) == before


def test_a_killed_update_leaves_the_model_whole_and_the_next_tidies_up(python, command, tmp_path):
    before = files(tmp_path)
    kill = "import os; os.fsync = lambda file: os.kill(os.getpid(), 9); "
    assert python(kill + MAIN, "update", "m", "--remove-user", "u1").status == -9
    assert files(tmp_path).items() > before.items()
    assert command("update", "m", "--remove-user", "u1").status == 0  # so the lock is gone
    assert files(tmp_path).keys() == before.keys()


@pytest.mark.parametrize(
    "line", ["fit events.csv -o m", "update m", "fit events.csv -o n --report r.html"]
)
def test_a_full_disk_leaves_the_earlier_files(command, tmp_path, monkeypatch, line):
    def full(file):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = files(tmp_path)
    monkeypatch.setattr(os, "fsync", full)
    status, _, err = command(*line.split())
    assert status == 2
    assert re.search(r"Error: (m|r.html): No space left on device.\n$", err)
    assert files(tmp_path) == before


def test_a_log_that_cannot_be_written_stops_nothing(python, tmp_path):
    unwritable = "import os; os.dup2(os.open(os.devnull, os.O_RDONLY), 2); "
    assert python(unwritable + MAIN, "similar", "m", "Z").status == 2
    assert python(unwritable + MAIN, "recommend", "m", "new").status == 0


def test_running_out_of_memory_gets_one_message(command, monkeypatch):
    monkeypatch.setattr("suchlike.model.Model.verify", lambda _: bytearray(2**62))
    status, _, err = command("info", "m")
    assert (status, err.split(".")[0]) == (2, "Error: Memory ran out")


def test_threads_also_limits_the_libraries(python):
    report = """
import atexit
@atexit.register
def report():
    import polars, threadpoolctl
    pools = threadpoolctl.threadpool_info()
    print({polars.thread_pool_size(), *(pool["num_threads"] for pool in pools)})
"""
    assert python(report + MAIN, "export", "m", "-o", "s.csv", "--threads", 1).out == "{1}\n"


def test_a_reader_that_leaves_early_causes_no_noise(tmp_path):
    line = [sys.executable, "-m", "suchlike", "similar", tmp_path / "m", "A"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize(
    "line", ["--help", "similar m A --format csv", "recommend m u1", "recommend m new", "info m"]
)
def test_quick_commands_load_no_heavy_library(python, line):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
    status, out, _ = python(report + MAIN, *line.split())
    assert status == 0
    modules = set(out.splitlines()[-1].split())
    assert "click" in modules
    assert not modules & {"numba", "scipy", "polars", "rich"}


def test_no_query_loads_a_library_that_only_fitting_needs(python, command, store_model, tmp_path):
    store_model.save(tmp_path / "m")
    lines = [
        "similar m 0042 -n 150 --only size_mb>1 --explain",
        "similar m u7 --users",
        "recommend m --items 0042 --explain",
        "together m 0250 0137 --different category",
        "again m u7",
        "trending m --rising",
        "audience m 0250 --explain",
        "rerank m 0001 0042 --user u7",
    ]
    assert all(command(*line.split()).status == 0 for line in lines)  # which compiles the kernels
    script = """
import contextlib, sys
from suchlike.cli.app import run
for line in sys.argv[1:]:
    with contextlib.suppress(SystemExit):
        run(line.split())
print(*sys.modules)
"""
    status, out, err = python(script, *lines)
    assert (status, "Error" in err) == (0, False)
    slow = {"numba", "scipy", "sklearn", "lightgbm", "PIL", "psutil", "suchlike.data.formats.files"}
    assert not slow & {*out.splitlines()[-1].split()}


@pytest.mark.parametrize("first", ["", "del os.pread"])  # which Windows lacks
def test_no_file_is_open_when_it_is_replaced(python, windows_rules, tmp_path, first):
    script = f"""
import os, pytest, suchlike
from suchlike.cli.app import run
{first}
with open("held", "w"), pytest.raises(AssertionError, match="Open at a rename"):
    os.replace("held", "moved")  # so the rules are in force
os.remove("held")

first, second = suchlike.load("m"), suchlike.load("m")
shelf = first.similar("A")
first.save("m")
for line in "update m --remove-item B", "fit events.csv -o m --measure dice", "export m -o s.csv":
    with pytest.raises(SystemExit, match="0"):
        run(line.split())
assert second.similar("A") == shelf != suchlike.load("m").similar("A")
"""
    status, _, err = python(script)
    assert status == 0, err
    assert files(tmp_path).keys() == {"events.csv", "m", "s.csv"}
