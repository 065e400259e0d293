"""A runner that goes through a journey's steps in turn, as one user would.

Invariants:
- A step is sent only if the one before it succeeded and gave the keys that later ones take.
- Each row that a journey makes is in the journal at once. When the journey ends, however it does,
  the rows that it has not deleted go to clean-up.
"""

import asyncio
from collections.abc import Callable, Sized

from ...core.capture import Capture
from ...core.exchange import Failure
from ...core.plan import Leg
from ...core.tally import JourneyTally
from ..http.channel import clock
from ..http.head import Head
from .job import Job, JourneyJob
from .packer import Values
from .pools import PoolRows, Row
from .runner import Runner
from .state import ShardState


class JourneyRunner(Runner):
    __slots__ = ("_began", "_held", "_journey", "_legs", "_next", "_on_end", "_place", "_timer")

    def __init__(
        self, state: ShardState, idle: Sized, release: Callable[[Runner, float], None], user: str
    ) -> None:
        super().__init__(state, idle, lambda _, now: self._step_ended(now), user)
        self._on_end = release
        self._journey: JourneyJob | None = None
        self._legs: list[tuple[Leg, Job]] = []
        self._place = 0
        self._began = 0.0
        self._next: Values | None = None  # what the step in flight has handed on
        self._held: dict[int, tuple[PoolRows, Row]] = {}  # by the place of the step that made it
        self._timer: asyncio.TimerHandle | None = None

    def start(self, job: Job, due: float) -> None:
        assert isinstance(job, JourneyJob)
        self._journey, self._legs, self._place = job, job.legs(self.user), 0
        self.think, self._began = job.plan.think, due or clock()
        job.endpoint.in_flight += 1
        self._state.walking += 1
        if job.measured:
            self._counts(job).started += 1
        self._go({}, due)

    def answered(self, head: Head, body: bytes, now: float) -> None:
        leg, self._next = self._legs[self._place][0], None
        if head.status in leg.statuses:
            takes = leg.step.takes
            taken = self._captured(takes, head, body) if takes else self.values
            self._next = {**self.values, **taken} if takes and taken is not None else taken
            for place in leg.deletes:
                if held := self._held.pop(place, None):
                    held[0].deleted(held[1])
        super().answered(head, body, now)

    def failed(self, failure: Failure, detail: str, now: float) -> None:
        self._next = None
        super().failed(failure, detail, now)

    def abandon(self) -> None:
        super().abandon()
        if self._timer:
            self._timer.cancel()
        self._leave()

    def _keep(self, capture: Capture, row: Row) -> None:
        rows = self._state.pools[capture.pool]
        rows.held(row)
        self._held[self._place] = rows, row

    def _go(self, values: Values, due: float) -> None:
        job = self.job = self._legs[self._place][1]
        job.endpoint.in_flight += 1
        self.due, self.busy, self._idle_at_start = due, True, len(self._idle)
        self._send(job, values)

    def _step_ended(self, now: float) -> None:
        journey, state = self._journey, self._state
        if journey is None:
            return
        leg, self._place = self._legs[self._place][0], self._place + 1
        is_over = self._next is None or self._place == len(self._legs)
        if is_over and journey.measured:
            if self._next is None or journey.plan.is_partial:
                self._counts(journey).broke_off[leg.name] += 1
            else:
                self._counts(journey).durations.record(now - self._began)
        if is_over or state.halted or state.cuts_journeys:
            self._leave()
            self._on_end(self, now)
        elif leg.think[1]:
            self._timer = asyncio.get_running_loop().call_later(state.pause(leg.think), self._go_on)
        else:
            self._go_on()

    def _go_on(self) -> None:
        assert self._next is not None
        if self._state.halted or self._state.cuts_journeys:
            self._leave()
        else:
            self._go(self._next, self.due and clock())

    def _leave(self) -> None:
        if self._journey:
            self._journey.endpoint.in_flight -= 1
            self._state.walking -= 1
        self._journey = self._timer = None
        for rows, row in self._held.values():
            rows.doubtful.push(row)
        self._held.clear()

    def _counts(self, journey: JourneyJob) -> JourneyTally:
        tallies, name = self._state.unmeasured.journeys, journey.plan.name
        return tallies.get(name) or tallies.setdefault(name, JourneyTally())
