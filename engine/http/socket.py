"""The fast path: HTTP/1.1 over one kept-alive socket, driven by callbacks.

A server may close a kept-alive connection just as a request is written, and that looks the same
as a crash on that request. So a connection is not used again where a close is likely: after a 5xx,
after a long rest, after a large request was refused, after a request that asked for it, after a
status that this server was seen to close on, or after a stream until one connection has outlived
its own (llama.cpp closes then, and does not say so). If it happens all the same and the connection
is the likelier culprit, a request that changes nothing is sent once more.

Invariants, beside those of every channel:
- But for that one case, no request is ever sent twice.
- A connection carries one request at a time. One that has failed, or that says more than was asked
  for, is not used again.
"""

import asyncio
import contextlib
import itertools
import os
import re
import socket
from collections.abc import Coroutine
from typing import Any, Protocol, cast

from ...core.exchange import Failure
from ...core.target import Target
from .channel import Channel, Listener, Network, clock
from .garbled import GarbledError
from .head import CHUNKED, KNOWN_HEADS, Head, recognise
from .reader import AnswerReader
from .tls import tls_context
from .tls_layer import TlsLayer

LONGEST_REST = 1.9  # seconds; gunicorn closes an idle connection after 2
_SUSPECT_REST = 0.5
_WATCHED_REST = 0.1
_LARGE_REQUEST = 32 * 1024
_SAFE_METHODS = (b"GET ", b"HEAD ", b"OPTIONS ")
_ASKS_TO_CLOSE = re.compile(rb"\r\nconnection:[^\r]*\bclose\b", re.IGNORECASE)
_LAST_CHUNK = b"\r\n0\r\n\r\n"
_NEXT_ADDRESS_AFTER = 2.0  # seconds
_SLOW_CONNECT = 0.9  # a lost SYN is sent again after a second


