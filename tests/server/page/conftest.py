"""The page runs in the Chromium that is on the PATH."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

import suchlike

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if (path := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    with browser.new_context(base_url=server.url) as context:
        page, faults, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: addresses.append(request.url.removeprefix("blob:")))
        yield page
    assert faults == []
    assert [url for url in addresses if not url.startswith("http://127.0.0.1:")] == []


@pytest.fixture(scope="session")
def loaded(shop):
    return suchlike.load(shop)


@pytest.fixture
def titles(loaded):
    """The titles of some matches, as a browser shows them."""
    return lambda matches: [" ".join(loaded.title(match.id).split()) for match in matches]


@pytest.fixture
def shelf(page):
    """The first six titles on one of the page's shelves."""
    return lambda name="similar": page.locator(f"[data-shelf={name}] .card:nth-child(-n+6) .name")
