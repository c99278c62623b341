"""Fits on Apache Spark, for logs that no single machine can hold. See docs/spark.md.

Spark only moves data and sums statistics. Each step runs the code that one machine runs.
"""

from importlib.util import find_spec

from suchlike.core.errors import InputError

if not all(map(find_spec, ("pyspark", "pyarrow"))):
    raise InputError('Spark needs pyspark. In the clone, run: pip install ".[spark]"')

from suchlike.spark.fitting import Fit, fit
from suchlike.spark.session import session

__all__ = ["Fit", "fit", "session"]
