"""Each page's examples run in order, in a folder where the demo has written its files."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^(?:\$ )?(?:uv run )?suchlike (.*)", re.MULTILINE)


def examples(page):
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python" or (language in {"sh", "bash", "console"} and COMMAND.search(text)):
            yield language, text.replace("\\\n", "")


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(examples(page))], ids=lambda p: p.name
)
def test_examples_run(page, store, store_model, command):
    store_model.save(Path(shutil.copytree(store, "suchlike-demo"), "store.model"))
    namespace = {}
    for language, text in examples(page):
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
            continue
        _, *parts = COMMAND.split(text)
        for line, shown in zip(parts[::2], parts[1::2], strict=True):
            status, out, err = command(*shlex.split(line, comments=True))
            assert status == 0, f"suchlike {line}\n{err}"
            if language == "console":  # A transcript, so its output must be true as well.
                assert shown.strip() in out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
