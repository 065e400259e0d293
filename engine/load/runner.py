"""One place for a request in flight: it fills a step's slots, sends it and files the result.

Invariants:
- A runner is `busy` from `start` until it calls `release`, which it does once for each start.
- A row that it takes from a pool is reported deleted, or goes back as fresh or doubtful.
- When the pool is empty, an unmeasured create goes first, and its time is not the request's.
"""

import asyncio
from collections.abc import Callable, Sized
from typing import Final

import orjson

from ...core.capture import Capture
from ...core.case import ABSENT, Tier
from ...core.exchange import Failure, Request
from ...core.operation import Json
from ..http.body import decode
from ..http.channel import clock
from ..http.head import GarbledError, Head
from .job import Job
from .packer import Values
from .pools import Row
from .state import ShardState

_NO_VALUES: Final[Values] = {}
_LONGEST_BARE_ID = 80
_REST_AFTER_REFUSAL = 0.05  # seconds; a dead server refuses ten thousand times a second


class Runner:
    __slots__ = (
        "_deferred",
        "_idle",
        "_idle_at_start",
        "_row",
        "_state",
        "busy",
        "channel",
        "due",
        "job",
        "release",
        "values",
    )
    job: Job

    def __init__(
        self, state: ShardState, idle: Sized, release: Callable[["Runner", float], None]
    ) -> None:
        self.channel = state.network.channel(self)
        self.release = release  # called when this runner is free again
        self.busy = False
        self.due = 0.0  # 0 in a closed loop, where latency runs from the write
        self.values = _NO_VALUES
        self._state = state
        self._idle = idle  # the shard's runners that are free
        self._row: Row | None = None  # what the request in flight is meant to delete
        self._deferred: tuple[Job, float] | None = None  # waits for the supply in flight
        self._idle_at_start = 0

    def start(self, job: Job, due: float) -> None:
        state = self._state
        job.endpoint.in_flight += 1
        self.job = job
        self.due = due
        self.busy = True
        self._idle_at_start = len(self._idle)
        if job.payload is not None and job.version == state.packer.version:
            self.values = _NO_VALUES
            self.channel.send(job.payload)
        elif job.step.consumes is None:
            self._send(job, _NO_VALUES)
        else:
            self._consume(job, job.step.consumes)

    def answered(self, head: Head, body: bytes, now: float) -> None:
        job, state = self.job, self._state
        if job.measured:
            state.recorder.answered(self, head, body, now)
        else:
            state.unmeasured.setup_requests += 1
        if not head.ordinary and job.step.tier is Tier.HAPPY:
            state.packer.learn_cookies(head, job.step.template, self.values)
        job.stuck = False
        if job.uses_rows:
            self._file_rows(head, body)
            if self._deferred and self._resume(now):
                return
        job.endpoint.in_flight -= 1
        self.busy = False
        self.release(self, now)

    def failed(self, failure: Failure, detail: str, now: float) -> None:
        job, state = self.job, self._state
        arrived = failure not in (Failure.REFUSED, Failure.UNSENT)
        if not job.measured:
            state.unmeasured.setup_requests += arrived
        elif failure is Failure.UNSENT:
            state.unmeasured.unsent_requests += 1
        else:
            state.recorder.failed(self, failure, detail, now)
        job.stuck = failure is Failure.TIMEOUT
        self._lose_track(arrived)
        if self._deferred and self._resume(now):
            return
        job.endpoint.in_flight -= 1
        self.busy = False
        if arrived:
            self.release(self, now)
        else:
            loop = asyncio.get_running_loop()
            loop.call_later(_REST_AFTER_REFUSAL, lambda: self.release(self, clock()))

    def abandon(self) -> None:
        """A request that was written is not measured, but the server saw it: it is set-up."""
        written = self.channel.abandon()
        if self.busy:
            self._state.unmeasured.setup_requests += written
            self._lose_track(written)
            self.busy = False

    def request(self) -> Request:
        return self.job.step.template.fill(self.values)

    def in_flight(self) -> int:
        """Over all shards, when this request started or now, whichever is more."""
        state = self._state
        own = state.size - min(self._idle_at_start, len(self._idle))
        return min(own * state.plan.shards, state.plan.load.concurrency)

    def _send(self, job: Job, values: Values) -> None:
        state = self._state
        if job.version != state.packer.version:
            job.fill, job.version = state.packer.compile(job.step.template), state.packer.version
            if not job.uniques and job.step.consumes is None:
                job.payload = job.fill(values)
        if job.uniques:
            serial = state.serial
            state.serial += state.plan.shards
            filled = dict(values)
            for name, value in job.uniques:
                filled[name] = value(serial)
            values = filled
        self.values = values
        self.channel.send(job.fill(values))

    def _consume(self, job: Job, pool: str, may_supply: bool = True) -> None:
        rows = self._state.pools[pool]
        self._row = rows.fresh.pop()
        if self._row is None and may_supply and rows.pool.supply:
            self._deferred = job, clock()
            self.job = self._state.supply(job.endpoint, rows.pool.supply)
            self._send(self.job, _NO_VALUES)
        elif self._row is None:
            self.job = job.rowless()
            self._send(self.job, rows.pool.missing)
        else:
            self._send(job, self._row)

    def _resume(self, now: float) -> bool:
        """Sends the request that its supply was for. The supply's time is not its latency."""
        assert self._deferred
        (job, since), self._deferred = self._deferred, None
        job.stuck = job.stuck or self.job.stuck
        if self._state.halted or job.step.consumes is None:
            return False
        self.job = job
        if self.due:
            self.due += now - since
        self._consume(job, job.step.consumes, may_supply=False)
        return True

    def _file_rows(self, head: Head, body: bytes) -> None:
        step, pools = self.job.step, self._state.pools
        if self._row is not None and step.consumes is not None:
            row, self._row = self._row, None
            if 400 <= head.status < 500 and step.tier is not Tier.HAPPY:
                pools[step.consumes].fresh.push(row)
            elif not 200 <= head.status < 300:
                pools[step.consumes].doubtful.push(row)
            elif pools[step.consumes].pool.delete:  # or it is only used up, and stays
                pools[step.consumes].deleted(row)
        if step.capture and head.status in step.capture.statuses:
            created = self._captured(step.capture, head, body)
            if created is None:
                self._state.unmeasured.untracked[self._creator()] += 1
            else:
                pools[step.capture.pool].created(created)
        elif step.capture and not step.consumes and not 400 <= head.status < 500:
            self._state.unmeasured.doubtful[self._creator()] += 1

    def _captured(self, capture: Capture, head: Head, body: bytes) -> Row | None:
        parsed: Json = ABSENT
        try:
            content = decode(body, head.encoding)[0] if head.encoding else body
            if "text" not in capture.kinds:
                parsed = orjson.loads(content)
            elif len(content) < _LONGEST_BARE_ID:
                parsed = content.decode().strip()
        except (ValueError, GarbledError):
            pass
        location = next(iter(head.values(b"location")), "") if "location" in capture.kinds else ""
        return capture.row(parsed, location, self.values)

    def _lose_track(self, arrived: bool) -> None:
        """No answer says what became of the rows."""
        step, pools = self.job.step, self._state.pools
        if self._row is not None and step.consumes is not None:
            pools[step.consumes].doubtful.push(self._row)
            self._row = None
        if step.capture and arrived:
            self._state.unmeasured.untracked[self._creator()] += 1

    def _creator(self) -> str:
        capture = self.job.step.capture
        return (capture and capture.table) or self.job.endpoint.name
