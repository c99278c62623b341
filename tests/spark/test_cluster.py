"""On two executors in processes of their own. They are slow to start, so all tests share them."""

import contextlib
import io
import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
import time
from importlib import import_module

import polars as pl
import psutil
import pytest

import suchlike
from tests.databases import servers
from tests.examples import ROOT, run_examples
from tests.spark.support import assert_same_lists, in_s3, orders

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
def minio():
    """The environment of an S3 server, or None. Without one, no other may be asked either."""
    with contextlib.ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("AWS_")]:
            patch.delenv(name)
        try:
            environment = stack.enter_context(servers.minio())
        except servers.NotInstalled:
            environment = None
        for name, value in (environment or {}).items():
            patch.setenv(name, value)
        yield environment


@pytest.fixture
def bucket(minio):
    """A client, and the name of a new bucket."""
    if minio is None:
        pytest.skip("minio is not installed")
    client = pytest.importorskip("boto3").client("s3", endpoint_url=minio["AWS_ENDPOINT_URL"])
    client.create_bucket(Bucket=(name := f"shop-{os.urandom(4).hex()}"))
    with contextlib.closing(client):
        yield client, name


@pytest.fixture(scope="module")
def session(home, minio):
    """It is a Spark Connect server too. Its executors inherit the S3 server's environment."""
    pytest.importorskip("pyspark")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java")
    from suchlike import spark

    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    conf = {
        "spark.suchlike.blockSize": "1400",
        "spark.task.maxFailures": "2",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(port),
        "spark.hadoop.fs.viewfs.mounttable.shop.link./home": home.as_uri(),
    }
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


def test_an_export_on_a_file_system_of_hadoops(session, fitted, one, home):
    name, folder = "viewfs://shop/home/my lists[1]", home / "my lists[1]"
    fitted.export(name, n=3)
    fitted.export(name, "recommendations", 6)
    found = pl.read_parquet([*folder.glob("*.parquet")], glob=False)
    assert_same_lists(found, one.to_frame("recommendations", 6), exactly=True)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    draft = home / ".my lists[1].draft"
    assert pl.read_parquet([*draft.glob("*.parquet")], glob=False).is_empty()
    shutil.rmtree(draft)
    with pytest.raises(suchlike.InputError, match="holds more than an export"):
        fitted.export("viewfs://shop/home")
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(suchlike.InputError, match="holds more than an export"):
        fitted.export(name)
    shutil.rmtree(folder)


def test_a_fault_that_an_executor_finds_is_told_plainly(session, write_log):
    with pytest.raises(
        suchlike.InputError, match=r"^\S+, line 3, column 'rating': 'x' .* column.$"
    ):
        suchlike.spark.fit(write_log(["u,a,1", "v,b,x"]), measure="cosine")


def test_the_command_on_spark_connect_from_s3_to_s3(session, bucket, one, tmp_path):
    """Its client has neither Java nor keys to S3. Tasks' larger code travels as a table."""
    (client, name), log = bucket, orders().with_columns(pl.from_epoch("time"))
    client.put_object(Bucket=name, Key="log/a.csv", Body=log[:400].write_csv())
    log[400:].write_parquet(body := io.BytesIO())
    client.put_object(Bucket=name, Key="log/b.parquet", Body=body.getvalue())
    url = f"sc://127.0.0.1:{session.conf.get('spark.connect.grpc.binding.port')}"

    def run(line):
        code = "from suchlike import cli, spark; spark.cluster._MAX_INLINE_BYTES = 7000; cli.main()"
        hidden = {"PATH": "", "JAVA_HOME": str(tmp_path), "AWS_ACCESS_KEY_ID": "nobody"}
        words = [sys.executable, "-c", code, "fit", "-o", "m", "--spark", url, *line.split()]
        return subprocess.run(
            words, env=os.environ | hidden, cwd=tmp_path, capture_output=True, text=True
        )

    done = run(
        f"s3://{name}/log --measure jaccard -k 6 --value quantity --basket order --min-overlap 2 "
        f"--spark-conf spark.suchlike.blockSize=1400 -n 6 --spark-export items=shelves "
        f"--spark-export recommendations=s3://{name}/lists"
    )
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    for found in (
        suchlike.load(tmp_path / "m").to_frame(n=6),
        pl.read_parquet(f"{tmp_path}/shelves/*.parquet"),
    ):
        assert_same_lists(found, one.to_frame(n=6), exactly=True)
    found = in_s3(client, name, "lists/")
    assert_same_lists(found, one.to_frame("recommendations", 6), exactly=True)

    done = run(f"s3://{name}/nothing")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert f"There is nothing at s3://{name}/nothing." in done.stderr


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


@pytest.mark.parametrize(
    ("ending", "message"),
    [("token=hush", "No Spark Connect server"), ("hush", "is not like sc://")],
)
def test_a_wrong_connect_url_is_told_soon_without_its_token(command, monkeypatch, ending, message):
    pytest.importorskip("pyspark")
    monkeypatch.setattr(import_module("suchlike.spark.session"), "_CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"sc://127.0.0.1:{deaf.getsockname()[1]}/;{ending}"
        done = command("fit", "events.csv", "-o", "shop.model", "--spark", url)
    assert (done.status, message in done.err, "hush" in done.err) == (2, True, False)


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
