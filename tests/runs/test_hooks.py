"""`--hooks`: functions that log in, supply a value, change a request and check an answer."""

import copy
import itertools
import os
from pathlib import Path

import pytest

from rubric import RubricError, run
from support.cli import rubric
from support.serving import serve
from support.signed import CURL, HOOKS, Signed, rules_api, write
from support.tiny import TEXT, Tiny, crud, fields
from support.watched import Watched, report_of

HEAD = "import itertools, os, uuid\nfrom rubric import hooks\n"


def hooks(text):
    return "--hooks", write("hooks.py", HEAD + text)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_few_lines_and_one_recorded_request_reach_every_operation(workers):
    api, rows = rules_api()
    before, signed = copy.deepcopy(rows), Signed(api)
    flags = "--hooks", write("hooks.py", HOOKS), "--examples", write("calls.sh", CURL)
    with serve(signed) as url:
        report = report_of("run", url, *flags, "--workers", workers, "--har", "t.har")
    assert len(HOOKS.splitlines()) <= 10
    assert {it["status"] for it in report["endpoints"]} == {"PASSED"}, report.result.text
    assert (rows, signed.refused, report["leftovers"]) == (before, 0, [])
    stored = Path("t.har").read_text() + report.path.read_text()
    assert "X-Signature" in stored and not any(it in stored for it in signed.used)


def test_they_hold_in_fuzzing_and_in_replay():
    api, rows = rules_api()
    before, signed = copy.deepcopy(rows), Signed(api)
    flags = "--hooks", write("hooks.py", HOOKS)
    with serve(signed) as url:
        report = report_of("fuzz", url, *flags, "--examples", write("calls.sh", CURL), "--no-races")
        assert (
            report.kinds("error")
            == [("server_error", "PUT /rules/{id}")] * len(report.kinds("error"))
            != []
        )
        assert rubric("replay", report.path, *flags).code == 1
        unsigned = rubric("replay", report.path)
    assert unsigned.code == 2 and "add --hooks hooks.py" in unsigned.text
    assert rows == before


def with_codes():
    """Each write takes a code that works once."""
    api, spent = Tiny(), set()
    rows = crud(api, "/notes", {"1": {"id": 1, "name": "old"}})
    code = {"name": "X-Code", "in": "header", "required": True, "schema": TEXT}
    for path in api.document["paths"].values():
        for method in path.keys() - {"get"}:
            path[method]["parameters"].append(code)

    async def app(scope, receive, send):
        given = dict(scope.get("headers", ())).get(b"x-code", b"")
        if scope.get("method", "GET") == "GET" or (given[:3] == b"ok-" and given not in spent):
            spent.add(given)
            return await api(scope, receive, send)
        await send({"type": "http.response.start", "status": 400, "headers": []})
        return await send({"type": "http.response.body", "body": b"no"})

    return app, rows


@pytest.mark.parametrize(("command", "more"), [("run", ("--workers", 2)), ("fuzz", ())])
def test_a_value_is_supplied_anew_for_each_request_and_for_clean_up(command, more):
    app, rows = with_codes()
    flags = hooks('@hooks.value("X-Code")\ndef code():\n    return f"ok-{uuid.uuid4()}"')
    with serve(app) as url:
        report = report_of(command, url, *flags, *more, "--requests", 100)
    assert (report.unreached(), report["leftovers"], list(rows)) == ({}, [], ["1"])
    assert command == "fuzz" or {it["success_pct"] for it in report["endpoints"]} == {100}


def test_a_supplied_value_never_overwrites_an_existing_row():
    api, keys = Tiny(), itertools.count(2)
    rows = crud(
        api, "/tags", {"1": {"id": 1, "name": "urgent", "note": "mine"}}, fields("name", "note")
    )

    @api.reroute("POST /tags", fields("name", "note"), 201)
    def upsert(call):
        key = next((k for k, it in rows.items() if it["name"] == call.body["name"]), None)
        key = key or str(next(keys))
        rows[key] = {**call.body, "id": int(key)}
        return 201, rows[key]

    flags = hooks(
        "calls = itertools.count()\nfirst = os.environ.setdefault('FIRST', str(os.getpid()))\n"
        '@hooks.value("name", "^POST")\ndef name():\n'
        "    is_worker = first != str(os.getpid())\n"
        '    return "urgent" if is_worker and next(calls) % 3 else uuid.uuid4().hex'
    )
    with serve(api) as url, pytest.MonkeyPatch.context() as patch:
        patch.setenv("FIRST", str(os.getpid()))
        report = report_of("run", url, *flags, "--include", "^POST")
    assert report.endpoints["POST /tags"]["status"] == "PASSED"
    assert rows == {"1": {"id": 1, "name": "urgent", "note": "mine"}}


