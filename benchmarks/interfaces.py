"""How a piece of work is timed through each interface. Each gives a function: shop → seconds."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlencode

import serving
from harness import best_time, command_seconds

from suchlike.recommenders.knn import expect_many_queries

_BUDGET = 0.4  # seconds, after which a case is not repeated
_SERVERS = ExitStack()
_running = {}


def in_python(work):
    def seconds(shop):
        if shop.is_small:  # it comes first, and must not pay for imports or for compiling
            work(shop)
        return best_time(lambda: work(shop), _BUDGET, 5)[0]

    return seconds


def per_question(ask):
    """The mean over different questions, once a first few have loaded what they need."""

    def seconds(shop):
        expect_many_queries()
        for question in shop.questions[-5:]:
            ask(shop, question)()
        total = 0
        for count, question in enumerate(shop.questions, 1):  # noqa: B007
            call, start = ask(shop, question), time.perf_counter()
            call()
            if (total := total + time.perf_counter() - start) > _BUDGET / 2:
                break
        return total / count

    return seconds


def as_command(arguments):
    """The whole process."""
    return lambda shop: command_seconds(*arguments(shop), budget=_BUDGET)


def as_script(peer, *arguments):
    """The whole process of a script that calls one function of peers.py."""

    def seconds(shop):
        code = f"import sys, peers; peers.{peer.__name__}(*sys.argv[1:])"
        line = [sys.executable, "-c", code, *map(shop.fill, arguments)]
        options = {"cwd": Path(__file__).parent, "check": True, "capture_output": True}
        return best_time(lambda: subprocess.run(line, **options), _BUDGET)[0]

    return seconds


def over_http(server, route, keywords):
    """One worker's time for a request while wrk keeps it busy: the inverse of requests a second."""

    def request(given):
        if given.keys() & {"record", "events", "queries"}:
            return f"{route}\t{json.dumps(given)}"
        return f"{route}?{urlencode(given, doseq=True)}"

    def seconds(shop):
        requests = [request(shop.fill(keywords, question)) for question in shop.questions]
        url = _url(*server(shop))
        serving.fetch(url, requests[-1])
        run = serving.outcome(serving.start_wrk(shop.folder, url, requests, 1, connections=4))
        assert not run["failed"], requests[0]
        return run["seconds"] / run["requests"]

    return seconds


def _url(module, environment):
    """A server stays for later cases, until `stop_servers`."""
    if (key := repr((module, environment))) not in _running:
        _, _running[key] = _SERVERS.enter_context(serving.serving(*module, **environment))
    return _running[key]


def stop_servers():
    _SERVERS.close()
    _running.clear()


def flags(keywords):
    """Keywords of a Python call as the command takes them."""
    for name, values in keywords.items():
        for value in values if isinstance(values, list) else [values]:
            yield f"--{name.replace('_', '-')}" if len(name) > 1 else f"-{name}"
            if value is not True:
                yield json.dumps(value) if isinstance(value, dict) else str(value)
