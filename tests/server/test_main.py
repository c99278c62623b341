import asyncio
import re
import shutil
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import httpx
import psutil
import pytest

import suchlike

pytestmark = pytest.mark.servers


def first_score(server):
    reply = server.anyone.get("/v1/similar?item=A&n=1", headers={"Connection": "close"})
    return round(reply.raise_for_status().json()["results"][0]["score"], 4)


def damaged(path):
    data = bytearray(path.read_bytes())
    data[-1] ^= 1
    return bytes(data)


def test_it_follows_the_file_and_keeps_the_last_valid_model(start, small, ratings, write_log, wait):
    server, stop = start("serve", small, "--workers", 2), Event()
    original = shutil.copy(small, small.with_name("original.model"))

    def load():
        scores = set()
        while not stop.wait(0.002):
            scores.add(first_score(server))
        return scores

    def all_workers_give(score):
        return wait(lambda: {first_score(server) for _ in range(20)} == {score})

    def is_refusing():
        return server.anyone.get("/ready").json()["refused_newer_file"]

    with ThreadPoolExecutor(1) as thread:
        scores = thread.submit(load)
        try:
            suchlike.fit(write_log(ratings), measure="jaccard").save(small)
            all_workers_give(0.75)
            small.write_bytes(damaged(original))  # in place, as `cp` writes
            server.says(r"Keeping the old model\. \S*small.model is damaged")
            assert is_refusing()
            assert "suchlike_model_refused 1.0" in server.anyone.get("/metrics").text
            small.write_bytes(b"")
            server.says("is not a suchlike model")
            small.unlink()
            server.says("There is no file")
            all_workers_give(0.75)
            shutil.copy(original, small)
            all_workers_give(0.5981)
            assert not is_refusing()
        finally:
            stop.set()
    assert scores.result() == {0.5981, 0.75}

    def mapped_models():
        parent = psutil.Process(server.process.pid)
        maps = [part for each in (parent, *parent.children()) for part in each.memory_maps(False)]
        return [Path(part.path).name for part in maps if ".model" in part.path]

    if sys.platform == "linux":  # one for each worker, and no old one left anywhere
        newest = max(small.parent.glob("suchlike-*/*.model")).name
        wait(lambda: mapped_models() == [newest] * 2, mapped_models, seconds=30)


def test_it_needs_nothing_that_windows_forbids(start, small, python, windows_rules, wait):
    server = start("serve", small, "--journal", small.with_name("live.db"))
    main = "import suchlike.cli; suchlike.cli.main()"
    assert "Saved" in python(main, "fit", "events.csv", "--measure", "jaccard", "-o", small).err
    wait(lambda: first_score(server) == 0.75)
    assert "Saved" in python(main, "update", small, "--remove-item", "B").err
    wait(lambda: server.anyone.get("/v1/similar?item=B").status_code == 404)
    wait(lambda: len([*small.parent.glob("suchlike-*/*.model")]) == 1)
    server.process.terminate()
    assert server.process.wait() == 0
    assert not [*small.parent.glob("suchlike-*"), *small.parent.glob(".*")]
    assert "Traceback" not in server.log.read_text()


def test_metrics_add_up_over_workers_and_a_stop_leaves_nothing(start, small, tmp_path):
    server = start("serve", small, "--workers", 2, SUCHLIKE_TOKEN="")
    token = server.says(r"Authorization: (Bearer \S{32})\n")[1]
    reply = server.anyone.get("/v1/recommend?user=u3", headers={"Authorization": token})
    assert reply.json()["results"] == [{"id": "B", "score": pytest.approx(4.9748, abs=1e-4)}]
    for _ in range(25):
        first_score(server)
    counted = r'suchlike_request_seconds_count\{route="/v1/similar",status="200"\} (\S+)'
    assert re.search(counted, server.anyone.get("/metrics").text)[1] == "25.0"
    assert list(tmp_path.glob("suchlike-*"))
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait() == 0
    assert not list(tmp_path.glob("suchlike-*"))
    assert "Traceback" not in server.log.read_text()


