"""One run's login: made before any load, renewed during it, and never shown.

It uses what the user gave or, failing that, what they can be asked for. Credentials are tried on a
few harmless reads, so that a wrong one stops the run before any load.

Invariants:
- One renewal runs at a time. One that fails leaves `parts` as they were, and raises no RubricError.
- `secrets` and `identity` only grow, so a token that has been replaced is still redacted.
"""

import contextlib
import re
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import anyio

from ...core.case import walk
from ...core.errors import HookError, LoginError, RubricError
from ...core.operation import Api, Operation
from ...core.options import Options
from ...core.redaction import Redactor, is_secret_name
from ...core.selection import select
from ...core.target import Credentials, Target
from ...core.urls import public_url, url_secrets
from . import response as answers
from .by_hook import has_hook, hooked_parts
from .caller import LoginCall, LoginCaller
from .csrf import SAFE_METHODS, blames_csrf, issues_csrf_token
from .grants import LoginRequest, TokenRequest, choose_grant, find_login_operation
from .oauth2 import OAuth2
from .openid import token_call
from .parts import (
    Part,
    basic_part,
    credentials_of,
    given_parts,
    joined,
    scheme_place,
    token_placements,
    used_schemes,
)
from .response import LoginResponse
from .scopes import needed_scopes
from .session import Session, returns_to_login

MOST_PROMPTS = 3
MOST_READS = 5
_ACTS = re.compile(
    r"(log|sign)[-_]?(out|off|in)|revoke|reset|shutdown|purge|delete|clear|flush|stop|restart"
    r"|refresh|token|stream|events|export",
    re.IGNORECASE,
)


class Refused(LoginError):
    """The credentials themselves are wrong, so others may be worth asking for."""


