"""Sends single requests and returns what came back, for set-up, fuzzing and replay."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator, Sequence
from typing import NamedTuple

import anyio

from ..core.errors import HookError
from ..core.exchange import Exchange, Failure, Request
from ..core.target import Credentials, Target
from .http.body import decode
from .http.channel import Network, clock
from .http.garbled import GarbledError
from .http.head import Head
from .http.hooked import Hooked, as_shown
from .http.message import Message, address
from .http.network import allow_connections, open_network

_NONE = Credentials()
_GLANCE = 0.3  # seconds


@contextlib.asynccontextmanager
async def open_sender(target: Target, concurrency: int) -> AsyncIterator["Sender"]:
    async with open_network(target) as network:
        sender = Sender(network, max(1, allow_connections(concurrency)))
        # Outside a load, a stream need only show that it works, and each may hold up a phase.
        glance = min(network.stream_seconds[0], _GLANCE)
        network.stream_seconds = glance, min(network.stream_seconds[1], target.transport.timeout)
        yield sender


class Sender:
    """Never raises for a target's failure. Holds no credentials or cookies of its own."""

    def __init__(self, network: Network, concurrency: int) -> None:
        self.concurrency = concurrency
        self.origin = network.target.origin
        self._network = network
        self._authority = network.target.authority
        self.timeout = network.target.transport.timeout
        self._places = asyncio.Semaphore(concurrency)
        self._gathering = asyncio.Lock()  # two half-gathered groups would wait for each other
        self._idle: list[_Call] = []
        self._whole = network.stream_seconds
        self.hooked = Hooked.of(network.target)

    @property
    def name(self) -> str:
        return self._network.name

    @property
    def stale_resends(self) -> int:
        """Requests that the server got twice, beyond those returned. They count as set-up.

        Only a GET, HEAD or OPTIONS is ever sent again, when its kept-alive connection may have
        been closed already. If that was so, the server got it once, and it is not counted here.
        """
        return self._network.repeats

    @contextlib.contextmanager
    def whole_streams(self) -> Iterator[None]:
        """Reads each for as long as a load does, to see again a fault that a load has shown."""
        usual, self._network.stream_seconds = self._network.stream_seconds, self._whole
        try:
            yield
        finally:
            self._network.stream_seconds = usual

    async def send(
        self, request: Request, credentials: Credentials = _NONE, timeout: float | None = None
    ) -> Exchange:
        """Waits for a free connection first. That wait is not latency."""
        async with self._call() as call:
            call.start(request, self._pack(request, credentials), timeout or self.timeout)
            return await call.exchange()

    async def send_together(
        self, requests: Sequence[Request], credentials: Credentials = _NONE
    ) -> list[Exchange]:
        """Connects first, then writes all at one instant, at most `concurrency` at a time."""
        exchanges: list[Exchange] = []
        for start in range(0, len(requests), self.concurrency):
            exchanges += await self._burst(requests[start : start + self.concurrency], credentials)
        return exchanges

    async def _burst(self, requests: Sequence[Request], credentials: Credentials) -> list[Exchange]:
        async with contextlib.AsyncExitStack() as stack:
            async with self._gathering:
                calls = [await stack.enter_async_context(self._call()) for _ in requests]
            with anyio.move_on_after(min(self.timeout, 2.0)):
                async with anyio.create_task_group() as group:
                    for call in calls:
                        group.start_soon(call.channel.connect)
            payloads = [self._pack(request, credentials) for request in requests]
            for call, request, payload in zip(calls, requests, payloads, strict=True):
                call.start(request, payload, self.timeout)
            return [await call.exchange() for call in calls]

    @contextlib.asynccontextmanager
    async def _call(self) -> AsyncIterator["_Call"]:
        async with self._places:
            call = self._idle.pop() if self._idle else _Call(self._network)
            try:
                yield call
            finally:
                call.close()
                self._idle.append(call)

    def _pack(self, request: Request, credentials: Credentials) -> "_Packed | HookError":
        message = plain = address(request, self._authority, credentials)
        if self.hooked:
            try:
                message = self.hooked.changed(plain, signs=credentials.is_signed)
            except HookError as error:
                return error
        return _Packed(self._network.pack(message), None if message is plain else message)


class _Packed(NamedTuple):
    payload: object
    hooked: Message | None


class _Call:
    """Turns a channel's callbacks into a result to await."""

    _result: asyncio.Future[Exchange]
    _request: Request
    _hooked: Message | None = None

    def __init__(self, network: Network) -> None:
        self.lane = self  # a crash that takes a connection down must have one request to blame
        self.channel = network.channel(self)
        self._write = (
            self.channel.send_traced if network.target.transport.trace else self.channel.send
        )
        self._timer: asyncio.TimerHandle | None = None  # set while a request is in flight

    def start(self, request: Request, packed: _Packed | HookError, timeout: float) -> None:
        self._request, self._result = request, asyncio.get_running_loop().create_future()
        if isinstance(packed, HookError):
            self._hooked = None
            self._settle(Exchange(request, failure=Failure.UNSENT, detail=packed.message))
        else:
            self._hooked = packed.hooked
            self._write(packed.payload)
            self._watch(timeout)

    async def exchange(self) -> Exchange:
        exchange = await self._result
        exchange.hooked = as_shown(self._hooked, self._request) if self._hooked else None
        return exchange

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
            self.channel.abandon()

    def answered(self, head: Head, body: bytes, now: float) -> None:
        try:
            content, more = decode(body, b"" if head.framing else head.encoding)
        except GarbledError as error:
            self.failed(Failure.GARBLED, str(error), now)
        else:
            cut = more or self.channel.cut
            self._settle(self.channel.exchange(self._request, head, content, cut, now))

    def failed(self, failure: Failure, detail: str, now: float) -> None:
        self._settle(self.channel.failure(self._request, failure, detail, now))

    def _watch(self, timeout: float) -> None:
        left = self.channel.silent_since + timeout - clock()
        if left > 0 or not self._timer:  # a loop's timer may fire a little early
            self._timer = asyncio.get_running_loop().call_later(left + 0.001, self._watch, timeout)
        else:
            self.channel.expire(timeout)

    def _settle(self, exchange: Exchange) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._result.done():
            self._result.set_result(exchange)
