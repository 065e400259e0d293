"""Large reports and long histories, on a phone and with the Back button, in a real browser."""

from pathlib import Path

import pytest

from rubric.core.run import Capacity, CapacityPoint, Second
from rubric.reports.history import History
from rubric.reports.html.pages import render_html
from rubric.server.app import create_app
from support.browser import chromium, visit
from support.made_runs import endpoint, finding, full_run, large_run, latencies, run_of
from support.serving import serve

PHONE = {"viewport": {"width": 375, "height": 700}}
OFF_SCREEN = """() => [...document.querySelectorAll("nav a, td, th, input, button, summary")]
    .filter((it) => it.checkVisibility() && it.getBoundingClientRect().right > innerWidth + 1)
    .map((it) => it.outerHTML.slice(0, 80))"""
ALIKE = [finding(f"{n:06}", endpoint=f"GET /a{n}/", curl=f"curl /a{n}/") for n in range(50)]


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def opened(browser, run, **context):
    Path("report.html").write_text(render_html(run))
    return visit(browser, Path("report.html").resolve().as_uri(), **context)


@pytest.mark.parametrize("run", [full_run, large_run])
def test_on_a_phone_each_figure_is_beside_its_name_and_under_its_title(browser, run):
    with opened(browser, run(), **PHONE) as page:
        assert page.evaluate(OFF_SCREEN) == []
        row = page.locator("#endpoints tbody tr").first
        titles = row.evaluate(
            "it => [...it.cells].map(td => getComputedStyle(td, ':before').content)"
        )
        assert titles[5] == '"p95 ms"' and row.bounding_box()["height"] < 350


def test_a_filter_shows_the_one_endpoint_of_a_shared_cause_and_links_lift_it(browser):
    results = [endpoint(it.endpoint, latencies(5, 3)) for it in ALIKE]
    with opened(browser, run_of(*results, findings=ALIKE)) as page:
        page.fill("#findings input", "/a37/")
        text = page.inner_text("#findings")
        assert "curl /a37/" in text and "/a0/" not in text and "1 of 50" in text
        for name in ("/a12/", "/a0/", "/a0/"):
            page.fill("#findings input", "/a37/")
            page.locator("#endpoints tr", has_text=name).locator("a").dispatch_event("click")
            page.wait_for_selector(f"#findings pre:text('curl {name}')")


def test_the_endpoint_filter_reads_reasons_and_back_keeps_it_and_the_sort(browser):
    history = History()
    history.add(large_run())
    with serve(create_app(history)) as url, visit(browser, f"{url}/runs/1", within=url) as page:
        rows = page.locator("#endpoints tbody tr:not([hidden])")
        page.fill("#endpoints input", "pin key3")
        page.click("#endpoints th button:text-is('Endpoint')")
        page.click("#endpoints th button:text-is('Endpoint')")
        seen = rows.all_inner_texts()
        rows.first.get_by_text("Trend").click()
        page.wait_for_url("**/trend?*")
        assert page.locator("canvas").count() == 0
        page.go_back()
        page.wait_for_selector("#endpoints output:text('of 500')")
        assert rows.all_inner_texts() == seen and 0 < len(seen) < 10


def test_runs_of_two_pages_can_be_compared_and_the_older_is_always_before(browser):
    history = History()
    for number in range(60):
        history.add(run_of(endpoint("GET /a", latencies(10 if number < 59 else 40, 50))))
    with serve(create_app(history)) as url, visit(browser, url, **PHONE) as page:
        assert page.evaluate(OFF_SCREEN) == []
        page.check("[aria-label='Run 60 as before']")
        page.click("text=Older runs")
        page.check("[aria-label='Run 3 as after']")
        page.click("button:text('Compare')")
        assert page.inner_text("h1") == "Run #3 and run #60"
        assert page.inner_text(".verdict strong") == "REGRESSION"
        assert "newer run was picked" in page.inner_text("main") and page.evaluate(OFF_SCREEN) == []


def test_no_chart_has_one_point_copied_resets_and_a_variable_is_explained(browser):
    point = CapacityPoint(rate=5, achieved_rps=5, p95_ms=9, error_rate_pct=0, passed=True)
    run = run_of(
        findings=[finding("abc", curl='curl -H "Authorization: Bearer $RUBRIC_AUTH_TOKEN_USER_2"')],
        series=[Second(second=0, requests=5, errors=0, p95_ms=9)],
        capacity=Capacity(max_rate=5, limiting_endpoint=None, reason="", curve=[point]),
    )
    with opened(browser, run, permissions=["clipboard-read", "clipboard-write"]) as page:
        assert page.locator("canvas").count() == 0
        assert "set RUBRIC_AUTH_TOKEN_USER_2 to user 2's token" in page.inner_text("#findings")
        page.click("button.copy")
        page.wait_for_selector("button:text-is('Copied')")
        page.wait_for_selector("button:text-is('Copy')")