def test_the_servers_rules_bind_every_query(start, small, tmp_path):
    (stock := tmp_path / "stock.txt").write_text("A\nC\nD\n")
    (tmp_path / "rules.toml").write_text('[rules]\nallow_file = "stock.txt"\n')
    server = start("serve", small, "--config", tmp_path / "rules.toml")

    def shelf(more=""):
        return server.anyone.get(f"/v1/similar?item=A{more}")

    assert [result["id"] for result in shelf().json()["results"]] == ["C", "D"]
    assert shelf("&allow=B&pin=B").json()["results"] == []
    stock.write_text("A\nB\n")
    assert [result["id"] for result in shelf().json()["results"]] == ["B"]
    stock.unlink()
    assert shelf().status_code == server.anyone.get("/ready").status_code == 503
    assert "stock.txt" not in shelf().text
    server.says("stock.txt")


def test_a_model_with_only_shelves_says_what_it_lacks(start, ratings, write_log, tmp_path):
    suchlike.fit(write_log(ratings), measure="cosine", shelves_only=True).save(tmp_path / "m")
    server = start("serve", tmp_path / "m")
    assert first_score(server) == 0.5981
    assert server.anyone.get("/v1/search?q=b").json()["results"][0]["id"] == "B"
    assert "--shelves-only" in server.trusted.get("/v1/recommend?user=u1").json()["error"]
    assert server.trusted.get("/v1/report").status_code == 200


def test_beyond_loopback_all_data_needs_the_token(small, tmp_path, monkeypatch):
    """In this process, so that the test opens no port to the network."""
    from suchlike.server import main
    from suchlike.server.routes import ROUTES

    statuses = {}

    async def ask(app):
        transport = httpx.ASGITransport(app)
        async with httpx.AsyncClient(transport=transport, base_url="http://any.example") as client:
            for path, methods in ROUTES.items():
                statuses[path] = (await client.request(next(iter(methods)), path)).status_code
            headers = {"Authorization": "Bearer given"}
            assert (await client.get("/v1/similar?item=A", headers=headers)).status_code == 200

    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")
    monkeypatch.setattr(main, "_free_address", lambda host, port: (host, port))
    monkeypatch.setattr(main, "_wait_until_listening", lambda *_: False)
    monkeypatch.setattr("suchlike.server.served.Reloader._poll", lambda _: None)
    monkeypatch.setattr(
        type(main.Granian("")),
        "serve",
        lambda _, target_loader, wrap_loader: asyncio.run(ask(target_loader())),
    )
    main.serve(small, host="0.0.0.0", token="given")
    open_to_all = {"/", "/health", "/ready", "/openapi.json"}
    open_to_all |= {path for path in ROUTES if path.startswith("/page/")}
    assert statuses == {path: 200 if path in open_to_all else 401 for path in ROUTES}


def test_what_prevents_a_start_is_one_line(small, tmp_path, python):
    def fault(*arguments):
        status, _, err = python("from suchlike.cli import main; main()", "serve", *arguments)
        assert (status, err.count("\n")) == (2, 1), err
        return err

    (tmp_path / "bad.model").write_bytes(damaged(small))
    assert "bad.model is damaged" in fault("bad.model", "--port", 0)
    assert "no file none.model" in fault("none.model", "--port", 0)
    assert "no settings file" in fault(small, "--port", 0, "--config", "none.toml")
    assert "A token is made of" in fault(small, "--token", "two words")
    assert "--public names 'brand'" in fault(small, "--port", 0, "--public", "brand")
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as taken:
        assert "already in use" in fault(small, "--port", taken.getsockname()[1])


def test_the_demo_opens_its_store(start, tmp_path):
    server = start("demo", tmp_path / "demo", "--serve", BROWSER="echo opened %s")
    server.says(re.escape(f"opened {server.link}"))
    assert server.anyone.get("/v1/search?q=marathon").json()["results"]
