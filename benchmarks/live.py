"""The journal under load on loopback, with one worker; and simulated experiments.

    uv run python benchmarks/live.py FOLDER [events|recording|kills|experiments]... [--journal URL]

FOLDER keeps the model and the journal, so its disk sets the time of a commit. With no part named,
it runs them all.
"""

import argparse
import json
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPException
from itertools import count
from pathlib import Path

import numpy as np
import psutil
from harness import print_header, print_row
from serving import SMALL, fetch, fitted, outcome, requests_for, serving, start_wrk

from suchlike.data.journal import open_journal
from suchlike.evaluation.sequential import Sample, compare_arms

SECONDS = 5
KILLS = 50
RUNS, DAYS = 400, 30


@contextmanager
def journaled(options, **more):
    for path in options.folder.glob("live.db*"):
        path.unlink()
    model = fitted(options.folder, SMALL)
    with serving("suchlike", "serve", model, "--journal", options.journal, **more) as started:
        yield started


def loaded(options, process, url, paths, connections=32):
    """Requests a second, and for each second of the server's CPU time; and wrk's own figures."""

    def used():
        return sum(sum(each.cpu_times()[:2]) for each in process.children(recursive=True))

    before = used()
    run = outcome(start_wrk(options.folder, url, paths, SECONDS, connections))
    return run["requests"] / run["seconds"], run["requests"] / (used() - before), run


def events(options):
    """Without ids, so that none is a repeat; `kills` sends them with ids."""
    pattern = '{{"user": "{user}", "item": "{item}", "type": "view"}}'
    texts = requests_for(fitted(options.folder, SMALL), pattern)
    print_header("Batch", "Connections", "Events/s", "Per CPU second", "p99, ms", "Failed")
    for size, connections in (1, 1), (1, 32), (100, 1), (100, 8):
        bodies = (",".join(texts[at : at + size]) for at in range(0, len(texts), size))
        paths = [f'/v1/events\t{{"events": [{body}]}}' for body in bodies]
        with journaled(options) as (process, url):
            *rates, run = loaded(options, process, url, paths, connections)
        cells = (f"{size * rate:,.0f}" for rate in rates)
        print_row(size, connections, *cells, f"{run['p99']:.1f}", run["failed"])


def recording(options):
    model = fitted(options.folder, SMALL)
    print_header("Request", "Without a journal", "With", "Cost", "Cost in CPU time")
    with serving("suchlike", "serve", model) as plain, journaled(options) as recorded:
        for pattern in "/v1/similar?item={item}&visitor={user}", "/v1/recommend?user={user}":
            paths = requests_for(model, pattern)
            turns = [[loaded(options, *s, paths)[:2] for s in (plain, recorded)] for _ in range(3)]
            without, with_it = np.median(turns, axis=0)
            costs = (f"{cost:.0%}" for cost in 1 - with_it / without)
            print_row(f"`{pattern}`", f"{without[0]:,.0f}/s", f"{with_it[0]:,.0f}/s", *costs)


def kills(options):
    """Kills the server and its worker at a random moment, while four clients send events."""
    model, ids, acknowledged = fitted(options.folder, SMALL), count(time.time_ns()), set()

    def send(url, size):
        with suppress(OSError, HTTPException):
            while True:
                batch = [{"id": str(next(ids)), "user": "u", "item": "1"} for _ in range(size)]
                fetch(url, f"/v1/events\t{json.dumps({'events': batch})}")
                acknowledged.update(event["id"] for event in batch)

    line = "suchlike", "serve", model, "--journal", options.journal
    for kill in range(KILLS):
        temporary = {"TMPDIR": str(options.folder)}  # which a killed server cannot tidy
        with (
            serving(*line, warm=False, **temporary) as (process, url),
            ThreadPoolExecutor(4) as pool,
        ):
            before = len(acknowledged)
            clients = [pool.submit(send, url, size) for size in (1, 1, 10, 50)]
            while len(acknowledged) == before and not clients[0].done():
                time.sleep(0.01)
            time.sleep(random.Random(kill).uniform(0, 0.3))
            for each in process, *process.children(recursive=True):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
        for left in options.folder.glob("suchlike-*"):
            shutil.rmtree(left)
    with open_journal(options.journal) as journal:
        stored = {event.id for page in journal.events() for event in page}
    print_header("Kills", "Acknowledged events", "Lost")
    print_row(KILLS, f"{len(acknowledged):,}", len(acknowledged - stored))


def experiments(_):
    """People come back, and some click far more than others. Results are looked at every day."""
    print_header("People", "True lift", "Called better or worse", "Median day", "By a daily t-test")
    rng = np.random.default_rng(0)
    for people, lift in (1000, 0), (40_000, 0), (10_000, 0.1), (40_000, 0.1):
        days, by_t_test = [], 0
        for _ in range(RUNS):
            looks = list(daily_samples(rng, people, lift))
            called = [day for day, pair in enumerate(looks, 1) if compare_arms(*pair).winner]
            days += called[:1]
            by_t_test += any(
                (a.mean - b.mean) ** 2 > 1.96**2 * (a.variance + b.variance) for a, b in looks
            )
        day = f"{np.median(days):.0f}" if lift else "–"
        shares = (f"{each / RUNS:.1%}" for each in (len(days), by_t_test))
        print_row(f"{people:,}", f"{lift:.0%}", next(shares), day, next(shares))


def daily_samples(rng, people, lift):
    is_b, clicks, has_come = rng.random(people) < 0.5, np.zeros(people), np.zeros(people, bool)
    keenness = rng.gamma(0.5, 0.6, people) * (1 + lift * is_b)
    for _ in range(DAYS):
        today = rng.choice(people, people // 12, replace=False)
        clicks[today] += rng.poisson(keenness[today])
        has_come[today] = True
        yield Sample.of(clicks[has_come & ~is_b]), Sample.of(clicks[has_come & is_b])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (events, recording, kills, experiments)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    parser.add_argument("--journal", help="the URL of a PostgreSQL database to fill")
    options = parser.parse_args()
    options.folder.mkdir(exist_ok=True)
    options.journal = options.journal or options.folder / "live.db"
    for name in options.parts:
        parts[name](options)
