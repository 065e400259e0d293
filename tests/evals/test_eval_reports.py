"""A stored run of format 1, with a scenario of each status, shown again by `rubric report`."""

import json
import zlib
from pathlib import Path
from xml.etree import ElementTree

import pytest

from rubric.evals.matching import holds
from rubric.reports.history import History
from support.packs import ok, refused

STORED = Path(__file__).with_name("format1.json")
TABLE = """CREATE TABLE evals (
    id INTEGER PRIMARY KEY AUTOINCREMENT, started_at TEXT NOT NULL, suite TEXT NOT NULL,
    agent TEXT NOT NULL, result TEXT NOT NULL, outcome TEXT NOT NULL, score REAL, git_commit TEXT,
    report BLOB NOT NULL)"""


def junit(**change):
    Path("run.json").write_text(json.dumps(json.loads(STORED.read_text()) | change))
    ok("report", "run.json", "--junit", "run.xml")
    return ElementTree.parse("run.xml").getroot()


def test_a_format_1_report_opens_and_is_written_back_whole():
    assert "1 of 4 scenarios passed, 1 failed, 1 crashed, 1 without" in ok("report", STORED)
    assert "good, quality 5/5" not in ok("report", STORED)
    assert "good, quality 5/5: As shown. [t]" in ok("report", STORED, "--all")
    ok("report", STORED, "--output", "again.json")
    assert holds(json.loads(Path("again.json").read_text()), json.loads(STORED.read_text()))


def test_a_format_1_history_opens():
    with History().transaction(write=True) as db:
        db.execute(TABLE)
        db.execute(
            "INSERT INTO evals VALUES (7, '2030-01-01', 'stored', 'a', 'FAILED', '', 1, NULL, ?)",
            [zlib.compress(STORED.read_bytes())],
        )
    assert [it["id"] for it in json.loads(ok("history", "--json"))] == ["e7"]
    assert "Score 2.33 of 5" in ok("report", "e7")  # (5 + 2 + 0) / 3


def test_junit_tells_a_failure_from_a_judges_error():
    root = junit()
    assert [(it.get("name"), it[0].tag, it[0].get("message")) for it in root.iter("testcase")] == [
        ("good", "system-out", None),
        ("poor", "failure", "quality 2/5: As shown. [t]"),
        ("crash", "failure", "RuntimeError: no <tools>"),
        ("unjudged", "error", "quality: The judge raised TimeoutError()."),
    ]
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["4", "2", "1"]


def test_an_interrupted_run_does_not_pass_in_junit():
    root = junit(result="INTERRUPTED", scenarios=[], suite="a\x00\x1b\ufffeb")
    assert "4 not finished" in root.find(".//error").get("message")


@pytest.mark.parametrize("flag", ["--finding", "--pytest"])
def test_what_an_eval_does_not_have(flag):
    assert f"{flag} is not available for evals" in refused("report", STORED, flag, "x")
