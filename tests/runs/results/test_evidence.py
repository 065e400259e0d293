"""A pass needs enough behind it: operations, load, time, answers and a Rubric that worked."""

import asyncio
import re
from collections import Counter
from itertools import count
from pathlib import Path
from xml.etree import ElementTree

import pytest

import rubric as library
from support.cli import rubric
from support.serving import serve
from support.tiny import NUMBER, Tiny, fields
from support.watched import Watched, report_of

SIZE = {"name": "size", "in": "query", "schema": NUMBER}


def reads(number, handler=lambda call: (200, {}), api=None, prefix="r"):
    api = api or Tiny()
    for index in range(number):
        api.route(f"GET /{prefix}{index}", parameters=[SIZE])(handler)
    return api


def run(api, *flags, command="run"):
    with serve(api) as url:
        return report_of(command, url, *flags)


def taking(seconds):
    async def handler(call):
        await asyncio.sleep(seconds())
        return 200, {}

    return handler


@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_too_little_reach_fails_and_says_what_would_help(command):
    api = reads(1, api=reads(3, lambda call: (401, {}), prefix="private"))
    report = run(api, "--requests", 40, "--junit", "junit.xml", command=command)
    [reason] = report["reasons"]
    assert "only 1 of the 4 operations" in reason and "give a login" in reason
    assert report.result.code == 1 and "1 of 4 operations tested" in report.result.out
    assert ElementTree.parse("junit.xml").find(".//failure").get("message") == reason
    assert run(api, "--requests", 40, "--min-reach", "25%", command=command).result.code == 0


def test_what_a_guard_skips_does_not_count_against_reach():
    api = reads(1)
    for name in ("notes", "users", "files"):
        api.route(f"DELETE /{name}", status=204)(lambda call: (204, ""))
    report = run(api)
    assert (report.result.code, report["summary"]["guarded"]) == (0, 3)
    assert "1 of 4 operations tested" in report.result.out


def test_too_few_requests_for_the_operations_fail_on_reach():
    report = run(reads(6), "--requests", 2)
    assert report.result.code == 1 and "raise --requests" in report["reasons"][0]


