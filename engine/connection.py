"""One open socket of the fast path."""

import asyncio
from typing import TYPE_CHECKING, cast

from .channel import clock
from .head import CHUNKED, KNOWN_HEADS, recognise

if TYPE_CHECKING:
    from .socket_channel import SocketChannel

_LAST_CHUNK = b"\r\n0\r\n\r\n"


class Connection(asyncio.BaseProtocol):
    """Passes a socket's events to its channel, until the channel lets go of it."""

    __slots__ = ("channel", "closed", "transport")
    transport: asyncio.Transport

    def __init__(self) -> None:
        self.channel: SocketChannel | None = None
        self.closed = False

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)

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
                if len(body) == head.length:
                    channel.finish(head, body, now)
                    return
                if head.length == CHUNKED and (chunk := _only_chunk(body)):
                    channel.finish(head, chunk, now)
                    return
        channel.read(data, now)

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        if self.channel:
            self.channel.lost(exc)


class TlsConnection(Connection, asyncio.BufferedProtocol):
    """Given no buffer to decrypt into, the loop maps and unmaps 256 KB for each read."""

    __slots__ = ("_buffer",)

    def __init__(self, buffer: memoryview) -> None:
        super().__init__()
        self._buffer = buffer  # shared by all of a loop's connections

    def get_buffer(self, sizehint: int) -> memoryview:
        return self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self.data_received(self._buffer[:nbytes].tobytes())


def _only_chunk(body: bytes) -> bytes | None:
    size, _, rest = body.partition(b"\r\n")
    whole = rest.endswith(_LAST_CHUNK) and size.lower() == b"%x" % (len(rest) - len(_LAST_CHUNK))
    return rest[: -len(_LAST_CHUNK)] if whole else None
