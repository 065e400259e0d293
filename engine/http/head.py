"""An answer's status line and headers.

Many servers repeat their heads byte for byte, but for a date that changes once a second. So a
parsed head is remembered, and most answers cost a look-up instead of a parse. A new head, as one
with a request ID always is, is matched against the shapes of earlier ones before it is parsed.
"""

import re
from collections.abc import Iterable, Iterator
from typing import Final

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

from ...core.stream import framing_of
from .codings import codings
from .garbled import GarbledError

CHUNKED: Final = -1
UNTIL_CLOSE: Final = -2
STREAMED: Final = -3
_STREAMED = ((), ("gzip",), ("x-gzip",))  # the codings in which events are read as they come

_MOST_KNOWN = 2048
_LONGEST_KNOWN = 4096
_MOST_SHAPES = 8  # for each status

_PLAIN_FIELD = re.compile(rb"([-\w]+):[^\r\n]*")
_READ_BY_THE_ENGINE = re.compile(
    rb"content-(length|type|encoding)|transfer-encoding|(proxy-)?connection|upgrade", re.IGNORECASE
)
_LENGTH_LINE = re.compile(rb"\r?\ncontent-length:([^\r\n]*)", re.IGNORECASE)

KNOWN_HEADS: Final[dict[bytes, "Head"]] = {}  # by their bytes, without the blank line
_SHAPES: Final[dict[bytes, list[tuple[re.Pattern[bytes], "Head"]]]] = {}  # by version and status


class Head:
    """Shared between answers, so never changed."""

    __slots__ = (
        "_fields",
        "content_type",
        "encoding",
        "framing",
        "length",
        "ordinary",
        "reusable",
        "size",
        "status",
    )

    def __init__(self, status: int, fields: list[tuple[bytes, bytes]], keep_alive: bool) -> None:
        named = {name.lower(): value for name, value in fields}
        self._fields: list[tuple[bytes, bytes]] | bytes = fields
        self.status = status
        self.content_type = named.get(b"content-type", b"")
        self.encoding = named.get(b"content-encoding", b"")
        if self.encoding:  # stacked codings may have a line each
            self.encoding = ",".join(self.values(b"content-encoding")).encode("latin-1")
        self.length = _length(status, named)
        # Some servers close after a 5xx and do not say so. The next request would get the blame.
        self.reusable = keep_alive and 200 <= status < 500 and self.length != UNTIL_CLOSE
        is_readable = 200 <= status < 300 and self.length and codings(self.encoding) in _STREAMED
        self.framing = framing_of(self.content_type.decode("latin-1")) if is_readable else ""
        self.size = STREAMED if self.framing else self.length  # by which a whole answer is known
        self.ordinary = self.size >= 0 and not self.encoding and b"set-cookie" not in named

    def twin(self, raw: bytes, length: int) -> "Head":
        """For a head of the same shape. Its lines are split only if they are asked for."""
        twin = object.__new__(Head)
        twin._fields, twin.status, twin.length = raw, self.status, length
        twin.framing, twin.size = self.framing, STREAMED if self.framing else length
        twin.content_type, twin.encoding = self.content_type, self.encoding
        twin.reusable, twin.ordinary = self.reusable, self.ordinary
        return twin

    def values(self, name: bytes) -> Iterable[str]:
        return (
            value.decode("latin-1").strip() for key, value in self._pairs() if key.lower() == name
        )

    def headers(self) -> dict[str, str]:
        """Lower-case names, repeats joined."""
        headers: dict[str, str] = {}
        for key, value in self._pairs():
            name, text = key.decode("latin-1").lower(), value.decode("latin-1").strip()
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
        return headers

    def _pairs(self) -> Iterator[tuple[bytes, bytes]]:
        if isinstance(self._fields, list):
            return iter(self._fields)
        return (line.partition(b":")[::2] for line in self._fields.split(b"\r\n")[1:])


