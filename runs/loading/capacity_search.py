"""Finds the highest rate at which every endpoint meets its thresholds.

The rate doubles until a step fails, and then the gap is halved. No step asks for more than twice a
rate that the server has already carried. If the last step was refused or failed, a lower rate that
had passed is tried again: a login or a quota that ran out says nothing about capacity.
"""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from operator import attrgetter

import anyio

from ...core.breach import FEWEST_WITNESSES, plan_breaches
from ...core.figures import bottleneck, percent, success_pct
from ...core.plan import Plan
from ...core.progress import Stop
from ...core.run import Capacity, CapacityPoint
from ...core.tally import EndpointTally, Tally

_FIRST_RATE = 10.0
_LOWEST_RATE = 1.0
_PRECISION = 0.05
_USUAL_STEPS = 16
_STEP_SECONDS = (1.0, 30.0)
_KEPT_UP = 0.97  # of the requests that were due
_REST = 1.0  # seconds, in which an overloaded server or a limit for each second recovers
_MOST_CONTROLS = 3


@dataclass
class _Step:
    rate: float
    tally: Tally
    problem: str = ""  # empty when it passed
    endpoint: str | None = None
    certain: bool = True
    witnesses: int = FEWEST_WITNESSES  # the answers that missed a threshold, in all its tries
    refused: bool = False  # some threshold other than latency was missed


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
    first = plan.load.rate or max(_FIRST_RATE, len(plan.journeys or plan.endpoints))
    rate: float | None = min(first, max_rate or first)
    steps: dict[float, _Step] = {}
    tallies: list[Tally] = []
    ending = ""

    async def measure(rate: float) -> Tally:
        warmup = 0.0 if tallies else plan.load.warmup
        load = replace(plan.load, rate=rate, duration=seconds, requests=None, warmup=warmup)
        load = replace(load, stages=(), stop_on_breach=False)
        serial = plan.first_serial + sum(tally.serials_used for tally in tallies)
        tally = await run_step(replace(plan, load=load, first_serial=serial))
        tallies.append(tally)
        return tally

    last: _Step | None = None
    while rate is not None and not ending:
        tally = await measure(rate)
        if stop.requested or tally.client.lost_workers:
            ending = "it was interrupted" if stop.requested else "a worker was lost"
            break
        earlier, last = steps.get(rate), _judge(plan, rate, seconds, tally)
        steps[rate] = last
        last.witnesses += earlier.witnesses if earlier else 0
        if last.certain or (earlier and last.witnesses >= FEWEST_WITNESSES):  # else maybe chance
            rate = _next_rate(list(steps.values()), max_rate)
        kept_back = _REST + seconds if last.refused else 0.0  # for the control
        if rate is not None and tally.stopped:
            ending = tally.stopped
        elif rate is not None and time.monotonic() + seconds + kept_back > deadline:
            ending = "its time ran out; raise --duration"
    curve = sorted(steps.values(), key=lambda step: step.rate)
    best, limit = _bounds(curve)
    reason = _reason(best, limit, ending, plan)
    if best and last and last.refused and not (stop.requested or tallies[-1].stopped):
        lowest = min(step.rate for step in curve if not step.problem)
        control = await _control(plan, max(lowest, best.rate / 2), measure)
        if control and not stop.requested:
            best, limit = None, control
            reason = (
                f"At {control.rate:,g} {plan.unit} a second, a load that it had carried,"
                f" {control.problem}. So the rate is not the cause: the server changed during the"
                " search, or a login or a quota ran out."
            )
    chosen = best.tally if best else limit.tally if limit else tallies[-1]
    capacity = Capacity(
        max_rate=best.rate if best else None,
        limiting_endpoint=limit.endpoint if limit else None,
        reason=reason,
        curve=[_point(plan, step) for step in curve],
    )
    return capacity, chosen, [tally for tally in tallies if tally is not chosen]


