"""What a merchandiser does on the page."""

import json
import re
import tomllib
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from suchlike.data import read_labels

pytestmark = pytest.mark.servers


def press(page, label, place=0):
    """Press a button of a card of similar items, and wait for the shelf to follow."""
    page.locator("[data-shelf=similar] .card").nth(place).get_by_title(label).click()
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def downloaded(page, button, folder):
    with page.expect_download() as download:
        page.get_by_text(button).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_a_visit_by_keyboard(page, loaded, titles, shelf):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab does not reach {selector}.")

    page.goto("/")
    expect(page.locator(".card")).to_have_count(24)
    page.keyboard.type("/0042\n")
    expect(shelf()).to_have_text(titles(loaded.similar("0042", 6)))
    expect(page.locator(".hero img")).to_have_js_property("naturalWidth", 60)

    tab_to("#column")
    for key in *"size", "Tab", "ArrowDown", "Tab", *"30", "Enter":
        page.keyboard.press(key)
    matches = loaded.similar("0042", 7, only="size_mb<=30", explain=True)
    expect(shelf()).to_have_text(titles(matches[:6]))
    tab_to(".why")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text(matches[0].reason.text, ignore_case=True)
    page.keyboard.press("Escape")
    tab_to(".wrong")
    page.keyboard.press("Enter")
    expect(shelf()).to_have_text(titles(matches[1:]))
    expect(page.locator(".wrong").first).to_be_focused()  # that of the card which moved up


def test_a_refused_filter_is_not_applied_and_none_is_hidden(page, loaded, titles, shelf):
    page.goto("/#item=0042&only=categry%3DTravel&only=size_mb>1")
    expect(page.locator(".refusals")).to_contain_text("no column 'categry'")
    expect(shelf()).to_have_text(titles(loaded.similar("0042", 6, only="size_mb>1")))
    page.locator(".refusals").get_by_role("button", name="category is Travel").click()
    expect(page.locator(".refusals")).to_be_empty()

    page.get_by_label("Value").fill("Fitnes")
    expect(page.locator("datalist option")).to_have_count(1)
    page.keyboard.press("Enter")
    page.locator(".refusals").get_by_role("button", name="category is Fitness").click()
    expect(page.locator(".applied")).to_have_text(re.compile("above 1.* and .*Travel.* or .*Fitn"))
    only = ["size_mb>1", "category=Travel|Fitness"]
    expect(shelf()).to_have_text(titles(loaded.similar("0042", 6, only=only)))

    page.get_by_role("searchbox").fill("0001")
    page.keyboard.press("Enter")
    expect(shelf()).to_have_text(titles(loaded.similar("0001", 6)))


def test_back_returns_to_where_the_person_was(page):
    pictures = []
    page.on("request", lambda request: "v1/image" in request.url and pictures.append(request.url))
    page.goto("/#q=e")
    expect(page.locator(".heading")).to_contain_text(re.compile(r"\d+ items"))
    page.get_by_role("searchbox").fill("")
    page.get_by_text("Show more").click()
    expect(page.locator(".card")).to_have_count(72)
    (card := page.locator(".card > a").nth(50)).scroll_into_view_if_needed()
    expect(card.locator("img")).to_be_visible()
    top = page.evaluate("scrollY")
    card.click()
    expect(page.locator(".hero")).to_be_visible()
    page.get_by_role("searchbox").fill("coach")
    expect(page.locator("h1")).to_contain_text("coach")
    page.evaluate("history.go(-2)")
    expect(page.locator(".card")).to_have_count(72)
    expect(page.get_by_role("searchbox")).to_have_value("")
    assert page.evaluate("scrollY") == top > 1000
    assert len(set(pictures)) == len(pictures)
    assert page.locator(".card").last.locator("img").count() == 0  # it was never in view