@pytest.mark.parametrize(("operations", "requests"), [(2, 100), (12, 240)])
def test_the_default_count_grows_with_the_api(operations, requests):
    counts = [entry["requests"] for entry in run(reads(operations))["endpoints"]]
    assert counts == [requests // operations] * operations


def test_load_that_was_not_sent_fails_and_names_a_concurrency_that_sends_it():
    api, load = reads(1, taking(lambda: 0.1)), ("--rate", 100, "--duration", "1s")
    report = run(api, *load, "--concurrency", 2)
    [reason] = report["reasons"]
    assert report.result.code == 1 and "was not sent" in reason
    needed = int(re.search(r"--concurrency (\d+)", reason)[1])
    assert needed >= 10
    assert run(api, *load, "--concurrency", 2 * needed).result.code == 0


def test_a_fuzz_whose_set_up_used_the_budget_fails_and_names_a_duration():
    report = run(reads(60, taking(lambda: 0.2)), "--duration", "1s", command="fuzz")
    assert report.result.code == 1
    assert int(re.search(r"got no fuzzing; give --duration (\d+)s", report["reasons"][0])[1]) > 2
    assert report["summary"]["passed"] == 0


@pytest.mark.parametrize("status", [401, 403, 429])
def test_a_login_or_a_quota_that_ends_halfway_fails_fuzz(status):
    calls = count()
    api = reads(1, lambda call: (200, {}) if next(calls) < 10 else (status, {}))
    report = run(api, "--token", "abcdef123456", "--duration", "3s", command="fuzz")
    assert report.result.code == 1 and str(status) in report["reasons"][0]


@pytest.mark.parametrize("others", [0, 2])
def test_a_quota_that_outlasts_the_budget_fails_fuzz(others):
    calls, spent = count(), (429, {}, {"retry-after": "3600"})
    api = reads(1, lambda call: (200, {}) if next(calls) < 10 else spent, reads(others), "limited")
    report = run(api, "--duration", "2.5s", command="fuzz")
    assert (report.result.code, report["summary"]["passed"]) == (1, others)
    assert "GET /limited0: it got nothing but 429" in report["reasons"][0]


def test_refusals_that_odd_inputs_earn_are_no_lost_login():
    def handler(call):
        return (200, {}) if call.query.get("size", "1") == "1" else (403, {})

    assert run(reads(2, handler), "--requests", 100, command="fuzz").result.code == 0


def spoiled_once_in_the_timed_phase(answer):
    """Set-up sends this endpoint fewer than six requests."""
    calls, api = count(), Tiny()

    async def handler(call):
        return await answer(call) if next(calls) == 6 else (200, {})

    api.route("GET /a")(handler)
    return api


def test_one_slow_answer_is_measured_further_and_misses_no_threshold():
    api = spoiled_once_in_the_timed_phase(taking(lambda: 0.7))
    report = run(api, "--requests", 8, "--p95-threshold", 600)
    assert (report.result.code, report["summary"]["further_requests"]) == (0, 12)
    assert report.endpoints["GET /a"]["max_ms"] > 600


@pytest.mark.parametrize("weight", [1, 11])
def test_a_stall_at_every_hundredth_request_is_blamed_on_no_endpoint(weight):
    calls = count(1)
    api = reads(10, taking(lambda: 0 if next(calls) % 100 else 0.5))
    Path("rubric.toml").write_text(f'[endpoints."GET /r0"]\nweight = {weight}\n')
    report = run(api, "--requests", 800, "--p95-threshold", 450)
    assert (report.result.code, report["summary"]["passed"]) == (0, 10)


def test_an_endpoint_that_is_slow_is_measured_further_and_alone():
    server = Watched(reads(1, taking(lambda: 0.25), api=reads(1), prefix="slow"))
    report = run(server, "--requests", 4, "--p95-threshold", 240)
    assert report.endpoints["GET /slow0"]["status"] == "DEGRADED"
    assert [entry["requests"] for entry in report["endpoints"]] == [2, 5]
    assert report.requests() == len(server.log)


def racy_api():
    api, names, ids = Tiny(), Counter(), count(1)

    @api.route("POST /users", fields("username"), 201)
    async def create(call):
        if names[call.body["username"]]:
            return 409, {"detail": "username already exists"}
        await asyncio.sleep(0.02)
        names[call.body["username"]] += 1
        return 201, {"id": next(ids), **call.body}

    api.route("DELETE /users/{id}", status=204, numbers=["id"])(lambda call: (204, ""))
    return api


def test_an_error_finding_fails_run_unless_a_baseline_accepts_it():
    report = run(racy_api(), "--write-baseline", "known.json", "--junit", "junit.xml")
    assert report.kinds("error") == [("race", "POST /users")]
    assert run(racy_api(), "--junit", "junit.xml")["reasons"] == ["1 error found"]
    assert ElementTree.parse("junit.xml").find(".//*[@name='POST /users']/failure") is not None
    assert run(racy_api(), "--baseline", "known.json").result.code == 0


@pytest.mark.parametrize(
    ("command", "step"),
    [
        ("run", "rubric.runs.loading.choice.happy_drafts"),
        ("run", "rubric.runs.load.measure_further"),
        ("capacity", "rubric.runs.capacity.search_capacity"),
        ("fuzz", "rubric.runs.fuzzing.campaign.Campaign.learn"),
    ],
)
def test_a_fault_of_rubrics_own_is_exit_2(command, step, monkeypatch):
    monkeypatch.setattr(step, lambda *args: 1 / 0)
    with serve(reads(1)) as url:
        result = rubric(command, url, "--duration", "0.5s")
        assert result.code == 2 and "Traceback" not in result.text
        assert "fault of its own" in result.text and "ZeroDivisionError" in result.text
        if command != "capacity":
            with pytest.raises(library.RubricError, match="fault of its own"):
                getattr(library, command)(url, duration="0.5s")


@pytest.mark.parametrize("flag", ["--min-success", "--min-reach"])
@pytest.mark.parametrize("share", ["101%", "-1%", "90", "nan", "most"])
def test_a_bad_share_is_refused_before_any_traffic(flag, share):
    async def app(scope, receive, send):
        seen.append(scope["type"])

    seen = []
    with serve(app, lifespan="off") as url:
        result = rubric("run", url, f"{flag}={share}")
    assert (result.code, seen) == (2, [])
    assert flag in result.err and "a share from 0 to 1" in result.err


def test_the_remedy_names_the_innermost_id_that_nothing_gave():
    api = reads(1)
    api.route("GET /shelves/{shelf}/books/{book}")(lambda call: (404, {}))
    reason = run(api).unreached()["GET /shelves/{shelf}/books/{book}"]
    assert "book" in reason.rpartition(";")[2] and "shelf" not in reason


@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_a_refused_create_is_unreached_even_if_the_budget_passes_it_over(command):
    api = reads(1)
    api.route("POST /notes", fields("name"), 201)(lambda call: (400, {"error": "never"}))
    api.route("DELETE /notes/{id}", status=204)(lambda call: (404, {}))
    Path("rubric.toml").write_text('[endpoints."POST /notes"]\nweight = 0.001\n')
    result = run(api, "--requests", 3, command=command).endpoints["POST /notes"]
    assert result["status"] == "UNREACHED" and "it answered 400" in result["reason"]


def test_a_login_that_ends_during_a_run_of_malformed_requests_fails_it():
    calls = count()
    api = reads(1, lambda call: (200, {}) if next(calls) < 10 else (403, {}))
    report = run(api, "--tier", "malformed", "--requests", 60)
    assert report.result.code == 1 and "access was lost" in report["reasons"][0]


def test_an_operation_with_no_case_of_the_tier_does_not_count_against_reach():
    api = reads(1, lambda call: (200, {}) if call.query.get("size", "1").isdigit() else (422, {}))
    for name in "abc":
        api.route(f"GET /{name}")(lambda call: (200, {}))
    report = run(api, "--tier", "malformed", "--requests", 20)
    assert (report.result.code, report["summary"]["guarded"]) == (0, 3)


@pytest.mark.parametrize("status", [400, 404])
def test_an_api_that_goes_away_behind_its_gateway_fails_fuzz(status):
    calls = count()
    api = reads(3, lambda call: (200, {}) if next(calls) < 60 else (status, {}))
    report = run(api, "--requests", 400, command="fuzz")
    assert report.result.code == 1 and f"got {status}" in report["reasons"][0]


def test_a_rule_that_a_baseline_accepts_does_not_fail_run():
    Path("r.yaml").write_text("criteria: [{id: a, type: structural, assert: has(body.a)}]")
    assert run(reads(1), "--rules", "r.yaml", "--write-baseline", "known.json").result.code == 1
    assert run(reads(1), "--rules", "r.yaml", "--baseline", "known.json").result.code == 0


@pytest.mark.parametrize(("refusal", "errors"), [({"ok": False, "why": "login"}, 0), (None, 1)])
def test_a_refusal_that_answers_200_is_no_ignored_login(refusal, errors):
    data = {"ok": True, "items": [1]}
    api = Tiny(components={"securitySchemes": {"b": {"type": "http", "scheme": "bearer"}}})

    @api.route("GET /a", security=[{"b": []}])
    def read(call):
        return 200, data if "secret" in call.headers.get("authorization", "") else refusal or data

    report = run(api, "--token", "secret-token", "--requests", 20, command="fuzz")
    assert report.kinds("error") == [("auth_ignored", "GET /a")] * errors


def test_an_app_that_crashes_in_the_middle_of_its_answer_is_a_drop():
    api, calls = reads(1), count()

    async def app(scope, receive, send):
        if scope.get("path") != "/r0" or next(calls) < 10:
            return await api(scope, receive, send)
        await send({"type": "http.response.start", "status": 200})
        await send({"type": "http.response.body", "body": b"{", "more_body": True})
        raise RuntimeError

    report = library.run(app, requests=40)
    assert (report.passed, report.findings[0].kind) == (False, "connection_drop")


def test_two_runs_that_reached_nothing_are_not_compared():
    for _ in range(2):
        run(reads(1, lambda call: (401, {})), "--requests", 5, "--seed", 1)
    result = rubric("compare", "previous", "latest")
    assert result.code == 2 and "NOT COMPARED" in result.out
