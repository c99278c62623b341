"""The tests talk to real servers, each started by the command on a free port of loopback."""

import csv
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from PIL import Image

import suchlike

TOKEN = "open-sesame"
HOSTILE = '<img src=x onerror="document.title=1">Zürich </script>'


@dataclass
class Server:
    process: subprocess.Popen
    log: Path
    url: str
    anyone: httpx.Client
    trusted: httpx.Client

    @property
    def link(self):
        return self.says(r"(http\S+#token=\S+)\n")[1]

    def says(self, pattern):
        return until(lambda: re.search(pattern, self.log.read_text()), self.log.read_text)


def until(condition, describe=str, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return result


@contextmanager
def running(folder, *arguments, **environment):
    log = folder / f"{time.monotonic_ns()}.log"
    line = [sys.executable, "-m", "suchlike", *map(str, arguments), "--port", "0"]
    environment = os.environ | {"SUCHLIKE_TOKEN": TOKEN, "TMPDIR": str(folder)} | environment
    with (
        log.open("w") as file,
        subprocess.Popen(line, stdout=file, stderr=file, env=environment) as process,
    ):
        try:
            until(lambda: "Serving" in log.read_text() or process.poll() is not None, seconds=600)
            assert process.poll() is None, log.read_text()
            url = re.search(r"http://\S+", log.read_text())[0]
            given = {"base_url": url, "timeout": 300, "trust_env": False}
            with (
                httpx.Client(**given) as anyone,
                httpx.Client(**given, headers={"Authorization": f"Bearer {TOKEN}"}) as trusted,
            ):
                yield Server(process, log, url, anyone, trusted)
        finally:
            process.terminate()


@pytest.fixture
def wait():
    return until


@pytest.fixture
def start(tmp_path):
    """Run a command that serves, until the test ends."""
    with ExitStack() as stack:
        yield lambda *line, **env: stack.enter_context(running(tmp_path, *line, **env))


@pytest.fixture(scope="session")
def shop(store, tmp_path_factory):
    """The demo store's model file. Its catalogue gains pictures, and some rows turn hostile."""
    outside = tmp_path_factory.mktemp("shop")
    folder = outside / "catalog"
    folder.mkdir()
    with (store / "catalog.csv").open() as file:
        rows = list(csv.DictReader(file))
    for number, row in enumerate(rows):
        row["image"] = f"{number % 7}.png"
    for number in range(7):
        Image.new("RGB", (60, 90), (40 * number, 90, 200)).save(folder / f"{number}.png")
    Image.new("RGB", (9, 9), "red").save(outside / "private.png")
    (folder / "link.png").symlink_to(outside / "private.png")
    (folder / "script.png").write_text("<script>alert(1)</script>")
    names = ["../private.png", str(outside / "private.png"), "link.png", "script.png", "none.png"]
    for row, name in zip(rows[100:], names, strict=False):
        row["image"] = name
    rows[1] |= {"title": HOSTILE, "description": HOSTILE, "developer": f"{HOSTILE} Ltd"}
    rows += [rows[2] | {"item": "=1+1", "title": "Formula"}, rows[3] | {"item": 'a "b", &c#'}]
    with (folder / "catalog.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    model = suchlike.fit(
        store / "events.csv", catalog=folder / "catalog.csv", labels=store / "labels.csv", k=20
    )
    model.save(outside / "shop.model")
    return outside / "shop.model"


@pytest.fixture(scope="session")
def server(shop):
    with running(shop.parent, "serve", shop, "--allow-host", "shop.example") as server:
        yield server
        assert "Traceback" not in server.log.read_text()


@pytest.fixture(scope="session")
def guarded(tmp_path_factory):
    """A server whose catalogue has private columns, which its own rules read."""
    folder = tmp_path_factory.mktemp("guarded")
    lines = ["item,title,category,price,aisle,cost_price,supplier,buyer_notes,receipt"]
    for n in range(60):
        title = f"{['Wool', 'Silk', 'Linen'][n % 3]} {['scarf', 'hat', 'coat', 'sock'][n % 4]} {n}"
        supplier = ["Quillon; Sons", "Zarqa", "Harbour"][n // 20]
        notes = f"clearance of lot {n} from {supplier}"
        lines.append(
            f"p{n},{title},{['Men', 'Women', 'Kids'][n % 3]},{20.5 + 7 * n % 60},A{n % 5},"
            f"{n + 0.25},{supplier},{notes},{n % 2}.png"
        )
    (folder / "catalog.csv").write_text("\n".join(lines))
    for number in range(2):
        Image.new("RGB", (9, 9), (200 * number, 0, 0)).save(folder / f"{number}.png")
    (folder / "rules.toml").write_text('[rules]\nonly = ["cost_price<59"]\n')
    suchlike.fit(catalog=folder / "catalog.csv", rules={"only": "cost_price>1"}).save(folder / "m")
    flags = "--public", "Aisle", "--config", folder / "rules.toml"
    with running(folder, "serve", folder / "m", *flags) as server:
        yield server
        assert "Traceback" not in server.log.read_text()


@pytest.fixture
def small(model, tmp_path):
    model.save(tmp_path / "small.model")
    return tmp_path / "small.model"