def read_head(raw: bytes) -> Head:
    head = KNOWN_HEADS.get(raw) or recognise(raw)
    if head is None:
        head = _HeadParser().parse(raw)
        if len(raw) <= _LONGEST_KNOWN and head.status >= 200:
            _remember(raw, head)
            shapes = _SHAPES.setdefault(raw[:12], [])
            if len(shapes) < _MOST_SHAPES and (shape := _shape(raw, head.length)):
                shapes.append((shape, head))
    return head


def recognise(raw: bytes) -> Head | None:
    """A final head that needs no parse, as one of its shape has been parsed before."""
    for shape, model in _SHAPES.get(raw[:12], ()) if len(raw) <= _LONGEST_KNOWN else ():
        if match := shape.fullmatch(raw):
            head = model.twin(raw, int(match[1]) if match.lastindex else model.length)
            _remember(raw, head)
            return head
    return None


def _shape(raw: bytes, length: int) -> re.Pattern[bytes] | None:
    """Matches heads that differ only in the body's length and in values that nothing here reads."""
    status, *lines = raw.split(b"\r\n")
    if b"\n" in status:
        return None
    patterns = [re.escape(status)]
    for line in lines:
        field = _PLAIN_FIELD.fullmatch(line)
        if field is None:
            return None
        if length and line.lower() == b"content-length: %d" % length:
            patterns.append(field[1] + rb": (\d{1,15})")
        elif _READ_BY_THE_ENGINE.fullmatch(field[1]):
            patterns.append(re.escape(line))
        else:
            patterns.append(field[1] + rb":[^\r\n]*+")
    shape = re.compile(b"\r\n".join(patterns))
    return shape if shape.groups <= 1 else None


def _remember(raw: bytes, head: Head) -> None:
    if len(KNOWN_HEADS) >= _MOST_KNOWN:
        KNOWN_HEADS.clear()
    KNOWN_HEADS[raw] = head


def _length(status: int, named: dict[bytes, bytes]) -> int:
    if status < 200 or status in (204, 304):
        return 0
    if b"transfer-encoding" in named:
        chunked = named[b"transfer-encoding"].strip().lower().endswith(b"chunked")
        return CHUNKED if chunked else UNTIL_CLOSE
    declared = named.get(b"content-length", b"").strip()
    return int(declared) if declared.isdigit() else UNTIL_CLOSE


def _with_one_length(raw: bytes) -> bytes:
    """A proxy may repeat it, which RFC 9110 lets a client mend if the values are equal."""
    lengths = [it.strip() for line in _LENGTH_LINE.findall(raw) for it in line.split(b",")]
    if len(lengths) > 1 and len(set(lengths)) == 1:
        return _LENGTH_LINE.sub(b"", raw) + b"\r\nContent-Length: %b" % lengths[0]
    return raw


class _HeadParser:
    def __init__(self) -> None:
        self._fields: list[tuple[bytes, bytes]] = []
        self._head: Head | None = None

    def parse(self, raw: bytes) -> Head:
        self._parser = HttpResponseParser(self)
        # What browsers and curl accept: bare line feeds, and odd bytes in a value.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_chunked_length=True
        )
        try:
            self._parser.feed_data(_with_one_length(raw) + b"\r\n\r\n")
        except HttpParserUpgrade:
            pass  # a 101 is an answer like any other, and its connection is not used again
        except HttpParserError as error:
            raise GarbledError(f"the answer is not valid HTTP: {error}") from error
        finally:
            del self._parser  # it refers back to this object
        if self._head is None or self._head.status < 100:
            raise GarbledError("the answer is not valid HTTP: it has no status")
        return self._head

    def on_header(self, name: bytes, value: bytes) -> None:
        self._fields.append((name, value))

    def on_headers_complete(self) -> None:
        # Once the message is complete, the parser forgets whether to keep the connection.
        parser = self._parser
        self._head = Head(parser.get_status_code(), self._fields, parser.should_keep_alive())
