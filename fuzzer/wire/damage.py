"""Named ways to spoil a body after it is encoded. Stored findings hold these names: keep them."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from .media import Kind

# A string that some damage replaces with what no Python value could safely hold.
PLACEHOLDER = "<replaced when sent>"
_PLACE = f'"{PLACEHOLDER}"'.encode()
_JSON: tuple[Kind, ...] = ("json",)
_STRUCTURED: tuple[Kind, ...] = ("json", "form", "multipart", "xml")


@dataclass(frozen=True)
class Damage:
    why: str
    kinds: tuple[Kind, ...]
    body: Callable[[bytes], bytes] = bytes
    media_type: Callable[[str], str] = str  # "" leaves the header out
    invalid: bool = False  # otherwise, standards or common practice leave it open


def _cut(body: bytes) -> bytes:
    # Half of a bare number would still be a number.
    if body[:1] in b'{["<-' and body[-1:] not in b"0123456789":
        return body[: len(body) // 2]
    return b"[" + body


def _spoil_text(body: bytes) -> bytes:
    spoiled, count = re.subn(rb':"', b':"\xff\xfe', body, count=1)
    return spoiled if count else body + b"\xff\xfe"


def _repeat_keys(body: bytes) -> bytes:
    return b"%s,%s" % (body[:-1], body[1:]) if body[:2] == b'{"' else b'{"a":1,"a":2}'


def _rename_file(name: bytes) -> Callable[[bytes], bytes]:
    return lambda body: re.sub(rb'; filename="[^"]*"', name, body)


def _placed(text: bytes) -> Callable[[bytes], bytes]:
    return lambda body: body.replace(_PLACE, text)


DAMAGES: Mapping[str, Damage] = {
    "truncated": Damage("the body is cut short", ("json", "xml", "multipart"), _cut, invalid=True),
    "not_json": Damage("the body is not JSON", _JSON, lambda _: b"not JSON", invalid=True),
    "trailing": Damage(
        "the body has a stray } at its end", _JSON, lambda b: b + b"}", invalid=True
    ),
    "no_boundary": Damage(
        "the body's media type names no boundary",
        ("multipart",),
        media_type=lambda stated: stated.partition(";")[0],
        invalid=True,
    ),
    "unknown_media_type": Damage(
        "the body has a media type that the operation does not take",
        _STRUCTURED,
        media_type=lambda _: "application/x-unknown",
        invalid=True,
    ),
    "bytes_as_text": Damage(
        "the body is sent as text/plain, and is not UTF-8",
        _STRUCTURED,
        _spoil_text,
        lambda _: "text/plain",
    ),
    "bad_utf8": Damage("the body is not UTF-8", (*_STRUCTURED, "text", "lines"), _spoil_text),
    "empty": Damage("the body has no bytes", (*_STRUCTURED, "binary", "lines"), lambda _: b""),
    "deep": Damage("the body is 5,000 nested lists", _JSON, lambda _: b"[" * 5000 + b"]" * 5000),
    "no_media_type": Damage("the body has no Content-Type", _STRUCTURED, media_type=lambda _: ""),
    "unknown_charset": Damage(
        "the body names a charset that does not exist",
        (*_STRUCTURED, "text"),
        media_type=lambda stated: f"{stated.partition(';')[0]}; charset=nonesuch",
    ),
    "duplicate_keys": Damage("each key of the body appears twice", _JSON, _repeat_keys),
    "as_form": Damage(
        "the body is labelled as a form",
        ("json", "xml", "multipart"),
        media_type=lambda _: "application/x-www-form-urlencoded",
    ),
    "as_multipart": Damage(
        "the body is labelled as multipart",
        ("json", "form"),
        media_type=lambda _: "multipart/form-data; boundary=none",
    ),
    "as_json": Damage(
        "the body is labelled as JSON",
        ("form", "multipart", "xml", "text", "binary"),
        media_type=lambda _: "application/json",
    ),
    "bom": Damage("the body starts with a byte-order mark", _JSON, lambda b: b"\xef\xbb\xbf" + b),
    "utf16": Damage("the body is UTF-16", _JSON, lambda b: b.decode("latin-1").encode("utf-16-le")),
    "bad_escape": Damage("the body has a broken % escape", ("form",), lambda b: b + b"%zz%ff%"),
    "unknown_entity": Damage(
        "the body uses an undeclared entity", ("xml",), lambda b: b.replace(b"</", b"&none;</", 1)
    ),
    "no_file_name": Damage("the file has no name", ("multipart",), _rename_file(b"")),
    "empty_file_name": Damage(
        "the file's name is empty", ("multipart",), _rename_file(b'; filename=""')
    ),
    "long_file_name": Damage(
        "the file's name has 300 characters",
        ("multipart",),
        _rename_file(b'; filename="%s"' % (b"a" * 300)),
    ),
    "nul_file_name": Damage(
        "the file's name holds a NUL", ("multipart",), _rename_file(b'; filename="a\x00.txt"')
    ),
    # These two apply to no body by themselves: they need a PLACEHOLDER.
    "deep_value": Damage(
        "is nested 300 levels deep", (), _placed(b'{"a":' * 300 + b"1" + b"}" * 300)
    ),
    "long_number": Damage("is a number of 5,000 digits", (), _placed(b"9" * 5000)),
}
