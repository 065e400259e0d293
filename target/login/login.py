"""One run's login: made before any load, renewed during it, and never shown."""

import contextlib
import time
from collections.abc import Sequence

import anyio

from ...core.case import walk
from ...core.errors import LoginError, RubricError
from ...core.operation import Api, Operation
from ...core.options import Options
from ...core.redaction import Redactor, is_secret_name
from ...core.target import Credentials
from ...core.urls import url_secrets
from . import response as answers
from .caller import LoginCall, LoginCaller
from .grants import choose_grant
from .parts import (
    Part,
    basic_part,
    cookie_part,
    credentials_of,
    csrf_parts,
    given_parts,
    joined,
    token_placements,
)
from .probe import reads_guarded_by, refusal
from .response import LoginResponse


class Refused(LoginError):
    """The credentials themselves are wrong, so others may be worth asking for."""


class Login:
    def __init__(self, options: Options, api: Api, caller: LoginCaller) -> None:
        self._options, self._api, self._caller = options.login, api, caller
        self._given = caller.given = given_parts(options, api)
        self._grant = choose_grant(options.login, api, caller.target.origin)
        self._placement = 0  # which of the token's possible placements the API accepted
        self._refresh_token: str | None = None
        self._expires_at: float | None = None
        self._lock = anyio.Lock()
        self._renewals = 0
        self._renewed = False
        self.parts: list[Part] = []
        self.basic = False  # the user's name and password go with every request
        self.secrets: frozenset[str] = frozenset()  # every value to redact; grows on refresh
        self.identity: set[str] = set()  # names and ids of the run's own account; it grows
        self._note_settings(options)

    @property
    def credentials(self) -> Credentials:
        return credentials_of(self.parts)

    @property
    def present(self) -> bool:
        """Whether any real credential is sent, as opposed to a plain header."""
        return any(part.credential for part in self.parts)

    @property
    def requests_sent(self) -> int:
        return self._caller.requests_sent

    @property
    def endpoint(self) -> str | None:
        return self._grant.call.endpoint if self._grant else None

    def expires_in(self) -> float | None:
        return None if self._expires_at is None else self._expires_at - time.monotonic()

    async def refresh(self) -> bool:
        """Log in again. Callers that arrive during a renewal share its result."""
        seen = self._renewals
        async with self._lock:
            if self._grant and seen == self._renewals:
                self._renewed = False
                with contextlib.suppress(RubricError):
                    choices = await self._obtain()
                    self._adopt(choices[min(self._placement, len(choices) - 1)])
                    self._renewed = True
                self._renewals += 1
        return self._renewed

    async def begin(self, chosen: Sequence[Operation]) -> None:
        """Log in, and keep the first way of sending the result that the API does not refuse."""
        choices = await self._obtain()
        refusals: list[tuple[LoginCall, LoginResponse]] = []
        for index, parts in enumerate(choices):
            self._adopt(parts)
            self._placement = index
            reads = reads_guarded_by(parts, self._api, chosen)
            if refusals and not reads:
                continue
            if not (refused := await refusal(self._caller, parts, reads)):
                return
            refusals.append(refused)
        if all(answer.status == 401 for _, answer in refusals):
            raise self._refused("The API refused the credentials", *refusals[0])
        self._adopt(choices[0])  # a 403 may only mean that this account lacks a right
        self._placement = 0

    async def _obtain(self) -> list[list[Part]]:
        """The sets of parts that might work, the likeliest first."""
        options, given = self._options, self._given
        token, cookies = options.token, []
        if self._grant:
            began = time.monotonic()
            answer = await self._grant.obtain(self._caller, self._refresh_token)
            token = self._read(self._grant.call, answer, began)
            cookies = [cookie_part(*pair) for pair in answer.cookies.items()]
            cookies += csrf_parts(answer.cookies)
        elif options.username:
            basic = basic_part(options.username, options.password or "")
            self.basic = basic in (parts := joined(given, [basic]))
            return [parts]
        given = joined(given, cookies)
        if not token:
            return [given]
        choices = [joined(given, [part]) for part in token_placements(token, options, self._api)]
        return [parts for index, parts in enumerate(choices) if parts not in choices[:index]]

    def _read(self, call: LoginCall, answer: LoginResponse, began: float) -> str | None:
        """The token in a login's answer; None if it set a cookie instead."""
        token = answers.find_token(answer, self._options.token_field)
        self._refresh_token = answers.find_refresh_token(answer) or self._refresh_token
        self._hide(token, self._refresh_token, *answer.cookies.values())
        if answer.status >= 400 or (answer.status >= 300 and not answer.cookies):
            raise self._refused("The login failed", call, answer)
        if token is None and (self._options.token_field or not answer.cookies):
            raise LoginError(
                f"{call} answered {answer.status}, but with no token that Rubric could find. "
                f"Its fields: {_field_names(answer) or 'none'}.",
                "Check the name and password, or name the token with --token-field.",
            )
        life = answers.lifetime(answer, token)
        self._expires_at = None if life is None else began + life
        self.identity |= answers.identity_in(answer.data) - self.secrets
        return token

    def _adopt(self, parts: list[Part]) -> None:
        self.parts = parts
        for part in (part for part in parts if part.variable):
            value = part.value.split(" ")[-1]
            self._hide(part.value)
            self.identity |= answers.token_identity(value)
            if (part.prefix + part.value).lower().startswith("basic "):
                name, password = answers.basic_pair(value) or ("", "")
                self.identity |= {name} - {""}
                self._hide(password or name)  # a key sent as the name has no password
            if not self._grant and (left := answers.time_left(value)) is not None:
                self._expires_at = time.monotonic() + left

    def _note_settings(self, options: Options) -> None:
        login = options.login
        self._hide(login.token, login.api_key, login.password, login.client_secret)
        self._hide(options.llm.api_key, *(part.value for part in self._given if part.variable))
        urls = [options.url, options.spec, login.login_url, login.token_url, options.scheduler]
        urls += [options.transport.proxy, options.llm.base_url, *options.allow_ref_origins]
        for url in filter(None, urls):
            self._hide(*url_secrets(url))
        body = dict(login.login_body or {})
        self.identity |= answers.identity_in(body) - {"{username}"}
        self.identity |= {name for name in (login.username, login.client_id) if name}
        for spot, value in walk(body):
            if isinstance(value, str) and is_secret_name(str(spot[-1])) and value != "{password}":
                self._hide(value)

    def _hide(self, *values: str | None) -> None:
        self.secrets |= {value for value in values if value}

    def _refused(self, what: str, call: LoginCall, answer: LoginResponse) -> LoginError:
        said = " ".join(Redactor(self.secrets).secrets(answer.text[:20_000]).split())[:200]
        message = f"{what}: {call} answered {answer.status}. {said}".strip()
        if answer.status in (400, 401, 403):
            left = self.expires_in()
            expired = left is not None and left <= 0
            return Refused(message, "The token has expired." if expired else self._remedy())
        if answer.status == 429 or answer.status >= 500:
            return LoginError(message, "Check the server, or try again later.")
        return LoginError(message, "Check --login-url or --token-url, or give --login-body.")

    def _remedy(self) -> str:
        if self._options.username:
            return "Check the name and password, and --auth if they are sent the wrong way."
        if self._options.client_id:
            return "Check --client-id, its secret and --scope."
        return "Check the token or key, and --token-header or --api-key-in if it goes elsewhere."


def _field_names(answer: LoginResponse) -> str:
    spots = [spot for spot, value in walk(answer.data) if spot and isinstance(value, str)]
    return ", ".join(".".join(map(str, spot)) for spot in spots[:12])
