"""What the user's hooks do to a message, last of all before it travels."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from ...core.exchange import Request as Plain
from ...core.feed import SUPPLIED, supplied_by
from ...core.secret_shapes import CREDENTIAL_NAME, MASK
from ...core.target import Target
from ...core.template import ESCAPES, Escape
from ...hooks import Headers, Request
from .message import FRAMING, Message, message_of

if TYPE_CHECKING:
    from ...rules.hook_file import Hook

_MOST_SECRETS = 20  # a lasting key is among the first, and a signature serves only once
_PLAIN_HEADERS = {"host", "user-agent", "accept", "accept-encoding", "date"}
_PLAIN_HEADERS |= {"content-type", "content-length", "connection"}
_TIME = re.compile(r"1[0-9]{9}(?:[0-9]{3})?|20[0-9]{2}-?[01][0-9]-?[0-3][0-9]T[0-9:.+Z-]+")
_IN_JSON = re.compile(b'"%b"' % SUPPLIED.pattern)

Change = Callable[[Message], Message]


class Hooked:
    def __init__(self, target: Target) -> None:
        from ...rules import hook_file  # slow to import, and most runs have none

        assert target.transport.hooks
        self._file, self._origin = target.transport.hooks, target.origin
        self._supplier = hook_file.Supplier
        self.hooks = hook_file.load_hooks(self._file)
        before = self.hooks.of_kind("before")
        self._covering = cache(lambda endpoint: [it for it in before if it.covers(endpoint)])

    @classmethod
    def of(cls, target: Target) -> "Hooked | None":
        return cls(target) if target.transport.hooks else None

    def change_for(self, message: Message, *, signs: bool) -> Change | None:
        """What each message like this one goes through, if anything. That may raise HookError."""
        method, target = message.method.decode("latin-1"), message.target.decode("latin-1")
        known = self._file.routes.endpoint_of(method, target)
        endpoint = known or f"{method} {target.partition('?')[0]}"
        covering = self._covering if known else self._covering.__wrapped__
        hooks = covering(endpoint) if signs else []
        has_marks = SUPPLIED.search(bytes(message)) is not None
        if not hooks and not has_marks:
            return None
        return lambda it: self._changed(self._filled(it) if has_marks else it, endpoint, hooks)

    def changed(self, message: Message, *, signs: bool = True) -> Message:
        change = self.change_for(message, signs=signs)
        return change(message) if change else message

    def _filled(self, message: Message) -> Message:
        """A request that was written down earlier, such as clean-up's, gets fresh values."""
        value = cache(lambda mark: self._supplier(self._file, supplied_by(mark))())

        def filled(data: bytes, escape: Escape, marks: re.Pattern[bytes] = SUPPLIED) -> bytes:
            return marks.sub(lambda found: ESCAPES[escape](value(found[1])), data)

        headers = [(name, filled(text, "header")) for name, text in message.headers]
        body = message.body and filled(filled(message.body, "json", _IN_JSON), "url")
        return Message(message.method, filled(message.target, "url"), headers, body)

    def _changed(self, message: Message, endpoint: str, hooks: Sequence["Hook"]) -> Message:
        plain = as_request(message)
        headers, body = Headers(plain.headers), plain.body or b""
        request = Request(endpoint, plain.method, self._origin, plain.target, headers, body)
        for hook in hooks:
            try:
                if hook.function(request) not in (None, request):
                    raise TypeError("it must change the request in place, and return nothing")
                message = _message(request, message.body is None)
            except (Exception, SystemExit) as error:
                raise self.hooks.failure(hook, error) from None
        if len(self.hooks.secrets) < _MOST_SECRETS:
            added = set(as_request(message).headers).difference(plain.headers)
            self.hooks.secrets |= {text for name, text in added if CREDENTIAL_NAME.search(name)}
        return message


def as_request(message: Message) -> Plain:
    headers = tuple((n.decode("latin-1"), text.decode("latin-1")) for n, text in message.headers)
    method, target = message.method.decode("latin-1"), message.target.decode("latin-1")
    return Plain(method, target, headers, message.body)


def as_shown(message: Message, planned: Plain) -> Plain:
    """Whatever a login or a hook has added may be a secret, unless it is a time or says a type."""
    sent = as_request(message)

    def shown(name: str, text: str) -> str:
        is_plain = name.lower() in _PLAIN_HEADERS or _TIME.fullmatch(text)
        return text if is_plain or (name, text) in planned.headers else MASK

    path, mark, query = sent.target.partition("?")
    own = planned.target.partition("?")[2].split("&")
    pairs = ((pair, *pair.partition("=")[::2]) for pair in query.split("&") if pair)
    query = "&".join(pair if pair in own else f"{name}={shown('', it)}" for pair, name, it in pairs)
    headers = tuple((name, shown(name, text)) for name, text in sent.headers)
    return Plain(sent.method, path + mark + query, headers, sent.body)


def _message(request: Request, had_no_body: bool) -> Message:
    if not request.target.startswith("/"):
        raise ValueError("request.target must start with a slash")
    if not isinstance(request.body, bytes):
        raise TypeError("request.body must be bytes")
    headers = [
        (name, text.decode("latin-1") if isinstance(text, bytes) else str(text))
        for name, text in dict[str, object](request.headers).items()
        if name.lower() not in FRAMING
    ]
    body = None if had_no_body and not request.body else request.body
    return message_of(request.method, request.target, headers, body)
