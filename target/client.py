"""Sends everything outside the timed phase: counts it, obeys rate limits, and keeps the login."""

import contextlib
import math
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import anyio

from ..core.exchange import Exchange, Failure, Request
from ..core.learning import LearnedSecrets
from ..core.progress import Stop
from ..engine.sender import Sender
from .login import Login
from .slashes import Slashes

_RENEW_BEFORE = 2.0  # seconds before a token expires
_LONGEST_PAUSE = 60.0
_WORTH_WAITING = 5.0  # an endpoint that asks for longer is passed over meanwhile
THROTTLED = "it answered 429, and asked for a pause"
_OUTAGE = 5.0  # how long a server may refuse connections before the run gives it up
LOST_LOGIN = (
    "Authentication was lost: requests that had worked began to get 401. Give a longer-lived "
    "token, or --username and --password so that Rubric can log in again."
)


class HaltError(Exception):
    """The time is up, the user stopped the run, or the target is gone."""


class Client:
    def __init__(self, sender: Sender, login: Login, stop: Stop, timeout: float) -> None:
        self.learned = LearnedSecrets()  # from every answer, for the run's redactor
        self.sender = sender
        self.login = login
        self.stop = stop
        self.timeout = timeout
        self.deadline = math.inf
        self.cleaning = False
        self.sent = 0  # requests that reached the server, in clean-up too
        self.cleanup_sent = 0
        self.abort_reason = ""  # why nothing more can be sent
        self.throttled = 0
        self.throttled_since: dict[str, float] = {}  # endpoints whose latest answers were all 429
        self.slashes = Slashes()  # follows nothing until it knows the operations
        self._paused_until: dict[str, float] = {}  # by endpoint; the empty name stands for all
        self._last_throttled: str | None = None  # the latest answer's endpoint, if it was a 429
        self._quota_spent = False
        self._canaries: dict[str, Request] = {}  # reads that worked, by endpoint
        self._guarded: Request | None = None  # one of them that is known to need the login
        self._login_checked = -math.inf
        self._login_lock = anyio.Lock()

    def begin_cleanup(self) -> None:
        """From here, only a second Ctrl-C stops it."""
        self.cleaning, self.deadline = True, math.inf
        if self._quota_spent:  # waiting out the rest of the minute would not bring it back
            self._paused_until.clear()

    @property
    def halted(self) -> bool:
        stopped = (
            self.stop.forced if self.cleaning else self.stop.requested or bool(self.abort_reason)
        )
        return stopped or time.monotonic() >= self.deadline

    @property
    def paused(self) -> bool:
        """Whether the server has asked for a pause of all requests."""
        return self._pause_left("") > 0

    async def send(
        self, request: Request, endpoint: str, *, anonymous: bool = False, patient: bool = False
    ) -> Exchange:
        """A `patient` request is awaited past the deadline, because it may create something."""
        for tries in range(5):
            if self._pause_left(endpoint) > _WORTH_WAITING and self._can_go_on():
                return Exchange(request, failure=Failure.UNSENT, detail=THROTTLED)
            await self._wait_turn(endpoint)
            credentials = self.sender.credentials
            exchange = await self._once(request, anonymous, patient)
            if corrected := self.slashes.corrected(exchange):
                exchange = await self._once(corrected, anonymous, patient)
                self.slashes.adopt(exchange)
            self.learned.read(exchange, endpoint)
            if exchange.status == 429:
                self.throttled_since.setdefault(endpoint, time.monotonic())
            else:
                self.throttled_since.pop(endpoint, None)
            if (pause := _asked_pause(exchange, tries)) is not None:
                self.throttled += 1
                self._quota_spent |= pause > _LONGEST_PAUSE
                if self.cleaning and pause > _LONGEST_PAUSE:
                    break  # the journal stays, and `rubric cleanup` goes on once the quota is back
                self._pause(endpoint, min(pause, _LONGEST_PAUSE))
                if pause > _WORTH_WAITING and self._can_go_on():
                    break
                continue
            self._last_throttled = None
            if exchange.status != 401 or anonymous or not self.login.present:
                break
            if not await self.check_login(endpoint) and credentials == self.sender.credentials:
                break
        return exchange

    async def send_together(self, requests: Sequence[Request]) -> list[Exchange]:
        await self._wait_turn()
        with anyio.CancelScope(shield=True):
            exchanges = await self.sender.send_together(requests)
        self._count(sum(map(_arrived, exchanges)))
        for exchange in exchanges:
            self.learned.read(exchange, "")
        return exchanges

    def _pause(self, endpoint: str, seconds: float) -> None:
        """One endpoint's limit holds up no other. It is taken for the whole server's when the
        answer before was another endpoint's 429."""
        shared = self._last_throttled not in (None, endpoint)
        name, self._last_throttled = "" if shared else endpoint, endpoint
        self._paused_until[name] = max(self._paused_until.get(name, 0), time.monotonic() + seconds)

    def _pause_left(self, endpoint: str) -> float:
        until = max(self._paused_until.get(name, 0.0) for name in (endpoint, ""))
        return max(0.0, until - time.monotonic())

    def _can_go_on(self) -> bool:
        """Whether there is better to do than to wait for one endpoint."""
        return not self.cleaning and not self.paused

    async def _wait_turn(self, endpoint: str = "") -> None:
        while not self.halted and (left := self._pause_left(endpoint)):
            await anyio.sleep(min(0.1, left))
        if self.halted:
            raise HaltError
        await self.keep_fresh()

    async def _once(self, request: Request, anonymous: bool, patient: bool = False) -> Exchange:
        began = time.monotonic()
        while True:
            left = self.deadline - time.monotonic() + (3 if patient else 0.5)
            timeout = max(0.1, min(self.timeout, left))
            self._count(1)  # first, since a cancelled request has still been sent
            exchange = await self.sender.send(request, anonymous=anonymous, timeout=timeout)
            self._count(_arrived(exchange) - 1)
            if exchange.failure is Failure.TIMEOUT and timeout < self.timeout:
                raise HaltError
            if exchange.failure is not Failure.REFUSED:
                return exchange
            if self.abort_reason or time.monotonic() - began > _OUTAGE:
                self.abort_reason = (
                    self.abort_reason or f"The server stopped answering: {exchange.detail}"
                )
            if self.abort_reason or self.halted:
                raise HaltError
            await anyio.sleep(0.25)

    def _count(self, requests: int) -> None:
        self.sent += requests
        self.cleanup_sent += requests * self.cleaning

    def remember(self, endpoint: str, request: Request, needs_login: bool) -> None:
        """Keeps a read that worked, for telling a lost login from one endpoint's 401."""
        self._canaries.setdefault(endpoint, request)
        if needs_login and self._guarded is None:
            self._guarded = request

    async def keep_fresh(self) -> bool:
        """Renews a login that is about to expire. True when the credentials changed."""
        left = self.login.expires_in()
        if left is None or left > _RENEW_BEFORE or time.monotonic() - self._login_checked < 0.5:
            return False
        self._login_checked = time.monotonic()
        return await self._renew()

    async def check_login(self, endpoint: str, *, worked: bool = False) -> bool:
        """After a 401: True if the login had lapsed and was renewed. Halts if it is lost."""
        before = self.sender.credentials
        async with self._login_lock:
            if before != self.sender.credentials:
                return True
            known = self._canaries.get(endpoint)
            if known is None and time.monotonic() - self._login_checked < 0.2 and not worked:
                return False
            self._login_checked = time.monotonic()
            sure = known or self._guarded
            canaries = [sure] if sure else list(self._canaries.values())[-3:]
            lapsed = worked and not canaries
            for canary in canaries:
                if (await self._once(canary, False)).status == 401:
                    self._guarded, lapsed = canary, True
                    break
            if lapsed and not await self._renew():
                self.abort_reason = LOST_LOGIN
                raise HaltError
            return lapsed

    async def _renew(self) -> bool:
        renewed = await self.login.refresh()
        self.sender.credentials = self.login.credentials
        return renewed


def _arrived(exchange: Exchange) -> bool:
    return exchange.failure not in (Failure.REFUSED, Failure.UNSENT)


def _asked_pause(exchange: Exchange, tries: int) -> float | None:
    """How long the server asks to be left alone, if it does."""
    asked = exchange.headers.get("retry-after", "").strip()
    if exchange.status == 429 and not asked:
        return 0.25 * 2.0**tries if tries < 4 else None
    if exchange.status not in (429, 503) or not asked:
        return None
    if asked.replace(".", "", 1).isdecimal():
        return float(asked)
    with contextlib.suppress(ValueError, TypeError):
        left = (parsedate_to_datetime(asked) - datetime.now(UTC)).total_seconds()
        return max(left, 0.0)
    return 1.0
