"""suchlike on Spark, with two executors of one core, each a process of its own.

uv run --extra spark python benchmarks/cluster.py equal DATA_FOLDER
uv run --extra spark python benchmarks/cluster.py peers DATA_FOLDER
uv run --extra spark python benchmarks/cluster.py large --events 100000000
uv run --extra spark python benchmarks/cluster.py large --events 10000000 --shape marketplace
"""

import argparse
import contextlib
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
from harness import print_header, print_row
from matrices import PUBLIC
from pyspark.mllib.common import callMLlibFunc
from pyspark.mllib.linalg.distributed import CoordinateMatrix
from pyspark.sql import Window
from pyspark.sql import functions as F

import suchlike
from suchlike import spark
from suchlike.data.dataset import events_frame

MASTER, K = "local-cluster[2,1,2048]", 100


def public_log(name, data):
    basket = "InvoiceNo" if name == "online-retail" else None
    return events_frame(suchlike.data.read_events([data / f for f in PUBLIC[name]], basket=basket))


def with_bestseller_and_crawler(log):
    users, items = (log[name].drop_nulls().unique().sort() for name in ("user", "item"))
    added = pl.concat(
        [
            users.to_frame().with_columns(item=pl.lit("bestseller"), basket="extra " + users),
            items.to_frame().with_columns(user=pl.lit("crawler"), basket=pl.lit("crawl")),
        ],
        how="diagonal",
    ).with_columns(quantity=1.0, time=log["time"].max() if "time" in log.columns else None)
    return pl.concat([log, added.select(log.columns)], how="vertical_relaxed")


def read_back(folder):
    found = pl.read_parquet(Path(folder, "*.parquet"))
    return found.sort(found.columns[:2])


def agreement(found, expected):
    if found.equals(expected):
        return "identical"
    assert found[:, :2].equals(expected[:, :2]), "The lists differ in length."
    moved = (found[:, 2] != expected[:, 2]).sum()
    apart = ((found["score"] / expected["score"] - 1).abs() > 1e-5).sum()
    return f"of {len(found):,}, {moved} moved and {apart} differ by over 1e-5"


def executors():
    """Those that this process started."""
    for child in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if any("CoarseGrainedExecutor" in word for word in child.cmdline()):
                yield child


def equal(options, folder):
    """Lists beside one machine's, in several blocks. The last run loses an executor."""
    print_header("Log", "Settings", "Items", "Users", "Recommendations")
    conf = {"spark.executor.memory": "2g", "spark.suchlike.blockSize": "2000000"}
    cases = [
        ("gowalla", {"measure": "cosine"}),
        ("online-retail", {"measure": "bm25"}),
        ("online-retail", {"measure": "jaccard", "basket": "basket", "min_overlap": 2}),
    ]
    with spark.session(MASTER, conf) as session:
        runs = [(*case, skewed, False) for case in cases for skewed in (False, True)]
        for name, settings, skewed, kills in [*runs, (*cases[0], False, True)]:
            log = public_log(name, options.data)
            log = with_bestseller_and_crawler(log) if skewed else log
            log.write_parquet(folder / "log.parquet")
            fitted = spark.fit(session.read.parquet(str(folder / "log.parquet")), **settings)
            one, cells = suchlike.fit(log, **settings), []
            for what, n in ("items", K), ("users", 20), ("recommendations", 20):
                fitted.to_frame(what, n)  # the statistics
                if kills and what == "items":
                    threading.Timer(2, next(executors()).kill).start()
                fitted.export(folder / what, what, n)
                cells.append(agreement(read_back(folder / what), one.to_frame(what, n)))
            name += ", with a bestseller and a crawler" * skewed + ", executor killed" * kills
            print_row(name, settings, *cells)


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
    with spark.session(MASTER, {"spark.executor.memory": "2g"}) as session:
        for name in options.only:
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
    """The most that one Python worker holds, and an executor's JVM and workers together."""
    while True:
        for executor in executors():
            with contextlib.suppress(psutil.Error):
                family = [executor, *executor.children(recursive=True)]
                jvm, *workers = (process.memory_full_info().pss for process in family)
                peaks |= Counter(executor=jvm + sum(workers), worker=max(workers, default=0))
        time.sleep(1)


def shuffled_bytes(session):
    executors = session.sparkContext._jsc.sc().statusStore().executorList(False)
    return sum(executors.apply(at).totalShuffleWrite() for at in range(executors.size()))


def large(options, folder):
    """A seeded log, with the executors' memory capped."""
    files = logs.write_log(folder / "log", options.events, options.shape)
    size = sum(pl.read_parquet(part).to_arrow().nbytes for part in files.iterdir())
    conf = {
        "spark.executor.memory": options.heap,
        "spark.executor.pyspark.memory": options.python,
        "spark.suchlike.blockSize": options.block,
    }
    peaks, laps = Counter(), [time.perf_counter()]
    threading.Thread(target=watch_memory, args=[peaks], daemon=True).start()
    with spark.session(MASTER, conf) as session:
        laps.append(time.perf_counter())
        fitted = spark.fit(files, measure="cosine")
        laps.append(time.perf_counter())
        model = fitted.model()
        laps.append(time.perf_counter())
        fitted.export(folder / "shelves", n=10)
        laps.append(time.perf_counter())
        shuffled, blocks = shuffled_bytes(session), len(list(folder.glob("shelves/*.parquet")))
    start = time.perf_counter()
    one = suchlike.fit(files, measure="cosine", shelves_only=True)
    alone = time.perf_counter() - start
    names = "Events", "As Arrow", "Start", "Read", "Neighbours", "Export", "Blocks", "Shuffle"
    print_header(*names, "Executor's peak", "Worker's peak", "One machine", "Shelves", "Exported")
    print_row(
        f"{options.events:,}",
        f"{size / 1e9:.2f} GB",
        *(f"{seconds:.0f} s" for seconds in np.diff(laps)),
        blocks,
        *(f"{amount / 1e9:.2f} GB" for amount in (shuffled, peaks["executor"], peaks["worker"])),
        f"{alone:.0f} s",
        agreement(model.to_frame(n=K), one.to_frame(n=K)),
        agreement(read_back(folder / "shelves"), one.to_frame(n=10)),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["equal", "peers", "large"])
    parser.add_argument("data", nargs="?", type=Path, help="the folder of the public data sets")
    parser.add_argument("--only", nargs="+", choices=PUBLIC, default=["gowalla", "online-retail"])
    parser.add_argument(
        "--patience", type=int, nargs=3, default=[300, 300, 60], help="seconds for each contender"
    )
    parser.add_argument("--events", type=int, default=100_000_000)
    parser.add_argument("--shape", choices=logs.SHAPES, default="movielens")
    parser.add_argument("--heap", default="600m")
    parser.add_argument("--python", default="3500m", help="a worker's address space")
    parser.add_argument("--block", default="10000000")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        globals()[options.part](options, Path(folder))


if __name__ == "__main__":
    main()
