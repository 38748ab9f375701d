"""The handout, which has the rendered book, and the grader's pages."""

import shutil
import subprocess
import xml.etree.ElementTree as tree

from conftest import ROOT
from playwright.sync_api import expect

WORKBOOK = ROOT / "target/debug/workbook"
HOSTILE = "<img src=x onerror=alert(1)>"


def test_the_handout_has_the_book_and_no_solutions(visit, tmp_path):
    subprocess.run([WORKBOOK, "handout", tmp_path], cwd=ROOT, check=True)
    assert not (tmp_path / "solutions").exists() and "solution-" not in (tmp_path / "Cargo.lock").read_text()
    page = visit((tmp_path / "book/01-list-then-watch.html").as_uri())
    expect(page.locator("main h1")).to_contain_text("A list’s version")
    again = subprocess.run([WORKBOOK, "handout", tmp_path], cwd=ROOT, capture_output=True, text=True)
    assert again.returncode == 2 and "in the way" in again.stderr


def test_the_class_page_leads_to_a_timeline_and_a_students_words_stay_text(visit, tmp_path):
    work = tmp_path / "class" / HOSTILE / "exercises/14-someone-wrote-first"
    shutil.copytree(ROOT / "exercises/14-someone-wrote-first/.starter", work)
    for name, more in [("src/main.rs", "// Begun.\n"), ("notes.md", HOSTILE)]:
        (work / name).write_text((work / name).read_text() + more)
    subprocess.run([WORKBOOK, "grade", tmp_path / "class", "--out", tmp_path / "out"], cwd=ROOT, check=True)
    suite = tree.parse(tmp_path / "out/junit.xml").find("testsuite")
    assert (suite.get("name"), suite.get("failures")) == (HOSTILE, "1")

    page = visit((tmp_path / "out/class.html").as_uri())
    page.locator("details:has(blockquote) summary").click()
    expect(page.locator("blockquote")).to_have_text(HOSTILE)
    page.get_by_role("link", name=HOSTILE).first.click()
    page.locator(".row.flag").click()
    expect(page.locator(".detail")).to_contain_text("Request: PATCH")
    expect(page.locator("img")).to_have_count(0)
