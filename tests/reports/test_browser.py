"""The HTML report and the dashboard, in a real browser."""

from pathlib import Path

import pytest

from rubric.core.run import Second, Summary
from rubric.core.text import plain
from rubric.reports.history import History
from rubric.reports.html.pages import render_html
from rubric.server.app import create_app
from rubric.storage.files import write_atomic
from support.browser import chromium, visit
from support.made_runs import (
    HOSTILE,
    endpoint,
    finding,
    full_run,
    hostile_run,
    large_run,
    latencies,
    run_of,
)
from support.serving import serve

CHARTS = """() => Object.fromEntries([...document.querySelectorAll("canvas")].map((canvas) => [
    canvas.ariaLabel,
    Object.fromEntries(Chart.getChart(canvas).data.datasets.map((set) => [set.label, set.data])),
]))"""
PAINTED = """() => [...document.querySelectorAll("canvas")].every((canvas) =>
    canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean))"""
OVERFLOWS = "document.documentElement.scrollWidth > innerWidth"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def opened(browser, run, **context):
    write_atomic("report.html", render_html(run))
    return visit(browser, Path("report.html").resolve().as_uri(), **context)


def style(locator, name):
    return locator.evaluate(f"element => getComputedStyle(element).{name}")


def test_the_report_leads_with_verdict_and_findings_and_draws_every_chart(browser):
    run = full_run()
    with opened(browser, run, offline=True) as page:
        text = page.inner_text("main")
        places = [
            text.index(words) for words in ("SUITE FAILED", "9f2c1a", "Latency by percentile")
        ]
        assert places == sorted(places)
        error = page.inner_text("#finding-9f2c1a")
        for words in (
            '{"role": ""}',
            "Internal Server Error",
            "curl -X POST",
            "Give role a minLength",
        ):
            assert words in error
        for words in (
            "set RUBRIC_AUTH_TOKEN",
            "too few requests",
            "Rubric was the bottleneck",
            "shop/has-total",
            "400 requests a second",
            "5 of 8 proposed",
            "DELETE /users/41",
            "the token expires soon",
        ):
            assert words in text
        charts = page.evaluate(CHARTS)
        assert charts["Capacity: latency"]["p95"] == [9, 11, 25, 140, 410, 900]
        assert charts["Throughput over time"]["Requests"] == [s.requests for s in run.series]
        assert charts["Errors over time"]["Errors"] == [s.errors for s in run.series]
        assert charts["Latency over time"]["p95"] == [s.p95_ms for s in run.series]
        assert charts["Statuses by endpoint"]["5xx"] == [12, 0, 0]
        assert charts["Statuses by tier"] == {"2xx": [370], "4xx": [30], "5xx": [12]}
        assert page.evaluate(PAINTED)

        page.select_option("select", "POST /users")
        curve = page.evaluate(CHARTS)["Latency by percentile"]["POST /users"]
        assert curve[3] == pytest.approx(run.endpoint("POST /users").p50_ms, rel=0.002)

        light = style(page.locator("body"), "backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert style(page.locator("body"), "backgroundColor") != light
        page.set_viewport_size({"width": 390, "height": 800})
        page.wait_for_function(f"() => !({OVERFLOWS})")


def test_500_endpoints_can_be_filtered_and_sorted(browser):
    run = large_run()
    with opened(browser, run, color_scheme="dark") as page:
        rows = page.locator("#endpoints tbody tr:not([hidden])")
        assert rows.count() == 500
        page.click("#endpoints th button:text-is('p95 ms')")
        slowest = max(run.endpoints, key=lambda result: result.p95_ms or 0)
        assert slowest.endpoint in rows.first.inner_text()
        page.fill("#endpoints input", "failed things1")
        assert (rows.count(), page.inner_text("#endpoints output")) == (2, "2 of 500")
        rows.filter(has_text="things100").locator("summary").click()
        page.click("a[href='#finding-000064']")
        page.wait_for_selector("#finding-000064 pre")  # its folded group has opened
        assert not page.evaluate(OVERFLOWS)


def test_one_cause_is_one_entry_that_opens_to_each_endpoints_evidence(browser):
    found = [
        finding(f"00000{n}", endpoint=f"GET /a{n}", curl=f"curl /a{n}", count=1) for n in range(9)
    ]
    with opened(browser, run_of(findings=[*found, finding("abcdef", "timeout")])) as page:
        entries = page.locator(".group > .rows > .finding:not([hidden])")
        assert entries.count() == 2
        assert "GET /a0 and 8 more" in entries.first.inner_text()
        assert "curl /a7" not in page.inner_text("#findings")
        page.click("text=8 more findings with this cause")
        page.click("#finding-000007 > summary")
        assert "curl /a7" in page.inner_text("#findings")
        page.fill("#findings input", "/a7")
        assert entries.count() == 1


def test_the_slow_answers_that_end_a_run_are_no_spike_in_the_median(browser):
    series = [Second(second=n, requests=9, errors=0, p50_ms=ms) for n, ms in enumerate([2, 3, 300])]
    with opened(browser, run_of(series=series, summary=Summary(duration_seconds=2))) as page:
        assert page.evaluate(CHARTS)["Latency over time"]["p50"] == [2, 3, None]


def test_a_long_run_is_thinned_without_losing_its_spike(browser):
    series = [
        Second(second=n, requests=10, errors=0, p95_ms=900 if n == 1234 else 5) for n in range(3600)
    ]
    with opened(browser, run_of(series=series, summary=Summary(duration_seconds=3600))) as page:
        p95 = page.evaluate(CHARTS)["Latency over time"]["p95"]
        assert (len(p95), max(p95)) == (300, 900)


def test_foreign_text_stays_text(browser):
    with opened(browser, hostile_run()) as page:
        assert page.evaluate("window.pwned") is None
        assert page.locator("img").count() == 0
        assert page.text_content("h1") == plain(HOSTILE, lines=True)
        page.click("button.copy")
        assert page.evaluate("getSelection().toString()") == plain(HOSTILE, lines=True)


def test_the_policy_would_stop_a_script_that_got_in(browser):
    with (
        pytest.raises(AssertionError, match="policy: script-src"),
        opened(browser, run_of()) as page,
    ):
        page.evaluate("""() => new Promise((done) => {
            addEventListener("securitypolicyviolation", done);
            document.body.append(Object.assign(document.createElement("script"), {text: "1"}));
        })""")


def test_the_report_reads_without_scripts(browser):
    with opened(browser, full_run(), java_script_enabled=False) as page:
        assert "curl -X POST" in page.inner_text("#findings")
        assert "DEGRADED" in page.inner_text("#endpoints")


def test_clicking_through_the_dashboard(browser):
    history = History()
    history.add(hostile_run())
    for medians, id in (((20, 40), "0dd0dd"), ((40, 20), "4e44e4")):
        results = [
            endpoint(f"GET /{n}/{{id}}", latencies(ms)) for n, ms in zip("ab", medians, strict=True)
        ]
        history.add(
            run_of(*results, findings=[finding(id, endpoint="GET /a/{id}", title=f"fault {id}")])
        )
    with serve(create_app(history)) as url, visit(browser, url) as page:
        assert page.locator("tbody tr").count() == 3
        page.click("button:text('Compare')")
        page.wait_for_url("**/compare?b=3&a=2")
        assert page.inner_text(".verdict strong") == "REGRESSION"
        red, green = (
            [
                int(part)
                for part in style(page.locator(f"td.{name}").first, "color")[4:-1].split(",")
            ]
            for name in ("worse", "better")
        )
        assert (red[0] > red[1], green[1] > green[0]) == (True, True)
        assert "fault 0dd0dd" in page.inner_text(".notice.good")

        page.click("a:has-text('fault 4e44e4')")
        page.wait_for_url("**/runs/3#finding-4e44e4")
        page.locator("tr", has_text="GET /a/").get_by_text("Trend").click()
        page.wait_for_url("**/trend?*")
        assert page.evaluate(CHARTS)["Latency"]["p50"] == pytest.approx([20, 40], rel=0.05)

        page.click("nav a:text('Runs')")
        page.click("text=#1 run")
        page.get_by_text("Trend").first.click()
        page.wait_for_url("**/trend?*")
        assert "<script>window.pwned=1</script>" in page.inner_text("h1")
        page.goto(f"{url}/compare?a=1&b=1")
        assert page.locator("img").count() == 0
