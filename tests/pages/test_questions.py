"""The predictions and questions of the chapters, and the progress that the map shows."""

from conftest import NINE, ROOT
from playwright.sync_api import expect


def test_a_choice_is_explained_with_no_script(visit):
    question = visit(NINE, java_script_enabled=False).get_by_role("radiogroup", name="Question 1")
    question.locator("label").first.click()
    expect(question.locator(".feedback:visible")).to_contain_text("before its first list has arrived")


def test_answers_given_by_keyboard_are_kept_and_shown_on_the_map(visit, site):
    page = visit(NINE)
    page.locator("[name='09-prediction']").first.focus()
    page.keyboard.press("ArrowRight")
    page.get_by_label("Your answer to question 2").press_sequentially("s? <b>mine</b>")
    page.keyboard.press("ArrowLeft")
    assert page.url.endswith(NINE)
    page.get_by_text("Answer first").first.click()
    page.locator("[name='09-2-1']").check()

    page.goto(site + "map.html")
    card = page.locator(".map [data-chapter='09']")
    expect(card).to_contain_text("2 of 4 answered")
    expect(page.locator(".map .progress")).to_have_count(1)
    card.get_by_role("link").click()
    expect(page.locator("[name='09-prediction']").nth(1)).to_be_checked()
    expect(page.get_by_label("Your answer to question 2")).to_have_value("s? <b>mine</b>")
    assert [it.is_checked() for it in page.locator("[name^='09-2-']").all()] == [False, True, False]

    page.locator("[name='09-1']").first.check()
    page.get_by_label("Your answer to question 3").fill("Another.")
    page.goto(site + "map.html")
    expect(card).to_contain_text("All answered")


def test_the_sidebar_and_the_map_mark_the_core_route(visit):
    page = visit("map.html")
    settings = sorted(ROOT.glob("exercises/*/exercise.toml"))
    core = [f"{file.parent.name}.html" for file in settings if "\ncore = true" in file.read_text()]
    hrefs = "all => all.map(it => it.getAttribute('href'))"
    assert page.eval_on_selector_all(".map .core a", hrefs) == core != []
    marked = "all => all.filter(it => getComputedStyle(it, '::after').content == '\"core\"').map(it => it.getAttribute('href'))"
    assert page.eval_on_selector_all(".chapter a", marked) == core
