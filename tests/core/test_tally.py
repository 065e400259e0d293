"""Histograms, merging, samples and the contract check."""

import copy
import math
import pickle
import random

import pytest
from hdrh.histogram import HdrHistogram

from rubric.core import figures as measure
from rubric.core.case import Tier
from rubric.core.contract import Contract, ContractCheck
from rubric.core.exchange import Exchange, Failure, Request
from rubric.core.histogram import HIGHEST_MICROS, Histogram
from rubric.core.operation import Operation, Response
from rubric.core.samples import Sample, SampleSet
from rubric.core.tally import Tally

GET = Request("GET", "/")


@pytest.mark.parametrize("size", [1, 2, 20, 255, 1000, 20_000])
def test_percentiles_match_an_exact_calculation_and_the_encoded_form(size):
    rng = random.Random(size)
    values = [rng.lognormvariate(-4, 2) for _ in range(size)]
    histogram, other = Histogram(), Histogram()
    for value in values:
        rng.choice([histogram, other]).record(value)
    histogram.merge(pickle.loads(pickle.dumps(other)))
    decoded = HdrHistogram.decode(histogram.encode())
    assert decoded.get_total_count() == histogram.count == size
    for percent in (50, 95, 99, 100):
        exact = sorted(values)[max(1, math.floor(percent * size / 100 + 0.5)) - 1] * 1000
        assert histogram.percentile(percent) == pytest.approx(exact, rel=0.001, abs=0.001)
        assert histogram.percentile(percent) == decoded.get_value_at_percentile(percent) / 1000
    above = [sum(value > limit for value in values) for limit in (0.2002, 0.2)]
    assert above[0] <= histogram.count_above(200) <= above[1]


def test_values_out_of_range_are_counted():
    histogram = Histogram()
    assert histogram.percentile(95) is None
    histogram.extend([-1.0, 1e6])
    assert histogram.percentile(50) == 0
    assert histogram.percentile(100) == pytest.approx(HIGHEST_MICROS / 1000, rel=0.001)
    assert HdrHistogram.decode(histogram.encode()).get_total_count() == 2


def figures(tally):
    endpoints = [measure.endpoint_figures(tally, name) for name in "ab"]
    return endpoints, measure.summary_figures(tally), measure.series(tally)


def test_merging_is_associative_and_equals_counting_in_one_place():
    rng, parts, whole = random.Random(1), [Tally(seconds=3) for _ in range(3)], Tally(seconds=3)
    for _ in range(3000):
        outcome = rng.choice([200, 302, 404, 500, Failure.TIMEOUT, Failure.DROPPED])
        item = rng.choice("ab"), rng.choice(list(Tier)), outcome, [rng.random()], rng.randrange(3)
        rng.choice(parts).add(*item, success=outcome == 200)
        whole.add(*item, success=outcome == 200)
    a, b, c = parts
    left = copy.deepcopy(a).merge(b).merge(c)
    right = copy.deepcopy(a).merge(copy.deepcopy(b).merge(c))
    assert figures(left) == figures(right) == figures(whole)


def test_percentiles_are_of_successes_unless_no_request_was_meant_to_succeed():
    tally = Tally()
    tally.record("a", Tier.MALFORMED, Exchange(GET, 422, due=5.0, done=5.001), success=False)
    assert measure.endpoint_figures(tally, "a")["p50_ms"] == pytest.approx(1, abs=0.01)
    timeout = Exchange(GET, failure=Failure.TIMEOUT, due=5.0, done=7.0)
    tally.record("a", Tier.HAPPY, timeout, success=False)
    tally.record("a", Tier.MALFORMED, Exchange(GET, failure=Failure.UNSENT), success=False)
    result = measure.endpoint_figures(tally, "a")
    assert result["p50_ms"] is None
    assert (result["requests"], result["error_rate_pct"], result["rps"]) == (2, 50, 1)
    assert [second.requests for second in measure.series(tally)] == [1, 0, 1]
    assert (tally.unsent_requests, tally.endpoints["a"].valid_ok) == (1, 0)
    tally.record("a", Tier.HAPPY, Exchange(GET, 200, due=5.0, done=5.03), success=True)
    assert measure.endpoint_figures(tally, "a")["max_ms"] == pytest.approx(30, rel=0.01)


