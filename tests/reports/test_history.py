import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from rubric.core.errors import StoreError
from rubric.reports.history import DEFAULT_PATH, History, load_run
from support.cli import rubric
from support.made_runs import endpoint, full_run, hostile_run, latencies, run_of


def execute(statement):
    with closing(sqlite3.connect(DEFAULT_PATH, isolation_level=None)) as db:
        db.execute(statement)


def test_runs_come_back_whole_by_id_and_by_recency():
    history = History()
    assert [history.add(run) for run in (full_run(), hostile_run())] == [1, 2]
    assert load_run("1") == load_run("previous") == full_run()
    assert load_run("2") == load_run("latest") == hostile_run()
    assert Path(".rubric/.gitignore").read_text() == "*\n"


def test_reading_creates_nothing():
    result = rubric("history")
    assert (result.code, "No runs" in result.out) == (0, True)
    assert not Path(".rubric").exists()


def test_the_list_is_newest_first():
    for run in (full_run(), run_of(command="fuzz", interrupted=True), hostile_run()):
        History().add(run)
    lines = rubric("history").out.strip().splitlines()
    assert lines[2].split()[:5] == ["2", "2026-01-02", "03:04", "fuzz", "INTERRUPTED"]
    assert all(map(str.isprintable, lines))
    listed = json.loads(rubric("history", "--json", "--limit", "2").out)
    assert [entry["id"] for entry in listed] == [3, 2]


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_git_commit_is_kept_where_there_is_one():
    def git(*args):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.invalid", *args]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    History().add(run_of())
    Path("file").write_text("1")
    git("add", "file")
    git("commit", "-m", "First")
    git("tag", "-am", "One", "v1")
    History().add(run_of())
    Path("file").write_text("22")
    History().add(run_of())
    commit = git("rev-parse", "--short", "HEAD")
    assert [entry.git_commit for entry in History().entries(3)] == [f"{commit}-dirty", commit, None]


def test_a_trend_holds_only_load_tests_of_that_target():
    history = History()
    for p50, fields in [
        (1, {}),
        (2, {"command": "fuzz"}),
        (3, {"url": "http://other.test"}),
        (4, {}),
    ]:
        history.add(run_of(endpoint("GET /a", [p50]), **fields))
    assert [p.p50_ms for p in history.trend("GET /a", 9, url=run_of().url)] == [1, 4]
    assert [p.p50_ms for p in history.trend("GET /a", 2)] == [3, 4]
    assert [history.earlier(run_id) for run_id in (1, 3, 4)] == [None, None, 1]


def test_simultaneous_runs_all_get_in_also_when_they_create_the_file():
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(lambda seed: History().add(run_of(seed=seed)), range(24)))
    assert [History().get(run_id).seed for run_id in ids] == list(range(24))


KILLED_IN_MID_WRITE = """
import os, signal
from rubric.reports.history import History
with History().transaction(write=True) as db:
    db.execute("PRAGMA cache_size = 1")  # so that the change reaches the file before the commit
    db.execute("UPDATE runs SET report = randomblob(3000000)")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_kill_in_mid_write_leaves_the_history_as_it_was():
    History().add(full_run())
    subprocess.run([sys.executable, "-c", KILLED_IN_MID_WRITE], check=False)
    assert DEFAULT_PATH.stat().st_size > 1_000_000
    assert load_run("latest") == full_run()
    assert History().add(run_of(endpoint("GET /a", latencies(5)))) == 2


def not_ours():
    DEFAULT_PATH.unlink()
    execute("CREATE TABLE mine (x)")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda: DEFAULT_PATH.write_bytes(b"not a database" * 99), "is damaged"),
        (lambda: DEFAULT_PATH.write_bytes(DEFAULT_PATH.read_bytes()[:5000]), "is damaged"),
        (lambda: execute("DROP TABLE runs"), "is damaged"),
        (lambda: execute("PRAGMA user_version = 2"), "Upgrade Rubric"),
        (not_ours, "is not Rubric's history"),
    ],
)
def test_a_damaged_or_newer_history_exits_2_and_is_left_alone(spoil, words):
    History().add(full_run())
    spoil()
    before = DEFAULT_PATH.read_bytes()
    for command in (["history"], ["report", "1"], ["compare", "1", "1"], ["serve", "--port", "0"]):
        result = rubric(*command)
        assert (result.code, words in result.err) == (2, True)
    with pytest.raises(StoreError, match=words):
        History().add(full_run())
    assert DEFAULT_PATH.read_bytes() == before


def test_one_damaged_run_does_not_hide_the_others():
    for _ in range(2):
        History().add(full_run())
    execute("UPDATE runs SET report = x'00' WHERE id = 1")
    assert "Run 1 in .rubric/history.db is damaged" in rubric("report", "1").err
    assert rubric("report", "2").code == 0
