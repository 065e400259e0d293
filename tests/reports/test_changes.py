"""`changed` and `watched`, in every format."""

import pytest

from rubric.core.run import Change
from rubric.reports import content
from rubric.reports.html.pages import render_html
from rubric.reports.junit import render_junit
from rubric.reports.markdown import render_markdown
from support.made_runs import endpoint, latencies, run_of
from support.screens import shown

FORMATS = [shown, render_html, render_markdown, render_junit]
CHANGE = Change(
    target="/users/7",
    what="user 7: role",
    before="administrator",
    after="visitor",
    requests=["PUT /teams/31", "POST /teams"],
)


def run_with(**fields):
    return run_of(endpoint("GET /users", latencies(5)), **fields)


@pytest.mark.parametrize("render", FORMATS)
def test_a_change_is_shown_with_its_values_and_suspects(render):
    text = render(run_with(changed=[CHANGE], watched=12)).replace("<wbr>", "")
    for part in ("user 7: role", "GET /users/7", "administrator", "visitor", *CHANGE.requests):
        assert part in text
    assert "unchanged" not in text


def test_changes_come_first():
    run = run_with(changed=[CHANGE])
    assert shown(run).split()[:2] == ["CHANGED", "Existing"]
    page = render_html(run)
    assert page.index('id="changed"') < page.index("<h1>")


def test_a_change_fails_no_junit_test():
    assert 'failures="0" errors="0"' in render_junit(run_with(changed=[CHANGE]))


@pytest.mark.parametrize("render", FORMATS)
def test_a_change_without_a_suspect_says_so(render):
    change = CHANGE.model_copy(update={"requests": []})
    assert content.NO_SUSPECT in render(run_with(changed=[change]))


@pytest.mark.parametrize("render", FORMATS)
def test_many_long_changes_are_bounded(render):
    change = CHANGE.model_copy(update={"before": "b" * 5000, "requests": ["PUT /a"] * 500})
    text = render(run_with(changed=[change] * 2000))
    assert "2,000 differences" in text
    assert len(text) - len(render(run_with())) < 120_000


def test_the_terminal_shows_every_change_on_request():
    assert shown(run_with(changed=[CHANGE] * 30), everything=True).count("visitor") == 30


@pytest.mark.parametrize("render", FORMATS)
def test_one_line_says_what_was_watched_and_unchanged(render):
    line = "1,200 existing rows and settings were read before and after the run, and were unchanged"
    assert render(run_with(watched=1200)).count(line) == 1
    assert "before and after" not in render(run_with())
