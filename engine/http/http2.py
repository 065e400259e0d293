"""The fast path for HTTP/2: each channel is one stream at a time, on a connection that it shares.

A connection carries one lane's requests at a time, and in a load each endpoint is a lane. So a
server that breaks a connection over one endpoint costs no other its answers.
"""

import asyncio
import contextlib

from ...core.exchange import Failure
from ...core.target import Target
from .body import BodyBuffer
from .channel import Channel, Listener, clock
from .frames import RequestBlocks
from .garbled import GarbledError
from .head import Head
from .http2_connection import STREAMS, Http2Connection
from .socket import LONGEST_REST, SocketNetwork
from .stream import StreamReader

_MOST_TRIES = 10  # of a request that the server says it has not begun


class Http2Channel(Channel):
    __slots__ = (
        "_body",
        "_connection",
        "_head",
        "_network",
        "_payload",
        "_stream",
        "_tries",
        "received",
        "turn",
    )

    def __init__(self, network: "Http2Network", listener: Listener, turn: int) -> None:
        super().__init__(listener)
        self.turn = turn  # which of the target's addresses it goes to
        self.received = 0
        self._network = network
        self._connection: Http2Connection | None = None
        self._payload = b""  # empty while no request is under way
        self._stream = self._tries = 0
        self._head: Head | None = None
        self._body: BodyBuffer | StreamReader | None = None

    def send(self, payload: bytes) -> None:
        self.started = self.sent = clock()
        self.first_byte, self.cut, self._payload, self._tries = 0.0, False, payload, 0
        self.begin()

    def begin(self) -> None:
        head, _, body = self._payload.partition(b"\r\n\r\n")
        self._tries += self._stream > 0
        self._stream, self._head, self.received = 0, None, 0
        try:
            block = self._network.blocks.of(head)
        except ValueError as error:
            return self._fail_soon(Failure.UNSENT, str(error))
        if self._tries >= _MOST_TRIES:
            return self._fail_soon(
                Failure.DROPPED, f"the server refused the stream {_MOST_TRIES} times"
            )
        connection = self._connection = self._network.connection_for(self, self.started)
        if connection.is_ready:
            self._stream = connection.open(self, block, body)
        else:
            connection.queued.append(self)
        return None

    async def connect(self) -> None:
        await self._network.connection_for(self, clock()).settled.wait()

    def abandon(self) -> bool:
        connection, is_written = self._connection, bool(self._stream)
        if connection and self._payload:
            connection.cancel(self._stream)
            with contextlib.suppress(ValueError):
                connection.queued.remove(self)
        if self._body:
            self._body.release()
        self._payload, self._stream, self._head, self._body = b"", 0, None, None
        return is_written

    def expire(self, timeout: float) -> None:
        """The connection itself may be dead, so it gets no new stream."""
        if self._connection:
            self._connection.is_open = False
        super().expire(timeout)

    def progress(self) -> str:
        return self.describe(bool(self._stream), self._head, self._body)

    def got_head(self, head: Head, now: float) -> None:
        self._head, self.first_byte = self._head or head, now

    def got_data(self, data: bytes, now: float, is_last: bool) -> None:
        head, body = self._head, self._body
        if head is None:
            raise GarbledError("the answer is not valid HTTP/2: it has no status")
        if body is None and is_last and len(data) == head.size:  # most answers come whole
            self._payload, self._stream = b"", 0
            self.listener.answered(head, data, now)
            return
        is_bodiless = self._payload.startswith(b"HEAD ")
        body = self._body = body or self._network.body_for(head, is_bodiless)
        body.add(data, now)
        self.heard = body.heard
        if is_last and 0 <= head.length != body.size and not is_bodiless:
            raise GarbledError(f"the answer has {body.size:,} bytes, and declares {head.length:,}")
        if is_last or body.is_over:
            self._body = None
            self.abandon()
            self.deliver(head, body, now)

    def got_failure(self, failure: Failure, detail: str) -> None:
        self.abandon()
        self.listener.failed(failure, detail, clock())

    def _fail_soon(self, failure: Failure, detail: str) -> None:
        """A listener is never called from inside `send`."""
        started = self.started

        def fail() -> None:
            if self._payload and self.started == started:
                self.got_failure(failure, detail)

        asyncio.get_running_loop().call_soon(fail)


class Http2Network(SocketNetwork):
    name = "HTTP/2"

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.blocks = RequestBlocks(secure=target.secure)
        self._is_agreed = True
        self._most_streams = STREAMS
        self._connections: dict[int, list[Http2Connection]] = {}  # by address
        self._latest: dict[tuple[object, int], Http2Connection] = {}  # by lane and address

    async def negotiate(self) -> None:
        """Over TLS, the server may choose HTTP/1.1. Without, it is taken to know HTTP/2."""
        if not self.target.secure:
            return
        with contextlib.suppress(OSError):  # each request then fails, and says why
            async with asyncio.timeout(self.target.transport.timeout):
                probe = Http2Connection(0)
                socket = await self.dial(probe)
            chosen = socket.transport.get_extra_info("ssl_object").selected_alpn_protocol()
            probe.close(Failure.UNSENT, "")
            if chosen != "h2":
                self._is_agreed, self.name = False, SocketNetwork.name

    def channel(self, listener: Listener) -> Channel:
        if not self._is_agreed:
            return super().channel(listener)
        turn = len(self.channels) % len(self.addresses) if self.is_spread else 0
        self.channels.append(Http2Channel(self, listener, turn))
        return self.channels[-1]

    def connection_for(self, channel: Http2Channel, now: float) -> Http2Connection:
        lane = channel.listener.lane
        latest = self._latest.get((lane, channel.turn))
        if latest and latest.lane is lane and _has_room(latest, now):
            return latest
        own = self._connections.setdefault(channel.turn, [])
        for stale in (it for it in own if not (it.streams or it.queued or _has_room(it, now))):
            stale.close(Failure.DROPPED, "")
        own[:] = [it for it in own if it.is_open or it.streams]
        roomy = [it for it in own if _has_room(it, now)]
        found = next((it for it in roomy if it.lane is lane), None)
        if found is None and sum(map(len, self._connections.values())) >= len(self.channels):
            found = next((it for it in roomy if not it.streams and not it.queued), None)
        if found is None:
            self._most_streams = next(
                (it.most_streams for it in own if it.is_ready), self._most_streams
            )
            own.append(found := Http2Connection(self._most_streams))
            self.start(self._connect(found, channel.turn))
        found.lane, self._latest[lane, channel.turn] = lane, found
        return found

    async def aclose(self) -> None:
        for channel in self.channels:
            channel.abandon()
        for task in self.tasks:
            task.cancel()
        for connection in (it for own in self._connections.values() for it in own):
            connection.close(Failure.DROPPED, "")
        await super().aclose()

    async def _connect(self, connection: Http2Connection, turn: int) -> None:
        connection.greet()
        try:
            async with asyncio.timeout(self.target.transport.timeout):
                await self.dial(connection, turn)
        except OSError as error:
            connection.close(*self.connect_failure(error))
        connection.used_at = clock()
        connection.flush()


def _has_room(connection: Http2Connection, now: float) -> bool:
    """A server may close one that has rested, just as a request is written."""
    count = len(connection.streams) + len(connection.queued)
    is_fresh = count or not connection.is_ready or now - connection.used_at < LONGEST_REST
    return connection.is_open and count < connection.most_streams and bool(is_fresh)
