"""The fast path: HTTP/1.1 over one kept-alive socket, driven by callbacks.

A server may close a kept-alive connection just as a request is written, and that looks the same
as a crash on that request. So a connection is not used again where a close is likely: after a 5xx,
after a long rest, after a large request was refused, or after a status that this server was seen
to close on. If it happens all the same and the connection is the likelier culprit, a request that
changes nothing is sent once more. No other request is ever sent twice.
"""

import asyncio
import contextlib
from typing import TYPE_CHECKING

from ..core.exchange import Failure
from .answer_reader import AnswerReader
from .channel import Channel, Listener, clock, describe_progress
from .connection import Connection
from .head import GarbledError, Head

if TYPE_CHECKING:
    from .socket_network import SocketNetwork

_LONGEST_REST = 1.9  # seconds; gunicorn closes an idle connection after 2
_SUSPECT_REST = 0.5
_LARGE_REQUEST = 32 * 1024
_SAFE_METHODS = (b"GET ", b"HEAD ", b"OPTIONS ")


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
        self._connection: Connection | None = None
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
        if connection is None or now - self._rested_from > _LONGEST_REST:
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
            return describe_progress(True, self._reader.head, self._reader.body.size)
        return describe_progress(self.waiting, None, 0)

    def read(self, data: bytes, now: float) -> None:
        if self.waiting:
            self.waiting = False
            self.first_byte = now
            self._reader = AnswerReader(self._network.room, self._payload.startswith(b"HEAD "))
        reader = self._reader
        if reader is None:  # nothing was asked
            self._hang_up()
            return
        try:
            head = reader.feed(data)
        except GarbledError as error:
            self._fail(Failure.GARBLED, str(error))
            return
        if head:
            self._finish_reading(reader, head, now)

    def finish(self, head: Head, body: bytes, now: float) -> None:
        self.waiting = False
        self._rested_from = now
        kept = self._network.kept_after
        kept.add(self._last_status)
        self._last_status = head.status
        usual = head.reusable and head.status in kept and len(self._payload) <= _LARGE_REQUEST
        if not usual or self._resent_after:
            self._review(head)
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
        if not head.reusable or unread or head.status in network.closed_after:
            self._hang_up()

    def _finish_reading(self, reader: AnswerReader, head: Head, now: float) -> None:
        body, self.cut = reader.body.take(), reader.body.cut
        self._reader = None
        if reader.surplus:
            self._hang_up()
        self.finish(head, body, now)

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

    def _adopt(self, connection: Connection) -> None:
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
