"""Reserved names in place of real hosts, so that no value makes a server call or mail anyone."""

import re

from ...core.operation import Json, Schema
from .meanings import text_meaning
from .shapes import NOTHING, Shapes, child, members

HOST = "example.invalid"  # never resolves (RFC 6761)
MAIL_HOST = "example.com"  # takes no mail (RFC 2606); address validators refuse `.invalid`

_RESERVED = re.compile(
    r"(?:.*\.)?(?:example\.(?:com|net|org)|invalid|test|example)\.?"
    r"|(?:192\.0\.2|198\.51\.100|203\.0\.113)\.\d+|\[?2001:0?db8:.*",
    re.IGNORECASE,
)
_ENDINGS = "com|net|org|io|co|dev|app|ai|edu|gov|info|biz|cloud|tech|me|us|uk|de|fr|nz|au|ca|local"
_IN_URL = re.compile(r"(://(?:[^/\s@]{0,200}@)?)(\[[0-9a-fA-F:.]+\]|[\w.-]+)")
_IN_ADDRESS = re.compile(r"(?<=[\w\"+.-])(@)((?:[\w-]+\.)+[^\W\d]{2,}\b)")
_BARE = re.compile(
    rf"(?<![\w.@/-])()((?:[a-z0-9-]{{1,63}}\.){{1,8}}(?:{_ENDINGS}))(?![\w@-]|\.\w)", re.IGNORECASE
)
_IPV4 = re.compile(r"(?<![\w.])(?!255\.)(?:\d{1,3}\.){3}(\d{1,3})(?![\w.])")
_IPV6 = re.compile(r"(?=.*::|(?:.*:){7})[0-9a-fA-F]{0,4}(?::[0-9a-fA-F]{0,4}){2,7}(/\d+)?")
_WHOLE_HOST = re.compile(r"((?://)?)((?:[\w-]+\.)+[A-Za-z]{2,}|localhost)(?=(?::\d+)?(?:[/?#]|$))")


def reserve(text: str, *, is_host: bool = False) -> str:
    """The text with every host replaced. `is_host` says that it may start with a host name."""
    if "." not in text and ":" not in text and not is_host:
        return text
    if len(text) < 50 and (match := _IPV6.fullmatch(text)) and not _RESERVED.fullmatch(text):
        return f"2001:db8::1{match[1] or ''}"
    if is_host and (match := _WHOLE_HOST.match(text)):
        text = _replaced(match, HOST) + text[match.end() :]
    text = _IN_URL.sub(lambda match: _replaced(match, HOST), text)
    text = _IN_ADDRESS.sub(lambda match: _replaced(match, MAIL_HOST), text)
    text = _BARE.sub(lambda match: _replaced(match, HOST), text)
    return _IPV4.sub(lambda ip: ip[0] if _RESERVED.fullmatch(ip[0]) else f"192.0.2.{ip[1]}", text)


def _replaced(match: re.Match[str], host: str) -> str:
    return match[0] if _RESERVED.fullmatch(match[2]) else match[1] + host


def made_safe(shapes: Shapes, schema: Schema, name: str, example: Json) -> Json:
    """The example with reserved hosts, and without the properties that a request may not hold."""
    if not isinstance(example, str | list | dict):
        return example
    shape = shapes.select(schema, example)
    if example in (members(shape) or ()):
        return example  # the schema allows nothing else
    if isinstance(example, str):
        return reserve(example, is_host=text_meaning(shape, name) in ("host", "url", "email"))
    if isinstance(example, list):
        return [made_safe(shapes, child(shape, at), name, item) for at, item in enumerate(example)]
    return {
        reserve(key): made_safe(shapes, child(shape, key), key, item)
        for key, item in example.items()
        if shapes.flat(child(shape, key)) is not NOTHING
    }
