"""`rubric run` from end to end: counts, verdicts, pins, rate limits and races."""

import asyncio
import time
from collections import Counter

import anyio
import pytest

from rubric.core.options import Options
from rubric.core.plan import Load
from rubric.core.progress import Stop, Watcher
from rubric.runs.fuzz import run_fuzz
from rubric.runs.load import run_load
from rubric.sample_api import PASSWORD, USERNAME, create_app
from support.cli import rubric
from support.serving import serve
from support.tiny import NUMBER, TEXT, Tiny, crud, fields
from support.watched import Watched, report_of

LOGIN = ("--username", USERNAME, "--password", PASSWORD)
ADMIN = ("--username", "admin", "--password", "admin-password")


def run(api, *flags):
    with serve(api) as url:
        return report_of("run", url, *flags)


@pytest.mark.parametrize("concurrency", [1, 3])
def test_counts_equal_the_servers_and_concurrency_is_a_cap(concurrency):
    server = Watched(create_app())
    flags = ("--tier", "all", "--requests", 333, "--concurrency", concurrency)
    report = run(server, *flags, "--include", "/(users|products|login|me)", *LOGIN)
    total = 333 + report["summary"]["further_requests"]
    assert report["summary"]["total_requests"] == total
    assert sum(entry["requests"] for entry in report["endpoints"]) == total
    assert report.requests() == len(server.log)
    assert server.peak == concurrency


def test_happy_requests_to_a_correct_api_all_succeed_and_show_no_race():
    report = run(create_app(faults=False), "--requests", 400, "--exclude", "/login", *ADMIN)
    assert sum(entry["status_2xx"] for entry in report["endpoints"]) == 400
    assert report.findings("error", "warning") == []
    assert (report["suite_result"], report.result.code) == ("SUITE PASSED", 0)


def test_the_sample_shops_faults_give_their_verdicts():
    flags = ("--include", "sales|^POST /(users|products|login)$", "--p95-threshold", 290)
    report = run(create_app(), "--tier", "all", "--requests", 220, *flags, *LOGIN)
    assert report.endpoints["GET /reports/sales"]["status"] == "DEGRADED"
    assert report.endpoints["POST /users"]["status"] == "FAILED"
    assert report.endpoints["POST /login"]["reached"]
    assert report.endpoints["POST /login"]["status"] == "SKIPPED"  # only refusals were timed
    assert ("race", "POST /products") in report.kinds("error")
    assert {d["cause"] for d in report["failure_diagnostics"]} >= {"fails when name is empty"}
    assert (report["suite_result"], report.result.code) == ("SUITE FAILED", 1)


@pytest.mark.fresh_draws
def test_the_same_seed_sends_the_same_requests():
    def bodies(seed):
        api, seen = Tiny(), []
        api.route("POST /notes/check", fields("name", size=NUMBER))(
            lambda call: (200, seen.append(repr(call.body)))
        )
        with serve(api) as url:
            report_of("run", url, "--tier", "all", seed=seed)
        return sorted(seen)

    assert bodies(5) == bodies(5) != bodies(6)


def test_fewer_requests_than_operations_are_spread_and_the_rest_skipped():
    api = Tiny()
    for name in "abcdef":
        api.route(f"GET /{name}")(lambda call: (200, {}))
    report = run(api, "--requests", 2)
    assert (report["summary"]["passed"], report["summary"]["skipped"]) == (2, 4)
    assert "raise --requests" in report.endpoints["GET /b"]["reason"]


def test_strict_fails_on_an_unreached_endpoint():
    api = Tiny()
    api.route("GET /open")(lambda call: (200, {}))
    api.route("GET /shut")(lambda call: (403, {}))
    assert run(api).result.code == 0
    assert run(api, "--strict").result.code == 1


def test_a_selection_of_reads_writes_nothing():
    server = Watched(create_app())
    report = run(server, "--include", "^GET /users")
    assert report.unreached() == {}
    assert {seen.method for seen in server.log} == {"GET"}


def test_pins_and_thresholds_come_from_rubric_toml(tmp_path):
    api, seen = Tiny(), set()

    @api.route("POST /quotes/{region}/check", fields("country", "coupon"))
    def quote(call):
        seen.add((call.path["region"], call.body.get("country"), call.body.get("coupon")))
        return 200, {}

    api.route("GET /flaky")(lambda call: (500, {}))
    (tmp_path / "rubric.toml").write_text(
        '[values]\ncountry = "DE"\n'
        '[endpoints."POST /quotes/{region}/check"]\n'
        'params = { region = "north" }\nbody = { coupon = "XMAS" }\n'
        '[endpoints."GET /flaky"]\nerror_rate = 1.0\n'
    )
    report = run(api)
    assert seen == {("north", "DE", "XMAS")}
    assert report.endpoints["GET /flaky"]["status"] == "UNREACHED"