class Login:
    def __init__(self, options: Options, api: Api, caller: LoginCaller) -> None:
        self._options, self._api, self._caller = options.login, api, caller
        self._given = caller.given = given_parts(options, api)
        self._grant: LoginRequest | OAuth2 | None = None
        self._session = Session(options.login, api, caller)
        self._run_options = options
        self._by_hook, self._hooked = has_hook(options, "login"), list[Part]()
        self._token: str | None = None
        self._reads: list[Operation] = []  # harmless, and may come with a CSRF token
        self._placement = 0  # which of the token's possible placements the API accepted
        self._refresh_token: str | None = None
        self._expires_at: float | None = None
        self._lock = anyio.Lock()
        self._renewals = 0
        self._renewed = False
        self.parts: list[Part] = []
        self.granted: tuple[LoginCall, LoginResponse, str | None] | None = None  # the first time
        self.basic = False  # the user's name and password go with every request
        self.secrets: frozenset[str] = frozenset()  # every value to redact; grows on refresh
        self.identity: set[str] = set()  # names and ids of the run's own account; it grows
        self.reserved: dict[str, str] = {}  # endpoints that a run must not send, and why
        self._note_settings(options)

    @property
    def credentials(self) -> Credentials:
        return credentials_of(self.parts)

    @property
    def present(self) -> bool:
        """Whether any real credential is sent, as opposed to a plain header. A signature may be."""
        return any(it.credential for it in self.parts) or has_hook(self._run_options, "before")

    @property
    def account(self) -> tuple[str | None, str | None]:
        return self._options.username, self._options.password

    @property
    def requests_sent(self) -> int:
        return self._caller.requests_sent

    @property
    def endpoint(self) -> str | None:
        return self._grant.call.endpoint if self._grant else None

    @property
    def has_csrf_token(self) -> bool:
        return self._session.has_token

    @property
    def warnings(self) -> list[str]:
        if not isinstance(self._grant, OAuth2) or not self._grant.withheld:
            return []
        scopes = " ".join(self._grant.withheld)
        return [f"The login lacks scopes that operations need, so those may be refused: {scopes}"]

    def expires_in(self) -> float | None:
        return None if self._expires_at is None else self._expires_at - time.monotonic()

    async def refresh(self) -> bool:
        """Log in again. Callers that arrive during a renewal share its result."""
        seen = self._renewals
        async with self._lock:
            if (self._grant or self._by_hook) and seen == self._renewals:
                self._renewed = False
                with contextlib.suppress(RubricError):
                    await self._obtain(first=False)
                    self._adopt(self._chosen())
                    self._renewed = True
                self._renewals += 1
        return self._renewed

    async def refresh_csrf_token(self, *, demanded: bool) -> None:
        """Fetches it again. Only a token that the server `demanded` is worth a search or login."""
        if not demanded and not self._session.source:
            return
        async with self._lock:
            with contextlib.suppress(RubricError):
                if await self._session.fetch_token(self._bearer(), self._reads):
                    self._adopt(self._chosen())
                    return
        if demanded and self._session.has_token:  # it came with the login's answer
            await self.refresh()

    async def begin(self, chosen: Sequence[Operation]) -> None:
        """Log in, and keep the first way of sending the result that the API does not refuse."""
        self._grant = await self._choose_grant()
        self._reads = [read for read in _harmless_reads(chosen) if read.needs_login]
        await self._obtain(first=True)
        if self._options.csrf_url and not self._session.has_token:
            raise LoginError(
                f"{public_url(self._options.csrf_url)} gave no CSRF token.",
                "Give --csrf-url an address that has one in a cookie, a header, a field or a tag.",
            )
        if source := await self._session.changing_source(self._bearer()):
            self.reserved[source.endpoint] = "each call may replace the run's CSRF token"
        choices = self._choices()
        refusals: list[tuple[LoginCall, LoginResponse]] = []
        for index, parts in enumerate(choices):
            self._adopt(parts)
            self._placement = index
            reads = _reads_guarded_by(parts, self._api, chosen)
            if refusals and not reads:
                continue
            if not (refused := await _refusal(self._caller, parts, reads)):
                return
            refusals.append(refused)
        if all(answer.status == 401 for _, answer in refusals):
            raise self._refused("The API refused the credentials", *refusals[0])
        self._adopt(choices[0])  # a 403 may only mean that this account lacks a right
        self._placement = 0

    async def _choose_grant(self) -> LoginRequest | OAuth2 | None:
        if self._by_hook:
            return None
        grant = choose_grant(self._options, self._api, self._caller.target.origin)
        if not isinstance(grant, TokenRequest):
            return grant
        call = grant.call
        if grant.discovers:
            call = await token_call(call, self._api, self._caller)
        return OAuth2(call, self._options, needed_scopes(self._run_options, self._api))

    async def _obtain(self, *, first: bool) -> None:
        """Gets the token, the cookies and the CSRF token, as far as this API has them."""
        grant, session, began = self._grant, self._session, time.monotonic()
        answer = LoginResponse(0)
        if self._by_hook:
            origin = self._caller.target.origin
            self._hooked = await hooked_parts(self._run_options, self._api, origin)
        if grant is None:
            self._token = self._options.token
        elif isinstance(grant, OAuth2):
            answer = await grant.obtain(self._caller, self._refresh_token)
            session.begin(answer)
            self._token = self._read(grant.call, answer, began)
        else:
            answer = await session.log_in(grant.call, guessed=grant.guessed)
            self._token = self._read(grant.call, answer, began)
        # A session in a cookie is what CSRF protection is for, whether the document says so or not.
        writes = any(operation.method not in SAFE_METHODS for operation in self._api.operations)
        likely = first and writes and grant is not None and self._token is None
        if session.expects_token or likely:
            await session.after_login(answer, self._bearer(), self._reads)

    def _choices(self) -> list[list[Part]]:
        """The sets of parts that might work, the likeliest first."""
        options = self._options
        held = self._session.parts(logged_in=self._grant is not None)
        given = joined(joined(self._hooked, self._given), held)
        if options.username and not (self._grant or self._by_hook):
            basic = basic_part(options.username, options.password or "")
            self.basic = basic in (parts := joined(given, [basic]))
            return [parts]
        placements = token_placements(self._token, options, self._api) if self._token else []
        taken = {part.place for part in held if part.location == "header"}
        choices = [joined(given, [part]) for part in placements if part.place not in taken]
        unique = [parts for index, parts in enumerate(choices) if parts not in choices[:index]]
        return unique or [given]

    def _chosen(self) -> list[Part]:
        choices = self._choices()
        return choices[min(self._placement, len(choices) - 1)]

    def _bearer(self) -> list[Part]:
        """What says who the user is, besides the session's own parts."""
        held = self._session.parts(logged_in=self._grant is not None)
        return [part for part in self._chosen() if part not in held]

    def _read(self, call: LoginCall, answer: LoginResponse, began: float) -> str | None:
        """The token in a login's answer; None if the session is in a cookie instead."""
        session, field = self._session, self._options.token_field
        token = answers.find_token(answer, field)
        if not field and session.token and token == session.token.value:
            token = None
        self._refresh_token = answers.find_refresh_token(answer) or self._refresh_token
        self._hide(token, self._refresh_token, *session.secrets)
        if token is None and returns_to_login(call, answer):
            message = f"The login failed: {call} answered {answer.status}, and led to its form."
            raise Refused(message, self._remedy())
        if answer.status >= 400 or (answer.status >= 300 and not session.cookies):
            raise self._refused("The login failed", call, answer)
        if token is None and (field or not session.cookies):
            raise LoginError(
                f"{call} answered {answer.status}, but with no token that Rubric could find. "
                f"Its fields: {_field_names(answer) or 'none'}.",
                "Check the name and password, or name the token with --token-field.",
            )
        self.granted = self.granted or (self._caller.latest or call, answer, token)
        life = answers.lifetime(answer, token)
        self._expires_at = None if life is None else began + life
        self.identity |= answers.identity_in(answer.data) - self.secrets
        return token

    def _adopt(self, parts: list[Part]) -> None:
        self.parts = parts
        self._hide(*self._session.secrets)
        for part in (part for part in parts if part.variable):
            value = part.value.split(" ")[-1]
            self._hide(part.value)
            self.identity |= answers.identity_in(answers.claims_of(value))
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
        urls = [options.url, options.spec, login.login_url, login.token_url, login.csrf_url]
        urls += [options.scheduler]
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
        if blames_csrf(answer.status, answer.text):
            return LoginError(message, "Name the address that gives a CSRF token with --csrf-url.")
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
            return "Check --client-id, its secret, --scope and --audience."
        return "Check the token or key, and --token-header or --api-key-in if it goes elsewhere."


