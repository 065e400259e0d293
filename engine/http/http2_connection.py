"""One HTTP/2 connection: its streams, its windows and its end.

Invariants:
- A stream's owner hears of it once: as ended, as failed, or as never begun. Only in the last case,
  which the server has vouched for, is a request sent again.
- No frame is waited for that is larger than `LARGEST_FRAME`, and no header block past its limit.
"""

import asyncio
import struct
from typing import Protocol

from ...core.exchange import MAX_HEADER_BYTES, Failure
from . import frames
from .channel import clock
from .frames import END_HEADERS, END_STREAM, FRAME_HEAD, LARGEST_FRAME, AnswerHeads, frame
from .garbled import GarbledError
from .head import Head
from .socket import SocketProtocol

_PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_TABLE_SIZE, _PUSH, _MOST_STREAMS, _FIRST_WINDOW = 1, 2, 3, 4  # settings
_DEFAULT_WINDOW, _WINDOW = 65_535, 1 << 30
_LAST_STREAM = (1 << 31) - 1
_REFUSED, _CANCEL = 7, 8
_MOST_UNWRITTEN = 64 * 1024 * 1024
STREAMS = 100  # on one connection, unless the server allows fewer


class Owner(Protocol):
    sent: float
    received: int  # bytes that its window has not been given back

    def got_head(self, head: Head, now: float) -> None: ...

    def got_data(self, data: bytes, now: float, is_last: bool) -> None:
        """Raises GarbledError, which costs only this stream."""

    def got_failure(self, failure: Failure, detail: str) -> None: ...

    def begin(self) -> None:
        """Its request has yet to be sent."""


