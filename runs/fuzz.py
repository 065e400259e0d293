"""`rubric fuzz`: spend a time budget on reaching operations and finding their faults."""

import math
import time
from functools import partial

from ..core.case import Tier
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from ..core.text import counted, duration
from .checks import run_checks
from .context import open_context
from .fuzzing.loop import Fuzzer
from .results.record import record
from .results.verdicts import Measured
from .schedule import run_trials
from .set_up import set_up

_SET_UP_SHARE, _PROBE_SHARE, _RACE_SHARE = 0.8, 0.1, 0.05
_CHECK_SHARE = 0.4  # of what set-up leaves; more would cost a slow server's crashes
_TRIALS_PART = 0.8  # of that; races get the rest, and what the trials leave
_BUDGET_PER_SET_UP = 4  # a budget that leaves most of its time for fuzzing
_LEAST_SECONDS = 2.0  # for a phase: checking a deleted row takes a pause


async def run_fuzz(options: Options, watcher: Watcher, stop: Stop) -> Run:
    budget = options.load.duration or 60.0
    end = time.monotonic() + budget
    async with open_context(options, watcher, stop) as context:
        nodes, fuzzer = context.scope.tested, Fuzzer(context, end, budget)

        def share(part: float) -> float:
            return min(max(part * budget, _LEAST_SECONDS), end - time.monotonic())

        await set_up(context, nodes, tuple(Tier), share(_SET_UP_SHARE), signs_up=True)
        set_up_seconds = budget - (end - time.monotonic())
        context.client.watchers += [fuzzer, fuzzer.access]
        endpoints = [node.endpoint for node in nodes]
        checks = partial(run_checks, context, endpoints)
        await context.within(share(_PROBE_SHARE), partial(checks, under_load=False))
        seconds = _CHECK_SHARE * share(1)
        checks_end = time.monotonic() + seconds
        await run_trials(context, endpoints, _TRIALS_PART * seconds, under_load=False)
        left = max(share(_RACE_SHARE), checks_end - time.monotonic())
        await context.within(left, partial(checks, under_load=True))
        await context.within(share(1), fuzzer.run)
        fuzzer.access.end(budget)
    measured = Measured(
        "fuzz",
        context.tally,
        context.origins,
        shortfall=fuzzer.access.throttling() or _starved(fuzzer, set_up_seconds, budget),
        fuzzed=fuzzer.fuzzed,
        lost=fuzzer.access.lost(),
        by_count=context.requests_left < 1,
    )
    return await record(context, measured)


def _starved(fuzzer: Fuzzer, set_up_seconds: float, budget: float) -> str:
    """Why the run fails, if set-up left no time to fuzz every operation."""
    context = fuzzer.context
    endpoints = [node.endpoint for node in context.scope.tested]
    tried = context.dispatcher.guard.evidence.tried.intersection(endpoints)
    starved = [
        endpoint
        for endpoint in endpoints
        if endpoint not in fuzzer.fuzzed
        and (endpoint not in tried or endpoint in context.known.working)
    ]
    ended_early = context.stop.requested or context.client.abort_reason
    if not starved or ended_early or set_up_seconds < budget / 2:
        return ""
    if context.requests_left < 1 and len(tried) == len(endpoints):
        return ""
    whole_set_up = set_up_seconds * len(endpoints) / max(1, len(tried))
    needed = math.ceil(max(_BUDGET_PER_SET_UP * whole_set_up, 2 * budget) / 10) * 10
    waited = ""
    if context.client.pauses.asked > set_up_seconds / 2:
        waited = ", as the server answered 429"
    return (
        f"set-up took {duration(set_up_seconds)} of the {duration(budget)}{waited}, and"
        f" {len(starved):,} of {counted(len(endpoints), 'operation')} got no fuzzing;"
        f" give --duration {needed}s"
    )
