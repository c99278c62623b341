"""The server under wrk, on loopback, with seeded shop-shaped events.

    uv run --group peers python benchmarks/serving.py FOLDER [throughput|ranked|ready|swaps|soak]...

FOLDER keeps the fitted models between runs. With no part named, it runs them all.
"""

import argparse
import json
import os
import shlex
import shutil
import socket
import statistics
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np
import peers
import psutil
import seeded
from harness import print_header, print_row
from shop import Shop

import suchlike

TOKEN = "benchmark"
SMALL = 0.1  # of the shop's size: 50,000 items
# Each request is drawn afresh, so no cache of answers would help.
WRK_SCRIPT = """
local paths = {}
for line in io.lines(os.getenv("PATHS")) do paths[#paths + 1] = line end
function request()
  local path, body = paths[math.random(#paths)]:match("([^\\t]+)\\t?(.*)")
  return body == "" and wrk.format(nil, path) or wrk.format("POST", path, nil, body)
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"requests": %d, "seconds": %f, "p99": %f, "failed": %d}',
    summary.requests, summary.duration / 1e6, latency:percentile(99) / 1e3,
    e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def fitted(folder, scale, measure="cosine"):
    path = folder / f"{measure}-{scale}.model"
    if not path.exists():
        suchlike.fit(seeded.shop_shaped(scale).T, measure=measure).save(path)
    return path


def peer_server(folder, **environment):
    """The module and environment for `serving`, given a folder that `peers.prepare` filled."""
    module = ["uvicorn", "--app-dir", Path(__file__).parent, "--factory", "peers:service"]
    return [*module, "--log-level", "error"], {"PEER_FOLDER": str(folder), **environment}


def fetch(url, request):
    """A request is a path, and for a POST a tab and the body."""
    path, _, body = request.partition("\t")
    headers = {"Authorization": f"Bearer {TOKEN}"}
    asked = urllib.request.Request(url + path, body.encode() or None, headers)
    with urllib.request.urlopen(asked) as reply:
        return json.load(reply)


def readiness(url):
    with suppress(OSError):
        return fetch(url, "/ready")


@contextmanager
def serving(*module, warm=True, **environment):
    """The process and its URL, once it is ready."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    line = [sys.executable, "-m", *map(str, module), "--port", str(port)]
    url, environment = f"http://127.0.0.1:{port}", os.environ | environment
    with psutil.Popen(
        line, env=environment | {"SUCHLIKE_TOKEN": TOKEN}, stderr=subprocess.DEVNULL
    ) as process:
        try:
            while not ((state := readiness(url)) and (state["warm"] or not warm)):
                assert process.poll() is None, f"This ended early: {shlex.join(line)}"
                time.sleep(0.01)
            yield process, url
        finally:
            process.terminate()


def requests_for(model, *patterns):
    """50,000 paths, each one of the patterns with a random item or user."""
    file, rng = suchlike.load(model).file, np.random.default_rng(0)
    items, users = (
        [*map(quote, ids.texts.take(rng.integers(len(ids.texts), size=50_000).tolist()))]
        for ids in (file.items, file.users)
    )
    return [
        patterns[at % len(patterns)].format(item=items[at], other=items[at - 1], user=users[at])
        for at in range(len(items))
    ]


def start_wrk(folder, url, paths, seconds, connections=32, pause_ms=0):
    (folder / "paths.txt").write_text("\n".join(paths))
    pause = f"function delay() return {pause_ms} end" * bool(pause_ms)
    (folder / "wrk.lua").write_text(WRK_SCRIPT + pause)
    line = ["wrk", "-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s"]
    line += ["-H", f"Authorization: Bearer {TOKEN}", "-s", folder / "wrk.lua", url]
    environment = os.environ | {"PATHS": str(folder / "paths.txt")}
    return subprocess.Popen(line, stdout=subprocess.PIPE, text=True, env=environment)


def outcome(wrk):
    return json.loads(wrk.communicate()[0].splitlines()[-1])


