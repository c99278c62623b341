"""A fit straight from PostgreSQL against COPY to a file and a fit from it; and each export.

    uv run --all-extras python benchmarks/databases.py [--events 10000000] [--measure cosine]

It starts PostgreSQL and Redis on loopback, as the tests do, and needs psql.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl
from harness import print_header, print_row, run_command, whole_process
from logs import write_log

import suchlike

sys.path.append(str(Path(__file__).parents[1]))
from tests.databases import servers

QUERY = "SELECT * FROM events"


def psql(url, statement):
    subprocess.run(["psql", "-qX", "-v", "ON_ERROR_STOP=1", url, "-c", statement], check=True)


def load(url, folder, events):
    parts = write_log(folder / "log", events, "shop")
    pl.scan_parquet(parts).sink_csv(folder / "log.csv")
    psql(url, "CREATE TABLE events (user_id text, item_id text, quantity int, time timestamptz)")
    psql(url, rf"\copy events FROM '{folder}/log.csv' CSV HEADER")
    psql(url, "VACUUM ANALYZE events")


def report(name, *arguments):
    seconds, peak = whole_process(run_command, *arguments)
    print_row(name, f"{seconds:.1f}", f"{peak:,.0f}")
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--events", type=int, default=10_000_000)
    parser.add_argument("--measure", default="cosine", help="the quicker the fit, the harder")
    given = parser.parse_args()
    os.environ.update(PGPASSWORD=servers.PASSWORD, REDISCLI_AUTH=servers.PASSWORD)
    with (
        tempfile.TemporaryDirectory() as name,
        servers.postgres() as url,
        servers.redis() as cache,
    ):
        folder = Path(name)
        load(url, folder, given.events)
        models = folder / "file.model", folder / "query.model"
        fit = "fit", "--measure", given.measure, "-o"
        print_header("Step", "Seconds", "Peak MB")
        start = time.perf_counter()
        psql(url, rf"\copy ({QUERY}) TO '{folder}/copy.csv' CSV HEADER")
        by_file = time.perf_counter() - start
        print_row("`COPY` to a file", f"{by_file:.1f}", "")
        by_file += report("`fit` from that file", *fit, models[0], folder / "copy.csv")
        direct = report("`fit --query`", *fit, models[1], url, "--query", QUERY)
        for step, place in [
            ("CSV", folder / "shelves.csv"),
            ("a new table", url),
            ("that table again", url),
            ("Redis", cache),
        ]:
            report(f"`export` to {step}", "export", models[1], "-o", place)
        from_file, from_query = (suchlike.load(model).to_frame() for model in models)
        assert from_file.equals(from_query)
        print(f"\nThe query takes {direct / by_file:.2f} times as long as the file.")
        print(f"Both models have the same {len(from_file):,} rows of shelves.")


if __name__ == "__main__":
    main()
