"""Load shapes: the pure schedules exactly, and the real thing where only it can show a fault."""

import asyncio
import itertools
import random
import statistics
import time
from collections import Counter
from dataclasses import replace

import pytest

from rubric.core import figures
from rubric.core.case import Tier
from rubric.core.plan import EndpointPlan, Stage
from rubric.engine.load.pacing import Profile, arrivals
from rubric.engine.load.spread import order, quotas
from support.plans import plan, run, sent, step
from support.raw_server import after, raw_server, response

URL = "http://api.invalid"


def schedule(endpoints, total, shards=1, take=None):
    """For each shard, the (endpoint, tier, step) of its requests."""
    jobs = [[(e.endpoint, s.tier, n) for n, s in enumerate(e.steps)] for e in endpoints]
    plans = [replace(plan(URL, *endpoints), shard=n, shards=shards) for n in range(shards)]
    return [list(itertools.islice(order(part, jobs, total), take)) for part in plans]


def endpoint(name, sizes=(1, 0, 0), weight=1.0):
    steps = [step("/", tier) for tier, size in zip(Tier, sizes, strict=True) for _ in range(size)]
    return EndpointPlan(str(name), tuple(steps), weight=weight)


def uneven(counts, keys):
    return max(counts[key] for key in keys) - min(counts[key] for key in keys)


@pytest.mark.parametrize("seed", range(60))
def test_a_budget_is_spread_exactly_however_many_shards_share_it(seed):
    rng = random.Random(seed)
    sizes = [[rng.randint(1, 17) for _ in Tier] for _ in range(rng.randint(1, 12))]
    endpoints = [endpoint(n, size) for n, size in enumerate(sizes)]
    total = rng.choice([rng.randint(1, 15), rng.randint(1, 900)])
    parts = schedule(endpoints, total, shards=rng.randint(2, 7))
    [whole] = schedule(endpoints, total)
    assert Counter(itertools.chain(*parts)) == Counter(whole) and len(whole) == total
    assert max(map(len, parts)) - min(map(len, parts)) <= 1
    assert uneven(Counter(name for name, _, _ in whole), [e.endpoint for e in endpoints]) <= 1
    assert uneven(Counter(tier for _, tier, _ in whole), Tier) <= 1
    for each in endpoints:
        own = [job for job in whole if job[0] == each.endpoint]
        assert uneven(Counter(tier for _, tier, _ in own), Tier) <= 1
        for tier in Tier:
            steps = [n for n, s in enumerate(each.steps) if s.tier == tier]
            assert uneven(Counter(n for _, _, n in own), steps) <= 1
    first = whole[: len(endpoints)]
    assert len({name for name, _, _ in first}) == len(first)


@pytest.mark.parametrize(
    ("weights", "total", "expected"),
    [
        ([3, 1], 100, [75, 25]),
        ([1000, 1, 1], 10, [8, 1, 1]),
        ([1, 5, 0, 2], 2, [0, 1, 0, 1]),
        ([0.1, 0.1, 0.1], 100, [34, 33, 33]),
    ],
)
def test_weights_share_a_budget_and_nobody_is_left_out(weights, total, expected):
    assert quotas(weights, total) == expected


def test_every_shard_keeps_the_weighted_mix_throughout():
    endpoints = [
        endpoint("a", weight=3),
        endpoint("b"),
        endpoint("c", weight=0),
        endpoint("d", [0] * 3),
    ]
    for part in schedule(endpoints, None, shards=2, take=400):
        for start in range(0, 400, 40):
            counts = Counter(name for name, _, _ in part[start : start + 40])
            assert counts.keys() == {"a", "b"} and abs(counts["a"] - 30) <= 1


def due_times(seconds, shard=0, shards=1, **load):
    part = replace(plan(URL, **load), shard=shard, shards=shards)
    times = arrivals(part, Profile.of_rate(part.load))
    return list(itertools.takewhile(lambda due: due < seconds, times))