def throughput(folder):
    def measure(name, url, pattern):
        run = outcome(start_wrk(folder, url, requests_for(model, pattern), 8))
        rate = run["requests"] / run["seconds"]
        print_row(name, f"`{pattern}`", f"{rate:,.0f}", f"{run['p99']:.1f}", run["failed"])

    model, shelf = fitted(folder, SMALL), "/v1/similar?item={item}"
    personal = "/v1/recommend?user={user}"
    if not (folder / "histories.npz").exists():
        peers.prepare(seeded.shop_shaped(SMALL), folder)
    print_header("Server", "Request", "Requests/s", "p99, ms", "Failed")
    for handler, in_threads, patterns in (
        ("def", "1", [shelf]),
        ("async def", "", [shelf, personal]),
    ):
        module, environment = peer_server(folder, IN_THREADS=in_threads)
        with serving(*module, **environment) as (_, url):
            for pattern in patterns:
                measure(f"FastAPI and implicit, `{handler}`", url, pattern)
    with serving("suchlike", "serve", model) as (_, url):
        for pattern in shelf, f"{shelf}&exclude={{other}}", personal:
            measure("suchlike", url, pattern)
    in_stock = suchlike.load(model).file.items.texts.to_series("item").sample(45_000, seed=0)
    in_stock.to_frame().write_csv(folder / "stock.csv")
    (folder / "rules.toml").write_text('[rules]\nallow_file = "stock.csv"\n')
    with serving("suchlike", "serve", model, "--config", folder / "rules.toml") as (_, url):
        for pattern in shelf, personal:
            measure("suchlike, with a stock file", url, pattern)


def ranked(folder):
    """Each default fit in FOLDER/ranked, or else a seeded shop's: at full load and at half."""
    if not (models := sorted(folder.glob("ranked/*.model"))):
        (folder / "ranked").mkdir(exist_ok=True)
        models = [Shop(10_000, folder / "ranked").path("chosen")]
    print_header("Model", "Request", "Requests/s", "p99, ms", "At half load", "p99, ms")
    for model in models:
        with serving("suchlike", "serve", model) as (_, url):
            for pattern in "user={user}", "items={item}&items={other}":
                paths, cells = requests_for(model, f"/v1/recommend?{pattern}"), []
                for load in {}, {"connections": 8, "pause_ms": 9}:
                    run = outcome(start_wrk(folder, url, paths, 3, **load))
                    assert not run["failed"]
                    cells += f"{run['requests'] / run['seconds']:,.0f}", f"{run['p99']:.1f}"
                print_row(model.stem, f"`{pattern}`", *cells)


def ready(folder):
    model, times = fitted(folder, 1.0), []
    for _ in range(5):
        start = time.perf_counter()
        with serving("suchlike", "serve", model, warm=False) as (_, url):
            fetch(url, "/v1/similar?item=7")
            times.append(time.perf_counter() - start)
    size = f"{suchlike.load(model).info()['items']:,} items, {model.stat().st_size / 1e6:.0f} MB"
    print(f"{size}: first shelf after {statistics.median(times):.2f} s, at worst {max(times):.2f}")


@contextmanager
def swapping(folder):
    """A server, a mix of requests for it, and a function that replaces its model."""
    models = [fitted(folder, SMALL), fitted(folder, SMALL, "jaccard")]
    live = shutil.copy(models[0], folder / "live.model")
    patterns = ["/v1/similar?item={item}"] * 7 + [
        "/v1/recommend?user={user}",
        "/v1/recommend?items={item}&items={other}",
        "/v1/similar?item={item}&explain=true",
    ]
    with serving("suchlike", "serve", live) as (process, url):

        def swap():
            since = readiness(url)["since"]
            models.reverse()
            shutil.copy(models[0], folder / "next.model").replace(live)
            while readiness(url)["since"] == since:
                time.sleep(0.05)

        yield process, url, requests_for(live, *patterns), swap


def swaps(folder):
    with swapping(folder) as (_, url, paths, swap):
        wrk = start_wrk(folder, url, paths, 600)
        try:
            for _ in range(20):
                swap()
        finally:
            wrk.send_signal(2)  # on which it reports
        print(
            "20 swaps: {failed} of {requests:,} failed; p99 {p99:.1f} ms".format_map(outcome(wrk))
        )


def soak(folder):
    """Five minutes of a steady load, with a swap in each."""
    with swapping(folder) as (process, url, paths, swap):
        wrk = start_wrk(folder, url, paths, 300, connections=8, pause_ms=10)
        start = time.monotonic()
        print_header("Minute", "Resident MB, all processes", "Open files")
        for minute in range(1, 6):
            swap()
            time.sleep(max(0, start + 60 * minute - time.monotonic()))
            family = [process, *process.children(recursive=True)]
            resident = sum(each.memory_info().rss for each in family) / 1e6
            print_row(minute, f"{resident:.0f}", sum(each.num_fds() for each in family))
        print("{failed} of {requests:,} failed".format_map(outcome(wrk)))


if __name__ == "__main__":
    parts = {part.__name__: part for part in (throughput, ranked, ready, swaps, soak)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*", default=parts)
    arguments = parser.parse_args()
    arguments.folder.mkdir(exist_ok=True)
    for name in arguments.parts:
        parts[name](arguments.folder)
