"""suchlike on Spark, with two executors of one core, each a process of its own.

uv run --extra spark python benchmarks/cluster.py all DATA_FOLDER    # speed, then equal
uv run --extra spark python benchmarks/cluster.py speed --events 100000000 --shape marketplace
uv run --extra spark python benchmarks/cluster.py equal DATA_FOLDER --only gowalla
uv run --extra spark python benchmarks/cluster.py peers DATA_FOLDER
"""

import argparse
import contextlib
import socket
import tempfile
import threading
import time
from collections import Counter
from functools import partial
from pathlib import Path

import logs
import numpy as np
import polars as pl
import psutil
from harness import in_fresh_process, print_header, print_row
from matrices import PUBLIC
from pyspark.mllib.common import callMLlibFunc
from pyspark.mllib.linalg.distributed import CoordinateMatrix
from pyspark.sql import Window
from pyspark.sql import functions as F

import suchlike
import suchlike.data
from suchlike import spark
from suchlike.data.dataset import events_frame

MASTER, K = "local-cluster[2,1,2048]", 100
TABLES = "items", "users", "recommendations", "again", "together", "trending"
LOGS = PUBLIC | {"amazon-beauty": ["amazon-beauty/train.csv.gz"]}


def public_log(name, data):
    basket = "InvoiceNo" if name == "online-retail" else None
    return events_frame(suchlike.data.read_events([data / f for f in LOGS[name]], basket=basket))


def read_back(folder):
    found = pl.read_parquet(Path(folder, "*.parquet"))
    return found.sort(found.columns[:-2])


def agreement(found, expected):
    if found.equals(expected):
        return "identical"
    if not found[:, :-2].equals(expected[:, :-2]):
        return f"{len(found):,} rows against {len(expected):,}"
    moved = (found[:, -2] != expected[:, -2]).sum()
    apart = ((found["score"] / expected["score"] - 1).abs() > 1e-5).sum()
    return f"of {len(found):,}, {moved} moved and {apart} differ by over 1e-5"


def executors():
    """Those that this process started."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any("CoarseGrainedExecutor" in word for word in child.cmdline()):
                yield child


def equal(options, folder, session, url):
    """Default fits through Spark Connect, in several blocks, beside one machine's."""
    print_header("Log", "Spark Connect", "One machine", "For users", *map(str.title, TABLES))
    for name in options.only or ["amazon-beauty"]:
        log = public_log(name, options.data)
        log.write_parquet(path := folder / "log.parquet")
        settings = {"basket": "basket"} if "basket" in log.columns else {}
        start = time.perf_counter()
        one = suchlike.fit(path, **settings)
        has_orders = "together" in one.file.metadata.validation
        expected = {w: one.to_frame(w) for w in TABLES if has_orders or w != "together"}
        alone = time.perf_counter() - start
        given = url, len(log) * 2, path, settings, folder, [*expected]
        seconds, _ = in_fresh_process(export_all, *given)
        cells = {what: agreement(read_back(folder / what), expected[what]) for what in expected}
        times = f"{seconds:.0f} s", f"{alone:.0f} s"
        print_row(name, *times, one.info()["recommendations"], *(cells.get(w, "") for w in TABLES))


def export_all(url, block_size, path, settings, folder, tables):
    with spark.session(url, {"spark.suchlike.blockSize": str(block_size)}):
        start = time.perf_counter()
        fitted = spark.fit(path, **settings)
        for what in tables:
            fitted.export(folder / what, what)
        return time.perf_counter() - start


def top_k(pairs):
    order = Window.partitionBy("item").orderBy(F.desc("score"), "similar_item")
    return pairs.withColumn("rank", F.row_number().over(order)).where(F.col("rank") <= K)


def with_sql(events, folder):
    events = events.select("user", "item").distinct()
    sizes = F.broadcast(events.groupBy("item").count())
    other = {"item": "similar_item", "count": "other_count"}
    pairs = (
        events.join(events.withColumnsRenamed(other), "user")
        .where("item != similar_item")
        .groupBy("item", "similar_item")
        .agg(F.count("*").alias("shared"))
        .join(sizes, "item")
        .join(sizes.withColumnsRenamed(other), "similar_item")
        .selectExpr("item", "similar_item", "shared / sqrt(count * other_count) AS score")
    )
    top_k(pairs).write.mode("overwrite").parquet(str(folder))


def with_mllib(events, folder):
    entries = events.selectExpr("bigint(user) AS i", "bigint(item) AS j", "1d AS value").distinct()
    matrix = CoordinateMatrix(callMLlibFunc("createCoordinateMatrix", entries, 0, 0))
    similarities = matrix.toRowMatrix().columnSimilarities()
    # Its public `entries` would pass every pair through Python.
    upper = callMLlibFunc("getMatrixEntries", similarities._java_matrix_wrapper._java_model)
    both = "inline(array(struct(i AS a, j AS b, value), struct(j AS a, i AS b, value)))"
    pairs = upper.selectExpr(both).toDF("item", "similar_item", "score")
    top_k(pairs).write.mode("overwrite").parquet(str(folder))


def with_ours(events, folder):
    spark.fit(events, measure="cosine", k=K).export(folder, n=K)


