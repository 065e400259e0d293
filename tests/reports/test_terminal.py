import re

import pytest
from rich.cells import cell_len

from rubric.core.progress import Progress, ProgressRow
from rubric.reports.compare import compare
from rubric.reports.live import watch
from rubric.reports.terminal.comparison import print_comparison
from rubric.reports.terminal.run import print_finding, print_run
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
from support.screens import screen, shown

LARGE = large_run()


def row(text, start):
    return next(line.split() for line in text.splitlines() if line.startswith(start))


def test_every_part_of_a_run_is_shown():
    text = shown(full_run(), source="3")
    for words in (
        "seed 7",
        "412 requests in 10.0 s",
        "set RUBRIC_AUTH_TOKEN",
        "--allow-destructive sends it",
        "too few requests to trust the p95",
        "shop/has-total",
        "Fix (LLM): Give role a minLength",
        "curl -X POST",
        "400 requests a second met",
        "Limited by GET /report",
        "5 of 8 proposed",
        "DELETE /users/41 answered 409",
        "the token expires soon",
        "Rubric was the bottleneck",
        "Lost 1 of 2 workers",
        "p95 up to 200 ms, errors up to 1%",
        "rubric report 3 --all",
    ):
        assert words in text
    assert "SUITE FAILED  3 of 5 operations tested: 1 failed, 1 degraded, 1 unreached," in text


def test_the_table_has_each_figure_under_its_heading():
    result = endpoint("GET /a", range(1, 101), "FAILED", errors=2, refused=5)
    text = shown(run_of(result)).replace(" ms ", "_ms ").replace("GET /a", "GET/a")
    assert dict(zip(row(text, "Status"), row(text, "FAILED"), strict=True)) == {
        "Status": "FAILED",
        "Endpoint": "GET/a",
        "Reqs": "100",
        "RPS": "10.0",
        "p50_ms": "50.0",
        "p95_ms": "95.0",
        "p99_ms": "99.0",
        "Max_ms": "100",
        "2xx": "93",
        "4xx": "5",
        "5xx": "2",
        "Errors": "2%",
    }


def test_errors_come_before_warnings_and_notes():
    text = shown(full_run())
    places = [text.index(words) for words in ("\n1 error", "\n1 warning", "\n1 note", "SUITE")]
    assert places == sorted(places)


@pytest.mark.parametrize("width", [80, 140])
@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_lines_fit_the_terminal(width, command):
    for run in (full_run(), LARGE):
        text = shown(run.model_copy(update={"command": command}), screen(width))
        # A command is to be copied, so it stays on one line.
        prose = (line for line in text.splitlines() if "curl" not in line and "Next:" not in line)
        assert max(map(cell_len, prose)) <= width


@pytest.mark.parametrize("width", [80, 140])
def test_a_fuzz_of_500_operations_fits_one_screen_and_leads_with_reach(width):
    text = shown(LARGE.model_copy(update={"command": "fuzz"}), screen(width), source="3")
    assert len(text.splitlines()) <= 50
    assert text.index("Reached 446 of 500") < text.index(" error")
    assert "p95" not in text


def test_a_rare_kind_of_error_is_not_crowded_out():
    crashes = [finding(f"{n:06}", cause=f"fails when f{n} is empty") for n in range(90)]
    run = run_of(findings=[*crashes, finding("badbad", "use_after_delete", "GET /z")])
    assert "badbad" in shown(run, screen())


def test_a_log_and_all_leave_no_endpoint_out():
    log, whole = shown(LARGE), shown(LARGE, screen(200), everything=True)
    for result in LARGE.endpoints:
        assert f"{result.endpoint} " in log
        assert f"{result.endpoint} " in whole
    assert all(finding.id in whole for finding in LARGE.findings)


def test_a_long_path_is_folded_at_a_slash_and_loses_nothing():
    name = "DELETE /buckets/{bucket_id}/collections/{collection_id}/records/{id}"
    lines = shown(run_of(endpoint(name, latencies(5))), screen()).splitlines()
    start = next(n for n, line in enumerate(lines) if "DELETE" in line)
    parts = [re.search(r"(DELETE )?/\S+", line)[0] for line in lines[start : start + 3]]
    assert "".join(parts) == name


def test_a_curl_command_is_never_broken_over_lines():
    curl = "curl " + "-H 'a: b' " * 20 + "http://127.0.0.1/"
    assert curl in shown(run_of(findings=[finding("abcdef", curl=curl)]), screen())


def test_the_gates_reasons_are_listed_unless_they_only_repeat_the_counts():
    assert "1 endpoint FAILED" not in shown(run_of(reasons=["1 endpoint FAILED"]))
    strict = shown(run_of(reasons=["1 endpoint FAILED", "2 errors found"]))
    assert "  - 1 endpoint FAILED\n  - 2 errors found" in strict


def test_an_interrupted_empty_run_says_so():
    text = shown(run_of(interrupted=True))
    assert "(interrupted)" in text
    assert "partial" in text


def test_foreign_text_stays_text():
    run, console = hostile_run(), screen(terminal=False)
    print_run(run, console, everything=True, source=HOSTILE)
    print_finding(run, run.findings[0], console)
    print_comparison(compare(full_run(), run), console)
    with watch(console) as watcher:
        watcher.note(HOSTILE)
        watcher.progress(Progress("load", 0.5, HOSTILE))
    text = console.file.getvalue()
    assert text.replace("\n", "").isprintable()
    assert text.count("[bold red]rich[/]") == text.count(r"\x1b[2J") > 20


def rows(count):
    return tuple(
        ProgressRow(f"GET /things/{n}", 10, n, 90, 7, 3 * (n == 1), 100) for n in range(count)
    )


def test_a_log_gets_a_line_for_each_phase_and_every_five_seconds():
    console, now = screen(terminal=False), 0
    with watch(console, lambda: now) as watcher:
        watcher.progress(Progress("set-up"))
        for now in range(1, 8):
            watcher.progress(Progress("load", now / 10, rows=rows(2)))
    totals = "200 requests, 20.0/s, worst p95 1.0 ms, 180 2xx, 14 4xx, 3 5xx"
    assert console.file.getvalue().splitlines() == [
        "[0:00] set-up",
        f"[0:01] load 10%: {totals}",
        f"[0:06] load 60%: {totals}",
    ]


def test_the_live_table_fits_and_keeps_the_troubled_endpoints():
    console = screen(height=24)
    with watch(console) as watcher:
        watcher.progress(Progress("load", 0.5, rows=rows(500)))
        text = console.file.getvalue()
    assert row(text, "Endpoint") == ["Endpoint", "RPS", "p95", "ms", "2xx", "4xx", "5xx", "Total"]
    assert row(text, "GET /things/1 ")[2:] == ["10.0", "1.0", "90", "7", "3", "100"]
    assert "GET /things/499 " in text
    assert row(text, "All 500")[-1] == "50,000"
    assert len(text.splitlines()) < 24
    assert "\x1b[?25h" in console.file.getvalue()  # the cursor is back
