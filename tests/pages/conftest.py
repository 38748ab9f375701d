"""Serves the book on loopback from a sub-path, as a project's pages are, and opens it."""

import http.server
import os
import threading
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

ROOT = Path(__file__).resolve().parents[2]
SUB_PATH = "/some/where/"
PAGES = sorted(f"{page.stem}.html" for page in (ROOT / "src").glob("*.md") if page.stem != "SUMMARY")
CHAPTERS = [page for page in PAGES if page[0].isdigit()]
NINE = "09-empty-is-not-absent.html"
PHONE = {"width": 375, "height": 700}


def open_folds(page):
    page.evaluate("document.querySelectorAll('details').forEach(fold => fold.open = true)")


class Handler(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        inside = path.startswith(SUB_PATH)
        self.directory = str(ROOT / "book")
        return super().translate_path(path[len(SUB_PATH) - 1 :] if inside else "/nothing")

    def log_message(self, *_):
        pass


@pytest.fixture(scope="session")
def site():
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    yield f"http://127.0.0.1:{server.server_port}{SUB_PATH}"
    server.shutdown()


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=os.environ["CHROMIUM"])


@pytest.fixture
def visit(browser, site):
    """Opens a page. Any error, failed request or request to another site fails the test."""
    troubles, contexts = [], []

    def only_ours(route):
        if route.request.url.startswith((site, "file:")):
            return route.continue_()
        troubles.append(f"asked for {route.request.url}")
        route.abort()

    def visit(name, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.route("**/*", only_ours)
        page.on("pageerror", lambda error: troubles.append(str(error)))
        page.on("console", lambda line: line.type == "error" and troubles.append(line.text))
        page.on("response", lambda reply: reply.status >= 400 and troubles.append(reply.url))
        page.goto(name if name.startswith("file:") else site + name)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert troubles == []
