"""The closed model: each connection sends its next request when it has the last one's answer."""

import math

from .driver import Driver
from .job import Job
from .runner import Runner


class ClosedLoop(Driver):
    def tick(self, now: float) -> None:
        super().tick(now)
        if now >= self.until:
            self.stop(self.until)
        while self.sending and len(self.idle) > self.reserve:
            self.release(self.idle.pop(), now)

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
