"""Encodes a template once, so that sending it costs nothing or one string format."""

import re
import secrets
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

from ...core.operation import Json
from ...core.target import Credentials
from ...core.template import ESCAPES, Pieces, Slot, Template
from ..http.channel import Network
from ..http.cookies import CookieJar
from ..http.head import Head
from ..http.message import Message, address

Values: TypeAlias = Mapping[str, Json]
Fill: TypeAlias = Callable[[Values], Any]  # gives what the network's channels send

_MARK = secrets.token_hex(8).encode()
_MARKED = re.compile(rb"%b(\d+)%b" % (_MARK, _MARK))


class Packer:
    """What it compiled is out of date once `version` has changed."""

    def __init__(self, network: Network) -> None:
        self.version = 1
        self.credentials = network.target.credentials
        self.jar = CookieJar()
        self._authority = network.target.authority
        self._pack = network.pack

    def set_credentials(self, credentials: Credentials) -> None:
        self.credentials = credentials
        self.version += 1

    def learn_cookies(self, head: Head, template: Template, values: Values) -> None:
        # The answer to a generated sign-up or login would make the run somebody else.
        if self.credentials != Credentials() and template.method not in ("GET", "HEAD"):
            return
        if template.user:  # the jar is the main user's
            return
        for set_cookie in head.values(b"set-cookie"):
            self.version += self.jar.store(set_cookie, template.fill(values).target)

    def expire_cookies(self) -> None:
        self.version += self.jar.expire()

    def compile(self, template: Template) -> Fill:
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
        message = self._message(replace(template, target=target, headers=headers, body=body), {})
        if not slots:
            payload = self._pack(message)
            return lambda values: payload
        if unescaped or self._pack is not bytes:  # a server's ID in a header needs the full checks
            return lambda values: self._pack(self._message(template, values))
        return _formatter(message, slots)

    def _message(self, template: Template, values: Values) -> Message:
        request = template.fill(values)
        learned = () if template.user else self.jar.pairs(request.target)
        return address(request, self._authority, self.credentials.of(template.user), learned)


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
