"""An answer's status line and headers.

A server repeats its heads byte for byte, but for a date that changes once a second. So a parsed
head is remembered, and most answers cost a look-up instead of a parse.
"""

from collections.abc import Iterable
from typing import Final

from httptools import HttpParserError, HttpParserUpgrade, HttpResponseParser

CHUNKED: Final = -1
UNTIL_CLOSE: Final = -2

_MOST_KNOWN = 2048
_LONGEST_KNOWN = 2048

KNOWN_HEADS: Final[dict[bytes, "Head"]] = {}  # by their bytes, without the blank line


class GarbledError(Exception):
    """The answer is not HTTP, or is past a limit."""


class Head:
    """Shared between answers, so never changed."""

    __slots__ = (
        "content_type",
        "encoding",
        "fields",
        "length",
        "location",
        "ordinary",
        "reusable",
        "status",
    )

    def __init__(self, status: int, fields: list[tuple[bytes, bytes]], keep_alive: bool) -> None:
        named = {name.lower(): value for name, value in fields}
        self.status = status
        self.fields = fields
        self.content_type = named.get(b"content-type", b"")
        self.encoding = named.get(b"content-encoding", b"")
        self.location = named.get(b"location", b"")
        self.length = _length(status, named)
        # Some servers close after a 5xx and do not say so. The next request would get the blame.
        self.reusable = keep_alive and 200 <= status < 500 and self.length != UNTIL_CLOSE
        self.ordinary = self.length >= 0 and not self.encoding and b"set-cookie" not in named

    def values(self, name: bytes) -> Iterable[str]:
        return (
            value.decode("latin-1").strip() for key, value in self.fields if key.lower() == name
        )

    def headers(self) -> dict[str, str]:
        """Lower-case names, repeats joined."""
        headers: dict[str, str] = {}
        for key, value in self.fields:
            name, text = key.decode("latin-1").lower(), value.decode("latin-1").strip()
            headers[name] = f"{headers[name]}, {text}" if name in headers else text
        return headers


def read_head(raw: bytes) -> Head:
    head = KNOWN_HEADS.get(raw)
    if head is None:
        head = _HeadParser().parse(raw)
        if len(raw) <= _LONGEST_KNOWN and head.status >= 200:
            if len(KNOWN_HEADS) >= _MOST_KNOWN:
                KNOWN_HEADS.clear()
            KNOWN_HEADS[raw] = head
    return head


def _length(status: int, named: dict[bytes, bytes]) -> int:
    if status < 200 or status in (204, 304):
        return 0
    if b"transfer-encoding" in named:
        chunked = named[b"transfer-encoding"].strip().lower().endswith(b"chunked")
        return CHUNKED if chunked else UNTIL_CLOSE
    declared = named.get(b"content-length", b"").strip()
    return int(declared) if declared.isdigit() else UNTIL_CLOSE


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
            self._parser.feed_data(raw + b"\r\n\r\n")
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
