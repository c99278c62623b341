"""The page with the programs around it: other browsers, a proxy, axe, and the command."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

import suchlike

pytestmark = pytest.mark.servers

ENTER = "\ue007"  # for WebDriver
LONG, ARABIC = "Unbroken" * 38, "معطف صوف دافئ (2026)!"


def program(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


@contextmanager
def process(*line, **options):
    with subprocess.Popen(line, **options) as running:
        try:
            yield running
        finally:
            running.terminate()


def fit_clothes(path, word="Wool", size=60):
    """A shop with awkward titles, whose tenth most popular item is in the report."""
    rng, ids = np.random.default_rng(0), [f"p{n}" for n in range(size)]
    titles = [[f"{word} hat {n}", f"{LONG} {word}", f"{ARABIC} {word}"][n % 3] for n in range(size)]
    catalog = {"item": ids, "title": titles, "category": [f"Rack {n // 15}" for n in range(size)]}
    users = np.arange(400).repeat(6)
    items = users % 4 * 15 + rng.integers(15, size=len(users))
    events = {"user": users, "item": [ids[n] for n in items], "time": 1.7e9 + 9e3 * users}
    suchlike.fit(pl.DataFrame(events), catalog=pl.DataFrame(catalog)).save(path)
    return path


@pytest.fixture(scope="module")
def clothes(tmp_path_factory):
    return fit_clothes(tmp_path_factory.mktemp("clothes") / "clothes.model")


@pytest.mark.parametrize(("width", "scheme"), [(1280, "light"), (390, "dark")])
def test_every_view_passes_axe_and_fits(page, start, clothes, tmp_path, width, scheme):
    from axe_playwright_python.sync_playwright import Axe

    def check():
        assert Axe().run(page, options={"iframes": False}).generate_snapshot() == ""
        assert page.evaluate("document.documentElement.scrollWidth") == width

    server = start("serve", clothes, "--journal", tmp_path / "journal.db", "--versus", clothes)
    for user in range(10):
        server.trusted.get("/v1/recommend", params={"user": user})
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.goto(f"{server.url}#item=p1&token={server.trusted.headers['authorization'].split()[1]}")
    for label in "Add to the cart", "Pin first", "Wrong match":
        page.locator(".card").nth(2).get_by_title(label).click()
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
    assert max(card.bounding_box()["height"] for card in page.locator(".card").all()) < 300
    expect(page.locator(".name", has_text=ARABIC).first).to_have_css("direction", "rtl")
    page.locator("button.why").first.click()
    check()
    page.keyboard.press("Escape")
    page.get_by_text("Pin an item").click()
    page.get_by_label("Item to pin").fill("hat 57")
    expect(page.locator(".choices button")).to_have_count(1)
    check()
    page.locator(".choices button").click()
    expect(page.locator(".card:has(.own)").last).to_contain_text("Wool hat 57")
    page.get_by_role("searchbox").fill("unbroken")  # twenty items have this title
    expect(
        page.locator(".facts", has_text=re.compile(r"^category: Rack \d · id: p"))
    ).to_have_count(20)
    page.get_by_role("link", name="Results").click()  # which the page's own requests are not in
    expect(page.locator(".heading")).to_contain_text("10 shelves shown")
    check()

    views = ["trending", "customer", "customer&user=7", "cart", "health", "corrections", "report"]
    places = ["q=hat", "item=p2&signal=events&only=category=Rack+0&only=x=1", "item=none"]
    for place in places + [f"view={view}" for view in views]:
        page.goto("about:blank")
        page.goto(f"{server.url}#{place}")
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        check()
        sizes = page.locator("button:visible, select:visible, nav a").evaluate_all(
            "all => all.map(each => Math.min(each.offsetWidth, each.offsetHeight))"
        )
        assert min(sizes) >= (44 if width < 500 else 24), place

    page.goto("about:blank")
    page.set_content(server.trusted.get("/v1/report").text)
    expect(page.locator("body")).to_contain_text("Unbroken")
    check()


def test_marks_reach_the_model_and_stay_with_their_shop(page, start, clothes, tmp_path, wait):
    def update_from_the_page():
        page.get_by_role("link", name="Corrections").click()
        with page.expect_download() as download:
            page.get_by_text("Download labels").click()
        download.value.save_as(labels := tmp_path / "marks.csv")
        suchlike.update(suchlike.load(path), labels=labels).save(path)

    def served():
        return [each["id"] for each in server.anyone.get("/v1/similar?item=p0").json()["results"]]

    server = start("serve", path := shutil.copy(clothes, tmp_path / "shop.model"))
    first, *_, sixth = served()[:6]
    page.goto(f"{server.url}#item=p0")
    page.locator(".card").nth(5).get_by_title("Good match").click()
    expect(page.locator(".own")).to_be_visible()
    page.locator(".card").nth(1).get_by_title("Wrong match").click()
    update_from_the_page()
    wait(lambda: served()[0] == sixth and first not in served())

    page.reload()
    page.get_by_label(re.compile("Withdraw: .* is a wrong")).click()
    expect(page.locator("h1")).to_have_text("1 correction")
    update_from_the_page()
    wait(lambda: served()[0] == sixth and first in served())

    # The same shop, grown, on another port; then another shop with the same ids on the first.
    other = start("serve", fit_clothes(tmp_path / "grown.model", size=90))
    page.goto(f"{other.url}#view=corrections")
    expect(page.locator("h1")).to_have_text("1 correction")
    fit_clothes(path, word="Silk")
    wait(lambda: server.anyone.get("/v1/search?q=silk").json()["total"])
    page.goto(f"{server.url}#view=corrections")
    expect(page.locator("h1")).to_have_text("No corrections yet")


NGINX = """
daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log off;
    client_body_temp_path .; proxy_temp_path .;
    fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; location /shelves/ {{ proxy_pass {url}; }} }}
}}
"""


def test_behind_nginx_it_outlasts_the_server_and_the_proxy(page, start, clothes, tmp_path, wait):
    def nginx(server):
        (tmp_path / "nginx.conf").write_text(NGINX.format(port=port, url=server.url))
        return process(program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "nginx.log")

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with nginx(server := start("serve", clothes)):
        wait((tmp_path / "nginx.pid").exists)
        page.goto(f"http://127.0.0.1:{port}/shelves/#item=p0")
        page.locator(".card").first.get_by_title("Pin first").click()
        expect(page.locator(".own")).to_be_visible()
        server.process.terminate()
        server.process.wait()
        page.get_by_role("link", name="Corrections").click()
        expect(page.get_by_role("alert")).to_contain_text("not answering (status 502)")
    expect(page.get_by_role("alert")).to_contain_text("The server is not answering. ")
    with nginx(start("serve", clothes)):
        expect(page.locator("h1")).to_have_text("1 correction")
        expect(page.get_by_role("alert")).to_be_hidden()


def test_a_request_that_hangs_is_sent_again(page):
    hung = []
    page.route("**/v1/search*", lambda route: hung.append(route), times=1)
    page.goto("/")
    expect(page.get_by_role("alert")).to_contain_text("slow to answer")
    expect(page.locator(".card")).to_have_count(24)
    expect(page.get_by_role("alert")).to_be_hidden()
    hung[0].abort()


def firefox(stack):
    from selenium import webdriver

    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr") or program("firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # so it reaches nothing but loopback
    for name in "toolkit.telemetry", "network.captive-portal-service", "app.normandy":
        options.set_preference(f"{name}.enabled", False)
    return webdriver.Firefox(options, webdriver.FirefoxService(program("geckodriver")))


def webkit(stack):
    from selenium import webdriver

    driver = program("WebKitWebDriver")
    screen = stack.enter_context(
        process(program("Xvfb"), "-displayfd", "1", stdout=subprocess.PIPE)
    )
    display = {"DISPLAY": f":{int(screen.stdout.readline())}"}
    service = webdriver.WebKitGTKService(driver, env=os.environ | display)
    return webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)


@pytest.mark.filterwarnings("ignore:setting remote_server_addr")  # Selenium warns of its own code
@pytest.mark.parametrize("launch", [firefox, webkit])
def test_other_browsers(launch, server, loaded, titles, wait):
    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(each => each.innerText)"
        return driver.execute_script(script, selector)

    def shows(matches):
        shown = lambda: texts("[data-shelf=similar] .name")[:6]  # noqa: E731
        wait(lambda: shown() == titles(matches), lambda: texts("body"), 60)

    def find(selector):
        return wait(lambda: driver.find_elements("css selector", selector), seconds=60)[0]

    with ExitStack() as stack:
        driver = stack.enter_context(launch(stack))
        driver.set_window_size(1280, 1000)
        driver.get(server.link)
        find(".card img")
        find("#search input").send_keys("0042", ENTER)
        shows(loaded.similar("0042", 6))
        find("#value").send_keys("Travl", ENTER)
        find(".refusals button").click()
        shows((travel := loaded.similar("0042", 7, only="category=Travel"))[:6])
        find(".card .wrong").click()
        shows(travel[1:])
        driver.refresh()
        shows(travel[1:])
        for view, heading in (
            ("health", "Shelves that need a look"),
            ("corrections", "1 correction"),
        ):
            find(f"#to-{view}").click()
            wait(lambda heading=heading: texts("h1") == [heading], lambda: texts("body"), 60)
        assert texts("#notice") == [""]
