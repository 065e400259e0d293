"""A finding's curl command, pasted again and again on a server that others use too."""

import copy
import os
import re
import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from rubric.core.capture import Source
from rubric.core.template import ESCAPES
from rubric.core.unique import Unique
from rubric.runs.findings.shell import key_in_answer, printed, unique_value, word
from support.serving import serve
from support.tiny import NUMBER, Tiny, crud, fields
from support.watched import Watched, report_of

pytestmark = pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
HOSTILE = "-a b'\"$(touch pwned)`touch pwned`!x%s\\[1-2]{a,b}/../?#é\n"


def paste(command, shell="sh"):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    env = os.environ | {"PATH": path}
    return subprocess.run([shell, "-c", command], capture_output=True, timeout=30, env=env)


class Teams:
    """Names are unique, and a free key is used again. A team's size of -1 crashes it."""

    def __init__(self, tells_key=True):
        self.rows = {"1": {"id": 1, "name": "old"}}
        self.full = self.fixed = False
        self.tells_key = tells_key
        api = Tiny()
        api.route("GET /teams")(lambda call: (200, list(self.rows.values())))
        api.route("POST /teams", fields("name", size=NUMBER), 201)(self.create)
        api.route("GET /teams/{id}", numbers=["id"])(self.existing(lambda key, _: self.rows[key]))
        api.route("PATCH /teams/{id}", fields(size=NUMBER), numbers=["id"])(
            self.existing(self.resize)
        )
        api.route("DELETE /teams/{id}", numbers=["id"])(
            self.existing(lambda key, _: self.rows.pop(key))
        )
        self.app = Watched(api)

    def existing(self, act):
        def handler(call):
            key = call.path["id"]
            return (200, act(key, call.body)) if key in self.rows else (404, {})

        return handler

    def check(self, body):
        if body.get("size") == -1 and not self.fixed:
            raise ValueError

    def create(self, call):
        name = call.body.get("name")
        if self.full or name in (row["name"] for row in self.rows.values()):
            return 409, {"error": "that name is taken", "id": 1}
        self.check(call.body)
        key = max(map(int, self.rows)) + 1
        self.rows[str(key)] = {"id": key, "name": name}
        return 201, self.rows[str(key)] if self.tells_key else {}

    def resize(self, key, body):
        self.check(body)
        self.rows[key]["size"] = body.get("size")
        return self.rows[key]


@pytest.fixture(scope="module", params=[True, False], ids=["key in the answer", "key in the list"])
def fuzzed(request, tmp_path_factory):
    teams = Teams(request.param)
    with serve(teams.app) as url:
        output = tmp_path_factory.mktemp("curl") / "report.json"
        report = report_of("fuzz", url, "--requests", 150, "--concurrency", 1, output=output)
        # Others' rows now have every key that the run's rows had.
        teams.rows = {str(n): {"id": n, "name": f"theirs {n}"} for n in range(1, 60)}
        yield teams, {f["endpoint"]: f["curl"] for f in report.findings("error")}, report


@pytest.fixture
def teams(fuzzed):
    teams = fuzzed[0]
    rows, teams.full, teams.fixed = copy.deepcopy(teams.rows), False, False
    teams.app.log.clear()
    yield teams
    assert teams.rows == rows


@pytest.mark.parametrize("endpoint", ["POST /teams", "PATCH /teams/{id}"])
def test_every_paste_shows_the_fault_and_leaves_no_row(fuzzed, teams, endpoint):
    for shell in ("sh", "bash"):
        assert paste(fuzzed[1][endpoint], shell).stdout.startswith(b"HTTP/1.1 500")
    teams.fixed = True
    assert paste(fuzzed[1][endpoint]).stdout.startswith(b"HTTP/1.1 20")


def test_after_a_failed_create_nothing_more_is_sent(fuzzed, teams):
    teams.full = True
    done = paste("id1=1; r=201; " + fuzzed[1]["PATCH /teams/{id}"])
    assert [seen.method for seen in teams.app.log] == ["POST"]
    assert (done.returncode, done.stdout) == (1, b"")
    assert re.fullmatch(rb"Stopped: POST /teams .* 409\n", done.stderr)


