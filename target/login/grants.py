"""The ways to trade a password or a client's secret for a token, and how one is chosen."""

from dataclasses import dataclass, replace
from typing import Protocol
from urllib.parse import quote

from ...core.errors import LoginError, UsageError
from ...core.operation import Api, Operation
from ...core.options import LoginOptions
from .caller import LoginCall, LoginCaller, same_origin
from .detect import find_login_operation, locate, login_call, operation_at
from .parts import basic_part, used_schemes
from .response import LoginResponse


class Grant(Protocol):
    @property
    def call(self) -> LoginCall: ...

    async def obtain(self, caller: LoginCaller, refresh_token: str | None) -> LoginResponse: ...


@dataclass(frozen=True)
class LoginRequest:
    call: LoginCall

    async def obtain(self, caller: LoginCaller, refresh_token: str | None) -> LoginResponse:
        return await caller.send(self.call)


@dataclass(frozen=True)
class OAuth2:
    """The password and client-credentials grants of RFC 6749."""

    call: LoginCall
    login: LoginOptions

    async def obtain(self, caller: LoginCaller, refresh_token: str | None) -> LoginResponse:
        if refresh_token:
            form = {"grant_type": "refresh_token", "refresh_token": refresh_token}
            if (answer := await self._send(caller, form)).status == 200:
                return answer
        form = {"grant_type": "client_credentials"}
        if self.login.username:
            form = {"grant_type": "password", "username": self.login.username}
            form["password"] = self.login.password or ""
        if self.login.scope:
            form["scope"] = self.login.scope
        return await self._send(caller, form)

    async def _send(self, caller: LoginCaller, form: dict[str, str]) -> LoginResponse:
        client_id, secret = self.login.client_id, self.login.client_secret
        if client_id and secret:
            # Servers must take the client's secret as Basic, but many read only the body.
            basic = basic_part(quote(client_id, safe=""), quote(secret, safe=""))
            answer = await caller.send(replace(self.call, form=form, parts=(basic,)))
            if answer.status not in (400, 401, 403, 422) or "invalid_grant" in answer.text:
                return answer
            form = form | {"client_secret": secret}
        if client_id:
            form = form | {"client_id": client_id}
        return await caller.send(replace(self.call, form=form))


def choose_grant(login: LoginOptions, api: Api, origin: str) -> Grant | None:
    """None when there is nothing to trade, or the name and password go with every request."""
    _check_complete(login)
    if login.auth == "basic" or not (login.username or login.client_id or login.login_body):
        return None
    if login.token_url and login.auth != "request":
        return OAuth2(locate(login.token_url, api, origin), login)
    if login.login_url and login.auth != "oauth2":
        return LoginRequest(login_call(locate(login.login_url, api, origin), login, api))
    return _documented_grant(login, api, origin)


def _documented_grant(login: LoginOptions, api: Api, origin: str) -> Grant | None:
    schemes = used_schemes(api)
    wanted = "password" if login.username else "clientcredentials"
    token_urls = [
        url
        for scheme in schemes
        for flow, url in scheme.token_urls.items()
        if flow.lower().replace("_", "") == wanted and login.auth != "request"
    ]
    needs_oauth2 = login.auth == "oauth2" or not (login.username or login.login_body)
    if not login.login_body:
        for url in token_urls:
            if call := _on_target(url, api, origin):
                return OAuth2(call, login)
    operation = None if needs_oauth2 else find_login_operation(api)
    may_be_basic = login.auth == "auto" and not needs_oauth2 and not login.login_body
    if may_be_basic and _basic_is_enough(api, operation):
        return None
    if operation:
        return LoginRequest(login_call(locate(operation.path, api, origin), login, api))
    if token_urls:
        raise LoginError(
            f"The document's token URL is on another origin: {token_urls[0]}",
            "Your credentials go there only if you name it with --token-url.",
        )
    if may_be_basic:
        return None
    raise UsageError(
        "The document does not say where to log in.",
        "Give --token-url URL." if needs_oauth2 else "Give --login-url PATH.",
    )


def _basic_is_enough(api: Api, login: Operation | None) -> bool:
    basic = {name for name, scheme in api.security_schemes.items() if scheme.kind == "basic"}
    guarded = [op for op in api.operations if op.needs_login and op is not login]
    return bool(basic) and all(basic.intersection(sum(op.security, ())) for op in guarded)


def _on_target(url: str, api: Api, origin: str) -> LoginCall | None:
    """A documented token URL names the production host even when the API itself serves it."""
    try:
        call = locate(url, api, origin)
    except UsageError:
        return None
    if same_origin(call.url, origin):
        return call
    operation = operation_at(url, api)
    return locate(operation.path, api, origin) if operation else None


def _check_complete(login: LoginOptions) -> None:
    if login.username and login.password is None and not login.login_body:
        raise UsageError("--username has no password.", "Set RUBRIC_PASSWORD, or give --password.")
    if login.client_id and not (login.client_secret or login.username):
        raise UsageError(
            "--client-id has no secret.", "Set RUBRIC_CLIENT_SECRET, or give --client-secret."
        )