def test_a_pin_for_an_endpoint_that_does_not_exist_stops_before_any_traffic(tmp_path):
    (tmp_path / "rubric.toml").write_text('\n[endpoints."GET /user"]\nweight = 2\n')
    with serve(server := Watched(create_app())) as url:
        result = rubric("run", url)
    assert result.code == 2
    assert "rubric.toml" in result.err
    assert "Did you mean 'GET /users'?" in " ".join(result.err.split())
    assert server.log == []


def test_fuzzing_waits_as_long_as_a_429_asks():
    api, times = Tiny(), []

    @api.route("POST /notes/check", fields("name"))
    def check(call):
        times.append(time.monotonic())
        return (429, {}, {"retry-after": "1"}) if len(times) == 1 else (200, {})

    with serve(api) as url:
        report = report_of("fuzz", url)
    assert times[1] - times[0] >= 1
    assert report.unreached() == {}
    assert "slow down" in report["warnings"][0]


def test_a_long_pause_that_one_endpoint_asks_for_holds_up_no_other():
    api = Tiny()
    api.route("GET /quota")(lambda call: (429, {}, {"retry-after": "3600"}))
    crud(api, "/notes")
    with serve(server := Watched(api)) as url:
        report = report_of("fuzz", url, "--requests", 100, "--duration", "50s")
    assert list(report.unreached()) == ["GET /quota"]
    assert len(server.sent("GET", "/quota")) == 1


@pytest.mark.parametrize("command", ["run", "fuzz"])
def test_lost_authentication_ends_the_run_and_is_said_plainly(command):
    scheme = {"key": {"type": "http", "scheme": "bearer"}}
    api, calls = Tiny(components={"securitySchemes": scheme}, security=[{"key": []}]), []

    @api.route("GET /notes", parameters=[{"name": "q", "in": "query", "schema": TEXT}])
    def notes(call):
        calls.append(call)
        return 200 if len(calls) < 60 and "s3cret" in call.headers.get(
            "authorization", ""
        ) else 401, []

    with serve(api) as url:
        report = report_of(command, url, "--duration", "100s", "--token", "s3cret-token")
    assert report["reasons"][0].startswith("Authentication was lost")
    assert report["summary"]["duration_seconds"] < 50
    assert report.result.code == 1


def test_a_5xx_that_needs_concurrency_says_from_what_level():
    api, busy = Tiny(), []

    @api.route("GET /pooled")
    async def pooled(call):
        if len(busy) >= 4:
            return 500, {}
        busy.append(call)
        await asyncio.sleep(0.1)
        busy.pop()
        return 200, {}

    (found,) = run(api, "--concurrency", 16).findings("error")
    assert found["cause"] == "fails only under concurrency, from about 5 requests at once"


@pytest.mark.parametrize("careful", [False, True])
def test_an_update_that_is_lost_to_a_simultaneous_one_is_a_race(careful):
    api = Tiny()
    rows = crud(api, "/notes")

    @api.route("PATCH /notes/{id}", fields(title=TEXT, label=TEXT), numbers=["id"])
    async def patch(call):
        before = rows[call.path["id"]]
        await asyncio.sleep(0.05)
        rows[call.path["id"]] = (rows[call.path["id"]] if careful else before) | call.body
        return 200, {}

    expected = [] if careful else [("race", "PATCH /notes/{id}")]
    assert run(api, "--requests", 12).kinds("error") == expected


@pytest.mark.parametrize("work", [run_load, run_fuzz])
def test_a_watcher_sees_every_request_as_an_exchange_or_in_a_tally(work):
    class Counting(Watcher):
        def __init__(self):
            self.purposes, self.measured = Counter(), 0

        def sent(self, sent):
            self.purposes[sent.purpose] += 1

        def counted(self, tally):
            self.measured = tally.requests

    api, watcher = Tiny(), Counting()
    api.route("GET /a")(lambda call: (200, {}))
    server = Watched(api)
    with serve(server) as url:
        options = Options(url, load=Load(requests=30, duration=60))
        run = anyio.run(work, options, watcher, Stop())
    assert watcher.measured == run.summary.total_requests == 30
    assert watcher.purposes["set-up"] + watcher.measured == len(server.log)