def test_shards_take_turns_at_a_constant_rate():
    parts = [due_times(2, shard, 3, rate=5000.0) for shard in range(3)]
    assert sorted(itertools.chain(*parts)) == pytest.approx([n / 5000 for n in range(10_000)])


def test_stages_ramp_hold_pause_and_end():
    stages = Stage(2, 100), Stage(1, 100), Stage(0, 0), Stage(1, 0), Stage(0, 40), Stage(1, 0)
    per_second = Counter(int(due) for due in due_times(99, stages=stages))
    assert per_second == {0: 25, 1: 75, 2: 100, 4: 20}
    assert [Profile(stages).level(t) for t in (1, 2.5, 3.5, 4.5, 9)] == [50, 100, 0, 20, 0]
    assert Profile(stages).total(4.5) == 215


def test_poisson_gaps_are_exponential_and_seeded():
    load = {"rate": 1000.0, "arrival": "poisson"}
    times = sorted(due_times(20, 0, 2, **load) + due_times(20, 1, 2, **load))
    gaps = [later - earlier for earlier, later in itertools.pairwise(times)]
    assert statistics.mean(gaps) == pytest.approx(0.001, rel=0.03)
    assert statistics.stdev(gaps) == pytest.approx(0.001, rel=0.05)
    assert due_times(1, **load) == due_times(1, **load)


def test_a_rate_finer_than_the_timers_sends_what_is_due_and_no_more():
    with raw_server() as server:
        tally = run(plan(server.url, rate=2500.0, duration=1.0, concurrency=200))
    assert tally.requests + tally.unsent_requests == 2500
    assert server.count == tally.requests
    assert server.seen[-1].at - server.seen[0].at > 0.5


def test_a_stall_at_a_fixed_rate_shows_in_p95():
    def handler(seen):
        if server.count == 50:
            time.sleep(1)  # the whole server, not only this request
        return response()

    with raw_server(handler) as server:
        tally = run(plan(server.url, rate=100.0, requests=200, concurrency=2))
    shown = figures.endpoint_figures(tally, "GET /")
    assert shown["requests"] == 200
    assert shown["p95_ms"] > 800 > shown["service_p95_ms"]


def test_requests_that_could_not_be_sent_are_counted():
    with raw_server(after(0.1)) as server:
        tally = run(plan(server.url, rate=100.0, duration=0.5, concurrency=1))
    assert server.count == tally.requests < 10
    assert figures.summary_figures(tally)["unsent_requests"] == 50 - tally.requests
    assert "raise --concurrency" in figures.load_warnings(tally)[0]


def test_a_rate_beyond_this_machine_ends_on_time_and_says_so():
    with raw_server() as server:
        tally = run(plan(server.url, rate=20_000_000.0, duration=0.6))
    assert tally.requests + tally.unsent_requests == pytest.approx(12_000_000, abs=1)
    assert "Rubric was the bottleneck" in figures.client_health(tally).bottleneck


@pytest.mark.parametrize("load", [{}, {"rate": 100.0}])
def test_warm_up_is_not_measured(load):
    def cold_at_first(seen):
        return response(503 if server.count <= 3 else 200)

    with raw_server(cold_at_first) as server:
        tally = run(plan(server.url, requests=20, warmup=1.0, concurrency=2, **load))
    assert tally.endpoints["GET /"].statuses == {200: 20}
    assert server.count == sent(tally)


def test_concurrency_stages():
    levels = []

    async def handler(seen):
        levels.append(server.in_flight)
        await asyncio.sleep(0.02)
        return response()

    stages = Stage(0, 1), Stage(0.5, 1), Stage(0, 6), Stage(0.5, 6), Stage(0, 1), Stage(0.7, 1)
    with raw_server(handler) as server:
        tally = run(plan(server.url, stages=stages, staged="concurrency"))
    assert (levels[:3], max(levels), levels[-2:]) == ([1] * 3, 6, [1] * 2)
    assert tally.seconds == pytest.approx(1.7)
    assert [second.second for second in figures.series(tally)][:2] == [0, 1]
