"""What the fast path and httpx have in common: one request at a time, answered by a callback.

Invariants:
- Each `send` ends in exactly one call of the listener, never from inside `send`, unless
  `abandon` comes first.
- A channel has no timer. Its owner calls `expire` when the time is up.
"""

import errno
import random
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol

from ...core.exchange import Exchange, Failure, Request
from ...core.stream import Stream
from ...core.target import STREAM_SECONDS, Target
from ...core.text import counted
from .body import BodyBuffer, Room
from .codings import unreadable
from .head import Head
from .message import Message
from .stream import BrokenOffError, StreamReader

clock = perf_counter

_MODEL_SECONDS = 300.0  # its usage figures come last

_SHORTAGES = {
    errno.EMFILE: "file descriptors",
    errno.ENFILE: "file descriptors",
    errno.EADDRNOTAVAIL: "local ports",
}


class Listener(Protocol):
    @property
    def lane(self) -> object:
        """Requests may share a connection only within one."""

    def answered(self, head: Head, body: bytes, now: float) -> None:
        """`body` is as it travelled: it may be compressed, and the channel may have cut it.
        That of a stream is its text, and the channel then has its `stream`."""

    def failed(self, failure: Failure, detail: str, now: float) -> None: ...


class Channel(ABC):
    __slots__ = ("cut", "first_byte", "heard", "listener", "sent", "started", "stream", "trace")

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.started = 0.0  # when `send` was called
        self.sent = 0.0  # when the request was written, which may need a connection first
        self.first_byte = 0.0  # 0 when the answer came all at once
        self.cut = False
        self.heard = 0.0  # when a stream last showed that it is alive
        self.stream: Stream | None = None  # good only with a head that has a framing
        self.trace = b""  # the ID of the latest request, if it was given one

    @property
    def silent_since(self) -> float:
        """From when the timeout runs."""
        return max(self.started, self.heard)

    @abstractmethod
    def send(self, payload: Any) -> None:
        """`payload` comes from the network's `pack`."""

    def send_traced(self, payload: Any) -> None:
        """With a `traceparent` of its own."""
        self.trace = trace = random.randbytes(16).hex().encode()
        if isinstance(payload, Message):
            header = b"traceparent", b"00-%b-%b-01" % (trace, trace[:16])
            self.send(payload._replace(headers=[*payload.headers, header]))
        else:
            self.send(
                payload.replace(b"\r\n", b"\r\ntraceparent: 00-%b-%.16b-01\r\n" % (trace, trace), 1)
            )

    @abstractmethod
    async def connect(self) -> None:
        """Gets ready to write at once, if it can. A failure is left for `send` to meet."""

    @abstractmethod
    def abandon(self) -> bool:
        """Gives up the connection, and says whether a request in flight had been written."""

    @abstractmethod
    def progress(self) -> str:
        """How far the request in flight has got, in words that "within 10 s" can follow."""

    def expire(self, timeout: float) -> None:
        detail = f"{self.progress()} within {timeout:g} s"
        self.abandon()
        self.listener.failed(Failure.TIMEOUT, detail, clock())

    def deliver(self, head: Head, body: BodyBuffer | StreamReader, now: float) -> None:
        """For an answer that came in pieces."""
        self.stream = body.stream if isinstance(body, StreamReader) else None
        try:
            if isinstance(body, StreamReader):
                body.end(now)
        except BrokenOffError as error:
            body.release()
            self.listener.failed(Failure.DROPPED, str(error), now)
        else:
            self.cut = body.cut
            self.listener.answered(head, body.take(), now)

    def describe(
        self, written: bool, head: Head | None, body: BodyBuffer | StreamReader | None
    ) -> str:
        if head and head.framing:
            events = len(body.stream.times) if isinstance(body, StreamReader) else 0
            return f"the stream had sent {counted(events, 'event')}, and sent no other"
        if head:
            size = body.size if body else 0
            return f"the {head.status} answer had sent {size:,} bytes of its body and did not end"
        return "no answer" if written else "no connection"

    def exchange(
        self, request: Request, head: Head, content: bytes, cut: bool, now: float, due: float = 0.0
    ) -> Exchange:
        """The answer that has just come."""
        times = due or self.sent, self.sent, self.first_byte or now, now
        detail = ""
        if cut and (why := unreadable(head.encoding)):
            detail = f"the body was not read: {why}"
        stream, trace = self.stream if head.framing else None, self.trace.decode()
        return Exchange(
            request, head.status, head.headers(), content, cut, None, detail, *times, stream, trace
        )

    def failure(self, request: Request, failure: Failure, detail: str, now: float) -> Exchange:
        sent = self.started
        return Exchange(
            request,
            failure=failure,
            detail=detail,
            due=sent,
            sent=sent,
            done=now,
            trace=self.trace.decode(),
        )


class Network(ABC):
    """Makes the channels to one target, and holds what they share."""

    name: str  # for the report
    pack: Callable[[Message], Any]

    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_spread = False  # its connections take turns at several addresses
        self.room = Room()
        given = target.transport.stream_seconds
        self.stream_seconds = (
            given or STREAM_SECONDS,
            given or _MODEL_SECONDS,
        )  # that each is read for
        self.repeats = 0  # requests that the server got twice
        self.slow_connects = 0
        self.shortage = ""

    @abstractmethod
    def channel(self, listener: Listener) -> Channel: ...

    @abstractmethod
    async def aclose(self) -> None: ...

    def body_for(self, head: Head, is_bodiless: bool = False) -> BodyBuffer | StreamReader:
        if not head.framing or is_bodiless:
            return BodyBuffer(self.room)
        return StreamReader(self.room, head, *self.stream_seconds)

    def connect_failure(self, error: BaseException) -> tuple[Failure, str]:
        code = getattr(error, "errno", None)
        if code in _SHORTAGES:
            self.shortage = _SHORTAGES[code]
            return Failure.UNSENT, f"this machine ran out of {self.shortage}"
        refused = isinstance(error, ConnectionRefusedError)
        reason = "refused" if refused else str(error) or type(error).__name__
        return Failure.REFUSED, f"no connection could be made: {reason}"
