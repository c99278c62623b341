"""Starts Spark, and puts its failures into plain words."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from suchlike import progress
from suchlike.core.errors import InputError
from suchlike.core.extras import require_extra

_JAVA = "Spark needs Java 17 or later: install it (Debian: apt install default-jre-headless)"
_ENVIRONMENT = (
    " Give every executor the driver's environment, and name its Python in PYSPARK_PYTHON."
)
_CONNECT_SECONDS = 15
# Our tables have few rows, and a fixed number of parts, so these would only take time.
_UNNEEDED = "spark.sql.adaptive.enabled", "spark.sql.codegen.wholeStage"
_QUIET = {
    "spark.app.name": "suchlike",
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
}
# An executor's error reaches the driver only as the text of its traceback.
_OUR_ERROR = re.compile(
    r"^\s*suchlike\.core\.errors\.\w+: (.+?)(?=\n\n|\n\tat |\s*(SQLSTATE|\Z))", re.M | re.S
)
_ANY_ERROR = re.compile(r"^[\s:]*(?:Caused by: )?[\w.$]*(?:Error|Exception): (.+)", re.M)


# Arrow's functions check pandas' version, though nothing here passes through pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", module="pyspark")


@contextmanager
def session(master: str, conf: Mapping[str, str] | None = None) -> Iterator[SparkSession]:
    """A quiet session, with any more of Spark's settings, until the block ends.

    `master` is as for Spark, or the URL of a Spark Connect server, which begins with sc://.
    """
    try:
        spark = (_connect if master.startswith("sc://") else _start)(master, conf or {})
    except Exception as error:
        if not _is_sparks(error):
            raise
        hint = f" {_JAVA}." * ("JAVA_GATEWAY_EXITED" in str(error))
        cause = (
            "it is not like sc://HOST:PORT/;NAME=VALUE"
            if ";" in master and isinstance(error, ValueError)
            else _cause(error)
        )
        raise InputError(f"Spark did not start on {_shown(master)!r}: {cause}.{hint}") from None
    try:
        yield spark
    finally:
        spark.stop()


def _start(master: str, conf: Mapping[str, str]) -> SparkSession:
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        raise InputError(f"{_JAVA}, or set JAVA_HOME to its folder.")
    settings = _QUIET | dict.fromkeys(_UNNEEDED, "false")
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # not the first on the PATH
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # blocks are served to anyone who asks
        settings["spark.ui.enabled"] = "false"
    return SparkSession.builder.master(master).config(map={**settings, **conf}).getOrCreate()


def _connect(url: str, conf: Mapping[str, str]) -> SparkSession:
    require_extra("spark", "Spark Connect", "grpc")
    import grpc  # type: ignore[import-untyped]
    from pyspark.sql.connect.client import DefaultChannelBuilder

    try:  # Spark's client would go on trying for ten minutes
        with DefaultChannelBuilder(url).toChannel() as channel:
            grpc.channel_ready_future(channel).result(_CONNECT_SECONDS)
    except grpc.FutureTimeoutError:
        raise InputError(
            f"No Spark Connect server answers at {_shown(url)}. Check its address, and "
            "whether it needs ;use_ssl=true."
        ) from None
    return SparkSession.builder.remote(url).config(map={**conf}).getOrCreate()


@contextmanager
def step(title: str) -> Iterator[None]:
    """Shows progress while the block runs Spark's jobs."""
    try:
        with progress.task(title):
            yield
    except Exception as error:
        if not _is_sparks(error):
            raise
        if ours := _OUR_ERROR.search(str(error)):
            raise InputError(ours[1]) from None
        cause = _cause(error)
        doing, hint = title[0].lower() + title[1:], _ENVIRONMENT * ("No module named" in cause)
        raise InputError(f"Spark failed while {doing}: {cause}.{hint}") from error


def _shown(master: str) -> str:
    return master.partition(";")[0].rstrip("/")  # a token may follow


def _is_sparks(error: Exception) -> bool:
    """By name, since a client for Spark Connect alone has no py4j."""
    return type(error).__module__.startswith(("pyspark.", "py4j."))


def _cause(error: Exception) -> str:
    causes = _ANY_ERROR.findall(str(error)) or str(error).splitlines()
    in_python = [cause for cause in causes if "No module named" in cause]
    return str((in_python or causes)[0]).strip().rstrip(".")
