"""Thresholds beyond the p95, and the warning for an endpoint that slows down."""

import asyncio
import random
import time
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from rubric.core.tally import Course
from rubric.runs.checks.slows_over_time import _climb
from support.cli import rubric
from support.serving import serve
from support.tiny import Tiny
from support.watched import report_of


def stalling(every, seconds=0.6):
    """`/a` stalls now and then, and `/b` never does."""
    api, turns = Tiny(), count(1)

    @api.route("GET /a")
    async def a(call):
        await asyncio.sleep(seconds * (next(turns) % every == 0))
        return 200, {}

    api.route("GET /b")(lambda call: (200, {}))
    return api


def statuses(report):
    return [it["status"] for it in report["endpoints"]]


@pytest.mark.parametrize(
    ("threshold", "expected"),
    [
        ("p99<500", ["DEGRADED", "PASSED"]),
        ("p(90) < 0.5s", ["PASSED", "PASSED"]),
        ("max<500", ["DEGRADED", "PASSED"]),
        ("GET /a: mean<10", ["DEGRADED", "PASSED"]),
        ("GET /b: rps>1000000", ["PASSED", "DEGRADED"]),
    ],
)
def test_a_threshold_is_judged_for_each_endpoint_or_for_the_one_that_it_names(threshold, expected):
    with serve(stalling(33)) as url:
        report = report_of("run", url, "--requests", 400, "--threshold", threshold)
    assert statuses(report) == expected
    assert report.result.code == ("DEGRADED" in expected)


def test_a_rate_with_no_name_is_of_the_whole_run():
    with serve(stalling(10**6)) as url:
        flags = "--rate", 100, "--requests", 60
        met = report_of("run", url, *flags, "--threshold", "rps>70")
        missed = report_of("run", url, *flags, "--threshold", "rps>200")
    assert (met["reasons"], statuses(missed)) == ([], ["PASSED", "PASSED"])
    assert "against rps>200" in missed["reasons"][0]


def test_a_flag_wins_over_the_file_and_a_p95_takes_the_place_of_the_default():
    Path("rubric.toml").write_text(
        'threshold = ["p95<900", "max<1"]\n[endpoints."GET /b"]\nthresholds = "p99.9<50000"'
    )
    with serve(stalling(10**6)) as url:
        result = rubric(
            "run", url, "--threshold", "max<40000", "--requests", 40, "--output", "r.json"
        )
    assert result.code == 0, result.text
    assert "p95 up to 900 ms" in result.text
    assert "p99.9<50000 was judged on the slowest of fewer than 1,000" in result.text


def test_a_threshold_for_an_endpoint_that_was_not_tested_is_not_met():
    api = stalling(10**6)
    api.route("GET /c")(lambda call: (403, {}))
    with serve(api) as url:
        report = report_of("run", url, "--threshold", "GET /c: p99<500")
    assert report["reasons"] == ["a threshold is set for GET /c, which was not tested"]
    with serve(api) as url:
        left_out = report_of("run", url, "--threshold", "GET /c: p99<500", "--exclude", "/c")
    assert left_out["reasons"] == report["reasons"]


def test_stop_on_breach_and_capacity_honour_them():
    with serve(stalling(2, 0.2)) as url:
        flags = "--threshold", "p99<100"
        stopped = report_of("run", url, *flags, "--duration", "60s", "--stop-on-breach")
        search = report_of("capacity", url, *flags, "--duration", "3s", "--max-rate", 80)
    assert "against p99<100" in stopped["reasons"][0]
    assert stopped["summary"]["duration_seconds"] < 50
    assert "against p99<100" in search["capacity"]["reason"]


def test_compare_fails_on_a_threshold_that_only_the_later_run_misses():
    for name, every in (("a.json", 10**6), ("b.json", 50)):
        with serve(stalling(every)) as url:
            report_of("run", url, "--requests", 200, "--threshold", "max<500", output=name)
    flags = "--tolerance", 1
    stored = rubric("compare", "a.json", "b.json", *flags)
    assert (stored.code, "against max<500" in stored.text) == (1, True)
    lifted = rubric("compare", "a.json", "b.json", *flags, "--threshold", "max<50000")
    assert "against max" not in lifted.text


@pytest.mark.parametrize("text", ["p99>500", "p101<5", "rps<5", "p99", "fast", "nobody: p99<5"])
def test_a_bad_threshold_is_refused_with_its_line(text):
    Path("rubric.toml").write_text(f'\nthreshold = ["{text}"]')
    result = rubric("run", "http://127.0.0.1:9")
    assert (result.code, "rubric.toml, line 2" in result.text) == (2, True)


def test_an_endpoint_that_slows_down_is_named_unless_its_answers_grow():
    api, clock = Tiny(), SimpleNamespace(began=time.monotonic())

    async def climb(rows):
        age = time.monotonic() - clock.began
        await asyncio.sleep(0.01 + 0.02 * age)
        return 200, {"text": "x" * int(rows * age)}

    api.route("GET /leaks")(lambda call: climb(0))
    api.route("GET /steady")(lambda call: (200, {}))
    with serve(api) as url:
        report = report_of("run", url, "--duration", "6s", "--concurrency", 8)
        replayed = rubric("replay", report.path, report["findings"][0]["id"])
    assert report.kinds("warning", "error") == [("slows_over_time", "GET /leaks")]
    assert "only a load shows it" in replayed.text


def course(latency, size=lambda second: 100):
    chance, made = random.Random(1), Course()
    for tick in range(240):
        made.add(tick / 4, latency(tick / 4) * chance.lognormvariate(0, 0.2), size(tick / 4))
    return made


def test_only_a_steady_climb_counts():
    assert not _climb(course(lambda second: 0.01 + second / 1000)).answers_grew
    assert _climb(course(lambda second: 0.01 + second / 1000, lambda s: 100 * s)).answers_grew
    assert _climb(course(lambda second: 0.01)) is None
    assert _climb(course(lambda second: 0.01 if second < 30 else 0.1)) is None
    assert _climb(course(lambda second: 0.01 * min(1 + second, 10))) is None
