"""The page, in the Chromium that is on the PATH."""

import shutil
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

import suchlike
from suchlike.data import read_labels

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu"])


@pytest.fixture
def page(browser, server):
    with browser.new_context(base_url=server.url) as context:
        page, faults, addresses = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda request: addresses.append(request.url))
        yield page
    assert faults == []
    assert [url for url in addresses if not url.removeprefix("blob:").startswith(server.url)] == []


def titles(shop, item, **rules):
    model = suchlike.load(shop)
    return [" ".join(model.title(id).split()) for id, _ in model.similar(item, 12, **rules)]


def test_a_visit_by_keyboard(page, shop):
    def tab_to(selector):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}.")

    page.goto("/")
    expect(page.locator(".card")).to_have_count(24)
    page.keyboard.type("/0042\n")
    expect(page.locator(".shelf h3")).to_have_text(titles(shop, "0042"))
    expect(page.locator(".hero img")).to_have_js_property("naturalWidth", 60)

    tab_to("#filter")
    page.keyboard.type("size_mb<30\n")
    expect(page.locator(".shelf h3")).to_have_text(titles(shop, "0042", only="size_mb<30"))
    tab_to("summary")
    page.keyboard.press("Enter")
    (best,) = suchlike.load(shop).similar("0042", 1, only="size_mb<30", explain=True)
    expect(page.get_by_text(best.reason.text).first).to_be_visible()
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(best.id)
    page.go_back()
    expect(page.locator("h1")).to_contain_text("0042")


def test_a_bad_filter_is_explained_and_can_be_undone(page, shop):
    page.goto("/#item=0042&only=colour%3Dred")
    expect(page.locator(".empty")).to_contain_text("no column 'colour'")
    page.get_by_label("Remove the filter").click()
    expect(page.locator(".shelf h3")).to_have_text(titles(shop, "0042"))


def test_a_signal_beside_the_blend_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    page.goto("/#item=0042")
    page.get_by_label("Compare with").select_option("events")
    expect(page.locator(".shelf h2").last).to_have_text("By events alone")
    expect(page.locator(".shelf .card")).to_have_count(24)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_catalogue_text_stays_text(page):
    page.goto("/#item=0002")
    for part in "h1", ".hero p", ".hero dl":
        expect(page.locator(part)).to_contain_text("<img src=x onerror=")
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize(("item", "name"), [('a "b", &c#', "marks.csv"), ("=1+1", "marks.jsonl")])
def test_marks_become_labels_for_the_next_fit(page, shop, tmp_path, item, name):
    page.goto(f"/#{urlencode({'item': item})}")
    for place, word in (0, "Right"), (1, "Right"), (1, "Wrong"), (2, "Wrong"), (2, "Wrong"):
        page.locator(".card").nth(place).get_by_title(word).click()
    page.reload()
    expect(page.locator(".mark[aria-pressed=true]")).to_have_count(2)
    with page.expect_download() as download:
        page.get_by_text("Download labels").click()
    assert download.value.suggested_filename == name
    download.value.save_as(tmp_path / name)
    labels = read_labels(tmp_path / name)
    first, second = suchlike.load(shop).similar(item, 2)
    rows = zip(labels.item, labels.similar_item, labels.label, strict=True)
    assert list(rows) == [(item, first.id, 1), (item, second.id, 0)]


def test_the_report_is_the_second_view(page):
    page.goto("/")
    page.get_by_role("link", name="Report", exact=True).click()
    expect(page.frame_locator("iframe").locator("table").first).to_be_visible()


def test_the_page_asks_for_a_token_when_refused(page):
    def guard(route):
        if route.request.headers.get("authorization") == "Bearer typed":
            return route.continue_()
        return route.fulfill(status=401, json={"error": "It needs the token."})

    page.route("**/v1/*", guard)
    page.goto("/#item=0042")
    page.get_by_label("server’s token").fill("typed")
    page.keyboard.press("Enter")
    expect(page.locator(".hero img")).to_be_visible()


def test_the_printed_link_signs_in_and_leaves_no_trace_of_the_token(browser, guarded):
    token, requests = guarded.link.partition("#token=")[2], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append(request))
        page.goto(guarded.link)
        page.locator(".card a").first.click()
        expect(page.locator(".hero")).to_contain_text("cost_price")
        expect(page.get_by_role("button", name="Sign in")).to_be_hidden()
        history = context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
        traces = [entry["url"] for entry in history]
        traces += [request.url + request.headers.get("referer", "") for request in requests]
        assert token not in " ".join(traces)

        page = context.new_page()  # another tab, as if its address had been shared
        page.goto(f"{guarded.url}#item=p1")
        expect(page.locator(".shelf .card")).to_have_count(12)
        assert "cost_price" not in page.content()
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("server’s token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(".hero")).to_contain_text("cost_price")
