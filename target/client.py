"""The one send, for everything outside the timed phase.

Invariants:
- Each request that reaches the server is counted in `sent` and, once it ends, shown to every
  watcher. That holds for a retry too.
- A failure of the target's is an Exchange. Only HaltError is raised, and then nothing more is sent
  until the deadline moves or clean-up begins.
- The client holds no credentials: they are the actor's. That is the one named with the request, or
  else the one that the task is `acting` as, or else the endpoint's usual one.
"""

import contextlib
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from itertools import cycle
from typing import TypeVar

import anyio

from ..core.exchange import Exchange, Failure, Request
from ..core.learning import LearnedSecrets
from ..core.progress import Purpose, Sent, Stop, Watcher
from ..engine.sender import Sender
from .identity import Identity, LoginLostError
from .login.login import Login
from .pauses import LONGEST, Pauses
from .pulse import Pulse, is_silence
from .slashes import Slashes

T = TypeVar("T")

THROTTLED = "it answered 429, and asked for a pause"
LOST_LOGIN = (
    "Authentication was lost: requests that had worked began to get 401. Give a longer-lived "
    "token, or --username and --password so that Rubric can log in again."
)
_TRIES = 5
_WORTH_WAITING = 5.0  # seconds; an endpoint that asks for longer is passed over meanwhile
_OUTAGE = 5.0  # how long a server may answer nothing before the run gives it up
_GRACE, _PATIENT_GRACE = 0.5, 3.0  # how long an answer is awaited past the deadline
_POLL = 0.1
_ACTING: ContextVar[Identity | None] = ContextVar("acting", default=None)


class HaltError(Exception):
    """The time is up, the user stopped the run, or the target is gone."""


