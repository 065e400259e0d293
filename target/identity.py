"""Who a request is sent as. An identity keeps its own login fresh, and notices when it is lost."""

import math
import time
from collections.abc import Awaitable, Callable

import anyio

from ..core.exchange import Exchange, Request
from ..core.options import ADMIN, THROWAWAY
from ..core.success import leads_to_login, redirect_target
from ..engine.http.message import anonymous
from .login.csrf import EXPIRED, SAFE_METHODS, blames_csrf
from .login.login import Login

_RENEW_BEFORE = 2.0  # seconds before a token expires
_BETWEEN_RENEWALS = 0.5  # seconds, for a token that is short-lived from the start
_BETWEEN_CHECKS = 0.2  # seconds, for the 401s of an endpoint that never worked
_CSRF_PAUSE = 0.5  # seconds between fetches of a CSRF token; doubled while they cure nothing
_CANARIES = 3  # reads that are tried, where none is known to need the login


class LoginLostError(Exception):
    """Requests that had worked now get 401, and logging in again did not help."""


class Identity:
    def __init__(
        self, login: Login, name: str = "", role: str = "", *, is_anonymous: bool = False
    ) -> None:
        """An anonymous one sends only those of the login's headers that choose the site."""
        self.login = login
        self.name = name  # by which reports and journals know it; the main user has none
        self.role = role  # empty unless the users file, or the account itself, says it
        self.source = ""  # its line in the users file
        self.is_anonymous = is_anonymous
        self.logs_in = login.present and not is_anonymous
        self.credentials = anonymous(login.credentials) if is_anonymous else login.credentials
        self._canaries: dict[str, Request] = {}  # reads that worked, by endpoint
        self._guarded: Request | None = None  # one of them that is known to need the login
        self._checked = -math.inf
        # Some servers answer a lapsed session with a 403 or their login page. That counts as a
        # lapse until a renewal fails to cure it.
        self._lapses_otherwise = login.endpoint is not None
        self._csrf_demanded = False  # a refusal has named the CSRF token
        self._csrf_fetched = -math.inf
        self._csrf_pauses: dict[str, tuple[float, float]] = {}  # by endpoint: its end, its length
        self._lock = anyio.Lock()

    @property
    def is_admin(self) -> bool:
        return self.role == ADMIN

    @property
    def is_throwaway(self) -> bool:
        return self.name.startswith(THROWAWAY)

    @property
    def label(self) -> str:
        """As people are told of it: `user 2 (admin)`. A user name may be half of a secret."""
        if not self.logs_in:
            return "a client with no login"
        if self.is_throwaway or not self.role:
            return self.name or "user 1"
        return f"{self.name or 'user 1'} ({self.role})"

    @property
    def expiring(self) -> bool:
        left = self.login.expires_in() if self.logs_in else None
        if left is None or left > _RENEW_BEFORE:
            return False
        return time.monotonic() - self._checked >= _BETWEEN_RENEWALS

    def may_have_lapsed(self, status: int, redirect: str) -> bool:
        stale = status in (403, EXPIRED) and self.logs_in and self.login.has_csrf_token
        return stale or self._may_be_logged_out(status, redirect)

    def is_turned_away(self, exchange: Exchange) -> bool:
        """Also notes a refusal that names the CSRF token, for `recover`."""
        is_write = exchange.request.method not in SAFE_METHODS
        if is_write and not self.is_anonymous and not exchange.ok:
            if blames_csrf(exchange.status, exchange.text):
                self._csrf_demanded = True
                return True
            return self.may_have_lapsed(exchange.status, redirect_target(exchange))
        return self._is_logged_out(exchange)

    def _may_be_logged_out(self, status: int, redirect: str) -> bool:
        otherwise = self._lapses_otherwise and (status == 403 or leads_to_login(redirect))
        return self.logs_in and (status == 401 or otherwise)

    def _is_logged_out(self, exchange: Exchange) -> bool:
        return self._may_be_logged_out(exchange.status, redirect_target(exchange))

    async def keep_fresh(self) -> None:
        if self.expiring:
            self._checked = time.monotonic()
            await self.renew()

    async def renew(self) -> bool:
        renewed = await self.login.refresh()
        self.credentials = self.login.credentials
        return renewed

    def remember(self, endpoint: str, request: Request, needs_login: bool) -> None:
        """Keeps a read that worked, for telling a lost login from one endpoint's 401."""
        self._canaries.setdefault(endpoint, request)
        if needs_login and self._guarded is None:
            self._guarded = request

    async def recover(
        self, endpoint: str, send: Callable[[Request], Awaitable[Exchange]], *, worked: bool
    ) -> bool:
        """After a refusal: whether the login had lapsed, and is renewed. Raises LoginLostError.

        `worked` says that the refused request had succeeded before.
        """
        before = self.credentials
        async with self._lock:
            if before != self.credentials:  # another request has renewed it meanwhile
                return True
            demanded, self._csrf_demanded = self._csrf_demanded, False
            if self.logs_in and await self._recover_login(endpoint, send, worked and not demanded):
                return True
            return await self._recover_csrf_token(endpoint, demanded)

    async def _recover_login(
        self, endpoint: str, send: Callable[[Request], Awaitable[Exchange]], worked: bool
    ) -> bool:
        known = self._canaries.get(endpoint)
        if known is None and not worked and time.monotonic() - self._checked < _BETWEEN_CHECKS:
            return False
        self._checked = time.monotonic()
        sure = known or self._guarded
        canaries = [sure] if sure else list(self._canaries.values())[-_CANARIES:]
        lapsed = worked and not canaries
        for canary in canaries:
            exchange = await send(canary)
            if exchange.status == 401:
                self._guarded, lapsed = canary, True
                break
            if self._is_logged_out(exchange):
                cured = await self.renew() and not self._is_logged_out(await send(canary))
                self._lapses_otherwise = cured
                return cured
        if lapsed and not await self.renew():
            raise LoginLostError
        return lapsed

    async def _recover_csrf_token(self, endpoint: str, demanded: bool) -> bool:
        """A token can end while its session lives on, and then no read shows it."""
        now, before = time.monotonic(), self.credentials
        end, pause = self._csrf_pauses.get(endpoint, (-math.inf, 0.0))
        is_write = endpoint.partition(" ")[0] not in SAFE_METHODS
        if not is_write or now < end or now - self._csrf_fetched < _CSRF_PAUSE:
            return False
        pause = 2 * pause if now < end + pause else _CSRF_PAUSE
        self._csrf_pauses[endpoint] = (now + pause, pause)
        await self.login.refresh_csrf_token(demanded=demanded)
        self.credentials = self.login.credentials
        if self.credentials == before:
            return False
        self._csrf_fetched = time.monotonic()
        return True
