"""Finds the highest rate at which every endpoint meets its thresholds.

The rate doubles until a step fails, and then the gap is halved. No step asks for more than twice a
rate that the server has already carried.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from ..core.plan import Plan
from ..core.progress import Stop
from ..core.run import Capacity, CapacityPoint
from ..core.tally import Tally
from ..engine.breach import find_breach
from .measure import bottleneck, percent

_FIRST_RATE = 10.0
_LOWEST_RATE = 1.0
_PRECISION = 0.05
_USUAL_STEPS = 16
_STEP_SECONDS = (1.0, 30.0)
_KEPT_UP = 0.97  # of the requests that were due


@dataclass
class _Step:
    rate: float
    tally: Tally
    problem: str = ""  # empty when it passed
    endpoint: str | None = None
    certain: bool = True


async def search_capacity(
    plan: Plan,
    run_step: Callable[[Plan], Awaitable[Tally]],
    max_rate: float | None,
    seconds_budget: float,
    stop: Stop,
) -> tuple[Capacity, Tally, list[Tally]]:
    """Also returns the tally of the best step (the lowest, if none passed), and all the others."""
    deadline = time.monotonic() + seconds_budget
    shortest, longest = _STEP_SECONDS
    seconds = min(max(seconds_budget / _USUAL_STEPS, shortest), longest, seconds_budget)
    first = plan.load.rate or max(_FIRST_RATE, len(plan.endpoints))
    rate: float | None = min(first, max_rate or first)
    steps: dict[float, _Step] = {}
    tallies: list[Tally] = []
    ending = ""
    while rate is not None and not ending:
        warmup = 0.0 if tallies else plan.load.warmup
        load = replace(plan.load, rate=rate, duration=seconds, requests=None, warmup=warmup)
        load = replace(load, stages=(), stop_on_breach=False)
        serial = plan.first_serial + sum(tally.serials_used for tally in tallies)
        tally = await run_step(replace(plan, load=load, first_serial=serial))
        tallies.append(tally)
        if stop.requested or tally.client.lost_workers:
            ending = "it was interrupted" if stop.requested else "a worker was lost"
            break
        again, steps[rate] = rate in steps, _judge(plan, rate, seconds, tally)
        if steps[rate].certain or again:  # one slow answer among few may be chance
            rate = _next_rate(list(steps.values()), max_rate)
        if rate is not None and tally.stopped:
            ending = tally.stopped
        elif rate is not None and time.monotonic() + seconds > deadline:
            ending = "its time ran out; raise --duration"
    curve = sorted(steps.values(), key=lambda step: step.rate)
    best, limit = _bounds(curve)
    chosen = best.tally if best else limit.tally if limit else tallies[-1]
    capacity = Capacity(
        max_rate=best.rate if best else None,
        limiting_endpoint=limit.endpoint if limit else None,
        reason=_reason(best, limit, ending, plan.load.concurrency),
        curve=[_point(step) for step in curve],
    )
    return capacity, chosen, [tally for tally in tallies if tally is not chosen]


def _judge(plan: Plan, rate: float, seconds: float, tally: Tally) -> _Step:
    breaches = [
        breach
        for limits in plan.endpoints
        if (counts := tally.endpoints.get(limits.endpoint))
        and (breach := find_breach(limits, counts))
    ]
    if breaches:
        worst = max(breaches, key=lambda b: (b.certain, b.excess, _p95(tally, b.endpoint)))
        return _Step(
            rate, tally, f"{worst.endpoint} had {worst.reason}", worst.endpoint, worst.certain
        )
    if tally.stopped:
        return _Step(rate, tally, tally.stopped)
    # A short step can end before a queue that is growing has breached anything.
    due = tally.requests + tally.unsent_requests
    if tally.requests * seconds < _KEPT_UP * due * tally.seconds:
        slowest = max(tally.endpoints, key=lambda name: _p95(tally, name), default=None)
        problem = f"only {tally.requests / tally.seconds:,.0f} a second were answered"
        return _Step(rate, tally, problem, slowest, certain=bool(tally.unsent_requests))
    growth, name = max(((c.trend.growth, n) for n, c in tally.endpoints.items()), default=(0, ""))
    if growth > 1 - _KEPT_UP:
        problem = f"{name} fell behind, by {growth * 1000:,.0f} ms more each second"
        return _Step(rate, tally, problem, name, certain=False)
    return _Step(rate, tally)


def _bounds(steps: list[_Step]) -> tuple[_Step | None, _Step | None]:
    """The highest step that passed and the lowest that failed."""
    passed, failed = [s for s in steps if not s.problem], [s for s in steps if s.problem]
    return max(passed, key=_rate, default=None), min(failed, key=_rate, default=None)


def _next_rate(steps: list[_Step], max_rate: float | None) -> float | None:
    best, limit = _bounds(steps)
    if best and limit:
        middle = float(f"{(best.rate + limit.rate) / 2:.3g}")
        return middle if limit.rate - best.rate > max(_PRECISION * best.rate, 0.5) else None
    if best:
        return None if best.rate == max_rate else min(2 * best.rate, max_rate or 2 * best.rate)
    return max(limit.rate / 2, _LOWEST_RATE) if limit and limit.rate > _LOWEST_RATE else None


def _reason(best: _Step | None, limit: _Step | None, ending: str, concurrency: int) -> str:
    sentences = []
    if limit:
        sentences.append(f"At {limit.rate:,g} requests a second, {limit.problem}.")
        sentences.append(bottleneck(limit.tally) or _held_back(best, limit, concurrency))
    elif best:
        top = "" if ending else ", the most that --max-rate allows"
        sentences.append(f"Nothing gave way up to {best.rate:,g} requests a second{top}.")
    if ending:
        sentences.append(f"The search ended early: {ending}.")
    return " ".join(filter(None, sentences))


def _held_back(best: _Step | None, limit: _Step, concurrency: int) -> str:
    """The limit is our own if requests queued while the server stayed as quick as before."""
    if not best or not limit.endpoint or not limit.tally.client.held_back:
        return ""
    before, after = (step.tally.endpoints.get(limit.endpoint) for step in (best, limit))
    if not before or not after or after.errors:
        return ""
    if (after.service.percentile(50) or 0.0) > 1.25 * (before.service.percentile(50) or 0.0):
        return ""
    return (
        f"The server answered as quickly as before, but the {concurrency} connections were busy:"
        " raise --concurrency to see whether it can take more."
    )


def _point(step: _Step) -> CapacityPoint:
    tally = step.tally
    errors = sum(endpoint.errors for endpoint in tally.endpoints.values())
    return CapacityPoint(
        rate=step.rate,
        achieved_rps=round(tally.requests / tally.seconds, 1) if tally.seconds else 0.0,
        p95_ms=max((_p95(tally, name) for name in tally.endpoints), default=None),
        error_rate_pct=percent(errors, tally.requests),
        passed=not step.problem,
    )


def _rate(step: _Step) -> float:
    return step.rate


def _p95(tally: Tally, endpoint: str) -> float:
    return tally.endpoints[endpoint].latency.percentile(95) or 0.0