def peers(options, folder):
    """From Parquet with integer ids to Parquet, after a small run of each."""
    contenders = with_ours, with_sql, with_mllib
    print_header("Log", "suchlike", "Spark SQL", "MLlib")
    conf = {"spark.executor.memory": "2g"}  # and Spark's own defaults, which the peers need
    conf |= {"spark.sql.adaptive.enabled": "true", "spark.sql.codegen.wholeStage": "true"}
    with spark.session(MASTER, conf) as session:
        for name in options.only or ["gowalla", "online-retail"]:
            log = public_log(name, options.data).select(pl.col("user", "item").rank("dense") - 1)
            log = log.drop_nulls().cast(pl.Int32)
            log.write_parquet(folder / "log.parquet", row_group_size=100_000)
            events, cells = session.read.parquet(str(folder / "log.parquet")), []
            for contender in contenders:
                contender(events.where("user % 100 = 0"), folder / contender.__name__)
            for contender, patience in zip(contenders, options.patience, strict=True):
                to = folder / contender.__name__
                if (seconds := timed(partial(contender, events, to), session, patience)) is None:
                    cells.append(f"stopped after {patience} s")
                    continue
                total = pl.read_parquet(to / "*.parquet")["score"].cast(pl.Float64).sum()
                if contender is with_ours:
                    our_seconds, our_total = seconds, total
                assert np.isclose(total, our_total), (total, our_total)
                cells.append(f"{seconds:.1f} s ({seconds / our_seconds:.1f}x)")
            print_row(name, *cells)


def timed(work, session, patience):
    """Its seconds, or None if it took so many that it was stopped."""
    alarm, start = (
        threading.Timer(patience, session.sparkContext.cancelAllJobs),
        time.perf_counter(),
    )
    alarm.start()
    try:
        work()
    except Exception:
        if time.perf_counter() - start < patience:
            raise
        return None
    finally:
        alarm.cancel()
    return time.perf_counter() - start


def watch_memory(peaks):
    """The most that an executor's JVM and Python workers hold together."""
    while True:
        for executor in executors():
            with contextlib.suppress(psutil.Error):
                family = [executor, *executor.children(recursive=True)]
                peaks |= Counter(executor=sum(each.memory_full_info().pss for each in family))
        time.sleep(1)


def shuffled_bytes(session):
    executors = session.sparkContext._jsc.sc().statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))


def laps(files, folder):
    """The seconds of each step, in the active session."""
    times = [time.perf_counter()]
    fitted = spark.fit(files, measure="cosine")
    times.append(time.perf_counter())
    fitted.model().save(folder / "model")
    for what in "items", "recommendations":
        times.append(time.perf_counter())
        fitted.export(folder / what, what)
    return np.diff([*times, time.perf_counter()])


def laps_on_connect(url, block_size, files, folder):
    with spark.session(url, {"spark.suchlike.blockSize": block_size}):
        return laps(files, folder)


def speed(options, folder, session, url):
    """A seeded log. Each kind of session starts its own Python workers, which the times include."""
    files = logs.write_log(folder / "log", options.events, options.shape)
    start = time.perf_counter()
    one = suchlike.fit(files, measure="cosine")
    expected = one.to_frame(n=K), one.to_frame(), one.to_frame("recommendations")
    alone = time.perf_counter() - start
    del one
    names = "Reading", "Model", "Export of shelves", "Export of recommendations", "Total", "Shuffle"
    print_header(f"{options.events:,} events", *names, "An executor's peak", "Beside one machine's")
    runs = {"Spark": partial(laps, files, folder)}
    if url:
        given = url, options.block, files, folder
        runs["Spark Connect"] = lambda: in_fresh_process(laps_on_connect, *given)[0]
    peaks = Counter()
    threading.Thread(target=watch_memory, args=[peaks], daemon=True).start()
    for name, run in runs.items():
        peaks.clear()
        before, seconds = shuffled_bytes(session), run()
        sizes = shuffled_bytes(session) - before, peaks["executor"]
        found = [suchlike.load(folder / "model").to_frame(n=K)]
        found += [read_back(folder / what) for what in ("items", "recommendations")]
        print_row(
            name,
            *(f"{each:.1f} s" for each in (*seconds, sum(seconds))),
            *(f"{size / 1e9:.2f} GB" for size in sizes),
            "; ".join(dict.fromkeys(map(agreement, found, expected))),
        )
    print_row("One machine", *[""] * 4, f"{alone:.1f} s", *[""] * 3)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["all", "speed", "equal", "peers"])
    parser.add_argument("data", nargs="?", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=LOGS)
    parser.add_argument(
        "--patience", type=int, nargs=3, default=[300, 300, 60], help="seconds for each contender"
    )
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--shape", choices=logs.SHAPES, default="movielens")
    parser.add_argument("--heap", default="1g")
    parser.add_argument("--block", default="10000000")
    parser.add_argument("--no-connect", action="store_true", help="for speed alone")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    conf = {"spark.executor.memory": options.heap, "spark.suchlike.blockSize": options.block}
    url = None if options.no_connect else f"sc://127.0.0.1:{port}"
    if url:
        conf["spark.plugins"] = "org.apache.spark.sql.connect.SparkConnectPlugin"
        conf["spark.connect.grpc.binding.address"] = "127.0.0.1"
        conf["spark.connect.grpc.binding.port"] = str(port)
    with tempfile.TemporaryDirectory() as folder:
        if options.part == "peers":
            peers(options, Path(folder))
            return
        with spark.session(MASTER, conf) as session:
            for part in (speed, equal) if options.part == "all" else [globals()[options.part]]:
                part(options, Path(folder), session, url)


if __name__ == "__main__":
    main()
