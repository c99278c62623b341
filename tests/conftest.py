import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import pytest

import suchlike
from tests.guards import guarded as guarded

RATINGS = """
u1,A,5  u1,B,3  u1,C,4
u2,A,4  u2,B,2  u2,D,1
u3,A,1  u3,C,5  u3,D,4  u3,E,2
u4,B,4  u4,C,2  u4,E,5
u5,A,3  u5,D,5
u6,F,4
"""


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def ratings():
    """Sixteen ratings, few enough to work out any result on paper."""
    return RATINGS.split()


@pytest.fixture
def write_log(tmp_path):
    def write(rows, header="user,item,rating", name="events.csv"):
        path = tmp_path / name
        path.write_text("\n".join([header, *rows]) + "\n", encoding="utf-8")
        return path

    return write


@pytest.fixture
def model(ratings, write_log):
    return suchlike.fit(write_log(ratings), measure="cosine")


@pytest.fixture
def scores():
    """`scores(B=0.5981, C=0.5219)` equals those matches, in that order, to four places."""
    return lambda **expected: [
        (id, pytest.approx(score, abs=1e-4)) for id, score in expected.items()
    ]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `suchlike` in this process, in an empty folder."""
    from suchlike.cli.app import run

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            run([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return call


@pytest.fixture
def windows_rules(monkeypatch):
    """The processes that the test starts may do to files only what Windows allows."""
    if sys.platform != "linux":
        pytest.skip("Only Linux lists what each process has mapped.")
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).with_name("windows")), os.pathsep)
    monkeypatch.setenv("WINDOWS_RULES_FOR", str(os.getpid()))


@pytest.fixture
def python(tmp_path):
    """Run code in a new interpreter, in the same folder."""

    def call(code, *arguments):
        line = [sys.executable, "-c", code, *map(str, arguments)]
        done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, check=False)
        return Outcome(done.returncode, done.stdout, done.stderr)

    return call


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """A folder with the demo's files. Tests only read it."""
    from suchlike.cli.demo.files import write_store

    folder = tmp_path_factory.mktemp("store")
    write_store(folder)
    return folder


@pytest.fixture(scope="session")
def store_model(store):
    """The model that the demo fits."""
    return suchlike.fit(**{name: store / f"{name}.csv" for name in ("events", "catalog", "labels")})
