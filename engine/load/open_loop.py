"""The open model: requests are due at set times, whatever the server does.

Invariants:
- Due times are absolute. A late timer sends all that is due, so the rate does not drift.
- Latency runs from the due time, so a request that waited for a connection shows its wait.
- Under a count, nothing is dropped. Otherwise what cannot be sent in time counts as unsent.
"""

import asyncio
import math
from collections import deque
from collections.abc import Iterator

from ..http.channel import clock
from .driver import Driver
from .job import EndpointState, Job
from .pacing import Profile, arrivals
from .runner import Runner
from .state import ShardState

# Timers tick in milliseconds. A request due before the next tick leaves now, and its latency runs
# from now: otherwise every request would carry the timer's delay.
_TICK = 0.001
_GRACE = 0.25  # seconds after the end in which the backlog may still leave
_HELD_BACK = 0.01  # a shorter wait for a connection is not worth a warning
_MOST_WAITING = 50_000
_MOST_AT_ONCE = 500  # then answers get their turn
# An endpoint may take a runner while it holds fewer than this many for each one that is free. So
# one that hangs leaves a quarter of them to the others.
_HELD_PER_FREE = 3


class OpenLoop(Driver):
    def __init__(self, state: ShardState) -> None:
        super().__init__(state)
        self._loop = asyncio.get_running_loop()
        self._timer: asyncio.Handle | None = None
        self._rate = Profile.steady(0)
        self._arrivals: Iterator[float] = iter(())
        self._next: tuple[float, Job] | None = None
        self._taken = 0
        self._queue: deque[EndpointState] = deque()  # those with a backlog take turns
        self._waiting = 0
        self._measuring = False
        # The runner that was used last has a warm connection. But where runners are different
        # users, or are kept to different backends, a low rate must not go through a few of them.
        self._next_idle = -1
        self._held_per_free = _HELD_PER_FREE if state.used > 1 else len(self.runners)

    def begin(self, jobs: Iterator[Job], now: float, warming: bool) -> None:
        self._clear()
        super().begin(jobs, now, warming)
        rate = Profile.of_rate(self.state.plan.load)
        self._rate, self._measuring = rate.warming() if warming else rate, not warming
        self._arrivals, self._taken = arrivals(self.state.plan, self._rate), 0
        self._advance()
        super().tick(now)
        self._wake()

    def tick(self, now: float) -> None:
        super().tick(now)
        self._next_idle = 0 if self.state.has_personas else -1
        if not self.sending:
            return
        self._serve(now)
        drained = not self._next and not self._waiting
        if now >= self.until + _GRACE or (drained and now >= self.until):
            self.stop(now if self._waiting else max(self.until, self.ended))
        elif drained and not self.may_skip:
            self.sending = False

    def stop(self, now: float) -> None:
        if self.sending and self._measuring:
            self.state.unmeasured.unsent_requests += self._waiting + self._overdue(now)
        self._clear()
        super().stop(now)

    def release(self, runner: Runner, now: float) -> None:
        self.idle.append(runner)
        if self.until and not self.may_skip:
            self.ended = now
        if self._waiting:
            self._serve(now)

    def _advance(self) -> None:
        elapsed, seconds = next(self._arrivals, math.inf), self.state.plan.load.seconds
        in_time = elapsed < (seconds if seconds is not None and self._measuring else math.inf)
        job = next(self.jobs, None) if in_time else None
        self._next = (self.began + elapsed, job) if job else None

    def _wake(self) -> None:
        lateness = []
        for _ in range(_MOST_AT_ONCE):
            now = clock()
            if not self._next or self._next[0] > now + _TICK:
                break
            if self._waiting >= _MOST_WAITING and not self.may_skip:
                self._timer = self._loop.call_later(_TICK, self._wake)
                return
            due, job = self._next
            lateness.append(now - due)
            self._arrive(job, due if due < now else now)
            self._taken += 1
            self._advance()
        if self._measuring:
            self.state.recorder.batch.lateness.extend(lateness)
        if self._next:
            delay = self._next[0] - clock()
            delay = max(_TICK, delay - _TICK) if delay > 0 else 0
            self._timer = self._loop.call_later(delay, self._wake)

    def _arrive(self, job: Job, due: float) -> None:
        endpoint = job.endpoint
        if not endpoint.backlog and self._has_room(endpoint):
            self.idle.pop(self._next_idle).start(job, due)
        elif (
            self._waiting >= _MOST_WAITING
            and len(endpoint.backlog) * len(self._queue) >= self._waiting
        ):
            self.state.unmeasured.unsent_requests += self._measuring
        else:
            if not endpoint.backlog:
                self._queue.append(endpoint)
            endpoint.backlog.append((due, job))
            self._waiting += 1

    def _serve(self, now: float) -> None:
        queue, refused = self._queue, 0
        while refused < len(queue) and len(self.idle) > self.reserve:
            endpoint = queue.popleft()
            if self._has_room(endpoint):
                due, job = endpoint.backlog.popleft()
                self._waiting -= 1
                if now - due > _HELD_BACK and self._measuring:
                    self.state.unmeasured.client.held_back += 1
                self.ended = now
                self.idle.pop(self._next_idle).start(job, due)
            else:
                refused += 1
            if endpoint.backlog:
                queue.append(endpoint)

    def _has_room(self, endpoint: EndpointState) -> bool:
        return endpoint.in_flight < self._held_per_free * (len(self.idle) - self.reserve)

    def _overdue(self, now: float) -> int:
        """Requests that this process was too busy even to queue."""
        if not self._next or self._next[0] > now - _GRACE + _TICK or not self.may_skip:
            return 0
        due = self._rate.total(min(now, self.until) - self.began) / self.state.plan.shards
        return max(0, round(due) - self._taken)

    def _clear(self) -> None:
        if self._timer:
            self._timer.cancel()
        for endpoint in self._queue:
            endpoint.backlog.clear()
        self._queue.clear()
        self._next, self._waiting = None, 0
