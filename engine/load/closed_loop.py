"""The closed model: each connection sends its next request when it has the last one's answer."""

import asyncio
import math

from ..http.channel import clock
from .driver import Driver
from .job import Job
from .runner import Runner


class ClosedLoop(Driver):
    def tick(self, now: float) -> None:
        super().tick(now)
        if now >= self.until:
            self.stop(self.until)
        while self.sending and len(self.idle) > self.reserve:
            self._wake(self.idle.pop(), now)

    def _wake(self, runner: Runner, now: float) -> None:
        self.release(runner, now)

    def release(self, runner: Runner, now: float) -> None:
        if now < self.until and len(self.idle) >= self.reserve:
            for job in self.jobs:
                if not job.stuck or self._has_room(job):
                    runner.start(job, 0.0)
                    return
            self.sending, self.ended = False, now
        self.idle.append(runner)

    def _has_room(self, job: Job) -> bool:
        """An endpoint that hangs would soon hold every connection, and starve the others."""
        fair_share = math.ceil(len(self.runners) / self.state.used)
        return not self.may_skip or job.endpoint.in_flight < fair_share


class ThinkingLoop(ClosedLoop):
    """Each user pauses before their next request or journey."""

    def _wake(self, runner: Runner, now: float) -> None:
        """Users begin at different times, or they would send in step for the whole run."""
        plan = self.state.plan
        longest = max(think[1] for think in (plan.load.think, *(it.think for it in plan.journeys)))
        self._go_after(self.state.pause((0.0, longest)), runner)

    def release(self, runner: Runner, now: float) -> None:
        if self.sending and runner.think[1]:
            self._go_after(self.state.pause(runner.think), runner)
        else:
            super().release(runner, now)

    def _go_after(self, seconds: float, runner: Runner) -> None:
        def go() -> None:
            if self.sending:
                ClosedLoop.release(self, runner, clock())
            else:
                self.idle.append(runner)

        asyncio.get_running_loop().call_later(seconds, go)
