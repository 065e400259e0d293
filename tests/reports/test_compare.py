import math
import random
from itertools import pairwise
from pathlib import Path

import pytest

from rubric.core.recipe import Recipe, RecipeStep, StoredTemplate
from rubric.core.run import Capacity, CapacityPoint, Fault, Second, Summary
from rubric.reports.compare import compare
from rubric.reports.compare.latency import margin
from rubric.reports.compare.working import chance_of_rise
from rubric.reports.json_report import write_report
from support.cli import rubric
from support.made_runs import endpoint, finding, latencies, run_of


def timed(*results, in_flight=1, **fields):
    """A run whose duration is what a closed loop with that many connections would take."""
    seconds = sum(e.requests * (e.p50_ms or 0) for e in results) / 1000 / in_flight
    return run_of(*results, summary=Summary(duration_seconds=seconds), **fields)


def service(seed, *, endpoints=5, count=100, factor=1.0, spread=0.15, **fields):
    results = [
        endpoint(
            f"GET /{n}", latencies((10 + n % 30) * factor, count, seed=(seed, n), spread=spread)
        )
        for n in range(endpoints)
    ]
    return timed(*results, **fields)


def test_an_unchanged_server_with_drift_raises_no_alarm_and_a_slower_one_does():
    rng = random.Random(1)
    alarms = caught = 0
    for trial in range(20):
        before, same, slow = (
            service((trial, n), factor=factor * rng.lognormvariate(0, 0.03))
            for n, factor in enumerate((1, 1, 1.3))
        )
        alarms += compare(before, same).regressed
        caught += compare(before, slow).regressed
    assert alarms <= 1
    assert caught >= 19


def test_many_noisy_endpoints_raise_no_alarm_even_with_no_tolerance():
    runs = [service(seed, endpoints=200, count=12, spread=0.6) for seed in range(4)]
    results = [compare(a, b, 0) for a, b in pairwise(runs)]
    assert not any(result.regressed for result in results)
    assert all(any(abs(c.p50.share) > 0.5 for c in result.endpoints) for result in results)


def test_a_slowdown_too_thin_in_each_endpoint_shows_in_all_together():
    result = compare(
        service(1, endpoints=100, count=2), service(2, endpoints=100, count=2, factor=1.3)
    )
    assert [text.split(",")[0] for text in result.regressions] == ["Across all endpoints"]
    assert "100 endpoints could not be tested one by one" in result.warnings[0]


def test_the_one_slower_endpoint_is_named_and_the_faster_one_is_not_a_regression():
    before = timed(*(endpoint(name, latencies(20)) for name in ("GET /a", "GET /b", "GET /c")))
    after = timed(
        *(
            endpoint(f"GET /{n}", latencies(ms, seed=1))
            for n, ms in zip("abc", (20, 26, 10), strict=True)
        )
    )
    result = compare(before, after)
    verdicts = [(change.endpoint, change.verdict) for change in result.endpoints]
    assert verdicts == [("GET /b", "worse"), ("GET /c", "better"), ("GET /a", "same")]
    assert len(result.regressions) == 1
    assert not compare(before, after, tolerance=0.5).regressed


def test_a_slower_tail_is_a_regression_though_the_median_holds():
    before = timed(endpoint("GET /a", latencies(20, 2000)))
    after = timed(endpoint("GET /a", latencies(20, 1800, seed=1) + latencies(90, 200)))
    [change] = compare(before, after).endpoints
    assert (change.p50.verdict, change.p95.verdict) == ("same", "worse")


def test_requests_that_were_in_flight_together_count_as_fewer_draws():
    def verdict(in_flight):
        runs = [
            timed(endpoint("GET /a", latencies(ms, 400, spread=0.3)), in_flight=in_flight)
            for ms in (20, 26)
        ]
        return compare(*runs).endpoints[0].verdict

    assert (verdict(1), verdict(100)) == ("worse", "unclear")


@pytest.mark.parametrize(("fastest", "verdict"), [(1, "worse"), (0.05, "unclear")])
def test_a_short_run_tells_more_when_its_requests_did_not_queue(fastest, verdict):
    def run(ms):
        values = [ms * fastest, *latencies(ms, 99, seed=ms, spread=0.13)]
        return timed(endpoint("GET /a", values), in_flight=20)

    assert compare(run(20), run(26)).endpoints[0].verdict == verdict


WANDERING = [
    Second(second=n, requests=9, errors=0, p50_ms=ms, p95_ms=ms)
    for n, ms in enumerate([9, 30, 14, 40, 20])
]


def test_a_machine_whose_pace_wanders_widens_the_noise():
    shape = {"count": 2000, "spread": 0.5}
    after = service(2, factor=1.3, **shape)
    assert compare(service(1, **shape), after).regressed
    assert not compare(service(1, series=WANDERING, **shape), after).regressed


