"""The httpx transport that a target's settings call for."""

from collections.abc import Awaitable, Callable, Iterator, MutableMapping
from importlib.util import find_spec
from typing import Any

import httpx
from anyio.lowlevel import checkpoint

from ..core.errors import UsageError
from ..core.exchange import MAX_BODY_BYTES
from ..core.target import Target
from .tls import tls_context

_Event = MutableMapping[str, Any]
_Send = Callable[[_Event], Awaitable[None]]


def open_transport(target: Target) -> httpx.AsyncBaseTransport:
    settings = target.transport
    if settings.app is not None:
        return httpx.ASGITransport(_BoundedApp(settings.app), raise_app_exceptions=False)
    if settings.http2 and not find_spec("h2"):
        raise UsageError("HTTP/2 needs the h2 package", "Install it beside Rubric: pip install h2")
    try:
        return httpx.AsyncHTTPTransport(
            verify=tls_context(settings) if target.secure else False,  # False reads no trust store
            trust_env=False,
            http1=target.secure or not settings.http2,  # without TLS there is no negotiation
            http2=settings.http2,
            proxy=settings.proxy,
        )
    except (ValueError, ImportError, httpx.InvalidURL) as error:
        raise UsageError(
            "Cannot use that proxy address",
            "Give it as http://host:port. A socks5:// proxy needs the socksio package.",
        ) from error


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and all that lies under it: httpx wraps the telling one several times."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__


class _BoundedApp:
    """httpx holds an app's whole answer in memory, and an app need never yield to the loop."""

    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = app

    async def __call__(
        self, scope: _Event, receive: Callable[[], Awaitable[_Event]], send: _Send
    ) -> None:
        size, ended = 0, False

        async def bounded_send(event: _Event) -> None:
            nonlocal size, ended
            ended = event["type"] == "http.response.body" and not event.get("more_body")
            await send({**event, "body": b""} if size > MAX_BODY_BYTES else event)
            size += len(event.get("body", b""))
            await checkpoint()

        await self._app(scope, receive, bounded_send)
        if not ended:
            raise RuntimeError("the app returned before it finished its answer")
