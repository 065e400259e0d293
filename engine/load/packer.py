"""Encodes a template once, so that sending it costs nothing or one string format."""

import re
import secrets
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias

from ...core.operation import Json
from ...core.target import Credentials
from ...core.template import ESCAPES, Pieces, Slot, Template
from ..http.channel import Network
from ..http.cookies import CookieJar, header_of
from ..http.hooked import Change, Hooked
from ..http.message import Message, address

Values: TypeAlias = Mapping[str, Json]
Fill: TypeAlias = Callable[[Values], Any]  # gives what the network's channels send
Cookies: TypeAlias = Sequence[tuple[str, str]]

_JAR = secrets.token_hex(8)  # stands for a runner's cookies
_MARK = secrets.token_hex(8).encode()
_MARKED = re.compile(rb"%b(\d+)%b" % (_MARK, _MARK))


class Packer:
    """What it compiled is out of date once `version` has changed."""

    def __init__(self, network: Network) -> None:
        self.version = 1
        self.credentials = network.target.credentials
        self._authority = network.target.authority
        self._pack = network.pack
        self.hooked = Hooked.of(network.target)

    def change_for(self, template: Template) -> Change | None:
        """With one, each request is encoded in full as it is sent."""
        if self.hooked is None:
            return None
        sample = self._message(template, defaultdict(lambda: "0"), ())
        return self.hooked.change_for(sample, signs=True)

    def set_credentials(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.version += 1

    def takes_cookies(self, template: Template) -> bool:
        """The answer to a generated sign-up or login would make the run somebody else."""
        return template.method in ("GET", "HEAD") or self.credentials == Credentials()

    def own_cookies(self, user: str) -> set[str]:
        """The names of those that a user's login gave. They win over any that is set later."""
        credentials = self.credentials.of(user)
        return {name for name, _ in credentials.cookies}

    def compile_with_cookies(self, template: Template) -> Callable[[Values, CookieJar], Any]:
        """All runners share it, so a runner's own cookies are put in as it sends."""
        if change := self.change_for(template):
            return lambda values, jar: self._pack(
                change(self._message(template, values, jar.pairs(template.fill(values).target)))
            )
        given = (*template.headers, *self.credentials.of(template.user).headers)
        if self._pack is not bytes or any(name.lower() == "cookie" for name, _ in given):
            return lambda values, jar: self._pack(
                self._message(template, values, jar.pairs(template.fill(values).target))
            )
        plain, marked = self.compile(template), self.compile(template, [(_JAR, _JAR)])
        place = f"{_JAR}={_JAR}".encode()

        def fill(values: Values, jar: CookieJar) -> bytes:
            cookies = jar.for_any_path()
            if cookies is None:
                cookies = header_of(jar.pairs(template.fill(values).target))
            payload: bytes = marked(values).replace(place, cookies, 1) if cookies else plain(values)
            return payload

        return fill

    def compile(self, template: Template, cookies: Cookies = ()) -> Fill:
        if change := self.change_for(template):
            return lambda values: self._pack(change(self._message(template, values, cookies)))
        slots: list[Slot] = []

        def marked(pieces: Pieces) -> Pieces:
            return tuple(mark(piece) if isinstance(piece, Slot) else piece for piece in pieces)

        def mark(slot: Slot) -> bytes:
            slots.append(slot)
            return b"%b%d%b" % (_MARK, len(slots) - 1, _MARK)

        target = marked(template.target)
        headers = tuple((name, marked(value)) for name, value in template.headers)
        unescaped = any(slot.escape not in ("url", "segments", "json_url") for slot in slots)
        body = None if template.body is None else marked(template.body)
        message = self._message(
            replace(template, target=target, headers=headers, body=body), {}, cookies
        )
        if not slots:
            payload = self._pack(message)
            return lambda values: payload
        if unescaped or self._pack is not bytes:  # a server's ID in a header needs the full checks
            return lambda values: self._pack(self._message(template, values, cookies))
        return _formatter(message, slots)

    def _message(self, template: Template, values: Values, cookies: Cookies) -> Message:
        credentials = self.credentials.of(template.user)
        return address(template.fill(values), self._authority, credentials, cookies)


def _formatter(message: Message, slots: list[Slot]) -> Fill:
    if _MARK not in (message.body or b""):
        return _filler(bytes(message), slots)
    head, body = _filler(message.head(), slots), _filler(message.body or b"", slots)

    def fill(values: Values) -> bytes:
        content = body(values)
        return b"%bContent-Length: %d\r\n\r\n%b" % (head(values), len(content), content)

    return fill


def _filler(marked: bytes, slots: list[Slot]) -> Callable[[Values], bytes]:
    used = [slots[int(number)] for number in _MARKED.findall(marked)]
    escapes = [(slot.name, ESCAPES[slot.escape]) for slot in used]
    form = _MARKED.sub(b"%b", marked.replace(b"%", b"%%"))
    if not escapes:
        return lambda values: marked
    if len(escapes) == 1:
        [(name, escape)] = escapes
        return lambda values: form % escape(values[name])
    if len(escapes) == 2:  # such as a name and an address; a comprehension costs a call
        [(name, escape), (name2, escape2)] = escapes
        return lambda values: form % (escape(values[name]), escape2(values[name2]))
    return lambda values: form % tuple([escape(values[name]) for name, escape in escapes])
