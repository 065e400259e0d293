"""Channels for proxies and in-process apps.

Each has a transport of its own: one shared httpx pool spends most of its time choosing among its
connections, and that time would be measured as the server's.
"""

import asyncio
from collections.abc import Iterator
from typing import Any

import anyio
import httpx

from ...core.errors import UsageError
from ...core.exchange import MAX_HEADER_BYTES, Failure
from ...core.target import Target
from .asgi import AsgiTransport
from .body import BodyBuffer
from .channel import Channel, Listener, Network, clock
from .decoding import DecodingTransport
from .garbled import GarbledError
from .head import Head
from .hooked import Hooked
from .message import Message
from .stream import StreamReader
from .tls import tls_context

_CLOSED_WORDS = ("disconnected", "closed", "StreamReset", "ConnectionTerminated")


class HttpxNetwork(Network):
    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.pack = lambda message: message
        self.url = httpx.URL(target.origin)
        self.tasks: set[asyncio.Task[None]] = set()
        self._channels: list[HttpxChannel] = []
        self.spoke("HTTP/2" if target.transport.http2 else "HTTP/1.1")

    def spoke(self, version: str) -> None:
        settings = self.target.transport
        proxied = " through a proxy" if settings.proxy else ""
        self.name = f"{version}{proxied} (httpx)" if settings.app is None else "ASGI (httpx)"

    def channel(self, listener: Listener) -> Channel:
        self._channels.append(HttpxChannel(self, listener))
        return self._channels[-1]

    async def aclose(self) -> None:
        for channel in self._channels:
            channel.abandon()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        for channel in self._channels:
            await channel.transport.aclose()


class HttpxChannel(Channel):
    def __init__(self, network: HttpxNetwork, listener: Listener) -> None:
        super().__init__(listener)
        self.transport = _raw_transport(network.target)
        self._network = network
        self._scope = anyio.CancelScope()
        self._written = False
        self._head: Head | None = None
        self._body: BodyBuffer | StreamReader = BodyBuffer(network.room)

    def send(self, payload: Message) -> None:
        self.started = self.sent = clock()
        self.first_byte, self.cut = 0.0, False
        self._written, self._head, self._body = False, None, BodyBuffer(self._network.room)
        self._scope = anyio.CancelScope()
        task = asyncio.create_task(self._run(payload, self._scope))
        self._network.tasks.add(task)
        task.add_done_callback(self._network.tasks.discard)

    async def connect(self) -> None:
        """httpx connects only to send."""

    def abandon(self) -> bool:
        self._scope.cancel()
        self._body.release()
        written, self._written = self._written, False
        return written

    def progress(self) -> str:
        return self.describe(self._written, self._head, self._body)

    async def _run(self, message: Message, scope: anyio.CancelScope) -> None:
        result: Head | tuple[Failure, str] | None = None
        if not scope.cancel_called:
            with scope:
                try:
                    result = await self._exchange(message)
                except Exception as error:  # h2 and ssl errors come through httpx untranslated
                    result = self._failure(error)
        if scope.cancel_called or result is None:
            return
        self._written = False
        if isinstance(result, Head):
            self.deliver(result, self._body, clock())
        else:
            self._body.release()
            self.listener.failed(*result, clock())

    async def _exchange(self, message: Message) -> Head:
        network = self._network
        request = httpx.Request(
            message.method.decode("latin-1"),
            network.url.copy_with(raw_path=message.target),
            headers=[(name, value.strip(b" \t")) for name, value in message.headers],
            content=message.body,
            extensions={"trace": self._trace},
        )
        if network.target.transport.app is not None:
            self.sent, self._written = clock(), True
        response = await self.transport.handle_async_request(request)
        try:
            self.first_byte = clock()
            network.spoke(response.http_version)
            fields = response.headers.raw
            if sum(len(name) + len(value) for name, value in fields) > MAX_HEADER_BYTES:
                limit = MAX_HEADER_BYTES // 1024
                raise GarbledError(f"the answer's headers are over the limit of {limit} KB")
            self._head = head = Head(response.status_code, fields, keep_alive=True)
            body = self._body = network.body_for(head, message.method == b"HEAD")
            if head.status != 101:
                await self._read(response, body)
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()
        is_connection = response.http_version != "HTTP/2" and network.target.transport.app is None
        if head.status >= 500 and is_connection:
            await self.transport.aclose()  # it stays usable, and connects again
        return head

    async def _read(self, response: httpx.Response, body: BodyBuffer | StreamReader) -> None:
        async for data in response.aiter_raw():
            body.add(data, clock())
            self.heard = body.heard
            if body.is_over:
                return

    async def _trace(self, event: str, info: dict[str, Any]) -> None:
        """Starts the clock after connecting, as the fast path does."""
        if event.endswith("send_request_headers.started"):
            self.sent, self._written = clock(), True

    def _failure(self, error: Exception) -> tuple[Failure, str]:
        if isinstance(error, httpx.ConnectError | httpx.ProxyError):
            return self._network.connect_failure(list(causes(error))[-1])
        if isinstance(error, httpx.LocalProtocolError | httpx.InvalidURL):
            return Failure.UNSENT, "httpx refuses to send this request's method, path or headers"
        if isinstance(error, GarbledError):
            return Failure.GARBLED, str(error)
        text = str(error) or type(error).__name__
        if isinstance(error, httpx.NetworkError) or any(word in text for word in _CLOSED_WORDS):
            return Failure.DROPPED, f"the connection ended before a whole answer: {text}"
        return Failure.GARBLED, f"the answer is not valid HTTP: {text}"


def open_transport(target: Target) -> httpx.AsyncBaseTransport:
    """For an httpx client, which gets each answer decoded."""
    transport, hooked = _raw_transport(target), Hooked.of(target)
    return DecodingTransport(_WithHooks(transport, hooked) if hooked else transport)


class _WithHooks(httpx.AsyncBaseTransport):
    def __init__(self, transport: httpx.AsyncBaseTransport, hooked: Hooked) -> None:
        self._transport, self._hooked = transport, hooked

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
        body = await request.aread() or None
        plain = Message(request.method.encode(), request.url.raw_path, headers, body)
        message = self._hooked.changed(plain)
        sent = httpx.Request(
            message.method.decode("latin-1"),
            request.url.copy_with(raw_path=message.target),
            headers=message.headers,
            content=message.body,
            extensions=request.extensions,
        )
        return await self._transport.handle_async_request(sent)

    async def aclose(self) -> None:
        await self._transport.aclose()


def _raw_transport(target: Target) -> httpx.AsyncBaseTransport:
    settings = target.transport
    if settings.app is not None:
        return AsgiTransport(settings.app)
    try:
        transport = httpx.AsyncHTTPTransport(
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
    given = target.addresses
    return _Resolved(transport, given[0]) if given else transport


class _Resolved(httpx.AsyncBaseTransport):
    """Connects to an address, and keeps the name for Host, SNI and the certificate."""

    def __init__(self, transport: httpx.AsyncBaseTransport, address: str) -> None:
        self._transport, self._address = transport, address

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        sent = httpx.Request(
            request.method,
            request.url.copy_with(host=self._address),
            headers=request.headers,
            stream=request.stream,
            extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
        )
        return await self._transport.handle_async_request(sent)

    async def aclose(self) -> None:
        await self._transport.aclose()


def causes(error: BaseException | None) -> Iterator[BaseException]:
    """An error and all that lies under it: httpx wraps the telling one several times."""
    while error is not None:
        yield error
        if isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        else:
            error = error.__cause__ or error.__context__