class Http2Connection:
    waiting = False  # to its socket, it is a channel that takes all data as it comes

    def __init__(self, most_streams: int) -> None:
        self.lane: object = None  # whose requests it carries
        self.streams: dict[int, Owner] = {}
        self.queued: list[Owner] = []  # until the server's settings have come
        self.most_streams = most_streams
        self.is_ready = False
        self.is_open = True  # to new streams
        self.used_at = clock()
        self.settled = asyncio.Event()  # it is ready, or never will be
        self.socket: SocketProtocol | None = None
        self._loop = asyncio.get_running_loop()
        self._heads = AnswerHeads()
        self._next_stream = 1
        self._out: list[bytes] = []
        self._unwritten: list[Owner] = []
        self._will_flush = False
        self._rest = b""
        self._block: tuple[int, int, bytes] | None = None  # unfinished: stream, flags and headers
        self._received = 0
        self._window = self._first_window = _DEFAULT_WINDOW
        self._bodies: dict[int, tuple[memoryview, int]] = {}  # what is left, and its window

    def greet(self) -> None:
        settings = ((_TABLE_SIZE, 0), (_PUSH, 0), (_FIRST_WINDOW, _WINDOW))
        self._out[:0] = [
            _PREFACE,
            frame(frames.SETTINGS, 0, 0, b"".join(struct.pack(">HI", *it) for it in settings)),
            frame(frames.WINDOW_UPDATE, 0, 0, (_WINDOW - _DEFAULT_WINDOW).to_bytes(4)),
        ]

    def open(self, owner: Owner, block: bytes, body: bytes) -> int:
        stream = self._next_stream
        self._next_stream += 2
        if stream == _LAST_STREAM:
            self.is_open = False
        self.streams[stream] = owner
        self._unwritten.append(owner)
        flags = 0 if body else END_STREAM
        if len(block) <= LARGEST_FRAME:
            self._out.append(
                FRAME_HEAD.pack(len(block) << 8 | 1, flags | END_HEADERS, stream) + block
            )
        else:
            self._write_long_head(stream, flags, block)
        if body:
            self._bodies[stream] = memoryview(body), self._first_window
            self._write_body(stream)
        if not self._will_flush:
            self._flush_soon()
        return stream

    def cancel(self, stream: int) -> None:
        if self.streams.pop(stream, None):
            self._bodies.pop(stream, None)
            self._out.append(frame(frames.RST_STREAM, 0, stream, _CANCEL.to_bytes(4)))
            self._flush_soon()

    def read(self, data: bytes, now: float) -> None:
        self._will_flush, self.used_at = True, now  # all that its answers set off goes in one write
        try:
            self._read_frames(self._rest + data if self._rest else data, now)
        except (GarbledError, struct.error, IndexError) as error:
            why = str(error) if isinstance(error, GarbledError) else "a frame is too short"
            self.close(
                Failure.GARBLED, why if self.is_ready else "the server does not speak HTTP/2"
            )
        self.flush()

    def lost(self, error: Exception | None) -> None:
        self.close(
            Failure.DROPPED,
            f"the connection was {'reset' if error else 'closed'} before a whole answer",
        )

    def close(self, failure: Failure, detail: str) -> None:
        owners = [*self.streams.values(), *self.queued]
        self.is_open, self.streams, self.queued, self._bodies = False, {}, [], {}
        self.settled.set()
        if self.socket:
            self.socket.channel = None
            self.socket.transport.abort()
            self.socket = None
        for owner in owners:
            owner.got_failure(failure, detail)

    def flush(self) -> None:
        self._will_flush, now = False, clock()
        if self.socket and self._out:
            for owner in self._unwritten:
                owner.sent = now
            self.socket.transport.write(b"".join(self._out))
            self._out, self._unwritten = [], []
        if not self.is_open and not self.streams:
            self.close(Failure.DROPPED, "the server went away")

    def _flush_soon(self) -> None:
        if not self._will_flush:
            self._will_flush = True
            self._loop.call_soon(self.flush)

    def _write_long_head(self, stream: int, flags: int, block: bytes) -> None:
        for start in range(0, len(block), LARGEST_FRAME):
            is_last = start + LARGEST_FRAME >= len(block)
            kind, own = (frames.CONTINUATION, 0) if start else (frames.HEADERS, flags)
            self._out.append(
                frame(
                    kind, own | END_HEADERS * is_last, stream, block[start : start + LARGEST_FRAME]
                )
            )

    def _write_body(self, stream: int) -> None:
        body, window = self._bodies[stream]
        while (size := min(len(body), window, self._window, LARGEST_FRAME)) > 0:
            self._out.append(
                frame(frames.DATA, END_STREAM * (size == len(body)), stream, bytes(body[:size]))
            )
            body, window, self._window = body[size:], window - size, self._window - size
        if body:
            self._bodies[stream] = body, window
        else:
            del self._bodies[stream]

    def _read_frames(self, data: bytes, now: float) -> None:
        at, size, unpack = 0, len(data), FRAME_HEAD.unpack_from
        while size - at >= 9 and self.socket:
            word, flags, stream = unpack(data, at)
            if word >> 8 > LARGEST_FRAME:
                raise GarbledError("the answer is not valid HTTP/2: a frame is over the limit")
            end = at + 9 + (word >> 8)
            if end > size:
                break
            kind, payload, at = word & 0xFF, data[at + 9 : end], end
            if self._block or not self.is_ready or kind > frames.HEADERS:
                self._read_other(kind, flags, stream & _LAST_STREAM, payload, now)
            elif kind == frames.DATA:
                self._read_data(flags, stream, payload, now)
            else:
                self._read_headers(
                    flags, stream, _unpadded(flags, payload) if flags > 7 else payload, now
                )
        self._rest = data[at:]

    def _read_data(self, flags: int, stream: int, payload: bytes, now: float) -> None:
        self._received += len(payload)
        if self._received > _WINDOW // 2:
            self._out.append(frame(frames.WINDOW_UPDATE, 0, 0, self._received.to_bytes(4)))
            self._received = 0
        owner = self.streams.get(stream)
        if owner is None:
            return
        if not flags & END_STREAM:
            owner.received += len(payload)
            if owner.received > _WINDOW // 2:
                self._out.append(frame(frames.WINDOW_UPDATE, 0, stream, owner.received.to_bytes(4)))
                owner.received = 0
        data = _unpadded(flags & frames.PADDED, payload) if flags > 7 else payload
        self._pass_on(owner, stream, data, now, bool(flags & END_STREAM))

    def _read_headers(self, flags: int, stream: int, block: bytes, now: float) -> None:
        if not flags & END_HEADERS:
            if len(block) > MAX_HEADER_BYTES:
                raise GarbledError(
                    f"the answer's headers are over the limit of {MAX_HEADER_BYTES >> 10} KB"
                )
            self._block = stream, flags, block
            return
        head, owner = (
            self._heads.known.get(block) or self._heads.read(block),
            self.streams.get(stream),
        )
        if owner and head and head.status >= 200:
            owner.got_head(head, now)
        if owner and flags & END_STREAM:
            self._pass_on(owner, stream, b"", now, True)

    def _pass_on(self, owner: Owner, stream: int, data: bytes, now: float, is_last: bool) -> None:
        if is_last and stream in self._bodies:  # it has answered before the request's end
            self.cancel(stream)
        elif is_last:
            del self.streams[stream]
        try:
            owner.got_data(data, now, is_last)
        except GarbledError as error:
            self.cancel(stream)
            owner.got_failure(Failure.GARBLED, str(error))

    def _read_other(self, kind: int, flags: int, stream: int, payload: bytes, now: float) -> None:
        block, self._block = self._block, None
        is_out_of_turn = (
            (kind, stream) != (frames.CONTINUATION, block[0])
            if block
            else kind == frames.CONTINUATION
        )
        if (
            is_out_of_turn
            or kind == frames.PUSH_PROMISE
            or not (self.is_ready or kind == frames.SETTINGS)
        ):
            raise GarbledError(
                f"the answer is not valid HTTP/2: a frame of type {kind} is out of turn"
            )
        if self.socket and self.socket.transport.get_write_buffer_size() > _MOST_UNWRITTEN:
            raise GarbledError("the server sends frames, and reads none")
        if block:
            self._read_headers(block[1] | flags & END_HEADERS, stream, block[2] + payload, now)
        elif kind == frames.SETTINGS and not flags & 1:
            self._read_settings(payload)
        elif kind == frames.PING and not flags & 1:
            self._out.append(frame(frames.PING, 1, 0, payload))
        elif kind == frames.WINDOW_UPDATE:
            self._widen(stream, struct.unpack(">I", payload)[0] & _LAST_STREAM)
        elif kind == frames.RST_STREAM:
            self._end_early(stream, struct.unpack(">I", payload)[0])
        elif kind == frames.GOAWAY:
            self.is_open, last = False, struct.unpack_from(">I", payload)[0] & _LAST_STREAM
            for unseen in [it for it in self.streams if it > last]:
                self._end_early(unseen, _REFUSED)

    def _read_settings(self, payload: bytes) -> None:
        for name, value in struct.iter_unpack(">HI", payload):
            if name == _MOST_STREAMS:
                self.most_streams = max(1, min(value, STREAMS))
            elif name == _FIRST_WINDOW:
                change, self._first_window = value - self._first_window, value
                for stream in list(self._bodies):
                    self._widen(stream, change)
        self._out.append(frame(frames.SETTINGS, 1, 0, b""))
        queued, self.queued, self.is_ready = self.queued, [], True
        self.settled.set()
        for owner in queued:
            owner.begin()

    def _widen(self, stream: int, size: int) -> None:
        if stream in self._bodies:
            self._bodies[stream] = self._bodies[stream][0], self._bodies[stream][1] + size
            self._write_body(stream)
        elif not stream:
            self._window += size
            for waiting in list(self._bodies):
                self._write_body(waiting)

    def _end_early(self, stream: int, code: int) -> None:
        self._bodies.pop(stream, None)
        if (owner := self.streams.pop(stream, None)) and code == _REFUSED:
            owner.begin()
        elif owner:
            owner.got_failure(
                Failure.DROPPED, f"the server reset the stream, with error code {code}"
            )


def _unpadded(flags: int, payload: bytes) -> bytes:
    if flags & frames.PADDED:
        if payload[0] >= len(payload):
            raise GarbledError("the answer is not valid HTTP/2: a frame is all padding")
        payload = payload[1 : len(payload) - payload[0]]
    return payload[5:] if flags & frames.PRIORITY else payload
