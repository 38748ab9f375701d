import re

import pytest
from conftest import NINE, PHONE, open_folds
from playwright.sync_api import expect


def test_a_chapter_leads_to_its_crate(visit):
    page = visit(NINE)
    page.locator(".facts a", has_text="exercises/").click()
    expect(page.locator(":target")).to_contain_text("exercises/" + NINE.removesuffix(".html"))


def test_a_timeline_steps_by_button_pointer_and_keyboard(visit):
    page = visit(NINE)
    open_folds(page)
    figure = page.locator("figure.run:has(.flag)").first
    status, detail, rows = figure.locator(".status"), figure.locator(".detail"), figure.locator(".row")
    figure.get_by_role("button", name="Next").click()
    expect(status).to_have_text(f"Row 1 of {rows.count()}")
    for key, row in [("ArrowDown", 2), ("ArrowRight", 3), ("ArrowUp", 2), ("End", rows.count()), ("Home", 1)]:
        page.keyboard.press(key)
        expect(status).to_contain_text(f"Row {row} of")
        expect(figure.locator(".current")).to_be_in_viewport()
    assert page.url.endswith(NINE)

    figure.locator(".row.flag").first.click()
    expect(detail).to_contain_text("Request: DELETE configmaps/")
    expect(detail).to_contain_text("The object is deleted.")
    page.keyboard.press("Escape")
    expect(detail).to_be_hidden()


def test_a_timeline_compares_the_server_with_the_cache_at_each_step(visit):
    page = visit("index.html")
    open_folds(page)
    figure = page.locator("figure.run").first
    figure.get_by_role("button", name="Server and cache").click()
    figure.locator(".row.flag").first.click()
    mirrors = figure.locator(".detail table", has_text="mirrors")
    expect(mirrors).to_contain_text("no complete list yet")
    expect(mirrors.locator("tr.stale").first.locator("td")).to_have_text([re.compile("≠ m-"), re.compile("version"), "absent"])
    expect(mirrors).to_contain_text("and 44 more")

    figure.locator(".row.server", has_text="50 mirrors").click()
    expect(mirrors.locator("td").first).to_contain_text("m-")
    expect(mirrors.locator("tr.stale")).to_have_count(0)


def test_on_a_projector_each_key_press_reveals_one_row_in_large_type(visit):
    page = visit(NINE, viewport={"width": 1920, "height": 1080})
    open_folds(page)
    figure = page.locator("figure.run").first
    figure.get_by_role("button", name="Projector").click()
    for row, key in enumerate(["Space", "PageDown", "ArrowRight"], start=2):
        page.keyboard.press(key)
        expect(figure.locator(".status")).to_contain_text(f"Row {row} of")
    expect(figure.locator(".current")).to_be_in_viewport()
    assert figure.locator(".current .what").bounding_box()["height"] > 28
    expect(figure.locator(".row").last).to_have_css("opacity", "0")
    page.keyboard.press("Escape")
    assert figure.bounding_box()["width"] < 900


def test_on_a_phone_a_long_timeline_shows_its_words_and_keeps_its_details_in_view(visit):
    page = visit("25-place-and-override.html", viewport=PHONE)
    open_folds(page)
    figure = page.locator("figure.run").first
    figure.get_by_role("button", name="Next").click()
    expect(figure.locator(".current .what")).to_be_in_viewport(ratio=0.9)
    expect(figure.locator(".detail")).to_be_in_viewport(ratio=0.9)


def test_without_javascript_a_timeline_is_a_picture(visit):
    page = visit(NINE, java_script_enabled=False)
    page.locator("#expect + details > summary").click()
    expect(page.locator("svg.timeline").first).to_be_visible()
    expect(page.locator(".stepper")).to_have_count(0)


def test_in_print_the_folds_are_open_and_a_timeline_is_a_whole_picture(visit):
    page = visit(NINE)
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    figure = page.locator("figure.run").first
    figure.get_by_role("button", name="Next").click()
    page.emulate_media(media="print")
    expect(figure.locator(".stepper")).to_be_hidden()
    expect(figure.locator(".row").last).to_have_css("opacity", "1")


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("javascript", [True, False])
def test_timelines_stand_out_from_the_page(visit, scheme, javascript):
    page = visit(NINE, color_scheme=scheme, java_script_enabled=javascript)

    def light(selector, style):
        colour = page.eval_on_selector(selector, f"it => getComputedStyle(it).{style}")
        parts = [float(part) / 255 for part in colour[colour.index("(") + 1 : -1].split(",")]
        return 0.05 + sum(weight * part**2.2 for weight, part in zip([0.2126, 0.7152, 0.0722], parts))

    paper = light("html", "backgroundColor")
    assert (paper < 0.5) == (scheme == "dark")
    for actor in ["probe", "server", "drill", "flag"]:
        ink = light(f".row.{actor} .what", "fill")
        assert max(ink, paper) / min(ink, paper) >= 4.5, actor


@pytest.mark.parametrize(
    "words, title",
    [
        ("fencing token", "24. "),
        ("exponential backoff", "5. "),
        ("Terminating", "31. "),
        ("read-your-writes", "16. "),
        ("hot loop", "15. "),
        ("graceful shutdown", "33. "),
    ],
)
def test_search_finds_a_chapter_by_its_standard_term(visit, words, title):
    page = visit("index.html")
    page.keyboard.press("s")
    page.locator("#mdbook-searchbar").press_sequentially(words)
    expect(page.locator("#mdbook-searchresults li:nth-child(-n + 3) a", has_text=re.compile(f"^{title}"))).not_to_have_count(0)
