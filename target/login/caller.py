"""Sends the few requests that a login takes, bounded in time and size, and counts them."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import anyio
import httpx

from ...core.errors import LoginError
from ...core.exchange import Exchange, Request
from ...core.operation import Json
from ...core.target import Target
from ..fetch import fetch, http_client, translate
from .parts import Part, credentials_of
from .response import LoginResponse

MAX_ANSWER_BYTES = 1024 * 1024
MAX_WAIT_SECONDS = 30.0
TRIES = 3


@dataclass(frozen=True, repr=False)
class LoginCall:
    url: str
    method: str = "POST"
    json: Json = None
    form: Mapping[str, Json] | None = None
    query: Mapping[str, Json] = field(default_factory=dict)
    parts: tuple[Part, ...] = ()
    endpoint: str | None = None  # the document's operation, if it is one

    def __str__(self) -> str:
        url = httpx.URL(self.url)
        return f"{self.method} {url.scheme}://{url.netloc.decode()}{url.path}"


def same_origin(url: str, origin: str) -> bool:
    try:
        one, other = httpx.URL(url), httpx.URL(origin)
    except (httpx.InvalidURL, ValueError):
        return False
    return (one.scheme, one.host, one.port) == (other.scheme, other.host, other.port)


class LoginCaller:
    def __init__(self, target: Target) -> None:
        self.target = target
        self.given: list[Part] = []  # the user's headers and keys: for the target, and nobody else
        self.requests_sent = 0
        self.latest: LoginCall | None = None

    async def send(self, call: LoginCall) -> LoginResponse:
        """Waits and tries again after a 429."""
        for attempt in range(1, TRIES):
            answer = await self._send_once(call)
            if answer.status != 429:
                return answer
            asked = answer.headers.get("retry-after", "")
            wait = float(asked) if asked.isdecimal() else attempt
            if wait > MAX_WAIT_SECONDS:
                return answer
            await anyio.sleep(wait)
        return await self._send_once(call)

    async def _send_once(self, call: LoginCall) -> LoginResponse:
        target, parts, self.latest = self.target, list(call.parts), call
        if same_origin(call.url, target.origin):
            self.requests_sent += 1
            own = {part.place for part in parts} | {("header", "content-type")}
            parts += [part for part in self.given if part.place not in own]
        else:
            # A company's own authority and client certificate usually cover its token server too.
            url = httpx.URL(call.url)
            transport = replace(target.transport, allow_self_signed=False, app=None, hooks=None)
            target = Target(f"{url.scheme}://{url.netloc.decode()}", transport)
        try:
            with anyio.fail_after(target.transport.timeout):
                async with http_client(target) as client:
                    return await _exchange(client, call, parts)
        except TimeoutError:
            raise LoginError(
                f"{call} did not answer within {target.transport.timeout:g} s.",
                "Check the server, or raise --timeout.",
            ) from None
        except httpx.InvalidURL:
            raise LoginError(
                "A login request has an invalid URL, or was redirected to one.",
                "Check --login-url or --token-url, and the document's paths.",
            ) from None
        except (httpx.HTTPError, OSError) as error:
            raise translate(error, target.origin) from None


async def _exchange(client: httpx.AsyncClient, call: LoginCall, parts: list[Part]) -> LoginResponse:
    accept = {"Accept": "application/json, */*;q=0.5"}
    url = httpx.URL(call.url)
    if call.query:
        url = url.copy_merge_params(call.query)
    request = client.build_request(call.method, url, json=call.json, data=call.form, headers=accept)
    response, body = await fetch(client, request, credentials_of(parts), MAX_ANSWER_BYTES)
    jar = [cookie for cookie in response.cookies.jar if cookie.value]
    lives = [cookie.expires - time.time() for cookie in jar if cookie.expires]
    named = {text.partition("=")[0].strip() for text in response.headers.get_list("set-cookie")}
    exchange = Exchange(Request(call.method, url.path), body=body)
    return LoginResponse(
        response.status_code,
        dict(response.headers),
        {cookie.name: cookie.value or "" for cookie in jar},
        min(lives, default=None),
        exchange.text,
        exchange.json(),
        frozenset(named - {cookie.name for cookie in jar}),
    )