def test_a_login_hook_is_called_again_when_its_headers_lapse_and_they_stay_secret():
    api, uses = Tiny(), {}

    @api.route("GET /me")
    def me(call):
        ticket = call.headers.get("x-ticket", "")
        uses[ticket] = uses.get(ticket, 0) + 1
        is_good = ticket.startswith("ann:pw-1234:") and (len(uses) > 1 or uses[ticket] < 3)
        return (200, {"echo": ticket}) if is_good else (401, {})

    flags = hooks(
        "@hooks.login\nasync def enter(user):\n"
        '    return {"X-Ticket": f"{user.username}:{user.password}:{uuid.uuid4()}"}'
    )
    with serve(api) as url:
        login = "--username", "ann", "--password", "pw-1234"
        report = report_of(
            "run", url, *flags, *login, "--har", "t.har", "--duration", "2s", "--rate", 50
        )
    assert report.endpoints["GET /me"]["status_2xx"] and len(uses) == 2
    assert not any(ticket[-36:] in Path("t.har").read_text() for ticket in uses)


def test_a_check_fails_its_endpoint_alone_and_names_its_line():
    api = Tiny()
    api.route("GET /good")(lambda call: (200, {"total": 1}))
    api.route("GET /bad")(lambda call: (200, {"total": -1}))
    flags = hooks('@hooks.check\ndef total(response):\n    assert response.json()["total"] > 0')
    with serve(api) as url:
        report = report_of("run", url, *flags)
        assert rubric("replay", report.path, *flags).code == 1
    assert [it["status"] for it in report["endpoints"]] == ["PASSED", "FAILED"]
    assert "line 5: assert" in report.findings("error")[0]["cause"]


@pytest.mark.parametrize("calls", [2, 60])
@pytest.mark.parametrize(
    "head",
    [
        '@hooks.before("^POST")\ndef late(request):',
        '@hooks.value("name", "^POST")\ndef late():',
        '@hooks.check("^POST")\ndef late(response):',
    ],
)
def test_a_hook_that_raises_stops_the_run_with_its_line_after_clean_up(head, calls):
    api = Tiny()
    rows = crud(api, "/notes", {"1": {"id": 1, "name": "old"}})
    gives = "uuid.uuid4().hex" if "value" in head else "None"
    body = f"\n    1 / (next(calls) - {calls})\n    return {gives}"
    with serve(api) as url:
        result = rubric(
            "run", url, *hooks(f"calls = itertools.count()\n{head}{body}"), "--requests", 2000
        )
    assert result.code == 2 and "Traceback" not in result.text
    assert "hooks.py, line 6: the hook late raised ZeroDivisionError" in result.err
    assert list(rows) == ["1"]


def test_rows_that_a_raising_hook_kept_are_named_and_deleted_later():
    api = Tiny()
    rows = crud(api, "/notes")
    with serve(api) as url:
        result = rubric("run", url, *hooks('@hooks.before("^DELETE")\ndef no(request):\n    1 / 0'))
        assert rows and "Left over" in result.err and "rubric cleanup" in result.err
        assert rubric("cleanup", *hooks("@hooks.before\ndef fine(request):\n    pass")).code == 0
    assert rows == {}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("def sign(request): pass", "has no hook"),
        ("def (", "hooks.py, line 3"),
        ("import nonesuch", "line 3: ModuleNotFoundError"),
        ("@hooks.before\ndef sign(): pass", "def sign(request)"),
        ("@hooks.before\nasync def sign(request): pass", "only a login hook may be async"),
        ('@hooks.before("POST /nots")\ndef sign(request): pass', "line 3: no endpoint matches"),
        ('@hooks.check("(")\ndef look(response): pass', "bad pattern"),
        ('@hooks.value("nmae")\ndef name(): return 1', "parameter or field 'nmae'"),
        ("@hooks.value\ndef name(): return 1", "takes text"),
        ("@hooks.login\ndef enter(user): return 'token'", "must return headers"),
    ],
)
def test_a_mistake_is_named_before_any_write(text, words):
    api = Tiny()
    crud(api, "/notes")
    with serve(watched := Watched(api)) as url:
        result = rubric("run", url, *hooks(text))
    assert (result.code, watched.sent("POST")) == (2, [])
    assert words in result.err


def test_only_a_flag_or_an_argument_runs_them():
    write("rubric.toml", 'hooks = "hooks.py"')
    assert "cannot be set in a file" in rubric("run", "http://127.0.0.1:9").err
    api, _ = rules_api()
    given = {"examples": write("calls.sh", CURL), "hooks": write("hooks.py", HOOKS)}
    assert all(it.reached for it in run(Signed(api), **given).endpoints)
    with pytest.raises(RubricError, match="line 4"):
        run(api, hooks=hooks("@hooks.before\ndef sign(request): raise KeyError")[1])


def test_what_a_hook_adds_is_not_shown_and_try_sends_its_value():
    Path("own.py").write_text(
        "from rubric import hooks\n"
        "@hooks.before()\ndef add(r): r.headers['X-Partner'] = 'q8Zk3L'; r.target += '?p=Xc2Vb7'\n"
        "@hooks.value('email')\ndef email(): return 'jo@corp.io'\n"
    )
    api = Tiny()
    crud(api, "/people", {"1": {"id": 1, "email": "jo@corp.io"}}, body=fields("email"))
    with serve(api) as url:
        read = rubric("try", url, "GET /people", "--hooks", "own.py", "--har", "t.har")
        write = rubric("try", url, "POST /people", "--hooks", "own.py")
    shown = read.text + Path("t.har").read_text()
    assert "X-Partner" in read.text and "q8Zk" not in shown and "Xc2V" not in shown
    assert write.code == 0 and "the hook email" in write.text
