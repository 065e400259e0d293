"""One client, with a connection and cookies of its own: it fills a step's slots, sends it and files
the result.

Invariants:
- A runner is `busy` from `start` until it calls `release`, which it does once for each start.
- A row that it takes from a pool is reported deleted, or goes back as fresh or doubtful.
- When the pool is empty, an unmeasured create goes first, and then the steps that the request needs
  before it. Their time is not the request's. If one fails, the request names a missing row.
"""

import asyncio
from collections.abc import Callable, Sequence, Sized
from typing import Final

import orjson

from ...core.capture import Capture
from ...core.case import ABSENT, Tier
from ...core.errors import HookError
from ...core.exchange import Failure, Request
from ...core.operation import Json
from ...core.plan import Step
from ...core.tally import MOST_KEYS
from ..http.body import decode
from ..http.channel import clock
from ..http.cookies import CookieJar
from ..http.garbled import GarbledError
from ..http.head import Head
from .feeds import FeedEmptyError
from .job import Job
from .packer import Values
from .pools import PoolRows, Row, SessionRow
from .state import ShardState

_NO_VALUES: Final[Values] = {}
_LONGEST_BARE_ID = 80
_REST_AFTER_REFUSAL = 0.05  # seconds; a dead server refuses ten thousand times a second


class Runner:
    __slots__ = (
        "_deferred",
        "_idle",
        "_idle_at_start",
        "_queue",
        "_row",
        "_rows",
        "_state",
        "_write",
        "busy",
        "channel",
        "due",
        "jar",
        "job",
        "release",
        "think",
        "user",
        "values",
    )
    job: Job

    def __init__(
        self, state: ShardState, idle: Sized, release: Callable[["Runner", float], None], user: str
    ) -> None:
        self.user = user
        self.jar: CookieJar | None = None  # until the server sets a cookie
        self.think = state.plan.load.think
        self.channel = state.network.channel(self)
        self._write = (
            self.channel.send_traced if state.plan.target.transport.trace else self.channel.send
        )
        self.release = release  # called when this runner is free again
        self.busy = False
        self.due = 0.0  # 0 in a closed loop, where latency runs from the write
        self.values = _NO_VALUES
        self._state = state
        self._idle = idle  # the shard's runners that are free
        self._row: Row | None = None  # what the request is meant to delete or use
        self._rows: PoolRows | None = None  # the pool that it came from
        self._deferred: tuple[Job, float] | None = None  # waits for the unmeasured steps
        self._queue: list[Step] = []  # those that are still to go, the next one last
        self._idle_at_start = 0

    @property
    def lane(self) -> object:
        return self.job.endpoint

    def start(self, job: Job, due: float) -> None:
        state = self._state
        if self.user:
            job = job.others.get(self.user, job)
        job.endpoint.in_flight += 1
        self.job = job
        self.due = due
        self.busy = True
        self._idle_at_start = len(self._idle)
        if job.payload is not None and job.version == state.packer.version and self.jar is None:
            self.values = _NO_VALUES
            self._write(job.payload)
        elif (
            job.draw and not job.key_of and job.version == state.packer.version and self.jar is None
        ):
            values = self.values = job.draw()
            self._write(job.fill(values))
        elif job.step.consumes is None and not job.step.before:
            self._send(job, _NO_VALUES)
        else:
            self._prepare(job)

    def answered(self, head: Head, body: bytes, now: float) -> None:
        job, state = self.job, self._state
        if job.measured:
            try:
                state.recorder.answered(self, head, body, now)
            except HookError as error:  # its row must still be filed
                state.ran_dry = error.message
        else:
            state.unmeasured.setup_requests += 1
        if not head.ordinary and job.step.tier is Tier.HAPPY:
            self._learn_cookies(head)
        job.stuck = False
        if job.uses_rows:
            self._file_rows(head, body)
        if self._deferred and self._resume(now, self._taken(head, body)):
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
        if self._deferred and self._resume(now, None):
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

    def _learn_cookies(self, head: Head) -> None:
        """A stand-in's answer is another user's, and so are its cookies."""
        packer, template = self._state.packer, self.job.step.template
        if template.user == self.user and packer.takes_cookies(template):
            for set_cookie in head.values(b"set-cookie"):
                self.jar, self._state.has_personas = self.jar or CookieJar(), True
                self.jar.store(set_cookie, self.request().target, packer.own_cookies(self.user))

    def _send(self, job: Job, values: Values) -> None:
        state = self._state
        if job.version != state.packer.version:
            job.compile(state.packer, is_bare=not values)
        try:
            for slot, draw in job.draws:
                if not values:
                    values = draw()
                elif slot not in values:
                    values = {**values, **draw()}
        except (FeedEmptyError, HookError) as error:
            return self._run_dry(str(error))
        if job.uniques:
            serial = state.serial
            state.serial += state.plan.shards
            filled = dict(values)
            for name, value in job.uniques:
                filled[name] = value(serial)
            values = filled
        self.values = values
        if job.key_of:
            keys = job.endpoint.keys
            keys.add(job.key_of(values))
            job.keys_left -= 1
            if not job.keys_left or len(keys) >= MOST_KEYS:
                job.key_of = None
        try:
            if self.jar is None or job.step.template.user != self.user:
                return self._write(job.fill(values))
            return self._write(job.filled_with(state.packer, values, self.jar))
        except HookError as error:
            return self._run_dry(error.message)

    def _run_dry(self, why: str) -> None:
        """The shard ends at its next tick, so this runner is not needed again."""
        self._give_back()
        self._state.ran_dry, self._deferred, self.busy = why, None, False

    def _prepare(self, job: Job, may_supply: bool = True) -> None:
        step, values = job.step, _NO_VALUES
        if step.consumes is not None:
            rows = self._rows = self._state.pools[step.consumes]
            self._row = rows.fresh.pop()
            if self._row is None and may_supply and (supply := rows.pool.supply):
                return self._defer(job, (*supply.before, supply), values)
            if self._row is None:
                return self._send_rowless(job)
            values = self._row
        if step.before:
            return self._defer(job, step.before, values)
        self.job = job
        return self._send(job, values)

    def _defer(self, job: Job, steps: Sequence[Step], values: Values) -> None:
        self._deferred, self._queue = (job, clock()), list(reversed(steps))
        self.job = self._state.unmeasured_job(job.endpoint, self._queue.pop())
        self._send(self.job, values)

    def _send_rowless(self, job: Job) -> None:
        pool = job.step.consumes
        missing = self._state.pools[pool].pool.missing if pool else _NO_VALUES
        self.job = job.rowless()
        self._send(self.job, {**job.step.missing, **missing})

    def _taken(self, head: Head, body: bytes) -> Values | None:
        """The values for the next step. None if this one has not done its part."""
        takes = self.job.step.takes
        if not 200 <= head.status < 300 or (takes and head.status not in takes.statuses):
            return None
        taken = self._captured(takes, head, body) if takes else _NO_VALUES
        return None if taken is None else {**self.values, **taken}

    def _resume(self, now: float, values: Values | None) -> bool:
        """Sends the next unmeasured step, or the request that they were for."""
        assert self._deferred
        job, since = self._deferred
        job.stuck = job.stuck or self.job.stuck
        if self._queue and values is not None and not self._state.halted:
            self.job = self._state.unmeasured_job(job.endpoint, self._queue.pop())
            self._send(self.job, values)
            return True
        self._deferred = None
        if self.due:
            self.due += now - since
        if values is None or self._state.halted:
            self._give_back()
        if self._state.halted:
            return False
        if job.step.consumes is not None and self._row is None and values is not None:
            self._prepare(job, may_supply=False)  # that was its supply
        elif values is None:
            self._send_rowless(job)
        else:
            self.job = job
            self._send(job, values)
        return True

    def _file_rows(self, head: Head, body: bytes) -> None:
        step, status = self.job.step, head.status
        if self._row is not None and self._rows and step.consumes is not None:
            row, self._row = self._row, None
            refused = 400 <= status < 500 and step.tier is not Tier.HAPPY
            worked = 200 <= status < 300
            if worked and step.leaves == "nothing":
                self._rows.deleted(row)
            elif (worked and step.leaves == "fresh") or (refused and not step.changes_row_first):
                self._rows.fresh.push(row)
            else:
                self._rows.doubtful.push(row)
        if step.capture and status in step.capture.statuses:
            created = self._captured(step.capture, head, body)
            if created is None:
                self._state.unmeasured.untracked[self._creator()] += 1
            elif self.jar is None or step.template.user != self.user:
                self._keep(step.capture, created)
            else:
                created = SessionRow(created)
                created.cookies = self.jar.pairs(self.request().target)
                self._keep(step.capture, created)
        elif step.capture and step.capture.table and not 400 <= status < 500:
            self._state.unmeasured.doubtful[self._creator()] += 1

    def _keep(self, capture: Capture, row: Row) -> None:
        self._state.pools[capture.pool].created(row, capture.spent)

    def _captured(self, capture: Capture, head: Head, body: bytes) -> Row | None:
        parsed: Json = ABSENT
        try:
            content = decode(body, head.encoding)[0] if head.encoding and not head.framing else body
            if "text" not in capture.kinds:
                parsed = orjson.loads(content)
            elif len(content) < _LONGEST_BARE_ID:
                parsed = content.decode().strip()
        except (ValueError, GarbledError):
            pass
        headers = head.headers() if capture.reads_headers else _NO_VALUES
        return capture.row(parsed, headers, self.values)

    def _give_back(self) -> None:
        if self._row is not None and self._rows:
            self._rows.doubtful.push(self._row)
            self._row = None

    def _lose_track(self, arrived: bool) -> None:
        """No answer says what became of the rows."""
        self._give_back()
        if self.job.step.capture and arrived:
            self._state.unmeasured.untracked[self._creator()] += 1

    def _creator(self) -> str:
        capture = self.job.step.capture
        return (capture and capture.table) or self.job.endpoint.name