async def _control(
    plan: Plan, rate: float, measure: Callable[[float], Awaitable[Tally]]
) -> _Step | None:
    """The step that shows that a rate which had passed is now refused, if it is."""
    witnesses = 0
    await anyio.sleep(_REST)
    for _ in range(_MOST_CONTROLS):
        tally = await measure(rate)
        step = _judge(plan, rate, tally.seconds, tally)
        if not step.refused:
            break
        witnesses += step.witnesses
        if witnesses >= FEWEST_WITNESSES:
            return step
    return None


def _judge(plan: Plan, rate: float, seconds: float, tally: Tally) -> _Step:
    if found := plan_breaches(plan, tally):
        worst = max(found, key=lambda b: (b.certain, b.excess, _p95(tally, b.endpoint)))
        return _Step(
            rate,
            tally,
            f"{worst.endpoint} had {worst.reason}",
            worst.endpoint,
            worst.certain,
            witnesses=max(1, sum(breach.bad for breach in found)),
            refused=not all(breach.slow for breach in found),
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
    rate = attrgetter("rate")
    return max(passed, key=rate, default=None), min(failed, key=rate, default=None)


def _next_rate(steps: list[_Step], max_rate: float | None) -> float | None:
    best, limit = _bounds(steps)
    if best and limit:
        middle = float(f"{(best.rate + limit.rate) / 2:.3g}")
        return middle if limit.rate - best.rate > max(_PRECISION * best.rate, 0.5) else None
    if best:
        return None if best.rate == max_rate else min(2 * best.rate, max_rate or 2 * best.rate)
    return max(limit.rate / 2, _LOWEST_RATE) if limit and limit.rate > _LOWEST_RATE else None


def _reason(best: _Step | None, limit: _Step | None, ending: str, plan: Plan) -> str:
    sentences = []
    if limit:
        sentences.append(f"At {limit.rate:,g} {plan.unit} a second, {limit.problem}.")
        sentences.append(bottleneck(limit.tally) or _held_back(best, limit, plan.load.concurrency))
    elif best:
        top = "" if ending else ", the most that --max-rate allows"
        sentences.append(f"Nothing gave way up to {best.rate:,g} {plan.unit} a second{top}.")
    if ending:
        sentences.append(f"The search ended early: {ending}.")
    return " ".join(filter(None, sentences))


def _held_back(best: _Step | None, limit: _Step, concurrency: int) -> str:
    """The limit is our own if requests queued while the server stayed as quick as before."""
    if not best or not limit.endpoint or not limit.tally.client.held_back:
        return ""
    before, after = (step.tally.endpoints.get(limit.endpoint) for step in (best, limit))
    if not before or not after or after.errors or limit.refused:
        return ""
    if (after.service.percentile(50) or 0.0) > 1.25 * (before.service.percentile(50) or 0.0):
        return ""
    return (
        f"The server answered as quickly as before, but the {concurrency} connections were busy:"
        " raise --concurrency to see whether it can take more."
    )


def _point(plan: Plan, step: _Step) -> CapacityPoint:
    tally = step.tally
    errors = sum(endpoint.errors for endpoint in tally.endpoints.values())
    served = tally.requests - sum(sum(c.unsuccessful.values()) for c in tally.endpoints.values())
    if plan.journeys:
        served = sum(counts.durations.count for counts in tally.journeys.values())
    return CapacityPoint(
        rate=step.rate,
        achieved_rps=round(served / tally.seconds, 1) if tally.seconds else 0.0,
        p95_ms=max((_p95(tally, name) for name in tally.endpoints), default=0.0) or None,
        error_rate_pct=percent(errors, tally.requests),
        passed=not step.problem,
        success_pct=success_pct(tally.endpoints.values()),
    )


def _p95(tally: Tally, endpoint: str) -> float:
    return tally.endpoints.get(endpoint, EndpointTally()).latency.percentile(95) or 0.0
