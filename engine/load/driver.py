"""What the two load models share: a set of runners, a limit on them, and an end."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from .job import Job
from .journey import JourneyRunner
from .pacing import Profile
from .runner import Runner
from .spread import share
from .state import ShardState


class Driver(ABC):
    def __init__(self, state: ShardState) -> None:
        self.state = state
        self.idle: list[Runner] = []  # the last one was used last, so its connection is warm
        runner, numbers = JourneyRunner if state.plan.journeys else Runner, range(state.size)
        self.runners = [runner(state, self.idle, self.release, state.user_of(n)) for n in numbers]
        self.idle.extend(self.runners)
        self.jobs: Iterator[Job] = iter(())
        self.sending = False
        self.began = 0.0
        self.until = 0.0
        self.ended = 0.0  # when sending stopped, or with a count, when the last answer came
        self.reserve = 0  # runners that a concurrency stage keeps idle
        self.may_skip = False  # false where the count must come out exactly
        self._concurrency = Profile.steady(0)

    def begin(self, jobs: Iterator[Job], now: float, warming: bool) -> None:
        """Starts the warm-up, or the measured phase. Requests in flight are left to finish."""
        load = self.state.plan.load
        concurrency = Profile.of_concurrency(load)
        self._concurrency = concurrency.warming() if warming else concurrency
        self.jobs, self.began, self.ended, self.sending = jobs, now, now, True
        self.until = math.inf if warming or load.seconds is None else now + load.seconds
        self.may_skip = warming or load.requests is None

    def tick(self, now: float) -> None:
        plan = self.state.plan
        level = math.ceil(self._concurrency.level(now - self.began))
        unused = len(self.runners) - share(level, plan.shard, plan.shards)
        self.reserve = max(self.state.lent, unused)

    def stop(self, now: float) -> None:
        if self.sending:
            self.sending, self.ended = False, now
        self.until = 0.0

    @abstractmethod
    def release(self, runner: Runner, now: float) -> None:
        """Takes a runner whose request has ended."""