class SocketChannel(Channel):
    __slots__ = (
        "_connection",
        "_dialling",
        "_last_status",
        "_network",
        "_payload",
        "_reader",
        "_resent_after",
        "_rested_from",
        "waiting",
    )

    def __init__(self, network: "SocketNetwork", listener: Listener) -> None:
        super().__init__(listener)
        self.waiting = False  # a request is written, and nothing has come back
        self._network = network
        self._connection: SocketProtocol | None = None
        self._dialling: asyncio.Task[None] | None = None
        self._reader: AnswerReader | None = None
        self._payload = b""
        self._last_status = 0  # of the last answer on this connection
        self._rested_from = 0.0
        self._resent_after = 0  # the status before a request that is on its second try

    def send(self, payload: bytes) -> None:
        self.started = self.sent = now = clock()
        self.first_byte = 0.0
        self.cut = False
        self._payload = payload
        connection = self._connection
        if connection is None or now - self._rested_from > LONGEST_REST:
            self._redial()
        else:
            self.waiting = True
            connection.transport.write(payload)

    async def connect(self) -> None:
        if self._connection is None or clock() - self._rested_from > _SUSPECT_REST:
            self._hang_up()
            with contextlib.suppress(OSError):
                self._adopt(await self._network.dial())

    def abandon(self) -> bool:
        written = self.waiting or self._reader is not None
        if self._dialling:
            self._dialling.cancel()
            self._dialling = None
        self._resent_after = 0
        self._hang_up()
        return written

    def progress(self) -> str:
        if self._reader:
            return self.describe(True, self._reader.head, self._reader.body)
        return self.describe(self.waiting, None, None)

    def read(self, data: bytes, now: float) -> None:
        if self.waiting:
            self.waiting = False
            self.first_byte = now
            self._reader = AnswerReader(self._network, self._payload.startswith(b"HEAD "))
        reader = self._reader
        if reader is None:  # nothing was asked
            self._hang_up()
            return
        try:
            head = reader.feed(data, now)
        except GarbledError as error:
            self._fail(Failure.GARBLED, str(error))
            return
        self.heard = reader.body.heard
        if head:
            self._finish_reading(reader, head, now)

    def finish(self, head: Head, body: bytes | None, now: float) -> None:
        """With no body, the caller tells the listener."""
        self.waiting = False
        self._rested_from = now
        network = self._network
        kept = network.kept_after
        kept.add(self._last_status)
        self._last_status = head.status
        usual = head.reusable and head.status in kept and len(self._payload) <= network.usual_size
        if not usual or self._resent_after:
            self._review(head)
        if body is not None:
            self.listener.answered(head, body, now)

    def lost(self, error: Exception | None) -> None:
        reader, network = self._reader, self._network
        how = "reset" if error else "closed"
        if reader and reader.head and reader.ends_at_close and not error:
            self._finish_reading(reader, reader.head, clock())
        elif reader:
            self._fail(Failure.DROPPED, f"the connection was {how} in the middle of the answer")
        elif not self.waiting:
            self._hang_up()
        elif self._may_be_stale():
            self._resent_after = self._last_status
            self._redial()
        else:
            if self._resent_after:  # it was the request after all, so the server saw both
                network.repeats += 1
            self._fail(Failure.DROPPED, f"the connection was {how} with no answer")

    def _may_be_stale(self) -> bool:
        if not self._last_status or not self._payload.startswith(_SAFE_METHODS):
            return False
        rested = self.sent - self._rested_from > _SUSPECT_REST
        return rested or self._last_status not in self._network.kept_after

    def _review(self, head: Head) -> None:
        """Closes the connection unless it is safe to use again."""
        network = self._network
        if self._resent_after and self._resent_after not in network.kept_after:
            network.closed_after.add(self._resent_after)
        self._resent_after = 0
        unread = len(self._payload) > _LARGE_REQUEST and (
            head.status >= 300
            or (self._connection and self._connection.transport.get_write_buffer_size())
        )
        asked = _ASKS_TO_CLOSE.search(self._payload, 0, self._payload.find(b"\r\n\r\n"))
        if asked:  # the server will close, and need not say so
            network.usual_size = 0
        if not head.reusable or unread or asked or head.status in network.closed_after:
            self._hang_up()

    def _finish_reading(self, reader: AnswerReader, head: Head, now: float) -> None:
        self._reader = None
        if reader.surplus:
            self._hang_up()
        elif head.framing and self._connection and not self._network.outlives_streams:
            self._network.watch(self._connection)
            self._connection = None
        self.finish(head, None, now)
        self.deliver(head, reader.body, now)

    def _fail(self, failure: Failure, detail: str) -> None:
        self.abandon()
        self.listener.failed(failure, detail, clock())

    def _redial(self) -> None:
        self._hang_up()
        self._dialling = self._network.start(self._dial_and_write())

    async def _dial_and_write(self) -> None:
        try:
            connection = await self._network.dial()
        except OSError as error:
            self._dialling = None
            self._fail(*self._network.connect_failure(error))
            return
        self._dialling = None
        self._adopt(connection)
        self.sent, self.waiting = clock(), True
        connection.transport.write(self._payload)

    def _adopt(self, connection: "SocketProtocol") -> None:
        self._connection, connection.channel = connection, self
        self._last_status, self._rested_from = 0, clock()

    def _hang_up(self) -> None:
        self.waiting = False
        if self._reader:
            self._reader.body.release()
            self._reader = None
        if self._connection:
            self._connection.channel = None
            self._connection.transport.abort()
            self._connection = None


class Multiplexer(Protocol):
    """Takes all of a socket's data, from its very first byte."""

    socket: "SocketProtocol | None"

    @property
    def waiting(self) -> bool: ...

    def read(self, data: bytes, now: float) -> None: ...

    def lost(self, error: Exception | None) -> None: ...


class SocketProtocol(asyncio.Protocol):
    """Passes a socket's events to its channel, until the channel lets go of it."""

    __slots__ = ("channel", "closed", "transport")
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.channel: Any = None  # a SocketChannel, or a Multiplexer, which is never `waiting`
        self.closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        if self.channel:
            self.channel.socket = self

    def data_received(self, data: bytes) -> None:
        now = clock()
        channel = self.channel
        if channel is None:
            self.closed = True
            return
        if channel.waiting:
            raw, blank, body = data.partition(b"\r\n\r\n")
            head = KNOWN_HEADS.get(raw) or recognise(raw)
            if head is not None and blank:  # most answers come whole, and need no reader
                if len(body) == head.size:
                    channel.finish(head, body, now)
                    return
                if head.size == CHUNKED and (chunk := _only_chunk(body)):
                    channel.finish(head, chunk, now)
                    return
        channel.read(data, now)

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        if self.channel:
            self.channel.lost(exc)


