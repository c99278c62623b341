"""On two executors in processes of their own. They are slow to start, so all tests share them."""

import contextlib
import shutil
import stat
import sys
import threading
import time

import polars as pl
import psutil
import pytest

import suchlike
from tests.examples import ROOT, run_examples
from tests.spark.support import assert_same_lists, orders

pytestmark = [
    pytest.mark.servers,
    pytest.mark.filterwarnings(
        "ignore:PySpark does not yet fully support pandas",
        # pyspark forks only to start Java at once. JAX objects if an earlier test has woken it.
        "ignore:os.fork.. was called:RuntimeWarning",
    ),
]

MASTER = "local-cluster[2,1,1024]"
OPTIONS = {"measure": "jaccard", "k": 6, "value": "quantity", "basket": "order", "min_overlap": 2}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The folder that Java starts in, and never leaves."""
    return tmp_path_factory.mktemp("spark")


@pytest.fixture(scope="module")
def session(home):
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from suchlike import spark

    conf = {"spark.suchlike.blockSize": "1400", "spark.task.maxFailures": "2"}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")  # quicker
        with spark.session(MASTER, conf) as session:
            yield session


@pytest.fixture(scope="module")
def log():
    """Typed as warehouses type them."""
    return orders().with_columns(
        pl.col("user").cast(pl.Float64), pl.from_epoch("time").dt.replace_time_zone("UTC")
    )


@pytest.fixture(scope="module")
def one(log):
    return suchlike.fit(log, **OPTIONS)


@pytest.fixture(scope="module")
def fitted(session, log):
    return suchlike.spark.fit(session.createDataFrame(log.to_arrow()), **OPTIONS)


def test_a_frame_gives_one_machines_lists_though_an_executor_is_killed(session, fitted, one):
    frame, killed = fitted.to_frame("recommendations", 6), []

    def kill_once_a_task_is_done():
        tracker = session.sparkContext.statusTracker()
        while not any(
            tracker.getStageInfo(s).numCompletedTasks for s in tracker.getActiveStageIds()
        ):
            time.sleep(0.01)
        for child in psutil.Process().children(recursive=True):
            with contextlib.suppress(psutil.Error):
                if not killed and any("CoarseGrainedExecutor" in word for word in child.cmdline()):
                    child.kill()
                    killed.append(child.pid)

    threading.Thread(target=kill_once_a_task_is_done, daemon=True).start()
    found = pl.DataFrame(frame.toArrow())
    assert killed
    assert_same_lists(found, one.to_frame("recommendations", 6), exactly=True)


def test_an_export_replaces_only_an_export_and_only_when_whole(session, fitted, one, tmp_path):
    from suchlike.spark.output import Folder
    from suchlike.spark.session import step

    def held():
        assert [path.name for path in tmp_path.iterdir()] == ["lists"]
        return pl.read_parquet(tmp_path / "lists" / "*.parquet")

    Folder(session, str(tmp_path / "lists"), []).replace(session.range(1), private=True)
    assert stat.S_IMODE((tmp_path / "lists").stat().st_mode) == 0o700
    fitted.export(tmp_path / "lists", n=3)
    assert_same_lists(held(), one.to_frame(n=3), exactly=True)

    failing = session.range(0, 4, 1, 4).selectExpr("if(id = 3, raise_error('full'), id) AS id")
    with (
        pytest.raises(suchlike.InputError, match=r"failed while writing A: .*full"),
        step("Writing A"),
    ):
        Folder(session, str(tmp_path / "lists"), []).replace(failing, private=False)
    assert_same_lists(held(), one.to_frame(n=3), exactly=True)

    inputs = session.read.parquet(str(tmp_path / "lists")).inputFiles()
    with pytest.raises(suchlike.InputError, match="events are read from"):
        Folder(session, str(tmp_path / "lists"), inputs)
    (tmp_path / "lists" / "notes.txt").touch()
    for taken in tmp_path / "lists", tmp_path / "lists" / "notes.txt":
        with pytest.raises(suchlike.InputError, match="holds more than an export"):
            fitted.export(taken)


def test_a_fault_that_an_executor_finds_is_told_plainly(session, write_log):
    with pytest.raises(
        suchlike.InputError, match=r"^\S+, line 3, column 'rating': 'x' .* column.$"
    ):
        suchlike.spark.fit(write_log(["u,a,1", "v,b,x"]), measure="cosine")


def test_the_examples_in_the_docs(session, home, command, monkeypatch, store):
    """Last, since the command ends the session."""
    monkeypatch.chdir(home)
    session.conf.unset("spark.suchlike.blockSize")
    shutil.copytree(store, "suchlike-demo")
    run_examples(ROOT / "docs" / "spark.md", command)
    one = suchlike.fit(store / "events.csv", measure="cosine", binary=True)
    assert_same_lists(suchlike.load("apps.model").to_frame(), one.to_frame(), exactly=True)
    found = pl.read_parquet("similar-users/*.parquet")
    assert_same_lists(found, one.to_frame("users", 5), exactly=True)
    assert {path.name for path in home.iterdir()} == {
        "suchlike-demo",
        "apps.model",
        "similar-users",
    }


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("--spark-export users=out", "a place of its own"),
        ("--spark-export users=out/day=1", "a place of its own"),
        ("--spark-export users=", "a place of its own"),
        ("--spark-export items=other", "each table only once"),
        ("--spark-export users", "--spark-export takes NAME=VALUE"),
        ("--spark-export user=other", "Did you mean 'users'"),
        ("--spark-conf spark.ui.enabled", "--spark-conf takes NAME=VALUE"),
        ("-n 0", "n must be a whole number"),
    ],
)
def test_bad_options_are_refused_before_spark_starts(command, more, message):
    given = f"fit events.csv -o shop.model --spark local --spark-export items=out {more}"
    done = command(*given.split())
    assert (done.status, message in done.err) == (2, True)


def test_a_settings_value_may_hold_an_equals_sign(command, monkeypatch):
    pytest.importorskip("pyspark")

    def refuse(master, conf):
        raise suchlike.InputError(str(conf))

    monkeypatch.setattr("suchlike.spark.session", refuse)
    done = command("fit", "e.csv", "-o", "m", "--spark", "local", "--spark-conf", "options=-Da=b")
    assert "{'options': '-Da=b'}" in done.err


def test_missing_java_names_the_fix(command, monkeypatch, tmp_path):
    pytest.importorskip("pyspark")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    done = command("fit", "events.csv", "-o", "shop.model", "--spark", "local")
    assert (done.status, "needs Java 17" in done.err) == (2, True)


def test_missing_pyspark_names_the_fix(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyspark", None)
    monkeypatch.delitem(sys.modules, "suchlike.spark", raising=False)
    monkeypatch.delitem(vars(suchlike), "spark", raising=False)
    done = command("fit", "events.csv", "-o", "shop.model", "--spark", "local")
    assert (done.status, 'pip install ".[spark]"' in done.err) == (2, True)
