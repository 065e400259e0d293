"""What the two load models share: a set of slots, a limit on them, and an end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from .job import Job
from .pacing import Profile
from .slot import Slot
from .spread import share
from .workbench import Workbench


class Driver(ABC):
    def __init__(self, bench: Workbench) -> None:
        self.bench = bench
        self.idle = bench.idle
        self.slots = [Slot(bench, self.release) for _ in range(bench.size)]
        self.idle.extend(self.slots)
        self.jobs: Iterator[Job] = iter(())
        self.sending = False
        self.began = 0.0
        self.until = 0.0
        self.ended = 0.0  # when sending stopped, or with a count, when the last answer came
        self.reserve = 0  # slots that a concurrency stage keeps idle
        self.may_skip = False  # false where the count must come out exactly
        self._concurrency = Profile.steady(0)

    def begin(self, jobs: Iterator[Job], now: float, warming: bool) -> None:
        """Starts the warm-up, or the measured phase. Requests in flight are left to finish."""
        load = self.bench.plan.load
        concurrency = Profile.of_concurrency(load)
        self._concurrency = concurrency.warming() if warming else concurrency
        self.jobs, self.began, self.ended, self.sending = jobs, now, now, True
        self.until = math.inf if warming or load.seconds is None else now + load.seconds
        self.may_skip = warming or load.requests is None

    def tick(self, now: float) -> None:
        plan = self.bench.plan
        level = math.ceil(self._concurrency.level(now - self.began))
        self.reserve = max(self.bench.lent, len(self.slots) - share(level, plan.shard, plan.shards))

    def stop(self, now: float) -> None:
        if self.sending:
            self.sending, self.ended = False, now
        self.until = 0.0

    @abstractmethod
    def release(self, slot: Slot, now: float) -> None:
        """Takes a slot whose request has ended."""