class Client:
    def __init__(self, sender: Sender, login: Login, stop: Stop, watcher: Watcher) -> None:
        self.sender = sender
        self.stop = stop
        self.user = Identity(login)
        self.nobody = Identity(login, is_anonymous=True)
        self.users = [self.user]  # all who can log in
        self.stand_ins: dict[str, Identity] = {}  # for the endpoints that refuse the main user
        self.watchers = [watcher]
        self.sent: Counter[Purpose] = Counter()
        self.learned = LearnedSecrets()  # from every answer, for the run's redactor
        self.pauses = Pauses()
        self.unread: dict[str, str] = {}  # by reason: an endpoint whose body could not be decoded
        self.slashes = Slashes()  # follows nothing until it knows the operations
        self.deadline = math.inf
        self.cleaning = False
        self.abort_reason = ""  # why nothing more can be sent
        self.pulse = Pulse()
        self.is_down = False  # the server has answered nothing for too long
        self._asking = anyio.Lock()  # one probe at a time

    @contextlib.contextmanager
    def acting(self, actor: Identity | None) -> Iterator[None]:
        """All that this task sends meanwhile goes as `actor`. With None, as is usual."""
        token = _ACTING.set(actor)
        try:
            yield
        finally:
            _ACTING.reset(token)

    @property
    def acting_as(self) -> Identity | None:
        return _ACTING.get()

    def usual_actor(self, endpoint: str) -> Identity:
        return self.stand_ins.get(endpoint, self.user)

    def actor_for(self, endpoint: str) -> Identity:
        return self.acting_as or self.usual_actor(endpoint)

    def named(self, name: str) -> Identity | None:
        return next((user for user in self.users if user.name == name), None)

    @property
    def admin(self) -> Identity | None:
        return next((user for user in self.users if user.is_admin), None)

    @property
    def cast(self) -> list[Identity]:
        """Two users of each role. More would show nothing new of who may do what."""
        by_role: dict[str, list[Identity]] = {}
        for user in self.users:
            by_role.setdefault(user.role, []).append(user)
        return [user for user in self.users if user in by_role[user.role][:2] and user.logs_in]

    def begin_cleanup(self) -> None:
        """From here, only a second Ctrl-C stops it."""
        self.cleaning, self.deadline = True, math.inf

    @property
    def halted(self) -> bool:
        if self.cleaning:
            return self.stop.forced
        return self.stop.requested or bool(self.abort_reason) or time.monotonic() >= self.deadline

    async def send(
        self,
        request: Request,
        endpoint: str,
        actor: Identity | None = None,
        purpose: Purpose = "set-up",
        *,
        patient: bool = False,
    ) -> Exchange:
        """Waits and retries as the server asks.

        A `patient` request is awaited past the deadline, because it may create something.
        """
        actor = actor or self.actor_for(endpoint)
        for tries in range(_TRIES):
            if self._is_passed_over(endpoint):
                return Exchange(request, failure=Failure.UNSENT, detail=THROTTLED)
            await self._wait_turn(endpoint, actor)
            credentials = actor.credentials
            exchange = await self._once(request, endpoint, actor, purpose, patient)
            if corrected := self.slashes.corrected(exchange):
                exchange = await self._once(corrected, endpoint, actor, purpose, patient)
                self.slashes.adopt(exchange)
            if (pause := self.pauses.note(endpoint, exchange, tries)) is not None:
                # With the quota spent, the journal stays and `rubric cleanup` goes on later.
                if self._is_passed_over(endpoint) or (self.cleaning and pause > LONGEST):
                    break
                continue
            if not actor.is_turned_away(exchange):
                break
            renewed = await self.check_login(endpoint, actor)
            # Another request may have renewed the login while this one was on its way.
            if not renewed and credentials == actor.credentials:
                break
        return exchange

    async def send_together(self, requests: Sequence[Request], endpoint: str) -> list[Exchange]:
        actor = self.actor_for(endpoint)
        await self._wait_turn("", actor)
        with anyio.CancelScope(shield=True):
            exchanges = await self.sender.send_together(requests, actor.credentials)
        for exchange in exchanges:
            self.sent[self._purpose("set-up")] += 1
            self._ended(exchange, endpoint, self._purpose("set-up"))
        return exchanges

    async def check_login(self, endpoint: str, actor: Identity, *, worked: bool = False) -> bool:
        """After a refusal: True if the login had lapsed and was renewed. Halts if it is lost."""
        try:
            return await actor.recover(
                endpoint, lambda read: self._once(read, "", actor, "set-up"), worked=worked
            )
        except LoginLostError:
            whose = f"{actor.label.capitalize()}: " if len(self.users) > 1 else ""
            self.abort_reason = whose + LOST_LOGIN
            raise HaltError from None

    def _is_passed_over(self, endpoint: str) -> bool:
        """Whether there is better to do than to wait for one endpoint."""
        if self.cleaning or self.pauses.left():
            return False
        return self.pauses.left(endpoint) > _WORTH_WAITING

    async def _wait_turn(self, endpoint: str, actor: Identity) -> None:
        if self.cleaning:
            self.pauses.lift_longest()
        while not self.halted and (left := self.pauses.left(endpoint)):
            await anyio.sleep(min(_POLL, left))
        if self.halted:
            raise HaltError
        await actor.keep_fresh()

    async def _once(
        self,
        request: Request,
        endpoint: str,
        actor: Identity,
        purpose: Purpose,
        patient: bool = False,
    ) -> Exchange:
        began, purpose = time.monotonic(), self._purpose(purpose)
        while True:
            left = self.deadline - time.monotonic() + (_PATIENT_GRACE if patient else _GRACE)
            timeout = max(_POLL, min(self.sender.timeout, left))
            self.sent[purpose] += 1  # first, since a cancelled request has still been sent
            exchange = await self.sender.send(request, actor.credentials, timeout)
            self._ended(exchange, endpoint, purpose)
            if exchange.failure is Failure.TIMEOUT and timeout < self.sender.timeout:
                raise HaltError  # the deadline cut it short, so it says nothing of the server
            self.pulse.note(endpoint, exchange)
            is_refused = exchange.failure is Failure.REFUSED
            if is_refused or (is_silence(exchange) and self.pulse.probes):
                await self._outlast(exchange, began)
            if not is_refused:
                return exchange
            if self.halted:
                raise HaltError

    async def check_pulse(self) -> None:
        """After a timed phase. Raises HaltError if the server has gone down in it."""
        for probe in self.pulse.probes[:1]:
            await self._once(probe, "", self.user, "set-up")

    async def _outlast(self, failed: Exchange, began: float) -> None:
        """Returns once the server has answered anything. Raises HaltError if it stays away."""
        pulse, probes, pause = self.pulse, cycle(self.pulse.probes), 0.0
        async with self._asking:
            began = time.monotonic() if pulse.probes else began
            while not self.is_down and pulse.alive_at < failed.done:
                await anyio.sleep(pause if pulse.probes else _POLL)
                if self.stop.forced or (self.stop.requested and not self.cleaning):
                    raise HaltError
                if time.monotonic() - began > _OUTAGE:
                    pulse.give_up()
                    how = failed.detail or f"every request gets {failed.status}"
                    self.is_down, self.abort_reason = True, f"The server went down: {how}"
                elif pulse.probes:
                    await self._probe(next(probes))
                else:  # it has answered nothing yet, so only the request itself can tell
                    return
                pause = min(1.1 * pause + 0.0002, _POLL)  # brisk at first: it may only be flaky
            if self.is_down:
                raise HaltError
            if pause and time.monotonic() - failed.done > _POLL:
                pulse.outages.append((failed.done, time.monotonic()))

    async def _probe(self, request: Request) -> None:
        purpose = self._purpose("set-up")
        self.sent[purpose] += 1
        exchange = await self.sender.send(request, self.user.credentials, _OUTAGE)
        self._ended(exchange, "", purpose)
        if not is_silence(exchange):
            self.pulse.alive_at = exchange.sent

    def _purpose(self, asked: Purpose) -> Purpose:
        return "clean-up" if self.cleaning else asked

    def _ended(self, exchange: Exchange, endpoint: str, purpose: Purpose) -> None:
        if self.sender.hooked and (error := self.sender.hooked.hooks.error):
            self.abort_reason = error.message
        if not exchange.arrived:
            self.sent[purpose] -= 1
            return
        if exchange.cut and exchange.detail:
            self.unread.setdefault(exchange.detail, endpoint)
        self.learned.read(exchange, endpoint)
        for watcher in self.watchers:
            watcher.sent(Sent(exchange, endpoint, purpose))


async def each(
    items: Iterable[T],
    work: Callable[[T], Awaitable[object]],
    at_once: int,
    pauses: Pauses | None = None,
) -> None:
    """Works through items a few at a time, and one more for each endpoint that is paused.

    Raises HaltError if that was cut short.
    """
    waiting, halted, workers, ended = iter(items), False, 0, anyio.Event()

    async def worker() -> None:
        nonlocal halted
        try:
            for item in waiting:
                await work(item)
                await anyio.lowlevel.checkpoint()
        except HaltError:  # the others finish the request that they are waiting for
            halted = True
        ended.set()

    async with anyio.create_task_group() as group:
        while not ended.is_set():
            while workers < at_once + (len(pauses.paused()) if pauses else 0):
                workers += 1
                group.start_soon(worker)
            with anyio.move_on_after(_POLL):
                await ended.wait()
    if halted:
        raise HaltError