def test_catalogue_text_stays_text(page):
    page.goto("/#item=0002")
    for part in "h1", ".hero p", ".hero dl":
        expect(page.locator(part)).to_contain_text("<img src=x onerror=")
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize(
    ("item", "name"),
    [('a "b", &c#', "marks.csv"), ("=1+1", "marks.jsonl")],
)
def test_corrections_act_at_once_and_become_files(
    page, loaded, titles, shelf, tmp_path, item, name
):
    a, b, c, d, e, *rest = loaded.similar(item, 8)
    page.goto(f"/#{urlencode({'item': item})}")
    for label, place in [("Good", 4), ("Wrong", 1), ("Pin", 3), ("Hide", 2), ("Good", 2)]:
        press(page, label, place)
    page.reload()
    expect(shelf()).to_have_text(titles([d, e, c, *rest]))

    page.get_by_role("link", name="Corrections 5").click()
    page.get_by_label(f"Withdraw: {titles([c])[0]} is a good").click()
    expect(page.locator("h1")).to_have_text("4 corrections")
    labels = read_labels(path := downloaded(page, "Download labels", tmp_path))
    rows = zip(labels.item, labels.similar_item, labels.label, strict=True)
    assert (path.name, list(rows)) == (name, [(item, e.id, 1), (item, a.id, 0)])
    rules = downloaded(page, "Download rules", tmp_path)
    assert tomllib.loads(rules.read_text())["rules"] == {"exclude": [b.id], "pins": {item: [d.id]}}
    assert loaded.similar(item, 3, config=rules)[0].id == d.id


def test_a_cart_a_customer_and_what_is_trending(page, server, loaded, titles, shelf):
    page.goto("/#item=0042")
    for place in 1, 0:
        press(page, "Add to the cart", place)
    cart = [match.id for match in loaded.similar("0042", 2)][::-1]
    page.get_by_role("link", name="Cart 2").click()
    expect(shelf("recommend")).to_have_text(titles(loaded.recommend(items=cart, n=6)))
    page.get_by_role("link", name="Trending").click()
    expect(shelf("trending")).to_have_text(titles(loaded.trending(6)))

    page.goto("/#view=customer&user=u7")
    expect(page.locator("main")).to_contain_text("only with the server’s own token")
    assert page.locator(".card, .customers").count() == 0
    page.get_by_text("Enter the token").click()
    page.get_by_label("server’s token").fill(server.trusted.headers["authorization"].split()[1])
    page.keyboard.press("Enter")
    expect(shelf("recommend")).to_have_text(titles(loaded.recommend("u7", 6)))
    expect(shelf("again")).to_have_text(titles(loaded.again("u7", 6)))
    history = server.trusted.get("/v1/history?user=u7&n=60").json()
    expect(page.locator(".history .card")).to_have_count(len(history["results"]))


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
        expect(page.locator(".hero")).to_contain_text("cost price")
        expect(page.get_by_role("button", name="Sign in")).to_be_hidden()
        history = context.new_cdp_session(page).send("Page.getNavigationHistory")["entries"]
        traces = [entry["url"] for entry in history]
        traces += [request.url + request.headers.get("referer", "") for request in requests]
        assert token not in " ".join(traces)

        page = context.new_page()  # another tab, as if its address had been shared
        page.goto(f"{guarded.url}#item=p1")
        expect(page.locator(".shelf .card")).to_have_count(12)
        assert not re.search("cost.price", page.content())
        page.get_by_role("button", name="Sign in").click()
        page.get_by_label("server’s token").fill(token)
        page.keyboard.press("Enter")
        expect(page.locator(".hero")).to_contain_text("cost price")


def test_marks_from_the_page_of_an_earlier_release_are_kept(page, loaded, tmp_path):
    item, other = (loaded.file.items.texts[at] for at in range(2))
    ours, foreign = [json.dumps([item, other]), 0], [json.dumps(["of", "another shop"]), 1]
    page.goto("/health")
    page.evaluate("text => localStorage['suchlike-marks'] = text", json.dumps([ours, foreign]))
    page.goto("/#view=corrections")
    labels = read_labels(downloaded(page, "Download labels", tmp_path))
    assert (*labels.item, *labels.similar_item, *labels.label) == (item, other, 0)
    assert json.loads(page.evaluate("localStorage['suchlike-marks']")) == [foreign]