def test_no_findings_command_touches_the_rows_of_others(fuzzed, teams):
    for finding in fuzzed[2]["findings"]:
        paste(finding["curl"])
    written = {seen.path for seen in teams.app.log if seen.method in ("PATCH", "DELETE")}
    assert written
    assert written.isdisjoint(f"/teams/{n}" for n in range(1, 60))


def test_a_crash_on_a_duplicate_is_shown_with_the_row_that_it_repeats():
    api = Tiny()

    @api.route("POST /tags", fields("name"), 201)
    def create(call):
        if call.body.get("name") in (row["name"] for row in rows.values()):
            return 500, {"error": "IntegrityError"}
        key = next(keys)
        rows[str(key)] = {"id": key, "name": call.body.get("name")}
        return 201, rows[str(key)]

    rows, keys = crud(api, "/tags"), count(1)
    with serve(api) as url:
        (found,) = report_of("run", url, "--requests", 5, "--no-races").findings("error")
        for _ in range(2):
            assert paste(found["curl"]).stdout.startswith(b"HTTP/1.1 500")
    assert rows == {}


def test_a_write_to_an_existing_row_needs_consent_again():
    api, seen = Tiny(), []
    api.route("GET /flags")(lambda call: (200, [{"id": 1}]))
    api.route("PATCH /flags/{id}", fields("name"), numbers=["id"])(
        lambda call: seen.append(call) or (500 if call.path["id"] == "1" else 404, {})
    )
    with serve(api) as url:
        report = report_of("run", url, "--requests", 4, "--allow-destructive")
        command = report.findings("error")[0]["curl"]
        seen.clear()
        assert b"set ALLOW_DESTRUCTIVE=1" in paste(command).stderr
        assert seen == []
        assert paste(f"ALLOW_DESTRUCTIVE=1; {command}").stdout.startswith(b"HTTP/1.1 500")


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_hostile_bytes_stay_text(shell):
    data = HOSTILE.encode()
    assert paste(printed([data + bytes(range(256))]), shell).stdout == data + bytes(range(256))
    for text in (data[:-3], data + b"."):
        assert paste(f"printf %s {word([text])}", shell).stdout == text
    assert not Path("pwned").exists()


def read_key(answer, source, escape="url"):
    return paste(f"r={word([answer + b' 201'])}; {key_in_answer(source, escape)}")


@pytest.mark.parametrize("escape", ["url", "segments", "json", "json_url", "xml", "header"])
def test_a_hostile_key_is_escaped_as_the_run_would(escape):
    answer = b'HTTP/1.1 201\r\n\r\n{"a\'b": [%s]}' % ESCAPES["json"](HOSTILE)
    done = read_key(answer, Source("body", ("a'b", 0)), escape)
    assert done.stdout == ESCAPES[escape](HOSTILE) + b"\n"


@pytest.mark.parametrize("key", [b"null", b'""', b'".."', b"true", b"[1]"])
def test_a_key_that_names_no_single_row_is_refused(key):
    done = read_key(b'HTTP/1.1 201\r\n\r\n{"id": %s}' % key, Source("body", ("id",)))
    assert (done.returncode, done.stdout) == (1, b"")


def test_a_key_is_read_from_a_location_or_a_bare_text():
    head = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 201\r\nLocation: http://h/a/b%20c/?x=/y\r\nA: b"
    assert read_key(head + b"\r\n\r\n", Source("location")).stdout == b"b%20c\n"
    assert read_key(head + b"\r\n\r\n7\n", Source("text")).stdout == b"7\n"


@pytest.mark.parametrize("style", ["hex", "digits", "lower", "upper", "uuid", "integer"])
@pytest.mark.parametrize("width", [3, 10, 24])
def test_unique_values_are_spelled_as_in_a_run(style, width):
    unique = Unique(style, width=width)
    done = paste(f"n=' 4294967295'; printf %s {unique_value(unique, 1)}")
    assert done.stdout.decode() == str(unique.value(0xA * 16**9 + 2**32))