def test_a_steady_endpoint_is_not_hidden_by_the_wandering_of_the_others():
    before = timed(endpoint("GET /slow", latencies(300, spread=0.02)), series=WANDERING)
    after = timed(endpoint("GET /slow", latencies(390, spread=0.02)), series=WANDERING)
    assert compare(before, after).regressed


def test_a_tiny_absolute_change_is_not_a_regression():
    assert not compare(*(timed(endpoint("GET /a", latencies(ms))) for ms in (0.1, 0.2))).regressed


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [(0, 0, "same"), (0, 2, "unclear"), (0, 20, "worse"), (20, 0, "better")],
)
def test_errors_count_when_luck_cannot_explain_them(old, new, verdict):
    runs = [timed(endpoint("GET /a", latencies(5), errors=errors)) for errors in (old, new)]
    assert compare(*runs).endpoints[0].errors.verdict == verdict


def test_fishers_test_and_students_t_match_known_values():
    assert chance_of_rise(1, 4, 3, 4) == pytest.approx(17 / 70)  # the lady tasting tea
    assert chance_of_rise(0, 10**6, 10, 10**6) == pytest.approx(0.5**10, rel=1e-3)
    assert margin(1, 11, 0.01) == pytest.approx(2.764, abs=0.01)
    assert margin(4, math.inf, 0.025) == pytest.approx(2 * 1.96, abs=0.001)


def test_an_endpoint_that_now_only_refuses_is_worse_not_faster():
    before = timed(endpoint("GET /a", latencies(20)))
    after = timed(endpoint("GET /a", latencies(1), "UNREACHED", refused=200))
    assert compare(before, after).regressions == ["GET /a: no valid request succeeds any more"]
    assert compare(after, before).endpoints[0].verdict == "not compared"


def test_findings_are_new_or_fixed_only_where_that_can_be_known():
    results = [endpoint(name, latencies(5)) for name in ("GET /a", "GET /b")]
    old = [finding(id, endpoint=f"GET /{id[0]}") for id in ("a-kept", "a-gone", "b-untried")]
    before = timed(*results, findings=old)
    after = timed(results[0], findings=[old[0], finding("a-new", endpoint="GET /a")])
    result = compare(before, after)
    assert [f.id for f in result.new_findings] == ["a-new"]
    assert [f.id for f in result.fixed_findings] == ["a-gone"]
    assert (result.removed, result.regressed) == (["GET /b"], True)
    assert not compare(before, after.model_copy(update={"seed": 8})).regressed  # other inputs


def with_fault(name, kind="server_error", fault_kind="empty", **fields):
    fault = Fault(id=name, kind=fault_kind, inputs=[name])
    return finding(name, kind, "GET /a", faults=[fault], **fields)


def fuzzed(*findings, tried, status="PASSED", **fields):
    result = endpoint("GET /a", latencies(5), status, reached=status != "UNREACHED")
    return run_of(result, findings=list(findings), tried=tried, **{"command": "fuzz"} | fields)


def test_a_finding_is_judged_only_by_a_run_that_tried_its_input():
    before = fuzzed(with_fault("fixed"), with_fault("gone"), tried="new", status="FAILED")
    after = fuzzed(with_fault("new"), with_fault("seen"), tried="fixed", status="FAILED", seed=8)
    result = compare(before, after)
    lists = (result.new_findings, result.fixed_findings, result.only_before, result.only_after)
    assert [[f.id for f in found] for found in lists] == [["new"], ["fixed"], ["gone"], ["seen"]]
    assert result.outcome == "endpoints: 1 worse; findings: 1 new, 1 fixed, 2 not compared"


def test_a_longer_fuzz_that_finds_more_is_no_regression():
    result = compare(fuzzed(tried=""), fuzzed(with_fault("x"), tried="", status="FAILED"))
    assert (result.verdict, len(result.only_after)) == ("NO REGRESSION", 1)


@pytest.mark.parametrize(
    ("found", "later"),
    [
        (with_fault("x"), {"status": "UNREACHED"}),
        (with_fault("x", "slow_input"), {"command": "run"}),
        (with_fault("x", fault_kind="stored"), {"command": "run"}),
        (with_fault("x", "rule"), {}),
        (with_fault("x", "timeout"), {"settings": {"timeout": 60}}),
    ],
)
def test_an_input_that_was_sent_proves_nothing_unless_the_fault_was_looked_for(found, later):
    result = compare(fuzzed(found, tried=""), fuzzed(tried="x", **later))
    assert (len(result.fixed_findings), len(result.only_before)) == (0, 1)


