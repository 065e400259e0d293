"""What the fast path and httpx have in common: one request at a time, answered by a callback.

Invariants:
- Each `send` ends in exactly one call of the listener, never from inside `send`, unless
  `abandon` comes first.
- A channel has no timer. Its owner calls `expire` when the time is up.
"""

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable
from time import perf_counter
from typing import Any, Protocol

from ...core.exchange import Exchange, Failure, Request
from ...core.target import Target
from .body import Room
from .codings import unreadable
from .head import Head
from .message import Message

clock = perf_counter

_SHORTAGES = {
    errno.EMFILE: "file descriptors",
    errno.ENFILE: "file descriptors",
    errno.EADDRNOTAVAIL: "local ports",
}


class Listener(Protocol):
    def answered(self, head: Head, body: bytes, now: float) -> None:
        """`body` is as it travelled: it may be compressed, and the channel may have cut it."""

    def failed(self, failure: Failure, detail: str, now: float) -> None: ...


class Channel(ABC):
    __slots__ = ("cut", "first_byte", "listener", "sent", "started")

    def __init__(self, listener: Listener) -> None:
        self.listener = listener
        self.started = 0.0  # when `send` was called
        self.sent = 0.0  # when the request was written, which may need a connection first
        self.first_byte = 0.0  # 0 when the answer came all at once
        self.cut = False

    @abstractmethod
    def send(self, payload: Any) -> None:
        """`payload` comes from the network's `pack`."""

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

    def exchange(
        self, request: Request, head: Head, content: bytes, cut: bool, now: float, due: float = 0.0
    ) -> Exchange:
        """The answer that has just come."""
        times = due or self.sent, self.sent, self.first_byte or now, now
        detail = ""
        if cut and (why := unreadable(head.encoding)):
            detail = f"the body was not read: {why}"
        return Exchange(request, head.status, head.headers(), content, cut, None, detail, *times)

    def failure(self, request: Request, failure: Failure, detail: str, now: float) -> Exchange:
        sent = self.started
        return Exchange(request, failure=failure, detail=detail, due=sent, sent=sent, done=now)


class Network(ABC):
    """Makes the channels to one target, and holds what they share."""

    name: str  # for the report
    pack: Callable[[Message], Any]

    def __init__(self, target: Target) -> None:
        self.target = target
        self.is_spread = False  # its connections take turns at several addresses
        self.room = Room()
        self.repeats = 0  # requests that the server got twice
        self.slow_connects = 0
        self.shortage = ""

    @abstractmethod
    def channel(self, listener: Listener) -> Channel: ...

    @abstractmethod
    async def aclose(self) -> None: ...

    def connect_failure(self, error: BaseException) -> tuple[Failure, str]:
        code = getattr(error, "errno", None)
        if code in _SHORTAGES:
            self.shortage = _SHORTAGES[code]
            return Failure.UNSENT, f"this machine ran out of {self.shortage}"
        refused = isinstance(error, ConnectionRefusedError)
        reason = "refused" if refused else str(error) or type(error).__name__
        return Failure.REFUSED, f"no connection could be made: {reason}"


def describe_progress(written: bool, head: Head | None, size: int) -> str:
    if head:
        return f"the {head.status} answer had sent {size:,} bytes of its body and did not end"
    return "no answer" if written else "no connection"
