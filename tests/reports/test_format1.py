"""A report and a history of format 1, written by real runs, still open."""

import json
import shutil
from pathlib import Path

import jsonschema
import pytest

from rubric.reports.history import History
from rubric.reports.json_report import read_report, render_json, report_schema
from rubric.sample_api import create_app
from support.cli import rubric
from support.made_runs import full_run
from support.serving import serve

KEPT = Path(__file__).with_name("format1")
REPORT = KEPT / "report.json"


@pytest.fixture
def history():
    Path(".rubric").mkdir()
    return History(shutil.copy(KEPT / "history.db", ".rubric"))


def without_new_keys(now, then):
    if isinstance(then, dict):
        return {key: without_new_keys(now[key], value) for key, value in then.items()}
    if isinstance(then, list):
        return [without_new_keys(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_the_report_meets_the_schema_and_no_key_of_it_is_lost():
    then = json.loads(REPORT.read_bytes())
    assert (then["format_version"], then["summary"]["total_requests"]) == (1, 600)
    jsonschema.validate(then, report_schema())
    assert without_new_keys(json.loads(render_json(read_report(REPORT))), then) == then


@pytest.mark.parametrize("flag", ["--html", "--junit", "--markdown"])
def test_the_report_gives_every_format(flag):
    assert rubric("report", REPORT, flag, "out").code == 0
    assert "fails when name is empty" in Path("out").read_text(encoding="utf-8")


@pytest.mark.parametrize(("faults", "code"), [(True, 1), (False, 0)])
def test_its_finding_of_several_steps_replays(faults, code):
    findings = read_report(REPORT).findings
    overflow = next(f for f in findings if f.endpoint == "POST /users/{user_id}/orders")
    with serve(create_app(faults)) as url:
        result = rubric("replay", REPORT, overflow.id, "--url", url)
    assert result.code == code, result.text


def test_the_history_is_read_without_a_change(history):
    listed = json.loads(rubric("history", "--json").out)
    assert [(run["id"], run["command"], run["result"]) for run in listed] == [
        (2, "fuzz", "FAILED"),
        (1, "run", "FAILED"),
    ]
    run = read_report(REPORT)
    assert history.get(1) == run
    [point] = history.trend("POST /users", 10)
    assert point.p95_ms == run.endpoint("POST /users").p95_ms
    assert rubric("compare", 1, REPORT).code == 0
    assert history.path.read_bytes() == (KEPT / "history.db").read_bytes()


def test_the_history_takes_a_new_run(history):
    assert history.add(full_run()) == 3
    assert [entry.id for entry in history.entries(10)] == [3, 2, 1]
