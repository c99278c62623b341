"""Starts Spark, and puts its failures into plain words."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from suchlike import progress
from suchlike.core.errors import InputError

_JAVA = "Spark needs Java 17 or later: install it (Debian: apt install default-jre-headless)"
_ENVIRONMENT = (
    " Give every executor the driver's environment, and name its Python in PYSPARK_PYTHON."
)
_QUIET = {
    "spark.app.name": "suchlike",
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
}
# An executor's error reaches the driver only as the text of its traceback.
_OUR_ERROR = re.compile(r"^\s*suchlike\.core\.errors\.\w+: (.+?)$(?=\n\n|\n\tat |\Z)", re.M | re.S)
_ANY_ERROR = re.compile(r"^[\s:]*(?:Caused by: )?[\w.$]*(?:Error|Exception): (.+)", re.M)


# Arrow's functions check pandas' version, though nothing here passes through pandas.
warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas", module="pyspark")


@contextmanager
def session(master: str, conf: Mapping[str, str] | None = None) -> Iterator[SparkSession]:
    """A quiet session on that master, with any more of Spark's settings, until the block ends."""
    home = os.environ.get("JAVA_HOME")
    if not shutil.which("java", path=Path(home, "bin") if home else None):
        raise InputError(f"{_JAVA}, or set JAVA_HOME to its folder.")
    settings = dict(_QUIET)
    if master.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)  # not the first on the PATH
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")  # blocks are served to anyone who asks
        settings["spark.ui.enabled"] = "false"
    settings |= conf or {}
    try:
        spark = SparkSession.builder.master(master).config(map={**settings}).getOrCreate()
    except (Py4JError, PySparkException) as error:
        hint = f" {_JAVA}." * ("JAVA_GATEWAY_EXITED" in str(error))
        raise InputError(f"Spark did not start on {master!r}: {_cause(error)}.{hint}") from error
    try:
        yield spark
    finally:
        spark.stop()


@contextmanager
def step(title: str) -> Iterator[None]:
    """Shows progress while the block runs Spark's jobs."""
    try:
        with progress.task(title):
            yield
    except (Py4JError, PySparkException) as error:
        if ours := _OUR_ERROR.search(str(error)):
            raise InputError(ours[1]) from None
        cause = _cause(error)
        doing, hint = title[0].lower() + title[1:], _ENVIRONMENT * ("No module named" in cause)
        raise InputError(f"Spark failed while {doing}: {cause}.{hint}") from error


def _cause(error: Exception) -> str:
    causes = _ANY_ERROR.findall(str(error)) or str(error).splitlines()
    in_python = [cause for cause in causes if "No module named" in cause]
    return str((in_python or causes)[0]).strip().rstrip(".")