def test_a_long_run_keeps_only_the_percentiles_of_old_seconds():
    tally = Tally()
    for second in range(500):
        tally.add("a", Tier.HAPPY, 200, [0.001, 0.002], second, success=True)
    assert sum(moment.latency is not None for moment in tally.by_second.values()) < 30
    assert {(s.requests, s.p50_ms, s.p95_ms) for s in measure.series(tally)} == {(2, 1, 2)}


def test_one_error_in_a_million_is_not_rounded_away():
    assert [measure.percent(n, 10**6) for n in (0, 1, 10**6 - 1, 10**6)] == [0, 0.01, 99.99, 100]


def test_samples_are_bounded_and_errors_are_never_crowded_out():
    samples = SampleSet()
    for status in (200, 500):
        for step in range(10_000):
            samples.add(Sample("a", step, Exchange(GET, status, body=bytes(4096))))
    samples.add(Sample("b", 0, Exchange(GET, 503, body=bytes(4096))))
    assert len(list(samples)) < 4000
    assert sum(sample.count for sample in samples if sample.exchange.status >= 500) == 10_001


def test_the_bottleneck_is_named_only_when_it_matters():
    tally = Tally(seconds=5)
    tally.add("a", Tier.HAPPY, 200, [0.05], 0, success=True)
    tally.client.loop_lag.extend([0.002] * 100)
    tally.client.cpu_share = 0.5
    assert measure.client_health(tally).bottleneck == ""
    tally.client.loop_lag.extend([0.03] * 10)
    assert "event loop ran 30 ms late" in measure.client_health(tally).bottleneck
    tally.client.cpu_share = 0.97
    assert "97% of a core" in measure.client_health(tally).bottleneck


ITEMS = {"type": "array", "items": {"$ref": "#/$defs/Item"}}
DEFS = {"Item": {"type": "object", "properties": {"id": {"type": "integer"}}}}
CONTRACT = Contract(
    {
        "200": {"application/json; charset=utf-8": ITEMS, "text/*": {"type": "string"}},
        "201": {"application/json": {"title": "Anything"}},
        "204": {"application/json": ITEMS},
        "4XX": {"application/json": ITEMS},
        "500": {"application/json": ITEMS},
    },
    DEFS,
)


@pytest.mark.parametrize(
    ("status", "content_type", "body", "kind"),
    [
        (200, "application/json", b'[{"id": 1}]', None),
        (200, "Application/JSON;charset=UTF-8", b'[{"id": 1}, {"id": "x"}]', "type [*].id"),
        (200, "application/json", b"\xef\xbb\xbf[]", None),
        (200, "application/json", b'[{"id": NaN}]', "json "),
        (200, "application/json", b'["\xff"]', "json "),
        (200, "application/json", b"", "json "),
        (200, "application/json", b'[{"name": "\\ud800"}]', None),
        (200, "application/json", b'[{"a":' + b"[" * 5000 + b"]" * 5000 + b"}]", None),
        (200, "text/csv", b"a,b", None),
        (200, "image/png", b"", "content-type "),
        (201, "text/html", b"<p>", None),
        (204, "application/json", b"", None),
        (404, "application/problem+json", b"{}", "type "),
        (500, "text/plain", b"Internal Server Error", None),
        (302, "application/json", b"{}", None),
    ],
    ids=range(15),
)
def test_the_contract_check(status, content_type, body, kind):
    miss = ContractCheck(CONTRACT).miss(status, content_type, body)
    assert (miss and miss.kind) == kind


def test_an_answer_to_head_has_no_body_to_check():
    operation = Operation("HEAD", "/", responses={"200": Response({"application/json": ITEMS})})
    assert ContractCheck(Contract.of(operation, DEFS)).miss(200, "application/json", b"") is None
