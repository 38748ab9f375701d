import pytest
from conftest import ROOT
from playwright.sync_api import expect

PAGES = sorted(f"{page.stem}.html" for page in (ROOT / "src").glob("*.md") if page.stem != "SUMMARY")
CHAPTERS = [page for page in PAGES if page[0].isdigit()]
NINE = "09-empty-is-not-absent.html"
PHONE = {"width": 375, "height": 700}


def open_folds(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


@pytest.mark.parametrize("name", PAGES)
def test_a_page_fits_a_phone_and_its_links_stay_under_the_sub_path(visit, site, name):
    page = visit(name, viewport=PHONE)
    open_folds(page)
    assert page.evaluate("[...document.querySelectorAll('html, .content')].every(it => it.scrollWidth <= it.clientWidth)")
    links = page.eval_on_selector_all("main a", "all => all.map(a => new URL(a.getAttribute('href'), location).href)")
    for link in {link.split("#")[0] for link in links if not link.startswith("https://")}:
        assert link.startswith(site) and (ROOT / "book" / link.removeprefix(site)).is_file()
    clipped = """all => all.filter(text => {
        const [box, picture] = [text, text.ownerSVGElement].map(it => it.getBoundingClientRect());
        return box.width > 0 && (box.left < picture.left - 2 || box.right > picture.right + 2);
    }).map(text => text.textContent)"""
    assert page.eval_on_selector_all("figure svg text", clipped) == []


def test_each_chapter_folds_its_expect_and_leads_to_its_crate(visit, site):
    assert len(CHAPTERS) >= 28
    page = visit(NINE)
    for name in CHAPTERS:
        page.goto(site + name)
        timeline = page.locator("#expect + details svg.timeline[role=img]").first
        expect(timeline).to_be_hidden()
        page.locator("#expect + details summary").click()
        expect(timeline).to_be_visible()
        page.locator(".facts a", has_text="exercises/").click()
        expect(page.locator(":target")).to_contain_text("exercises/" + name.removesuffix(".html"))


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


def test_on_a_phone_a_long_timeline_shows_its_words_and_keeps_its_details_in_view(visit):
    page = visit("25-place-and-override.html", viewport=PHONE)
    open_folds(page)
    figure = page.locator("figure.run").first
    figure.get_by_role("button", name="Next").click()
    expect(figure.locator(".current .what")).to_be_in_viewport(ratio=0.9)
    expect(figure.locator(".detail")).to_be_in_viewport(ratio=0.9)


def test_without_javascript_a_timeline_is_a_picture(visit):
    page = visit(NINE, java_script_enabled=False)
    page.locator("#expect + details summary").click()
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


def test_search_finds_a_chapter(visit):
    page = visit("index.html")
    page.keyboard.press("s")
    page.locator("#mdbook-searchbar").press_sequentially("fencing token")
    expect(page.locator("#mdbook-searchresults a").first).to_contain_text("A lease is not a fence")
