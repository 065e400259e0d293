"""An encoded request with slots for the values that are known only at send time."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from html import escape
from json.encoder import encode_basestring_ascii
from typing import Literal, TypeAlias
from urllib.parse import quote

from .exchange import Request
from .operation import Json

Escape: TypeAlias = Literal["url", "segments", "json", "json_url", "xml", "header", "raw"]

_HEADER_SAFE = bytes(range(0x20, 0x7F))


def as_text(value: Json) -> str:
    """A scalar as it is spelled outside JSON: `true`, `5`, `name`."""
    return value if isinstance(value, str) else json.dumps(value)


def folded(value: Json) -> str:
    """A value as a lenient server compares it."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return str(value).strip().casefold()


def utf8(text: str) -> bytes:
    """Even a lone surrogate travels, as the three bytes that a careless client would send."""
    return text.encode(errors="surrogatepass")


def _in_url(value: Json) -> bytes:
    if type(value) is int:  # IDs are filled in for each request, so the usual ones take a short cut
        return b"%d" % value
    text = (value if type(value) is str else as_text(value)).encode(errors="surrogatepass")
    return text if text.replace(b"-", b"").isalnum() else quote(text, safe="").encode()


def _in_segments(value: Json) -> bytes:
    """Keeps its slashes, unless that could make the path name something else."""
    pieces = as_text(value).split("/")
    unsafe = any(piece in ("", ".", "..") for piece in pieces)
    return _in_url(value) if unsafe else b"/".join(map(_in_url, pieces))


def _in_json(value: Json) -> bytes:
    """A whole value, quotes included."""
    return (encode_basestring_ascii(value) if type(value) is str else json.dumps(value)).encode()


ESCAPES: Mapping[Escape, Callable[[Json], bytes]] = {
    "url": _in_url,
    "segments": _in_segments,
    "json": _in_json,
    "json_url": lambda value: quote(json.dumps(value), safe="").encode(),
    "xml": lambda value: utf8(escape(as_text(value))),
    # An ID comes from the target, and must not be able to end the header that it fills.
    "header": lambda value: quote(utf8(as_text(value)), safe=_HEADER_SAFE).encode(),
    "raw": lambda value: utf8(as_text(value)),
}


@dataclass(frozen=True, slots=True)
class Slot:
    name: str
    escape: Escape


Pieces: TypeAlias = tuple[bytes | Slot, ...]


@dataclass(frozen=True)
class Template:
    method: str
    target: Pieces
    headers: tuple[tuple[str, Pieces], ...] = ()
    body: Pieces | None = None
    user: str = ""  # who sends it, if not the main user

    def fill(self, values: Mapping[str, Json]) -> Request:
        def join(pieces: Pieces) -> bytes:
            return b"".join(
                ESCAPES[piece.escape](values[piece.name]) if isinstance(piece, Slot) else piece
                for piece in pieces
            )

        headers = tuple((name, join(value).decode("latin-1")) for name, value in self.headers)
        body = None if self.body is None else join(self.body)
        return Request(self.method, join(self.target).decode("latin-1"), headers, body)
