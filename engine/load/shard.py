"""One shard's timed phase from start to end: warm-up, load, the last answers and clean-up.

Invariants:
- No load is sent before GO. An order only leaves a note, which the next tick acts on.
- HALT still cleans up, and ABORT does not. Either way, the run is told of the rows that are left.
- The batch marked `last` comes after the clean-up, and only if the shard did not fail.
"""

import math
import time
from collections import deque
from collections.abc import Callable

import anyio

from ...core.plan import Plan
from ...core.target import Credentials
from ..http.channel import clock
from ..http.network import open_network, require_connections
from .cleanup import PoolCleanup
from .closed_loop import ClosedLoop, ThinkingLoop
from .open_loop import OpenLoop
from .pools import take_changes
from .protocol import FromShard, RowChanges, Signal, ToShard
from .state import ShardState

_TICK = 0.01  # seconds
_BATCH = 0.25  # divides a second, so that no batch spans two
_JOURNAL_EVERY = 0.05  # the rows of this much time are what a kill can keep from the journal
_JOURNEY_GRACE = 60.0
_HALT_GRACE = 1.0  # for requests in flight that create nothing


class Shard:
    def __init__(self, plan: Plan, tell: Callable[[FromShard], None]) -> None:
        self._plan = plan
        self._tell = tell
        self._signals: set[Signal] = set()
        self._loans: deque[bool] = deque()
        self._owing = False
        self._credentials = plan.target.credentials
        self._phase = "load"
        self._stopped = ""
        self._measuring = self._has_told_error = False
        self._batch_due = 0.0
        self._next_expiry = 0.0
        self._rows_due = 0.0
        self._cpu_at_start = 0.0

    def obey(self, order: ToShard) -> None:
        """Safe to call from any thread. It takes effect at the next tick."""
        if isinstance(order, Credentials):
            self._credentials = order
        elif order in (Signal.LEND, Signal.RESUME):
            self._loans.append(order is Signal.LEND)
        elif isinstance(order, Signal):
            self._signals.add(order)

    def halt(self, reason: str) -> None:
        """Stops for a reason that the rest of the run has yet to hear."""
        self._stopped = self._stopped or reason
        self._signals.add(Signal.HALT)

    async def run(self) -> None:
        plan = self._plan
        async with open_network(plan.target, spread=True) as network:
            state = self._state = ShardState(plan, network)
            if plan.target.transport.app is None:
                require_connections(state.size)
            thinks = plan.load.think[1] or any(it.think[1] for it in plan.journeys)
            model = OpenLoop if plan.load.paced else ThinkingLoop if thinks else ClosedLoop
            self._driver = model(state)
            cleanup = self._cleanup = PoolCleanup(state)
            try:
                await self._send_load()
                await self._clean_up(cleanup)
            finally:
                cleanup.count_leftovers()
                self._tell_rows(clock())
            self._tell_hook_error()
            self._report(clock(), last=True)

    @property
    def _halted(self) -> bool:
        return Signal.HALT in self._signals or Signal.ABORT in self._signals

    async def _send_load(self) -> None:
        plan, state, driver = self._plan, self._state, self._driver
        jobs = state.jobs(plan.load.requests, measured=True)
        self._tell(Signal.READY)
        while Signal.GO not in self._signals and not self._halted:
            await anyio.sleep(0.001)
        if plan.load.warmup and not self._halted:
            self._phase, now = "warm-up", clock()
            driver.begin(state.jobs(None, measured=False), now, warming=True)
            await self._tick_until(lambda: self._halted or clock() >= now + plan.load.warmup)
        if not self._halted:
            self._report(clock())
            self._phase, self._measuring, self._cpu_at_start = "load", True, time.thread_time()
            driver.begin(jobs, clock(), warming=False)
            self._batch_due = driver.began + _BATCH
            await self._tick_until(lambda: self._halted or not driver.sending)
        await self._finish_journeys()
        await self._tick_until(lambda: self._halted or not any(s.busy for s in driver.runners))
        if self._halted:
            await self._wind_down()
        state.unmeasured.keys = {it.name: it.keys for it in state.endpoints if it.keys}
        self._note_cpu()
        self._report(clock())
        driver.stop(clock())
        self._measuring = False
        for runner in driver.runners:
            runner.abandon()

    async def _finish_journeys(self) -> None:
        """A count or a rate is of whole journeys. A closed loop's time is the time to stop."""
        load, state = self._plan.load, self._state
        if load.paced or load.requests is not None:
            ends = clock() + _JOURNEY_GRACE if load.requests is None else math.inf
            await self._tick_until(lambda: self._halted or not state.walking or clock() > ends)
        state.cuts_journeys = True

    async def _wind_down(self) -> None:
        """Waits for creates until their timeout, as only their answers say what to delete."""
        driver, now = self._driver, clock()
        driver.stop(now)
        self._state.halted = True

        def settled() -> bool:
            patient = clock() < now + _HALT_GRACE
            awaited = (
                runner.busy and (patient or runner.job.step.capture) for runner in driver.runners
            )
            return Signal.ABORT in self._signals or not any(awaited)

        await self._tick_until(settled)

    async def _clean_up(self, cleanup: PoolCleanup) -> None:
        self._phase = "clean-up"
        if Signal.ABORT in self._signals:
            return
        async with anyio.create_task_group() as group:

            async def watch() -> None:
                await self._tick_until(lambda: Signal.ABORT in self._signals)
                group.cancel_scope.cancel()

            group.start_soon(watch)
            await cleanup.run()
            group.cancel_scope.cancel()

    async def _tick_until(self, done: Callable[[], bool]) -> None:
        while True:
            now = clock()
            if self._credentials is not self._state.packer.credentials:
                self._state.packer.set_credentials(self._credentials)
            if self._state.ran_dry:
                self._signals.add(Signal.HALT)  # the other shards still have rows
                self._tell_hook_error()
            self._lend()
            if now >= self._next_expiry:
                self._expire(now)
            if not self._halted:
                self._driver.tick(now)
            if now >= self._rows_due:
                self._tell_rows(now)
            if now >= self._batch_due - 0.001:
                self._report(now)
            if done():
                return
            now = clock()
            delay = max(0.001, min(_TICK, self._batch_due - now))
            await anyio.sleep(delay)
            if self._measuring:
                self._state.recorder.batch.loop_lag.append(clock() - now - delay)

    def _tell_hook_error(self) -> None:
        hooked = self._state.packer.hooked
        if hooked and hooked.hooks.error and not self._has_told_error:
            self._has_told_error = True
            self._tell(hooked.hooks.error)

    def _tell_rows(self, now: float) -> None:
        self._rows_due = now + _JOURNAL_EVERY
        if changes := take_changes(self._state.pools.values()):
            self._tell(RowChanges(changes))

    def _lend(self) -> None:
        while self._loans:
            self._state.lent = self._owing = self._loans.popleft()
        if self._owing:
            busy = sum(runner.busy for runner in self._driver.runners) + self._cleanup.in_flight
            if busy < self._state.size:
                self._owing = False
                self._tell(Signal.LENT)

    def _expire(self, now: float) -> None:
        """One sweep now and then is far cheaper than a timer for each request."""
        timeout, oldest = self._plan.target.transport.timeout, now
        for runner in self._driver.runners:
            if runner.busy and now - runner.channel.silent_since >= timeout:
                runner.channel.expire(timeout)
            elif runner.busy:
                oldest = min(oldest, runner.channel.silent_since)
        self._next_expiry = oldest + timeout

    def _note_cpu(self) -> None:
        seconds = self._driver.ended - self._driver.began
        in_process = self._plan.target.transport.app is not None  # its work would pass for ours
        if self._measuring and seconds > 0 and not in_process:
            used = time.thread_time() - self._cpu_at_start
            self._state.unmeasured.client.cpu_share = min(1.0, used / seconds)

    def _report(self, now: float, last: bool = False) -> None:
        plan, state, driver, network = self._plan, self._state, self._driver, self._state.network
        batch = state.recorder.take(last)
        unmeasured = batch.unmeasured
        if self._measuring:
            start = self._batch_due - _BATCH - driver.began + 0.001
            # The answers that just miss the end of a timed phase do not make a second of their own.
            planned = plan.load.seconds or math.inf
            batch.second = int(max(0.0, start - _BATCH) if start > planned else start)
            batch.elapsed = now - driver.began
            unmeasured.seconds = (now if driver.sending else driver.ended) - driver.began
        unmeasured.phase, unmeasured.stopped = self._phase, self._stopped
        unmeasured.transport, batch.ran_dry = network.name, state.ran_dry
        unmeasured.unsent_requests = round(unmeasured.unsent_requests * plan.journey_length)
        unmeasured.drawn.update(state.feeds.drawn)
        unmeasured.serials_used = state.serial - plan.shard - plan.first_serial
        unmeasured.setup_requests += network.repeats
        unmeasured.client.slow_connects = network.slow_connects
        unmeasured.client.shortage = network.shortage
        network.repeats = network.slow_connects = 0
        passed = math.floor((now + 0.001 - driver.began) / _BATCH)
        self._batch_due = driver.began + (passed + 1) * _BATCH
        self._tell(batch)
