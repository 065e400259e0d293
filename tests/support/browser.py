"""Headless Chromium. A console error, policy violation or outside request fails the test."""

import shutil
from contextlib import contextmanager

import pytest

_TELL_VIOLATIONS = """
addEventListener("securitypolicyviolation", (e) => console.error("policy: " + e.violatedDirective))
"""


@contextmanager
def chromium():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api", reason="chromium needs playwright")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=program)
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, url, *, within=None, **context):
    """The page at `url`. It may ask only for addresses that start with `within`, or for itself."""
    problems = []

    def admit(route):
        if route.request.url.startswith(within or url):
            route.continue_()
        else:
            problems.append(f"outside request: {route.request.url}")
            route.abort()

    def hear(message):
        if message.type in ("error", "warning") and "willReadFrequently" not in message.text:
            problems.append(message.text)

    page = browser.new_page(**context)
    try:
        page.set_default_timeout(30_000)
        page.add_init_script(_TELL_VIOLATIONS)
        page.route("**/*", admit)
        page.on("console", hear)
        page.on("pageerror", lambda error: problems.append(str(error)))
        page.goto(url)
        yield page
        page.evaluate("0")  # lets the last messages arrive
    finally:
        page.close()
    assert not problems, problems
