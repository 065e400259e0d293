"""`rubric fuzz`: spend a time budget on reaching operations and finding their faults."""

import time

from ..core.case import Tier
from ..core.options import Options
from ..core.progress import Stop, Watcher
from ..core.run import Run
from .fuzzing.fuzzer import Fuzzer
from .fuzzing.probes import probe
from .loading.races import find_races
from .record import record
from .session import open_session
from .set_up import set_up

_SET_UP_SHARE, _PROBE_SHARE, _RACE_SHARE = 0.8, 0.1, 0.05
_LEAST_SECONDS = 2.0  # for a phase: checking a deleted row takes a pause


async def run_fuzz(options: Options, watcher: Watcher, stop: Stop) -> Run:
    budget = options.load.duration or 60.0
    end = time.monotonic() + budget
    async with open_session(options, watcher, stop) as session:
        nodes, fuzzer = session.scope.tested, Fuzzer(session, end, budget)

        def share(part: float) -> float:
            return min(max(part * budget, _LEAST_SECONDS), end - time.monotonic())

        await set_up(session, nodes, tuple(Tier), share(_SET_UP_SHARE))
        await session.within(share(_PROBE_SHARE), lambda: probe(fuzzer))
        endpoints = [node.endpoint for node in nodes]
        await session.within(share(_RACE_SHARE), lambda: find_races(session, endpoints))
        await session.within(share(1), fuzzer.run)
    return await record(session, "fuzz", fuzzer.tally, fuzzer.origins)
