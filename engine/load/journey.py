"""A runner that goes through a journey's steps in turn, as one user would.

Invariants:
- A step is sent only if the one before it succeeded and gave the keys that later ones take.
- Each row that a journey makes is in the journal at once. When the journey ends, however it does,
  the rows that it has not deleted go to clean-up.
"""

import asyncio
from collections.abc import Callable, Sized

from ...core.capture import Capture
from ...core.tally import JourneyTally
from ..http.channel import clock
from ..http.head import Head
from .job import Job, JourneyJob, LegJob
from .packer import Values
from .pools import PoolRows, Row
from .runner import Runner
from .state import ShardState


class JourneyRunner(Runner):
    __slots__ = ("_began", "_held", "_journey", "_leg", "_next", "_on_end", "_status", "_timer")
    _leg: LegJob

    def __init__(
        self, state: ShardState, idle: Sized, release: Callable[[Runner, float], None], user: str
    ) -> None:
        super().__init__(state, idle, self._step_ended, user)
        self._on_end = release
        self._journey: JourneyJob | None = None
        self._began = 0.0
        self._next: Values | None = None  # what the step in flight has handed on
        self._held: dict[int, tuple[PoolRows, Row]] = {}  # by the place of the step that made it
        self._timer: asyncio.TimerHandle | None = None

    def start(self, job: Job, due: float) -> None:
        assert isinstance(job, JourneyJob)
        self._journey, self._next = job, {}
        self.think, self._began = job.plan.think, due or clock()
        job.endpoint.in_flight += 1
        self._state.walking += 1
        if job.measured:
            self._counts(job).started += 1
        self._go(job.first_leg(self.user), due)

    def answered(self, head: Head, body: bytes, now: float) -> None:
        leg = self._leg
        if head.status in leg.statuses:
            if leg.takes is None:
                self._next = None if leg.kept else self.values
            elif (taken := self._captured(leg.takes, head, body)) is not None:
                self._next = {**self.values, **taken}
            for place in leg.deletes:
                if held := self._held.pop(place, None):
                    held[0].deleted(held[1])
        self._status = head.status
        Runner.answered(self, head, body, now)

    def abandon(self) -> None:
        super().abandon()
        if self._timer:
            self._timer.cancel()
        self._leave()

    def _keep(self, capture: Capture, row: Row) -> None:
        rows, leg = self._state.pools[capture.pool], self._leg
        rows.held(row)
        self._held[leg.place] = rows, row
        if leg.kept:
            values = self._next = dict(self.values)
            for name, key in leg.kept:
                values[name] = row[key]

    def _go(self, leg: LegJob, due: float) -> None:
        values, job = self._next, leg.job
        assert values is not None
        job.endpoint.in_flight += 1
        self._leg, self.job, self._next, self._status = leg, job, None, 0
        self.due, self.busy, self._idle_at_start = due, True, len(self._idle)
        self._send(job, values)

    def _step_ended(self, _: Runner, now: float) -> None:
        journey, state, leg = self._journey, self._state, self._leg
        if journey is None:
            return
        following = None if self._next is None else leg.following
        if following and not (state.halted or state.cuts_journeys):
            if not leg.think[1]:
                self._go(following, self.due and clock())
            else:
                loop = asyncio.get_running_loop()
                self._timer = loop.call_later(state.pause(leg.think), self._go_on, following)
            return
        if not following and journey.measured:
            if self._next is None or journey.plan.is_partial:
                self._counts(journey).broke_off[leg.name + self._oddity()] += 1
            else:
                self._counts(journey).durations.record(now - self._began)
        self._leave()
        self._on_end(self, now)

    def _oddity(self) -> str:
        """Why a step that its endpoint counts as a success ends the journey."""
        if not 200 <= self._status < 300 or self._next is not None:
            return ""
        if self._status not in self._leg.statuses:
            return f" (its {self._status} may be for a row that was there)"
        return " (its answer had no ID for a later step)"

    def _go_on(self, leg: LegJob) -> None:
        if self._state.halted or self._state.cuts_journeys:
            self._leave()
        else:
            self._go(leg, self.due and clock())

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
