"""Each page's examples run in order, in a folder where the demo has written its files."""

import re
import shutil
from pathlib import Path

import pytest

from tests.examples import ROOT, examples, run_examples

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
ELSEWHERE = "spark.md", "live.md"  # these run with the tests that have a cluster or a server
WITH_EXAMPLES = [page for page in PAGES if any(examples(page)) and page.name not in ELSEWHERE]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, store, store_model, command):
    store_model.save(Path(shutil.copytree(store, "suchlike-demo"), "store.model"))
    run_examples(page, command)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []
