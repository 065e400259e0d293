from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from rubric.core.text import plain
from rubric.reports.compare import compare
from rubric.reports.json_report import read_report, write_report
from rubric.reports.junit import render_junit
from rubric.reports.markdown import render_markdown
from support.cli import rubric, started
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


def junit(run):
    return ElementTree.fromstring(render_junit(run).encode())


def outcomes(run):
    return {case.get("name"): case[0].tag for case in junit(run).iter("testcase")}


def tokens(markdown):
    blocks = MarkdownIt().enable(["table", "strikethrough"]).parse(markdown)
    return [token for block in blocks for token in (block.children or [block])]


def test_junit_has_a_test_for_each_endpoint_and_the_gate():
    assert outcomes(full_run()) == {
        "GET /users": "system-out",
        "POST /users": "failure",
        "GET /report": "failure",
        "GET /me": "skipped",
        "DELETE /users": "skipped",
        "suite result": "failure",
    }
    root = junit(full_run())
    assert "skipped" not in root.attrib  # which Jenkins refuses there
    assert [root[0].get(key) for key in ("tests", "failures", "errors", "skipped")] == [
        "6",
        "3",
        "0",
        "2",
    ]
    assert "curl -X POST" in root.find(".//failure").text


def test_junit_fails_exactly_when_the_run_did():
    fine = endpoint("POST /users", latencies(5))
    assert junit(run_of(fine, findings=[finding("abcdef")])).get("failures") == "0"
    nothing_passed = run_of(endpoint("GET /a", status="UNREACHED"), suite_result="SUITE FAILED")
    assert outcomes(nothing_passed)["suite result"] == "failure"
    assert outcomes(run_of(fine, interrupted=True))["suite result"] == "error"


def test_in_a_fuzz_run_junit_blames_the_errors_that_are_not_accepted():
    run = run_of(
        endpoint("GET /a", latencies(5), "FAILED", errors=9),
        endpoint("GET /b", latencies(5), "PASSED", errors=9),
        command="fuzz",
        findings=[finding("a", endpoint="GET /a"), finding("b", endpoint="GET /b", accepted=True)],
    )
    assert outcomes(run) == {"GET /a": "failure", "GET /b": "system-out", "suite result": "failure"}


def test_foreign_text_stays_text_in_junit():
    root = junit(hostile_run())
    assert root.find(".//failure").get("message") == plain(HOSTILE)
    assert root.find(".//script") is None


def test_markdown_leads_with_the_verdict_and_findings():
    text = render_markdown(full_run())
    assert text.startswith("## ❌ Rubric: SUITE FAILED")
    assert text.index("9f2c1a") < text.index("| **FAILED** | `POST /users` | 200 |")
    assert "set RUBRIC\\_AUTH\\_TOKEN" in text


def test_foreign_text_stays_text_in_markdown():
    run = hostile_run()
    found = tokens(render_markdown(run, compare(run, run)))
    assert not {t.type for t in found} & {"html_inline", "html_block", "link_open", "image"}
    assert "h1" not in {t.tag for t in found}
    prose = "".join(t.content for t in found if t.type == "text")
    assert "<script>window.pwned=1</script>" in prose
    assert "@someone" not in prose  # only in code, where it notifies nobody
    assert [t.content for t in found if t.type == "fence"] == [plain(HOSTILE, lines=True) + "\n"]


@pytest.mark.parametrize(
    "text", ["1. one", "- dash", "---", "a | b", "*b* _i_ ~~s~~", "\\", "> q", "`"]
)
def test_markdown_shows_a_warning_as_it_is(text):
    found = tokens(render_markdown(run_of(warnings=[text])))
    assert [t.content for t in found if t.type == "text"][-1] == text


def test_a_pipe_in_a_path_does_not_split_its_cell():
    found = tokens(render_markdown(run_of(endpoint("GET /a|`b`", latencies(5)))))
    assert "GET /a|`b`" in [t.content for t in found if t.type == "code_inline"]


def test_markdown_for_500_endpoints_fits_a_pull_request_comment():
    run = large_run()
    assert len(render_markdown(run, compare(run, run))) < 65_536


def test_every_format_is_made_later_from_the_json_report():
    write_report(full_run(), "r.json")
    files = ["--html", "r.html", "--junit", "r.xml", "--markdown", "r.md", "--output", "copy.json"]
    assert rubric("report", "r.json", *files).code == 0
    assert "SUITE FAILED" in Path("r.html").read_text()
    assert Path("r.xml").read_text() == render_junit(full_run())
    assert Path("r.md").read_text() == render_markdown(full_run())
    assert read_report("copy.json") == full_run()
    with started("report", "r.json", "--markdown", "-", encoding="utf-8") as process:
        assert process.communicate()[0] == render_markdown(full_run())


def test_one_finding_is_shown_with_its_request_and_response():
    write_report(full_run(), "r.json")
    text = rubric("report", "r.json", "--finding", "9f2c1a").out
    assert '│ {"role": ""}' in text
    assert "│ Internal Server Error" in text
    assert text.endswith(full_run().findings[2].curl + "\n")


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["r.json", "--html", "r.json"], "named twice"),
        (["r.json", "--html", "a", "--junit", "./a"], "named twice"),
        (["r.json", "--html", "a", "--junit", "no/such/a"], "does not exist"),
        (["r.json", "--finding", "zzz"], "has no finding zzz"),
        (["r.json", "--curl"], "needs a finding"),
        (["missing.json"], "Cannot read missing.json"),
        (["."], "Cannot read ."),
        ([], "There is no latest run"),
        (["9" * 19], "There is no run 999"),
    ],
)
def test_report_refuses_before_it_writes(args, words):
    write_report(full_run(), "r.json")
    result = rubric("report", *args)
    assert (result.code, words in result.err) == (2, True)
    assert read_report("r.json") == full_run()
    assert not Path("a").exists()
