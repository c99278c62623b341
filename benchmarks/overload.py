"""Cheap requests' latency while four heavy batches run, and the work left once their callers go.

uv run --group peers python benchmarks/overload.py MODEL ITEM NUMERIC_COLUMN
"""

import argparse
import json
import socket
import statistics
import time
from contextlib import ExitStack, suppress
from http.client import HTTPConnection
from itertools import count
from urllib.parse import urlencode, urlsplit

from harness import print_header, print_row
from serving import TOKEN, serving

HEADERS = {"Authorization": f"Bearer {TOKEN}"}
TIMEOUT = 5


def milliseconds(port, path):
    connection, start = HTTPConnection("127.0.0.1", port, timeout=TIMEOUT), time.perf_counter()
    with suppress(TimeoutError):
        connection.request("GET", path, headers=HEADERS)
        reply = connection.getresponse()
        assert reply.status == 200, reply.read()
    connection.close()
    return 1000 * (time.perf_counter() - start)


def main(model, item, column):
    bounds = count(1)  # each filter is new to the server

    def new_filter():
        return f"{column}>{next(bounds)}e-6"

    paths = {
        "Stored shelf": lambda: f"/v1/similar?{urlencode({'item': item})}",
        "New filter": lambda: f"/v1/similar?{urlencode({'item': item, 'only': new_filter()})}",
        "/metrics": lambda: "/metrics",
    }
    with serving("suchlike", "serve", model) as (process, url), ExitStack() as callers:
        port = urlsplit(url).port

        def measure(name):
            times = [[milliseconds(port, path()) for _ in range(5)] for path in paths.values()]
            print_row(name, *(f"{statistics.median(each):.1f}" for each in times))

        print_header(f"Median ms, cut at {TIMEOUT} s", *paths)
        measure("Idle")
        for _ in range(4):
            query = {"route": "similar", "item": item, "n": 100, "explain": True}
            body = json.dumps({"queries": [query | {"only": [new_filter()]} for _ in range(1000)]})
            callers.enter_context(socket.create_connection(("127.0.0.1", port))).sendall(
                f"POST /v1/batch HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        time.sleep(1)
        measure("During the batches")
        callers.close()
        workers = process.children(recursive=True)
        before = sum(sum(each.cpu_times()[:2]) for each in workers)
        time.sleep(3)
        spent = sum(sum(each.cpu_times()[:2]) for each in workers) - before
        print(f"CPU seconds in the 3 s after the callers left: {spent:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "model", "item", "column":
        parser.add_argument(name)
    main(**vars(parser.parse_args()))
