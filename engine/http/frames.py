"""HTTP/2 requests as bytes, and answers' header blocks as heads. Does no I/O.

A request comes packed as for HTTP/1.1, so that templates, cookies and trace IDs need no second
form. Header compression has no state in either direction: a block then means the same wherever it
comes, and is worked out once.
"""

import re
import struct
from typing import Final

from hpack import Decoder, HPACKError
from hpack.hpack import encode_integer

from ...core.exchange import MAX_HEADER_BYTES
from .garbled import GarbledError
from .head import Head

DATA, HEADERS, RST_STREAM, SETTINGS, PUSH_PROMISE, PING, GOAWAY, WINDOW_UPDATE, CONTINUATION = (
    0,
    1,
    *range(3, 10),
)
END_STREAM, END_HEADERS, PADDED, PRIORITY = 0x1, 0x4, 0x8, 0x20
LARGEST_FRAME: Final = 16_384  # that every peer takes
FRAME_HEAD: Final = struct.Struct(">IBI")  # its length and type, its flags, and its stream

_MOST_KNOWN = 4096
_LONGEST_KNOWN = 4096
_OF_THE_CONNECTION = (b"connection", b"keep-alive", b"proxy-connection", b"te", b"upgrade", b"host")
_FIELD = re.compile(rb"([-!#$%&'*+.^_`|~0-9A-Za-z]+): ([^\0]*)")
_HEADS: dict[bytes, Head] = {}


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return FRAME_HEAD.pack(len(payload) << 8 | kind, flags, stream) + payload


def _text(text: bytes) -> bytes:
    return (
        b"%c%b" % (len(text), text)
        if len(text) < 127
        else bytes(encode_integer(len(text), 7)) + text
    )


class RequestBlocks:
    def __init__(self, *, secure: bool) -> None:
        self._scheme = b"\x87" if secure else b"\x86"  # places in the static table
        self._whole: dict[bytes, bytes] = {}
        self._fields: dict[bytes, bytes] = {}

    def of(self, head: bytes) -> bytes:
        """Raises ValueError for a header that HTTP/2 cannot carry."""
        if block := self._whole.get(head):
            return block
        line, _, rest = head.partition(b"\r\n")
        method, target, _ = line.rsplit(b" ", 2)
        trace = b""
        if rest.startswith(b"traceparent: "):  # new each time, so it stays out of what is kept
            trace, _, rest = rest.partition(b"\r\n")
            trace = b"\x00\x0btraceparent" + _text(trace[13:])
        fields = self._fields.get(rest) or _kept(self._fields, rest, self._encoded(rest))
        block = b"\x02%b\x04%b%b%b" % (_text(method), _text(target), fields, trace)
        return block if trace else _kept(self._whole, head, block)

    def _encoded(self, lines: bytes) -> bytes:
        fields = []
        for line in lines.split(b"\r\n"):
            if not (found := _FIELD.fullmatch(line)):
                raise ValueError("HTTP/2 cannot carry one of this request's headers")
            fields.append((found[1].lower(), found[2].strip(b" \t")))
        authority = next(value for name, value in fields if name == b"host")
        others = (
            b"\x00%b%b" % (_text(n), _text(v)) for n, v in fields if n not in _OF_THE_CONNECTION
        )
        return b"%b\x01%b%b" % (self._scheme, _text(authority), b"".join(others))


def _kept(known: dict[bytes, bytes], key: bytes, value: bytes) -> bytes:
    if len(known) >= _MOST_KNOWN:
        known.clear()
    if len(key) <= _LONGEST_KNOWN:
        known[key] = value
    return value


class AnswerHeads:
    """One connection's. The server is asked to keep no table, and most comply."""

    def __init__(self) -> None:
        self._decoder = Decoder(MAX_HEADER_BYTES)
        self.known: dict[bytes, Head] = {}

    def read(self, block: bytes) -> Head | None:
        """None for trailers. Raises GarbledError."""
        had_no_table = not self._decoder.header_table_size
        try:
            fields = [(bytes(n), bytes(v)) for n, v in self._decoder.decode(block, raw=True)]
        except HPACKError as error:
            raise GarbledError(f"the answer's headers cannot be decoded: {error}") from error
        has_no_table = not self._decoder.header_table_size
        self.known = _HEADS if has_no_table else {}
        if not fields or fields[0][0] != b":status":
            return None
        if not re.fullmatch(rb"[1-9]\d\d", fields[0][1]):
            raise GarbledError("the answer is not valid HTTP/2: it has no status")
        head = Head(int(fields[0][1]), fields[1:], keep_alive=True)
        if had_no_table and has_no_table and len(block) <= _LONGEST_KNOWN:
            if len(_HEADS) >= _MOST_KNOWN:
                _HEADS.clear()
            _HEADS[block] = head
        return head
