"""A request with its credentials and the headers that every request needs, ready to travel."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote_plus

from ... import __version__
from ...core.exchange import Request
from ...core.target import Credentials

USER_AGENT = f"rubric/{__version__}"

_DEFAULTS = (("User-Agent", USER_AGENT), ("Accept-Encoding", "gzip"))
FRAMING = ("content-length", "transfer-encoding")
_EXPECTS_BODY = ("POST", "PUT", "PATCH")
_BREAKS_THE_LINE = re.compile(rb"[\x00-\x20\x7f-\xff]")


class Message(NamedTuple):
    method: bytes
    target: bytes
    headers: list[tuple[bytes, bytes]]  # all but Content-Length
    body: bytes | None

    def head(self) -> bytes:
        """The HTTP/1.1 request line and `headers`."""
        lines = b"".join([b"%b: %b\r\n" % header for header in self.headers])
        return b"%b %b HTTP/1.1\r\n%b" % (self.method, self.target, lines)

    def __bytes__(self) -> bytes:
        if self.body is None:
            return self.head() + b"\r\n"
        return b"%bContent-Length: %d\r\n\r\n%b" % (self.head(), len(self.body), self.body)


def address(
    request: Request,
    authority: str,
    credentials: Credentials,
    learned_cookies: Sequence[tuple[str, str]] = (),
) -> Message:
    """The user's own values win over generated ones, and those over defaults and learned ones."""
    given = {name.lower() for name, _ in credentials.headers}
    generated = [header for header in request.headers if header[0].lower() != "host"]
    headers = [*(h for h in generated if h[0].lower() not in given), *credentials.headers]
    named = {name.lower() for name, _ in headers}
    defaults = [h for h in (("Host", authority), *_DEFAULTS) if h[0].lower() not in named]
    headers = [h for h in (*defaults, *headers) if h[0].lower() not in (*FRAMING, "cookie")]
    cookies = _merged(
        [f"{name}={value}" for name, value in learned_cookies],
        _cookie_pairs(generated),
        [f"{name}={value}" for name, value in credentials.cookies],
        _cookie_pairs(credentials.headers),
    )
    if cookies:
        headers.append(("Cookie", "; ".join(cookies)))
    body = b"" if request.body is None and request.method in _EXPECTS_BODY else request.body
    return message_of(request.method, _with_query(request.target, credentials.query), headers, body)


def message_of(
    method: str, target: str, headers: Iterable[tuple[str, str]], body: bytes | None
) -> Message:
    return Message(
        _bytes(method),
        _BREAKS_THE_LINE.sub(lambda match: b"%%%02X" % ord(match[0]), _bytes(target)),
        [(_one_line(name), _one_line(value)) for name, value in headers],
        body,
    )


def anonymous(credentials: Credentials) -> Credentials:
    """Only what decides which site answers."""
    hosts = tuple(header for header in credentials.headers if header[0].lower() == "host")
    return Credentials(hosts, is_signed=False)


def _cookie_pairs(headers: Sequence[tuple[str, str]]) -> list[str]:
    values = [value for name, value in headers if name.lower() == "cookie"]
    return [pair.strip(" ") for value in values for pair in value.split(";") if pair.strip(" ")]


def _merged(*layers: list[str]) -> list[str]:
    """`name=value` pairs, where a later layer replaces the pairs of its names."""
    pairs: list[str] = []
    for layer in filter(None, layers):
        names = {pair.partition("=")[0] for pair in layer}
        pairs = [pair for pair in pairs if pair.partition("=")[0] not in names] + layer
    return pairs


def _with_query(target: str, given: Sequence[tuple[str, str]]) -> str:
    if not given:
        return target
    path, _, query = target.partition("?")
    names = {name for name, _ in given}
    kept = [p for p in query.split("&") if p and unquote_plus(p.partition("=")[0]) not in names]
    added = [f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in given]
    return f"{path}?{'&'.join(kept + added)}"


def _bytes(text: str) -> bytes:
    try:
        return text.encode("latin-1")
    except UnicodeEncodeError:  # typed by the user; curl would send it as UTF-8 too
        return text.encode(errors="surrogatepass")


def _one_line(text: str) -> bytes:
    """A line break would let one request pass for two."""
    return _bytes(text).replace(b"\r", b" ").replace(b"\n", b" ")