def _field_names(answer: LoginResponse) -> str:
    spots = [spot for spot, value in walk(answer.data) if spot and isinstance(value, str)]
    return ", ".join(".".join(map(str, spot)) for spot in spots[:12])


async def log_in(options: Options, api: Api, origin: str) -> Login:
    """Raises LoginError when the API refuses. With no credentials at all, the run is anonymous."""
    chosen = select(api, options)
    caller = LoginCaller(Target(origin, options.transport))
    login = Login(options, api, caller)
    await login.begin(chosen)
    prompt = options.login.prompt
    if login.present or prompt is None or not any(op.needs_login for op in chosen):
        return login
    refused: Refused | None = None
    for _ in range(MOST_PROMPTS):
        answer = prompt.ask(origin, wanted_fields(api), refused.message if refused else "")
        if answer is None:
            break
        changes: dict[str, Any] = dict(answer)
        login = Login(replace(options, login=replace(options.login, **changes)), api, caller)
        try:
            await login.begin(chosen)
        except Refused as error:
            refused = error
        else:
            prompt.keep(origin, answer)
            return login
    if refused:
        raise refused
    return login


async def credentials_for_document(options: Options, origin: str) -> Credentials | None:
    """For a document that is itself behind the login: logs in as far as the settings alone say."""
    login = options.login
    can_log_in = login.username or login.login_url or login.token_url or has_hook(options, "login")
    if not can_log_in or login.auth == "basic":
        return None
    blind = replace(options, include=(), exclude=(), tags=(), exclude_tags=())
    return (await log_in(blind, Api("", "", ()), origin)).credentials


def wanted_fields(api: Api) -> tuple[str, ...]:
    """The fields of LoginOptions that this API's kind of login takes."""
    schemes = used_schemes(api)
    flows = {flow for scheme in schemes for flow in scheme.token_urls}
    if find_login_operation(api) or "password" in flows or any(s.kind == "basic" for s in schemes):
        return "username", "password"
    if "clientCredentials" in flows:
        return "client_id", "client_secret"
    return ("token",)


def _reads_guarded_by(parts: list[Part], api: Api, chosen: Sequence[Operation]) -> list[Operation]:
    """GETs that take no input, and that the document says these parts should open."""
    filled = {part.place for part in parts}
    held = {name for name, s in api.security_schemes.items() if scheme_place(s) in filled}
    # Basic and bearer share a header, so a read that takes the kind in hand is the fairer test.
    basic = any((part.prefix + part.value).lower().startswith("basic ") for part in parts)
    unlike = {
        name
        for name, scheme in api.security_schemes.items()
        if scheme_place(scheme) == ("header", "authorization") and (scheme.kind == "basic") != basic
    }
    held = held - unlike or held
    return [
        operation
        for operation in _harmless_reads(chosen)
        if operation.needs_login and any(held.issuperset(choice) for choice in operation.security)
    ][:MOST_READS]


def _harmless_reads(chosen: Sequence[Operation]) -> list[Operation]:
    reads = [
        operation
        for operation in chosen
        if operation.method == "GET"
        and not any(parameter.required for parameter in operation.parameters)
        and not _ACTS.search(f"{operation.path} {operation.operation_id}")
        and not issues_csrf_token(operation)
    ]
    return sorted(reads, key=lambda operation: len(operation.path))


async def _refusal(
    caller: LoginCaller, parts: list[Part], reads: list[Operation]
) -> tuple[LoginCall, LoginResponse] | None:
    """The first 401 or 403, if every read gave one. Other trouble is the run's to report."""
    refusals = []
    for read in reads:
        url = caller.target.origin + read.base_path + read.path
        call = LoginCall(url, "GET", parts=tuple(parts))
        try:
            answer = await caller.send(call)
        except HookError:
            raise
        except RubricError:
            return None
        if answer.status not in (401, 403):
            return None
        refusals.append((call, answer))
    return max(refusals, key=lambda item: item[1].status, default=None)
