"""Follows the shards of one timed phase: starts them together, merges their counts, stops them.

Invariants:
- No shard sends before every shard is READY, so that they all measure the same seconds.
- Each signal is given once, to every shard that has not ended.
- A shard that ends or falls silent before its last batch is lost, and the run then cannot pass.
- `follow` returns only when every shard has ended, which is after its clean-up.
"""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace

import anyio

from ...core.breach import plan_breaches, rate_breaches
from ...core.errors import RubricError
from ...core.exchange import Failure
from ...core.plan import Plan
from ...core.progress import Stop
from ...core.tally import Tally
from ...core.target import Credentials
from ..http.channel import clock
from ..load.protocol import Batch, RowChanges, Signal, ToShard
from .links import ShardLink

_POLL = 0.02  # seconds
_TALLY_EVERY = 0.25
_SILENT_WORKER = 60.0
_NO_SERVER = (Failure.REFUSED, Failure.DROPPED, 502)  # 503 and 504 may be mere overload
_DEAD_SERVER = 3.0


@dataclass
class Control:
    """How the caller watches and steers a phase. It may serve several, one after another."""

    stop: Stop = field(default_factory=Stop)
    on_tally: Callable[[Tally], None] | None = None  # gets the live tally, four times a second
    on_rows: Callable[[bytes], None] = lambda changes: None  # see `pools.take_changes`
    credentials: Credentials | None = field(default=None, init=False)
    halting: bool = field(default=False, init=False)
    wants_place: bool = field(default=False, init=False)
    has_place: bool = field(default=False, init=False)  # only the phase sets it

    def set_credentials(self, credentials: Credentials) -> None:
        self.credentials = credentials

    def halt(self) -> None:
        """Ends the running phase early, with clean-up."""
        self.halting = True

    @asynccontextmanager
    async def place(self) -> AsyncIterator[None]:
        """Borrows one of the running phase's places, so that the caller's request fits the cap."""
        self.wants_place = True
        try:
            while not self.has_place:
                await anyio.sleep(0.005)
            yield
        finally:
            self.wants_place = False


class Coordinator:
    def __init__(self, plan: Plan, links: Sequence[ShardLink], control: Control) -> None:
        self.tally = Tally()
        self.tally.client.workers = len(links)
        self.error: RubricError | None = None
        self._plan = plan
        self._control = control
        self._silence = dict.fromkeys(links, 0.0)  # of the links that have not ended
        self._lender: ShardLink | None = None
        self._unready = set(links)
        self._finished: set[ShardLink] = set()
        self._signals: set[Signal] = set()
        self._credentials = control.credentials
        self._answered, self._ran_dry = False, ""
        self._down_since: float | None = None
        target = replace(plan.target, credentials=control.credentials or plan.target.credentials)
        for shard, link in enumerate(links):
            link.order(replace(plan, target=target, shard=shard, shards=len(links)))

    async def follow(self, quietly: bool = False) -> None:
        told = clock()
        while True:
            self._steer()
            for link in list(self._silence):
                self._hear(link)
            if not self._silence:
                self.tally.stopped = self.tally.stopped or self._ran_dry
                if self.tally.client.lost_workers:  # a verdict on part of the load is not a pass
                    self.tally.stopped = self.tally.stopped or "not every worker finished"
                return
            if clock() - told >= _TALLY_EVERY and not quietly:
                told = clock()
                self._judge()
                if self._control.on_tally:
                    self._control.on_tally(self.tally)
            await anyio.sleep(_POLL)

    def halt(self, reason: str) -> None:
        if Signal.HALT not in self._signals:
            self.tally.stopped = self.tally.stopped or reason
            self._signal(Signal.HALT)

    def _steer(self) -> None:
        control = self._control
        if control.credentials and control.credentials is not self._credentials:
            self._credentials = control.credentials
            self._order(control.credentials)
        if control.wants_place and not self._lender:
            self._lender = next(iter(self._silence))
            self._lender.order(Signal.LEND)
        elif self._lender and not control.wants_place:
            self._lender.order(Signal.RESUME)
            self._lender, control.has_place = None, False
        if control.stop.forced:
            self._signal(Signal.ABORT)
        if control.stop.requested or control.stop.forced or control.halting:
            self.halt("")
        elif not self._unready:
            self._signal(Signal.GO)

    def _hear(self, link: ShardLink) -> None:
        # Counted in polls, so that time in which this process was suspended is not held against it.
        self._silence[link] += _POLL
        messages = link.receive()
        if messages:
            self._silence[link] = 0.0
        elif self._silence[link] > _SILENT_WORKER:
            messages = [Signal.ENDED]
        for item in messages:
            if isinstance(item, Batch):
                self._add(item)
                if item.last:
                    self._finished.add(link)
            elif isinstance(item, RowChanges):
                self._control.on_rows(item.encoded)
            elif isinstance(item, RubricError):
                self._give_up(item)
            elif item is Signal.LENT:
                self._control.has_place = link is self._lender
            elif item is Signal.READY:
                self._unready.discard(link)
            else:
                self._ended(link)

    def _add(self, batch: Batch) -> None:
        batch.add_to(self.tally)
        self.tally.phase = batch.unmeasured.phase
        self._ran_dry = self._ran_dry or batch.ran_dry
        if batch.unmeasured.stopped:
            self.halt(batch.unmeasured.stopped)
        down = [group.outcome in _NO_SERVER for group in batch.groups]
        if not all(down):
            self._answered, self._down_since = True, None
        elif down and (self._answered or batch.groups[0].outcome is Failure.REFUSED):
            self._down_since = self._down_since or clock()
            if clock() - self._down_since >= _DEAD_SERVER:
                self.halt("the server stopped answering")

    def _ended(self, link: ShardLink) -> None:
        del self._silence[link]
        if link is self._lender:
            self._lender = None  # another is asked, if the place is still wanted
            self._control.has_place = False
        if link in self._unready:
            problem = "A sending process ended before it was ready"
            self._give_up(RubricError(problem, "Its own output, if any, says why."))
        elif link not in self._finished:
            self.tally.client.lost_workers += 1
            if self.tally.client.lost_workers == self.tally.client.workers:
                self.halt("every worker was lost")

    def _judge(self) -> None:
        if not self._plan.load.stop_on_breach or self.tally.phase != "load":
            return
        plan, tally = self._plan, self.tally
        for breach in (*plan_breaches(plan, tally), *rate_breaches(plan, tally)):
            if breach.certain:
                self.halt(f"{breach.endpoint} had {breach.reason}")

    def _give_up(self, error: RubricError) -> None:
        self.error = self.error or error
        self.halt("")

    def _signal(self, signal: Signal) -> None:
        if signal not in self._signals:
            self._signals.add(signal)
            self._order(signal)

    def _order(self, order: ToShard) -> None:
        for link in self._silence:
            link.order(order)
