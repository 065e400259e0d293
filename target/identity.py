"""Who a request is sent as. An identity keeps its own login fresh, and notices when it is lost."""

import math
import time
from collections.abc import Awaitable, Callable

import anyio

from ..core.exchange import Exchange, Request
from ..core.success import leads_to_login, redirect_target
from ..engine.http.message import anonymous
from .login.login import Login

_RENEW_BEFORE = 2.0  # seconds before a token expires
_BETWEEN_RENEWALS = 0.5  # seconds, for a token that is short-lived from the start
_BETWEEN_CHECKS = 0.2  # seconds, for the 401s of an endpoint that never worked
_CANARIES = 3  # reads that are tried, where none is known to need the login


class LoginLostError(Exception):
    """Requests that had worked now get 401, and logging in again did not help."""


class Identity:
    def __init__(self, login: Login, *, is_anonymous: bool = False) -> None:
        """An anonymous one sends only those of the login's headers that choose the site."""
        self.login = login
        self.is_anonymous = is_anonymous
        self.logs_in = login.present and not is_anonymous
        self.credentials = anonymous(login.credentials) if is_anonymous else login.credentials
        self._canaries: dict[str, Request] = {}  # reads that worked, by endpoint
        self._guarded: Request | None = None  # one of them that is known to need the login
        self._checked = -math.inf
        # Some servers answer a lapsed session with a 403 or their login page. That counts as a
        # lapse until a renewal fails to cure it.
        self._lapses_otherwise = login.endpoint is not None
        self._lock = anyio.Lock()

    @property
    def expiring(self) -> bool:
        left = self.login.expires_in() if self.logs_in else None
        if left is None or left > _RENEW_BEFORE:
            return False
        return time.monotonic() - self._checked >= _BETWEEN_RENEWALS

    def may_have_lapsed(self, status: int, redirect: str) -> bool:
        otherwise = self._lapses_otherwise and (status == 403 or leads_to_login(redirect))
        return self.logs_in and (status == 401 or otherwise)

    def is_turned_away(self, exchange: Exchange) -> bool:
        return self.may_have_lapsed(exchange.status, redirect_target(exchange))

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
                if self.is_turned_away(exchange):
                    cured = await self.renew() and not self.is_turned_away(await send(canary))
                    self._lapses_otherwise = cured
                    return cured
            if lapsed and not await self.renew():
                raise LoginLostError
            return lapsed
