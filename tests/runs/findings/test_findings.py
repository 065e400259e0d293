"""One small API for each kind of finding."""

import asyncio
import json

import pytest

from support.cli import rubric
from support.serving import serve
from support.tiny import NUMBER, TEXT, Tiny, crud, fields
from support.watched import report_of

BEARER = {"components": {"securitySchemes": {"key": {"type": "http", "scheme": "bearer"}}}}


def fuzz(api, *flags):
    with serve(api) as url:
        return report_of("fuzz", url, *flags)


def echo(body, handler):
    api = Tiny()
    api.route("POST /things/check", body)(lambda call: handler(call.body) or (200, {}))
    return api


def replay(report, api, *flags):
    with serve(api) as url:
        return rubric("replay", report.path, "--url", url, *flags).code


def crash_if(condition):
    return (500, {"error": "internal error"}) if condition else None


@pytest.mark.parametrize(
    ("schema", "crashes", "cause"),
    [
        (NUMBER, lambda v: type(v) is int and v >= 2**63, "value is 9223372036854775808"),
        (NUMBER, lambda v: type(v) is int and v >= 2**31, "value is 2147483648"),
        (TEXT, lambda v: v is None, "value is null"),
        (TEXT, lambda v: type(v) is str and "\0" in v, 'value is "\\u0000"'),
        (TEXT, lambda v: type(v) is str and "\ud800" in v, 'value is "\\ud800"'),
        (TEXT, lambda v: type(v) is str and len(v) > 255, "value has"),
        (TEXT | {"format": "date-time"}, lambda v: str(v).startswith("9999"), 'value is "9999'),
    ],
)
def test_what_schemas_do_not_say_is_tried_and_named(schema, crashes, cause):
    api = echo(fields("name", value=schema), lambda body: crash_if(crashes(body.get("value", ""))))
    report = fuzz(api)
    (found,) = report.findings("error")
    assert found["cause"].startswith(f"fails when {cause}")
    assert replay(report, api) == 1


def test_one_fault_behind_many_fields_is_one_finding_and_two_faults_are_two():
    def handler(body):
        return crash_if("" in map(body.get, "abc") or body.get("size") == -1)

    report = fuzz(echo(fields("a", "b", "c", size=NUMBER), handler))
    empty, size = sorted(finding["cause"] for finding in report.findings("error"))
    assert empty.endswith(" is empty")
    assert size == "fails when size is -1"


def test_a_stored_value_that_breaks_a_read_is_replayed_with_its_write():
    def build():
        api = Tiny()
        api.route("GET /notes/{id}", numbers=["id"])(
            lambda call: (
                crash_if(rows.get(call.path["id"], {}).get("name") == "")
                or ((200, rows[call.path["id"]]) if call.path["id"] in rows else (404, {}))
            )
        )
        rows = crud(api, "/notes")
        return api

    report = fuzz(build())
    (found,) = report.findings("error")
    assert found["endpoint"] == "GET /notes/{id}"
    assert found["cause"].endswith("succeeds when name is empty")
    assert replay(report, build()) == 1


def test_the_write_behind_a_broken_read_is_shrunk():
    api = Tiny()

    @api.route("GET /notes/{id}", numbers=["id"])
    def read(call):
        row = rows.get(call.path["id"])
        return (404, {}) if row is None else crash_if("\0" in str(row.get("name"))) or (200, row)

    rows = crud(api, "/notes")
    (found,) = fuzz(api).findings("error")
    assert found["cause"].endswith('succeeds when name is "\\u0000"')
    assert rows == {}


def test_a_login_that_is_not_checked_is_found():
    api = Tiny(**BEARER, security=[{"key": []}])
    api.route("GET /open")(lambda call: (200, {}))
    api.route("GET /shut")(
        lambda call: (200 if call.headers.get("authorization") == "Bearer t0ps3cret" else 401, {})
    )
    report = fuzz(api, "--token", "t0ps3cret")
    assert report.kinds("error") == [("auth_ignored", "GET /open")]
    assert replay(report, api, "--token", "t0ps3cret") == 1


@pytest.mark.parametrize("marks_it", [False, True])
def test_a_deleted_row_that_can_be_read_is_found_unless_it_says_so(marks_it):
    api = Tiny()

    @api.route("DELETE /notes/{id}", status=204, numbers=["id"])
    def delete(call):
        if call.path["id"] not in rows:
            return 404, {}
        rows[call.path["id"]] |= {"deleted_at": "today"} if marks_it else {}
        return 204, None

    rows = crud(api, "/notes")
    expected = [] if marks_it else [("use_after_delete", "GET /notes/{id}")]
    assert fuzz(api).kinds("error") == expected


def test_a_hang_costs_one_timeout_and_is_a_finding():
    api = Tiny()

    @api.route("POST /things/check", fields("size", size=NUMBER))
    async def check(call):
        await asyncio.sleep(3 if call.body.get("size") == -1 else 0)
        return 200, {}

    report = fuzz(api, "--timeout", "1")
    assert [(f["kind"], f["cause"]) for f in report.findings("error")] == [
        ("timeout", "fails when size is -1")
    ]


def test_an_input_that_makes_it_slow_is_a_warning():
    api = Tiny()

    @api.route("POST /things/check", fields("size", size=NUMBER))
    async def check(call):
        await asyncio.sleep(1.3 if call.body.get("size") == 2**63 else 0)
        return 200, {}

    assert ("slow_input", "POST /things/check") in fuzz(api).kinds("warning")


def test_warnings_and_notes_do_not_fail_the_gate():
    api = Tiny()
    trace = 'Traceback (most recent call last):\n  File "shop.py", line 3'
    api.route("GET /trace")(lambda call: (400, trace))
    api.route("GET /later")(lambda call: (501, {}))
    api.route("POST /lax/check", fields("name"))(lambda call: (200, {}))
    api.route("POST /picky/check", fields("name"))(
        lambda call: (200 if call.body.get("name") else 400, {})
    )
    report = fuzz(api)
    assert report.kinds("error") == []
    assert {("leak", "GET /trace"), ("accepted_invalid", "POST /lax/check")} <= set(
        report.kinds("warning")
    )
    assert {
        ("not_implemented", "GET /later"),
        ("rejected_valid", "POST /picky/check"),
        ("undocumented_status", "GET /trace"),
    } <= set(report.kinds("note"))
    assert report.result.code == 0


def test_a_baseline_file_accepts_known_findings_and_no_new_one(tmp_path):
    body = fields("name", size=NUMBER)
    old = echo(body, lambda sent: crash_if(sent.get("name") == ""))
    new = echo(body, lambda sent: crash_if(sent.get("name") == "" or sent.get("size") == -1))
    assert fuzz(old, "--write-baseline", "known.json").result.code == 1
    assert json.loads((tmp_path / "known.json").read_text())["version"] == 1
    assert fuzz(old, "--baseline", "known.json").result.code == 0
    report = fuzz(new, "--baseline", "known.json")
    assert report.result.code == 1
    assert [f["cause"] for f in report.findings("error") if not f["accepted"]] == [
        "fails when size is -1"
    ]


def test_a_baseline_file_of_version_1_opens(tmp_path):
    api = echo(fields("name"), lambda sent: crash_if(sent.get("name") == ""))
    (tmp_path / "known.json").write_text('{"version": 1, "accepted": [{"id": "e057e3"}]}')
    assert fuzz(api, "--baseline", "known.json").result.code == 0