def _only_chunk(body: bytes) -> bytes | None:
    size, _, rest = body.partition(b"\r\n")
    whole = rest.endswith(_LAST_CHUNK) and size.lower() == b"%x" % (len(rest) - len(_LAST_CHUNK))
    return rest[: -len(_LAST_CHUNK)] if whole else None


class SocketNetwork(Network):
    name = "HTTP/1.1"
    pack = bytes

    def __init__(self, target: Target) -> None:
        super().__init__(target)
        self.kept_after = {0}  # statuses after which a connection was seen to serve again
        self.closed_after: set[int] = set()
        self.outlives_streams = False
        self.usual_size = _LARGE_REQUEST  # after a larger request, the connection is reviewed
        self._loop = asyncio.get_running_loop()
        self._context = tls_context(target.transport) if target.secure else None
        self._host, self._port = target.host, target.port
        self.addresses = list(target.addresses)  # the one that works comes first
        self._refusing: set[str] = set()
        self._turns = itertools.count(os.getpid())  # so that workers begin at different ones
        self._resolving = asyncio.Lock()
        self.channels: list[Channel] = []
        self.tasks: set[asyncio.Task[None]] = set()
        self._watched: SocketProtocol | None = None

    def channel(self, listener: Listener) -> Channel:
        self.channels.append(SocketChannel(self, listener))
        return self.channels[-1]

    def start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self._loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)
        return task

    def watch(self, connection: SocketProtocol) -> None:
        """Takes a connection whose stream has ended, to see whether the server closes it."""
        connection.channel = None
        if self._watched:
            connection.transport.abort()
        else:
            self._watched = connection
            self._loop.call_later(_WATCHED_REST, self._end_watch)

    def _end_watch(self) -> None:
        if self._watched:
            self.outlives_streams = not self._watched.closed
            self._watched.transport.abort()
            self._watched = None

    async def spread(self) -> None:
        with contextlib.suppress(OSError):  # each request then fails, and says why
            self.is_spread = len(_alike(await self._resolve())) > 1 or bool(self.addresses[2:])

    async def dial(
        self, reader: Multiplexer | None = None, turn: int | None = None
    ) -> SocketProtocol:
        """Raises OSError."""
        began, addresses = clock(), await self._resolve()
        if self.is_spread and (open_ := _alike([a for a in addresses if a not in self._refusing])):
            first = sorted(open_)[(next(self._turns) if turn is None else turn) % len(open_)]
            addresses = sorted(addresses, key=lambda other: other != first)
        *others, last = addresses
        for address in others:
            try:
                async with asyncio.timeout(_NEXT_ADDRESS_AFTER):
                    return await self._dial(address, began, reader)
            except OSError:
                self._refusing.add(address)
        return await self._dial(last, began, reader)

    async def aclose(self) -> None:
        self._end_watch()
        for channel in self.channels:
            channel.abandon()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await asyncio.sleep(0)  # transports close their sockets on the loop's next turn

    async def _resolve(self) -> list[str]:
        """Once for the whole run, so that no look-up is timed."""
        async with self._resolving:
            if not self.addresses:
                found = await self._loop.getaddrinfo(
                    self._host, self._port, type=socket.SOCK_STREAM
                )
                self.addresses = list(dict.fromkeys(str(entry[4][0]) for entry in found))
        return self.addresses

    async def _dial(self, address: str, began: float, reader: Multiplexer | None) -> SocketProtocol:
        connection = SocketProtocol()
        connection.channel = reader
        layer = TlsLayer(connection, self._context, self._host) if self._context else None
        await self._loop.create_connection(lambda: layer or connection, address, self._port)
        if layer:
            await layer.handshake()
        if connection.closed:
            connection.transport.abort()
            raise ConnectionResetError("the server closed it, or spoke, before any request")
        # `localhost` is often ::1 first, where the server may not listen.
        self._refusing.discard(address)
        self.addresses.sort(key=lambda other: other != address)
        self.slow_connects += clock() - began > _SLOW_CONNECT
        return connection


def _alike(addresses: list[str]) -> list[str]:
    """Those of the first one's family. `localhost` may have one server at ::1, and another at
    127.0.0.1."""
    return [it for it in addresses if (":" in it) == (":" in addresses[0])]
