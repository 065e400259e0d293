"""Finds the end of one HTTP/1.1 answer that arrives in pieces. Does no I/O.

Invariants:
- 1xx answers are skipped, but for 101, which is final.
- An answer to HEAD ends with its head, whatever length it declares.
- Nothing after the answer's end is read. `surplus` says that something was there.
"""

import re

from httptools import HttpParserError, HttpResponseParser

from ...core.exchange import MAX_HEADER_BYTES
from .body import BodyBuffer
from .channel import Network
from .garbled import GarbledError
from .head import CHUNKED, UNTIL_CLOSE, Head, read_head
from .stream import StreamReader

_BLANK_LINE = re.compile(rb"\r?\n\r?\n")


class AnswerReader:
    def __init__(self, network: Network, bodiless: bool) -> None:
        self.head: Head | None = None
        self.body: BodyBuffer | StreamReader = BodyBuffer(network.room)
        self._network = network
        self._pieces: list[bytes] = []
        self.surplus = False
        self._bodiless = bodiless
        self._pending = b""
        self._skipped = 0
        self._chunks: HttpResponseParser | None = None
        self._ended = False

    @property
    def ends_at_close(self) -> bool:
        return self.head is not None and self.head.length == UNTIL_CLOSE

    def feed(self, data: bytes, now: float = 0.0) -> Head | None:
        """The head, once the whole answer, or enough of a stream, is there. Raises GarbledError."""
        if self.head is None:
            data = self._read_head(data)
        head = self.head
        if head is None:
            return None
        length = 0 if self._bodiless else head.length
        if length == CHUNKED:
            is_whole = self._read_chunks(data)
            data, self._pieces = b"".join(self._pieces), []
        elif length == UNTIL_CLOSE:
            is_whole = False
        else:
            missing = length - self.body.size
            data, self.surplus, is_whole = data[:missing], len(data) > missing, len(data) >= missing
        self.body.add(data, now)
        self.surplus |= self.body.is_over and not is_whole
        return head if is_whole or self.body.is_over else None

    def _read_head(self, data: bytes) -> bytes:
        searched = max(0, len(self._pending) - 3)
        data = self._pending + data if self._pending else data.lstrip(b"\r\n")
        while True:
            if not b"HTTP/".startswith(data[:5]):
                raise GarbledError(f"the answer is not HTTP: it starts with {data[:12]!r}")
            blank = _BLANK_LINE.search(data, searched)
            if self._skipped + (blank.start() if blank else len(data)) > MAX_HEADER_BYTES:
                limit = MAX_HEADER_BYTES // 1024
                raise GarbledError(f"the answer's headers are over the limit of {limit} KB")
            if not blank:
                self._pending = data
                return b""
            head, data = read_head(data[: blank.start()]), data[blank.end() :]
            if head.status >= 200 or head.status == 101:
                self.head, self._pending = head, b""
                self.body = self._network.body_for(head, self._bodiless)
                return data
            self._skipped += blank.end()
            searched = 0

    def _read_chunks(self, data: bytes) -> bool:
        if self._chunks is None:
            self._chunks = HttpResponseParser(self)
            self._chunks.feed_data(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n")
        try:
            self._chunks.feed_data(data)
        except HttpParserError as error:
            if not self._ended:
                raise GarbledError(f"the answer's chunks are not valid: {error}") from error
            self.surplus = True
        if self._ended:
            self._chunks = None  # it refers back to this object
        return self._ended

    def on_message_begin(self) -> None:
        if self._ended:
            raise GarbledError("a second answer")  # stops the parser

    def on_body(self, data: bytes) -> None:
        self._pieces.append(data)

    def on_message_complete(self) -> None:
        self._ended = True
