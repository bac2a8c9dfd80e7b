"""Real Chromium, for the tests of pages. Import both fixtures: `page` needs `browser`."""

import shutil
from urllib.parse import urlsplit

import pytest

_QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking")


@pytest.fixture(scope="module")
def browser():
    """For one module only, since Playwright keeps an event loop running while it is open."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=_QUIET)


@pytest.fixture
def page(browser):
    """A fresh page. An error in its console, or a request beyond loopback, fails the test.

    They gather in `page.errors` and `page.outside`. Such a request is stopped, not sent.
    """
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    page = context.new_page()
    page.set_default_timeout(15_000)
    page.errors, page.outside = [], []

    def stop(route):
        page.outside.append(route.request.url)
        route.abort()

    context.route(_is_outside, stop)
    page.on("pageerror", lambda error: page.errors.append(str(error)))
    page.on("console", lambda line: line.type == "error" and page.errors.append(line.text))
    yield page
    context.close()
    assert (page.errors, page.outside) == ([], [])


def _is_outside(url):
    return urlsplit(url).hostname not in (None, "127.0.0.1", "localhost")
