"""The search against a model of a server, and once against a real one."""

import asyncio

import anyio
import pytest

from rubric.core.case import Tier
from rubric.core.progress import Stop
from rubric.core.tally import Tally
from rubric.engine.execute import execute
from rubric.runs.loading.capacity_search import search_capacity
from support.plans import get, plan
from support.raw_server import by_path, raw_server, response

pytestmark = pytest.mark.usefixtures("no_rest")
PLAN = plan("http://api.invalid", get("/strong"), get("/weak"))


@pytest.fixture
def no_rest(monkeypatch):
    monkeypatch.setattr("rubric.runs.loading.capacity_search._REST", 0)


def search(spoil, max_rate=None, stop=None):
    """`spoil(tally, rate, steps so far)` adds the bad news to a step in which all went well."""
    plans = []

    async def run_step(step):
        plans.append(step)
        tally = Tally(seconds=step.load.duration, serials_used=10)
        for name in ("GET /strong", "GET /weak"):
            tally.add(name, Tier.HAPPY, 200, [0.01] * 100, 0, success=True).service.extend(
                [0.01] * 100
            )
        spoil(tally, step.load.rate, len(plans))
        return tally

    return *anyio.run(search_capacity, PLAN, run_step, max_rate, 60, stop or Stop()), plans


def gives_way_above(limit, outcome=200, latency=0.9):
    def spoil(tally, rate, _):
        if rate > limit:
            tally.add("GET /weak", Tier.HAPPY, outcome, [latency] * 50, 0, success=outcome == 200)

    return spoil


@pytest.mark.parametrize("limit", [3, 10, 137, 5200])
@pytest.mark.parametrize(("fault", "words"), [((), "a p95 of 900"), ((503, 0.01), "an error rate")])
def test_it_finds_the_limit_and_the_endpoint(limit, fault, words):
    capacity, best, others, plans = search(gives_way_above(limit, *fault))
    assert min(0.95 * limit, limit - 0.5) <= capacity.max_rate <= limit
    assert capacity.limiting_endpoint == "GET /weak" and words in capacity.reason
    assert [point.passed for point in capacity.curve] == [p.rate <= limit for p in capacity.curve]
    assert max(step.load.rate for step in plans) <= max(10, 2 * limit)
    assert [step.first_serial for step in plans] == [10 * n for n in range(len(plans))]
    assert best.requests == 200 and len(others) == len(plans) - 1


@pytest.mark.parametrize(
    ("latencies", "most"),
    [((0.02, 0.06, 0.1, 0.14, 0.18), 40), ((0.02, 0.02, 0.1, 0.02, 0.18), 160)],
)
def test_a_queue_that_grows_fails_a_step_before_it_breaches_but_noise_does_not(latencies, most):
    def spoil(tally, rate, _):
        for quarter, latency in enumerate(latencies if rate > 40 else ()):
            tally.endpoints["GET /weak"].trend.add(quarter / 4, latency)

    capacity, *_ = search(spoil, max_rate=160)
    assert capacity.max_rate == most
    assert ("GET /weak fell behind, by 160 ms" in capacity.reason) == (most == 40)


def test_no_rate_is_good_enough():
    capacity, *_ = search(gives_way_above(0))
    assert (capacity.max_rate, capacity.curve[0].rate) == (None, 1)


def test_it_stops_at_the_highest_rate_allowed():
    capacity, *_ = search(gives_way_above(1000), max_rate=50)
    assert (capacity.max_rate, capacity.limiting_endpoint) == (50, None)
    assert "--max-rate" in capacity.reason


def test_a_miss_that_may_be_chance_is_tried_again():
    def spoil(tally, rate, steps):
        if steps == 2:
            tally.add("GET /weak", Tier.HAPPY, 200, [0.9] * 7, 0, success=True)

    capacity, _, _, plans = search(spoil, max_rate=40)
    assert [step.load.rate for step in plans] == [10, 20, 20, 40]
    assert capacity.max_rate == 40


def test_a_rate_that_was_not_delivered_does_not_pass_and_the_cap_is_named():
    def spoil(tally, rate, _):
        if rate > 100:
            tally.unsent_requests = tally.client.held_back = 40

    capacity, *_ = search(spoil)
    assert 95 <= capacity.max_rate <= 100 and "raise --concurrency" in capacity.reason


def test_an_interrupted_step_is_not_judged():
    stop = Stop()
    capacity, _, others, _ = search(lambda t, r, n: setattr(stop, "requested", n == 3), stop=stop)
    assert (capacity.max_rate, len(capacity.curve), len(others)) == (20, 2, 2)
    assert "interrupted" in capacity.reason


@pytest.mark.slow
def test_a_real_server_that_serves_one_at_a_time():
    lock = asyncio.Lock()

    async def weak(seen):
        async with lock:
            await asyncio.sleep(0.1)
        return response()

    with raw_server(by_path(weak=weak)) as server:
        load = plan(server.url, get("/strong", p95_ms=700), get("/weak", p95_ms=700), rate=15.0)
        capacity, best, others = anyio.run(search_capacity, load, execute, 60, 16, Stop())
    assert capacity.limiting_endpoint == "GET /weak" and capacity.max_rate < 45
    assert server.count == sum(tally.requests for tally in [best, *others])
