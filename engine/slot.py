"""One place for a request in flight: it fills a step's slots, sends it and files the result."""

import asyncio
from collections.abc import Callable
from typing import Final

import orjson

from ..core.capture import Capture
from ..core.case import ABSENT, Tier
from ..core.exchange import Failure, Request
from ..core.operation import Json
from .body import decode
from .channel import clock
from .head import GarbledError, Head
from .job import Job
from .packer import Values
from .rows import Row
from .workbench import Workbench

_NO_VALUES: Final[Values] = {}
_LONGEST_BARE_ID = 80
_REST_AFTER_REFUSAL = 0.05  # seconds; a dead server refuses ten thousand times a second


class Slot:
    __slots__ = (
        "_bench",
        "_deferred",
        "_idle_at_start",
        "_row",
        "busy",
        "channel",
        "due",
        "job",
        "release",
        "values",
    )
    job: Job

    def __init__(self, bench: Workbench, release: Callable[["Slot", float], None]) -> None:
        self.channel = bench.network.channel(self)
        self.release = release  # called when this slot is free again
        self.busy = False
        self.due = 0.0  # 0 in a closed loop, where latency runs from the write
        self.values = _NO_VALUES
        self._bench = bench
        self._row: Row | None = None  # what the request in flight is meant to delete
        self._deferred: tuple[Job, float] | None = None  # waits for the supply in flight
        self._idle_at_start = 0

    def start(self, job: Job, due: float) -> None:
        bench = self._bench
        job.lane.in_flight += 1
        self.job = job
        self.due = due
        self.busy = True
        self._idle_at_start = len(bench.idle)
        if job.payload is not None and job.version == bench.packer.version:
            self.values = _NO_VALUES
            self.channel.send(job.payload)
        elif job.step.consumes is None:
            self._send(job, _NO_VALUES)
        else:
            self._consume(job, job.step.consumes)

    def answered(self, head: Head, body: bytes, now: float) -> None:
        job, bench = self.job, self._bench
        if job.measured:
            bench.recorder.answered(self, head, body, now)
        else:
            bench.rest.setup_requests += 1
        if not head.ordinary and job.step.tier is Tier.HAPPY:
            bench.packer.learn_cookies(head, job.step.template, self.values)
        job.stuck = False
        if job.uses_rows:
            self._file_rows(head, body)
            if self._deferred and self._resume(now):
                return
        job.lane.in_flight -= 1
        self.busy = False
        self.release(self, now)

    def failed(self, failure: Failure, detail: str, now: float) -> None:
        job, bench = self.job, self._bench
        arrived = failure not in (Failure.REFUSED, Failure.UNSENT)
        if not job.measured:
            bench.rest.setup_requests += arrived
        elif failure is Failure.UNSENT:
            bench.rest.unsent_requests += 1
        else:
            bench.recorder.failed(self, failure, detail, now)
        job.stuck = failure is Failure.TIMEOUT
        self._lose_track(arrived)
        if self._deferred and self._resume(now):
            return
        job.lane.in_flight -= 1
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
            self._bench.rest.setup_requests += written
            self._lose_track(written)
            self.busy = False

    def request(self) -> Request:
        return self.job.step.template.fill(self.values)

    def in_flight(self) -> int:
        """Over all shards, when this request started or now, whichever is more."""
        bench = self._bench
        own = bench.size - min(self._idle_at_start, len(bench.idle))
        return min(own * bench.plan.shards, bench.plan.load.concurrency)

    def _send(self, job: Job, values: Values) -> None:
        bench = self._bench
        if job.version != bench.packer.version:
            job.fill, job.version = bench.packer.compile(job.step.template), bench.packer.version
            if not job.uniques and job.step.consumes is None:
                job.payload = job.fill(values)
        if job.uniques:
            serial = bench.serial
            bench.serial += bench.plan.shards
            filled = dict(values)
            for name, value in job.uniques:
                filled[name] = value(serial)
            values = filled
        self.values = values
        self.channel.send(job.fill(values))

    def _consume(self, job: Job, pool: str, may_supply: bool = True) -> None:
        rows = self._bench.pools[pool]
        self._row = rows.fresh.pop()
        if self._row is None and may_supply and rows.pool.supply:
            self._deferred = job, clock()
            self.job = self._bench.supply(job.lane, rows.pool.supply)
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
        if self._bench.halted or job.step.consumes is None:
            return False
        self.job = job
        if self.due:
            self.due += now - since
        self._consume(job, job.step.consumes, may_supply=False)
        return True

    def _file_rows(self, head: Head, body: bytes) -> None:
        step, pools = self.job.step, self._bench.pools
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
                self._bench.rest.untracked[self._creator()] += 1
            else:
                pools[step.capture.pool].created(created)
        elif step.capture and not step.consumes and not 400 <= head.status < 500:
            self._bench.rest.doubtful[self._creator()] += 1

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
        step, pools = self.job.step, self._bench.pools
        if self._row is not None and step.consumes is not None:
            pools[step.consumes].doubtful.push(self._row)
            self._row = None
        if step.capture and arrived:
            self._bench.rest.untracked[self._creator()] += 1

    def _creator(self) -> str:
        capture = self.job.step.capture
        return (capture and capture.table) or self.job.lane.endpoint
