"""Parts a streamed body into events as it arrives, in bounded memory. Does no I/O.

Invariants:
- `heard` moves only with a whole event or a comment, so one that never ends is a stall.
- An endless stream is over at the first of those after its time is up.
"""

import re
import zlib

import orjson

from ...core.events import LAST_EVENT
from ...core.stream import Stream, is_error_event
from .body import BodyBuffer, Room
from .codings import codings
from .garbled import GarbledError
from .generation import Generation, opens_generation
from .head import Head

_LARGEST_EVENT = 4 * 1024 * 1024
_MOST_EVENTS = 200_000
_CHECKED_BYTES = 32 * 1024  # of a stream's events, that are kept to be held against their schema
_LOOKED_AT = 3  # events, for the opening of a model's answer
_LINE_END = re.compile(rb"\r\n?")


class BrokenOffError(Exception):
    """The answer ended as HTTP wants it to, but its stream did not."""


class StreamReader:
    """Stands where a BodyBuffer would. What it keeps is the events' text, joined."""

    def __init__(self, room: Room, head: Head, seconds: float, model_seconds: float) -> None:
        self.stream = Stream(head.framing)
        self.size = 0
        self.heard = 0.0
        self._text = BodyBuffer(room)
        self._seconds, self._model_seconds = seconds, model_seconds
        self._inflater = zlib.decompressobj(zlib.MAX_WBITS | 32) if codings(head.encoding) else None
        self._rest = bytearray()  # of a line
        self._name = self._key = b""
        self._data: list[bytes] = []
        self._pending = self._kept = 0  # bytes: of the unfinished event, and of those for the check
        self._after_return = False
        self._generation: Generation | None = None

    @property
    def cut(self) -> bool:
        return self._text.cut

    @property
    def is_over(self) -> bool:
        return self.stream.is_cut

    def add(self, data: bytes, now: float) -> None:
        """Raises GarbledError."""
        self.size, is_first = self.size + len(data), not self.size
        self.stream.began = self.stream.began or now
        data = self._inflated(data) if self._inflater else data
        data = data.removeprefix(b"\xef\xbb\xbf") if is_first else data
        if not data:
            return
        if self._after_return or b"\r" in data:
            data = data.removeprefix(b"\n") if self._after_return else data
            self._after_return, data = data.endswith(b"\r"), _LINE_END.sub(b"\n", data)
        *lines, rest = data.split(b"\n")
        if lines and self._rest:
            lines[0], self._rest = bytes(self._rest) + lines[0], bytearray()
        self._rest += rest
        read = self._read_field if self.stream.framing == "sse" else self._read_line
        for line in lines:
            read(line, now)
        if self._pending + len(self._rest) > _LARGEST_EVENT:
            raise GarbledError(f"an event is over the limit of {_LARGEST_EVENT >> 20} MB")
        seconds = self._model_seconds if self._generation else self._seconds
        if self.heard - self.stream.began >= seconds or len(self.stream.times) >= _MOST_EVENTS:
            self.stream.is_cut = True

    def end(self, now: float) -> None:
        """At the end of the answer. Raises BrokenOffError."""
        generation, rest = self._generation, bytes(self._rest)
        if not self.stream.is_cut:
            if rest.strip() and not _is_whole(rest.removeprefix(b"data:")):
                raise BrokenOffError("the stream ended in the middle of an event")
            read = self._read_field if self.stream.framing == "sse" else self._read_line
            read(rest, now)
            read(b"", now)
        said = [(name, data) for name, _, data in self.stream.events[:3] if data != LAST_EVENT]
        if len(said) == 1 and not self.stream.is_cut and is_error_event(said[0][1], said[0][0]):
            raise BrokenOffError("the stream held nothing but an error")
        if generation and generation.has_failed:
            raise BrokenOffError("the model's stream held an error")
        if generation and not generation.has_ended and not self.stream.is_cut:
            raise BrokenOffError("the model's stream ended before its last event")

    def take(self) -> bytes:
        return self._text.take()

    def release(self) -> None:
        self._text.release()

    def _inflated(self, data: bytes) -> bytes:
        assert self._inflater
        try:
            content = self._inflater.decompress(data, _LARGEST_EVENT)
        except zlib.error as error:
            raise GarbledError(f"the stream could not be decompressed: {error}") from error
        if self._inflater.unconsumed_tail:
            raise GarbledError(f"a piece of the stream inflates to over {_LARGEST_EVENT >> 20} MB")
        return content

    def _read_line(self, line: bytes, now: float) -> None:
        self.heard = now  # an empty one keeps the stream alive
        if line.strip():
            self._dispatch(line, now)

    def _read_field(self, line: bytes, now: float) -> None:
        name, _, value = line.partition(b":")
        if name == b"data":
            self._data.append(value.removeprefix(b" "))
            self._pending += len(line) + 1
        elif not line:
            if self._data:
                self._dispatch(b"\n".join(self._data), now)
            self._name, self._data, self._pending, self.heard = b"", [], 0, now
        elif name == b"event":
            self._name = value.strip()
        elif name == b"id":
            self._key = value.strip()
        elif not name:
            self.heard = now

    def _dispatch(self, data: bytes, now: float) -> None:
        stream = self.stream
        stream.times.append(now)
        if self._kept < _CHECKED_BYTES:
            stream.events.append((self._name, self._key, data))
            self._kept += len(data) + 1
        if not self._generation and len(stream.times) <= _LOOKED_AT and opens_generation(data):
            self._generation = Generation()
            stream.generated = self._generation.generated
            self._text.release()
        if self._generation:
            self._text.add(self._generation.read(self._name, data, now))
        else:
            self._text.add(b"\n" + data if len(stream.times) > 1 else data)


def _is_whole(text: bytes) -> bool:
    """A last line may lack its line end. No part of an object is JSON by itself."""
    try:
        orjson.loads(text)
    except ValueError:
        return text.strip() == b"[DONE]"
    return True
