"""Real files, damaged at random: each is refused with a message or shown, and never a traceback."""

import copy
import json
import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from rubric.core.errors import StoreError
from rubric.reports.compare import compare
from rubric.reports.html.pages import render_html
from rubric.reports.json_report import parse_report, render_json
from rubric.reports.junit import render_junit
from rubric.reports.markdown import render_markdown
from rubric.reports.terminal.comparison import print_comparison
from rubric.reports.terminal.run import print_finding, print_run
from support.cli import rubric
from support.made_runs import full_run
from support.screens import screen

KEPT = Path(__file__).with_name("format1")
ODD = [None, "", "x", -1, 0, 1e-320, 2**53, 10**400, float("nan"), float("inf"), [], {}, True]


def places(value, path=()):
    """Every key, and the first item of every list."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value))[:1]:
            yield (*path, key)
            yield from places(value[key], (*path, key))


def changed(report, path, value):
    holder = result = copy.deepcopy(report)
    for key in path[:-1]:
        holder = holder[key]
    holder[path[-1]] = value
    return json.dumps(result).encode()


def show_every_way(run, sound):
    console = screen()
    print_run(run, console, source="1")
    for finding in run.findings[:1]:
        print_finding(run, finding, console)
    for comparison in (compare(sound, run), compare(run, sound)):
        print_comparison(comparison, console)
        render_markdown(run, comparison)
    for render in (render_html, render_junit, render_json):
        render(run)


def test_a_report_with_one_value_changed():
    real = json.loads((KEPT / "report.json").read_bytes())
    made = json.loads(render_json(full_run()))
    report = real | {key: made[key] for key in ("capacity", "rules", "llm", "series")}
    report["endpoints"] = report["endpoints"][:3]
    sound = parse_report(json.dumps(report).encode(), "sound")
    changes = [(path, value) for path in places(report) for value in ODD]
    refused = 0
    for path, value in random.Random(1).sample(changes, 150):
        try:
            show_every_way(parse_report(changed(report, path, value), "r.json"), sound)
        except StoreError as error:
            refused += 1
            assert error.message.startswith("r.json "), (path, value)
    assert 0 < refused < 150


def test_a_history_with_bytes_changed_or_cut_off():
    sound, rng = (KEPT / "history.db").read_bytes(), random.Random(1)
    path = Path(".rubric/history.db")
    path.parent.mkdir()
    codes = set()
    for trial in range(20):
        data = bytearray(sound[: rng.randrange(1, len(sound))] if trial % 4 == 0 else sound)
        for _ in range(40):
            data[rng.randrange(len(data))] = rng.randrange(256)
        path.write_bytes(data)
        codes |= {rubric(*command).code for command in (["history"], ["report", 1])}
        assert path.read_bytes() == data
    assert codes == {0, 2}


def test_a_history_with_a_value_of_the_wrong_type():
    Path(".rubric").mkdir()
    with closing(sqlite3.connect(shutil.copy(KEPT / "history.db", ".rubric"))) as db, db:
        db.execute("UPDATE runs SET started_at = x'00'")
    result = rubric("history")
    assert (result.code, "history.db is damaged" in result.err) == (2, True)
