import asyncio
import json
import re
import select
import socket
from contextlib import ExitStack
from itertools import count

import httpx
import pytest

from suchlike.core.nonblocking import may_block
from suchlike.server.handlers import RefusedError
from suchlike.server.work_queue import WorkQueue


def test_work_stops_when_its_caller_leaves_and_frees_its_place():
    started = []

    def endless(name):
        started.append(name)
        for _ in count():
            may_block()

    async def visit():
        queue = WorkQueue(threads=1, waiting=1)
        callers = {name: asyncio.Queue() for name in ("running", "waiting")}
        jobs = {n: asyncio.create_task(queue.run(c.get, endless, n)) for n, c in callers.items()}
        await asyncio.sleep(0)
        with pytest.raises(RefusedError, match="429"):
            await queue.run(asyncio.Queue().get, endless, "refused")
        for name in "waiting", "running":
            callers[name].put_nowait({"type": "http.disconnect"})
            with pytest.raises(RefusedError, match="499"):
                await jobs[name]
        return await queue.run(asyncio.Queue().get, str, "next")

    assert asyncio.run(visit()) == "next"
    assert started == ["running"]


def test_heavy_batches_block_nothing_else_and_end_with_their_callers(server, wait):
    queries = [
        {"route": "similar", "item": "0001", "n": 100, "explain": True, "only": [f"size_mb>{n}e-3"]}
        for n in range(1000)
    ]
    body = json.dumps({"queries": queries})
    request = f"POST /v1/batch HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n"

    def answered(status):
        counter = rf'_count\{{route="/v1/batch",status="{status}"\}} (\d+)'
        return sum(map(int, re.findall(counter, server.anyone.get("/metrics").text)))

    with ExitStack() as stack:
        address = "127.0.0.1", httpx.URL(server.url).port
        callers = [stack.enter_context(socket.create_connection(address)) for _ in range(17)]
        for caller in callers:
            caller.sendall((request + body).encode())
        (refused,), _, _ = select.select(callers, [], [], 120)
        reply = refused.recv(1000)
        assert reply.startswith(b"HTTP/1.1 429")
        assert b"retry-after: 1" in reply
        for path in "/metrics", "/v1/similar?item=0001", "/v1/similar?item=0001&only=rating>1.23":
            assert server.anyone.get(path).status_code == 200
        assert server.anyone.post("/v1/batch", json={"queries": queries[:2]}).status_code == 200
        finished = len(select.select(callers, [], [], 0)[0])
        assert finished < 10
    wait(lambda: answered(499) >= 7)
    cheap = [{"route": "similar", "item": "0001"}] * 50
    assert server.anyone.post("/v1/batch", json={"queries": cheap}).status_code == 200
