"""`run`, `fuzz` and `capacity` against real servers, as far as what they leave behind."""

import asyncio
import json
import os
import pty
import signal
import subprocess
import time
from pathlib import Path

import jsonschema
import pytest

from rubric.reports.json_report import read_report
from rubric.sample_api import create_app
from support.cli import rubric, started
from support.login_server import OK, document
from support.raw_server import raw_server, response
from support.serving import serve

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
DOCUMENT = document(paths={"/other": {"get": {"responses": OK}}})
PATIENT = ["--p95-threshold", 60_000]


@pytest.fixture
def server():
    """`delay` and `broken` can be changed between runs."""

    async def answer(seen):
        if seen.target == "/openapi.json":
            return response(200, DOCUMENT)
        await asyncio.sleep(running.delay)
        return response(500 if seen.target == running.broken else 200)

    with raw_server(answer) as running:
        running.delay, running.broken = 0, None
        yield running


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.02)


@pytest.mark.parametrize(
    "command",
    [
        "run --tier all --requests 200 --include /(users|products|reset)",
        "fuzz --duration 3s",
        "capacity --duration 3s --max-rate 40 --include ^GET",
    ],
)
def test_a_real_report_meets_the_schema_and_gives_the_same_formats_later(command):
    formats = {"--html": "html", "--junit": "xml", "--markdown": "md"}

    def files(stem):
        return [word for flag, end in formats.items() for word in (flag, f"{stem}.{end}")]

    with serve(create_app()) as url:
        result = rubric(*command.split(), url, "--exclude", "sales", *files("now"))
    [saved] = Path().glob("rubric_report_127_0_0_1_*.json")
    jsonschema.validate(json.loads(saved.read_text()), SCHEMA)
    assert result.code == read_report(saved).exit_code
    for source in (saved, 1):
        assert rubric("report", source, *files("later")).code == 0
        for end in formats.values():
            assert Path(f"later.{end}").read_bytes() == Path(f"now.{end}").read_bytes()


def test_a_slowdown_against_the_baseline_fails_though_the_thresholds_hold(server):
    assert rubric("run", server.url, *PATIENT, "--concurrency", 5).code == 0
    server.delay = 0.25
    result = rubric("run", server.url, *PATIENT, "--baseline", 1, "--markdown", "r.md")
    assert result.code == 1
    assert "REGRESSION" in result.out
    assert "concurrency 5 and 20" in result.out
    assert "Against the baseline: REGRESSION" in Path("r.md").read_text()

    first, second = (read_report(path) for path in sorted(Path().glob("rubric_report_*")))
    assert second.seed == first.seed
    assert second.reasons[0].startswith("Against the baseline: GET /")
    assert (rubric("compare", 1, 2).code, rubric("compare", 2, 1).code) == (1, 0)


def test_a_baseline_file_accepts_known_errors_and_no_others(server):
    fuzz = ["fuzz", server.url, "--requests", 40, "--no-save"]
    server.broken = "/me"
    assert rubric(*fuzz, "--write-baseline", "known.json").code == 1
    assert rubric(*fuzz, "--baseline", "known.json").code == 0
    server.broken = "/other"
    assert rubric(*fuzz, "--baseline", "known.json").code == 1


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_exits_130_with_its_partial_report(server, number):
    server.delay = 0.01
    with started("run", server.url, "--duration", "2m", "--html", "r.html") as process:
        wait_for(lambda: server.count > 300, process)
        process.send_signal(number)
        printed = process.communicate()[0]
    assert process.returncode == 130, printed
    assert "Traceback" not in printed
    run = read_report(*Path().glob("rubric_report_*"))
    assert (run.interrupted, run.summary.total_requests > 200) == (True, True)
    assert "(interrupted)" in Path("r.html").read_text()
    assert "INTERRUPTED" in rubric("history").out


def test_a_terminal_gets_the_live_table_and_then_its_cursor_back(server):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "80", "LINES": "24"}
    with started("run", server.url, "--duration", "1s", *PATIENT, stdout=theirs, env=env):
        os.close(theirs)
        printed = b""
        with open(ours, "rb", buffering=0) as terminal:
            while b"History" not in printed:
                printed += terminal.read(65536)
    assert b"Total" in printed
    assert printed.index(b"\x1b[?25l") < printed.rindex(b"\x1b[?25h") < printed.index(b"SUITE")


def test_a_reader_that_leaves_early_does_not_cost_the_report(server):
    with started("run", server.url, *PATIENT, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
    assert read_report(*Path().glob("rubric_report_*")).summary.total_requests == 100


def test_a_damaged_history_costs_neither_the_result_nor_the_file(server):
    history = Path(".rubric/history.db")
    history.parent.mkdir()
    history.write_bytes(b"not a database" * 100)
    result = rubric("run", server.url, *PATIENT)
    assert (result.code, history.read_bytes()) == (0, b"not a database" * 100)
    assert "not in the history" in result.err
    assert read_report(*Path().glob("rubric_report_*")).passed


def test_init_then_run_needs_no_url(server):
    assert rubric("init", server.url).code == 0
    assert rubric("run", *PATIENT, "--output", "r.json").code == 0
    assert read_report("r.json").url == server.url
