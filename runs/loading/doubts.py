"""Measures further where a threshold was missed by so few answers that it may be chance."""

import math
import time
from dataclasses import replace

from ...core.breach import FEWEST_WITNESSES, Breach, breaches
from ...core.plan import EndpointPlan, Load
from ...core.tally import Tally
from .timed import Timed

_SIZES = (5, 20, 60, 200)  # a sample grows to each in turn, and at the last its figures stand
_LARGEST = 5_000  # for a threshold so tight that two answers in 200 miss it
_SECONDS = 30.0


async def measure_further(timed: Timed, tally: Tally) -> int:
    """Adds what it measures to `tally`, and returns the number of those requests."""
    context, plan = timed.context, timed.plan
    before, deadline = tally.requests, time.monotonic() + _SECONDS
    rates = {name: c.requests / (tally.seconds or 1) for name, c in tally.endpoints.items()}
    while not tally.stopped and not context.client.halted and time.monotonic() < deadline:
        wanted = {
            endpoint.endpoint: count
            for endpoint in plan.endpoints
            if (count := _wanted(endpoint, tally, endpoint.endpoint in context.known.reached))
        }
        if not wanted:
            break
        endpoints = tuple(
            replace(endpoint, weight=wanted[endpoint.endpoint])
            for endpoint in plan.endpoints
            if endpoint.endpoint in wanted
        )
        load = Load(
            requests=sum(wanted.values()),
            duration=deadline - time.monotonic(),
            concurrency=plan.load.concurrency,
            rate=sum(rates[name] for name in wanted) if plan.load.paced else None,
            arrival=plan.load.arrival,
        )
        further = await timed.run(
            replace(plan, endpoints=endpoints, load=load), "measuring further"
        )
        further.unsent_requests = 0  # the user did not ask for them
        tally.append(further)
        if not further.requests:
            break
    return tally.requests - before


def _wanted(endpoint: EndpointPlan, tally: Tally, reached: bool) -> int:
    """How many more requests the endpoint should get."""
    counts = tally.endpoints.get(endpoint.endpoint)
    if counts is None:
        return 0
    found = breaches(endpoint, counts)
    if not reached and not counts.successes:  # it has no latency to judge
        found = [breach for breach in found if not breach.slow]
    if not found or any(breach.beyond_chance for breach in found):
        return 0
    # A sample may be a part of the endpoint's requests: its happy ones, or its successes.
    return min(_LARGEST, max(math.ceil(_lacking(b) * counts.requests / b.total) for b in found))


def _lacking(breach: Breach) -> int:
    size = next((size for size in _SIZES if size > breach.total), 0)
    if not size and breach.bad < FEWEST_WITNESSES:
        size = min(math.ceil(breach.bad / breach.allowed), _LARGEST)
    return max(0, size - breach.total)