@pytest.mark.parametrize(
    ("later", "said"),
    [
        ({"status": "UNREACHED", "refused": 200}, "no valid request succeeds any more"),
        ({"status": "FAILED", "errors": 200}, "no valid request succeeds any more"),
        ({"status": "FAILED", "reached": True, "refused": 200}, "from 100% to 0% of happy"),
        ({"status": "PASSED", "success_pct": 50}, "from 100% to 50% of happy"),
        ({"status": "FAILED", "errors": 3}, "it went from PASSED to FAILED"),
    ],
)
@pytest.mark.parametrize("command", ["run", "capacity"])
def test_an_endpoint_that_stops_working_is_a_regression_under_any_seed(later, said, command):
    before = timed(endpoint("GET /a", latencies(5)), command=command)
    after = timed(endpoint("GET /a", latencies(5), **later), command=command, seed=8)
    [regression] = compare(before, after).regressions
    assert said in regression


def test_an_endpoint_that_fails_only_a_harder_test_is_no_regression():
    before = timed(endpoint("GET /a", latencies(5)))
    failed = endpoint("GET /a", latencies(5), "FAILED", errors=3)
    assert not compare(before, timed(failed, settings={"tiers": ["malformed"]})).regressed
    assert not compare(before, timed(endpoint("GET /a", status="SKIPPED"))).regressed


def test_what_was_not_judged_is_not_called_the_same():
    result = compare(service(1, command="fuzz"), service(2, factor=3, command="fuzz"))
    assert (result.regressed, result.outcome.split(";")[0]) == (False, "endpoints: 5 not compared")
    thin = compare(*(service(n, endpoints=1, count=2, factor=n) for n in (1, 5)))
    assert thin.endpoints[0].verdict == "not compared"
    apart = compare(*(timed(endpoint(name, latencies(5))) for name in ("GET /a", "GET /b")))
    assert apart.verdict == "NOT COMPARED"


@pytest.mark.parametrize(
    ("later", "verdict"),
    [
        (latencies(50), "worse"),
        (latencies(10, seed=1), "same"),
        (latencies(2), "better"),
        (latencies(10, 40) + latencies(50, 160), "unclear"),  # a queue, which some got past
        (latencies(50, 600), "not compared"),  # under three times the load
    ],
)
def test_an_endpoints_latency_is_compared_between_capacity_searches(later, verdict):
    runs = [run_of(endpoint("GET /a", ms), command="capacity") for ms in (latencies(10), later)]
    result = compare(*runs)
    assert (result.endpoints[0].verdict, result.regressed) == (verdict, verdict == "worse")


@pytest.mark.parametrize(("met", "missed", "regressed"), [(300, 330, True), (300, 400, False)])
def test_capacity_fell_only_if_a_clearly_lower_rate_was_missed(met, missed, regressed):
    def search(met, missed):
        curve = [
            CapacityPoint(
                rate=rate, achieved_rps=rate, p95_ms=1, error_rate_pct=0, passed=rate == met
            )
            for rate in (met, missed)
        ]
        found = Capacity(max_rate=met, limiting_endpoint=None, reason="", curve=curve)
        return run_of(command="capacity", capacity=found)

    assert compare(search(400, 440), search(met, missed)).regressed is regressed


def test_different_settings_are_named():
    result = compare(service(1), service(1, settings={"concurrency": 50, "rate": 9}))
    assert result.warnings == ["The runs' settings differ: concurrency 1 and 50; rate unset and 9."]


def test_the_command_exits_1_on_a_regression_and_2_on_a_bad_tolerance():
    write_report(service(1), "a.json")
    write_report(service(2, factor=1.5), "b.json")
    slower = rubric("compare", "a.json", "b.json", "--markdown", "c.md")
    assert (slower.code, "GET /0: p50 rose from" in slower.out) == (1, True)
    assert "baseline: REGRESSION" in Path("c.md").read_text()
    assert rubric("compare", "b.json", "a.json").code == 0
    for share in ("0.6", "60%"):
        assert rubric("compare", "a.json", "b.json", "--tolerance", share).code == 0
    for bad in ("10", "-1", "nan"):
        result = rubric("compare", "a.json", "b.json", "--tolerance", bad)
        assert (result.code, "such as 0.1" in result.err) == (2, True)


@pytest.mark.parametrize(("status", "fixed"), [("PASSED", 1), ("UNREACHED", 0)])
def test_a_finding_is_not_fixed_where_a_step_before_it_no_longer_works(status, fixed):
    request = StoredTemplate(method="POST", target=["/a"])
    steps = [RecipeStep(endpoint=name, request=request) for name in ("POST /a", "GET /a")]
    before = fuzzed(with_fault("x", replay=Recipe(steps=steps)), tried="x", status="FAILED")
    after = fuzzed(tried="x")
    after.endpoints.append(endpoint("POST /a", latencies(5), status, reached=status == "PASSED"))
    result = compare(before, after)
    assert (len(result.fixed_findings), len(result.only_before)) == (fixed, 1 - fixed)
